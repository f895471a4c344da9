//! From YAML to a validated [`Scenario`], once, with errors that name the line and the fix.

pub mod audit;
pub mod bundled;
mod checked;
mod deployment;
mod divide;
mod expect;
mod file;
pub mod import;
pub mod live;
pub mod memory;
mod overrides;

mod reshape;
mod resolve;
mod safety;
pub mod secret;
mod shard;
mod sizes;
mod source;
mod stage;
mod strategy;
mod workload;
pub mod yaml;

pub use checked::{DEFAULT_LIMITERS, Scenario};
pub use deployment::{deployment_index, unknown_model};
pub use expect::{BaselineValue, Check, Expectation, Figure, Relation, Unit};
pub use file::{ActiveHours, PlanSeeds, ScenarioFile};
pub use overrides::Override;
pub use safety::{SafetyLimit, SafetySettings};
pub use shard::{MOST_SHARDS, Shard};
pub use sizes::{Distribution, TokenSize, Tokens};
pub use source::{ScenarioError, Source};
pub use stage::{Spacing, Stage};
pub use strategy::Strategy;
pub use workload::{AgentSettings, BatchSettings, Workload, WorkloadSettings};
