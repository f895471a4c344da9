//! Why a run went as it did and what to change, as data, so that scripts can read it as people do.

mod advice;
mod bottleneck;
mod finding;
mod run;
mod verdict;

pub use advice::{Advice, StrategyFigures};
pub use bottleneck::bottlenecks;
pub use finding::{Finding, LimitFinding};
pub use run::{DeploymentRun, StrategyRun, troubled};
pub use verdict::{Diagnosis, Headline, Remark, Status, means};
