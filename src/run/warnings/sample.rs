//! Counts what the first requests of a scenario would meet at the deployment that they name.

use throttlelab_core::counter::SlidingSum;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Outcome;
use throttlelab_mock::service::{Attempt, DeploymentSettings, HardLimits, Latency, Rules};

use crate::scenario::{Scenario, deployment_index};
use crate::workload::Arrivals;

/// Enough to judge by, and quick however long the run.
pub const SAMPLED_REQUESTS: usize = 50_000;

pub struct Sample {
    pub workloads: Vec<WorkloadSample>,
    /// By deployment: the most arrivals in one request window.
    pub most_in_window: Vec<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct WorkloadSample {
    pub requests: u64,
    pub charged: u64,
    pub unused_cap: u64,
    /// What the limiter keeps of the requests that it can serve.
    pub settled: u64,
    pub oversized: u64,
    pub largest_charge: u64,
    /// Each kind of HTTP 400, with its count.
    pub rejections: Vec<(Outcome, u64)>,
    pub too_slow: u64,
    pub cut: u64,
    pub empty: u64,
    pub uncached: u64,
    /// After the cap, and before it.
    pub largest_output: u64,
    pub longest_reply: u64,
}

impl Sample {
    pub fn take(scenario: &Scenario) -> Self {
        let deployments = &scenario.deployments;
        let rules = Vec::from_iter(deployments.iter().map(DeploymentSettings::rules));
        let hard_limits =
            Vec::from_iter(deployments.iter().map(|own| hard_limits(own, deployments)));
        let mut sample = Self {
            workloads: vec![WorkloadSample::default(); scenario.workloads.len()],
            most_in_window: vec![0; deployments.len()],
        };
        let mut windows = vec![SlidingSum::<u64>::default(); deployments.len()];
        let mut arrivals = Arrivals::new(&scenario.workloads, scenario.seed);
        for _ in 0..SAMPLED_REQUESTS {
            if arrivals.next_at().is_none() {
                break;
            }
            let Some(request) = arrivals.pop().filter(|request| !request.abandoned) else {
                continue;
            };
            let (target, allowed) = (request.shape.deployment, request.deadline - request.arrival);
            let of = &deployments[target];
            let in_force =
                if of.faults.is_empty() { rules[target] } else { of.rules_at(request.arrival) };
            let limits = (hard_limits[target], in_force);
            sample.workloads[request.workload].add(
                &request.shape,
                allowed,
                &deployments[target].latency,
                limits,
            );
            if let Some(Rules::Standard(standard)) = &rules[target] {
                let (window, most) = (&mut windows[target], &mut sample.most_in_window[target]);
                window.period = standard.rpm_window;
                window.advance(request.arrival);
                window.add(request.arrival, 1);
                *most = window.total().max(*most);
            }
        }
        sample
    }
}

/// A prompt that is too long for PTU goes on to its spillover.
fn hard_limits(of: &DeploymentSettings, all: &[DeploymentSettings]) -> HardLimits {
    let spillover = of.capacity.spillover().and_then(|name| deployment_index(all, name).ok());
    HardLimits {
        cap: of.hard_limits().cap,
        ..spillover.map_or(of, |index| &all[index]).hard_limits()
    }
}

impl WorkloadSample {
    fn add(
        &mut self,
        shape: &Attempt,
        deadline: Time,
        latency: &Latency,
        (hard_limits, rules): (HardLimits, Option<Rules>),
    ) {
        let usage = shape.usage_after(shape.generated());
        self.requests += 1;
        self.largest_output = self.largest_output.max(shape.generated());
        self.longest_reply = self.longest_reply.max(shape.output_tokens);
        self.cut += u64::from(shape.was_cut_at(usage.output_tokens));
        self.empty += u64::from(shape.was_left_empty(usage));
        self.uncached += u64::from(shape.cached_tokens == 0);
        if let Some(rejection) = hard_limits.rejection(shape) {
            return match self.rejections.iter_mut().find(|(seen, _)| *seen == rejection) {
                Some((_, count)) => *count += 1,
                None => self.rejections.push((rejection, 1)),
            };
        }
        let Some(rules) = rules else { return };
        self.too_slow += u64::from(latency.timing(shape, shape.generated(), 1.0).done > deadline);
        let charge = rules.charge(shape);
        self.charged += charge.tokens;
        self.unused_cap += charge.unused_cap;
        self.largest_charge = self.largest_charge.max(charge.tokens);
        match rules {
            Rules::Standard(standard) if charge.tokens > standard.tpm => self.oversized += 1,
            _ => self.settled += charge.settled,
        }
    }
}
