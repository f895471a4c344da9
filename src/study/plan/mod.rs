//! The capacity to buy for a load, and what it costs.
//!
//! The load is first played with nothing holding it back (`demand`). As a fluid, that gives the
//! costs and the busiest hours. A `Question` joins the load to a ladder of sizes and to the checks
//! that a size must pass: each stretch of the load, under each limiter, with each deployment that
//! may be lost. A search finds the lowest rung that passes them, and one pass over the whole load
//! confirms it. Every other figure is the same question with one thing changed.

mod batch;
mod cap;
mod causes;
mod checks;
mod conclusion;
mod cost;
mod demand;
mod doubt;
mod drift;
mod estate;
mod fluid;
mod growth;
mod ladder;
mod layout;
mod passes;
mod purchase;
mod question;
mod quota;
mod reasons;
mod recorder;
mod result;
mod search;
mod sensitivity;
mod size;
mod sizing;
mod subject;
mod targets;
mod trial;
mod warnings;
mod whole;

pub use conclusion::{Conclusion, PlanAdvice, PlanFinding, PlanStatus};
pub use estate::sweep_point;
pub use reasons::{Blocker, Found, Miss, Note, Obstacle};
pub use result::*;
pub use size::Size;
pub use sizing::{PlanOptions, Progress};
use throttlelab_core::problem::Problem;

use crate::run::warnings::Warning;
use crate::scenario::Scenario;
use crate::scenario::memory::{self, Repeats};

pub fn plan(
    scenario: &Scenario,
    options: PlanOptions,
    progress: &Progress,
) -> Result<(Plan, Vec<Warning>), Problem> {
    scenario.check_runnable()?;
    memory::check(scenario, Repeats::ONCE)?;
    match options.all {
        true => Ok((estate::plan(scenario, options, progress)?, warnings::of(scenario, false))),
        false => sizing::plan_for(scenario, subject::Subject::choose(scenario)?, options, progress),
    }
}
