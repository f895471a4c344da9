//! What in a valid scenario is likely to surprise, found by looking at its requests without sending.

mod deployment;
mod sample;
mod warning;
mod workload;

pub use deployment::about_deployments;
pub use sample::SAMPLED_REQUESTS;
use sample::Sample;
pub use warning::{TOLERABLY_EMPTY, Warning};
pub use workload::about_trace;

use crate::scenario::Scenario;

pub fn find(scenario: &Scenario) -> Vec<Warning> {
    let sample = Sample::take(scenario);
    let mut warnings = Vec::new();
    for (workload, own) in scenario.workloads.iter().zip(&sample.workloads) {
        warnings.extend(about_trace(workload));
        warnings.extend(workload::about_requests(scenario, workload, own));
    }
    for index in 0..scenario.deployments.len() {
        warnings.extend(deployment::about_load(scenario, index, &sample));
    }
    warnings.extend(about_deployments(scenario));
    warnings
}
