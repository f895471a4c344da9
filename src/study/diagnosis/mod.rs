//! Why a run went as it did and what to change, as data, so that scripts can read it as people do.

mod advice;
mod finding;
mod run;
mod verdict;

pub use advice::{Advice, SOLVED, Switch};
pub use finding::{Finding, LimitFinding};
pub use run::{DeploymentRun, StrategyRun, bottlenecks, troubled};
pub use verdict::{Diagnosis, Headline, Remark, Status};
