//! A scenario that names no limiter runs under the documented one, which a real deployment may not
//! have. So its first strategy is played again under the others, counting only what was on time.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;
use throttlelab_core::wire::charge::scaled_estimate;
use throttlelab_mock::service::{Attempt, Profile, Rules, Visit};

use super::simulated::{Result, Simulation};
use crate::metrics::{AttemptEnd, Metrics, RequestEnd, RunObserver, TaskEnd, ratio};
use crate::scenario::{DEFAULT_LIMITERS, Scenario, Workload};

/// Shares on time that are closer than this do not clearly differ.
pub const SMALLEST_CLEAR_GAP: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnderLimiter {
    pub limiter: Profile,
    pub on_time: f64,
}

/// `first` is how the first strategy fared. Empty if no limiter could have made a difference.
pub fn under_other_limiters(scenario: &Scenario, first: &Metrics) -> Vec<UnderLimiter> {
    if first.total().on_time_share() > Some(1.0 - SMALLEST_CLEAR_GAP)
        && fits_any_minute(scenario, first)
    {
        return Vec::new();
    }
    let under = |&limiter: &Profile| {
        let on_time = share_on_time(&scenario.under_profile(limiter)?).ok()??;
        Some(UnderLimiter { limiter, on_time })
    };
    DEFAULT_LIMITERS.par_iter().filter(|&&it| it != Profile::default()).filter_map(under).collect()
}

/// Whether no minute's requests could fill a sliding window, and so neither a bucket.
fn fits_any_minute(scenario: &Scenario, first: &Metrics) -> bool {
    let densities = scenario.workloads.iter().map(|it| it.settings.chars_per_token.get());
    let chars_per_token = densities.fold(0.0, f64::max);
    let fits = |workload: &Workload| {
        let (deployment, [.., minute]) = (
            &scenario.deployments[workload.deployment],
            first.deployments[workload.deployment].peaks,
        );
        let Some(Rules::Standard(rules)) = deployment.rules() else { return false };
        deployment.faults.is_empty()
            && minute.requests <= rules.rpm
            && scaled_estimate(minute.tokens, chars_per_token) <= rules.tpm
    };
    scenario.strategies[0].policy.route.is_none() && scenario.workloads.iter().all(fits)
}

fn share_on_time(scenario: &Scenario) -> Result<Option<f64>> {
    let (strategy, seed) = (&scenario.strategies[0], scenario.seed);
    let mut simulation = Simulation::observed(scenario, strategy, seed, OnTime::default())?;
    simulation.run_until(Time::NEVER, &mut None)?;
    let OnTime { requests, on_time } = simulation.engine.recorder;
    Ok(ratio(on_time, requests))
}

#[derive(Default)]
struct OnTime {
    requests: u64,
    on_time: u64,
}

impl RunObserver for OnTime {
    fn arrival(&mut self, _: Time, _: &Attempt) {
        self.requests += 1;
    }

    fn request(&mut self, now: Time, end: &RequestEnd) {
        self.on_time += u64::from(end.is_on_time(now));
    }

    fn queue_depth(&mut self, _: Time, _: u64) {}
    fn visit(&mut self, _: Time, _: Visit) {}
    fn attempt(&mut self, _: Time, _: usize, _: &Attempt, _: &AttemptEnd) {}
    fn task(&mut self, _: Time, _: &TaskEnd) {}
}
