//! What a live command is about to spend, for the user to agree to.

use throttlelab_core::counter::SlidingWindow;
use throttlelab_core::random::Seed;
use throttlelab_core::units::Time;

use super::{SendPlan, Spend};
use crate::scenario::Strategy;
use crate::workload::Arrivals;

/// Taken for closed loops, so that a scenario without latency still gives a finite figure.
const QUICKEST_REPLY: Time = Time::from_millis(100);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CostEstimate {
    /// With every request sent once and every reply as long as its cap.
    pub without_retries: Spend,
    /// With every retry and resend made, and billed.
    pub at_worst: Spend,
    /// By deployment: the most requests, and charged tokens, that arrive in one minute.
    pub peaks: Vec<(u64, u64)>,
    /// Some replies have no cap, so they may cost more.
    pub uncapped: bool,
    /// Some users send again as soon as they are answered, so they may send more.
    pub closed_loop: bool,
    pub unpriced: bool,
}

impl SendPlan<'_> {
    /// `runs` gives each run's strategy and seed.
    pub fn cost_estimate(&self, runs: &[(&Strategy, u64)]) -> CostEstimate {
        let scenario = self.scenario;
        let mut estimate = CostEstimate {
            peaks: vec![(0, 0); scenario.deployments.len()],
            closed_loop: scenario.workloads.iter().any(|load| load.closed_loops().next().is_some()),
            unpriced: self.addresses.iter().flatten().any(|address| !address.is_priced()),
            ..CostEstimate::default()
        };
        for &(strategy, seed) in runs {
            let once = self.play(seed, &mut estimate);
            estimate.without_retries = estimate.without_retries + once;
            estimate.at_worst =
                estimate.at_worst + once.times(most_attempts(strategy, scenario.deployments.len()));
        }
        estimate
    }

    /// Goes through one run's requests as if each were served at once.
    fn play(&self, seed: u64, estimate: &mut CostEstimate) -> Spend {
        let (deployments, templates) = (&self.scenario.deployments, self.templates(Seed::new(0)));
        let rules: Vec<_> = deployments.iter().map(|deployment| deployment.rules()).collect();
        let minute = SlidingWindow::new(u64::MAX, Time::MINUTE);
        let mut minutes = vec![[minute.clone(), minute]; deployments.len()];
        let (mut arrivals, mut spend) =
            (Arrivals::new(&self.scenario.workloads, seed), Spend::default());
        while arrivals.next_at().is_some() {
            let Some(request) = arrivals.pop() else { continue };
            let (attempt, index) = (&request.shape, request.shape.deployment);
            let usage = templates[request.workload].most_usage(request.id, attempt);
            spend = spend + Spend::of_attempt(usage, &deployments[index].model);
            estimate.uncapped |= attempt.cap.is_none();
            let charge =
                rules[index].map_or(usage.total_tokens(), |rules| rules.charge(attempt).tokens);
            let peaks = &mut estimate.peaks[index];
            let sides = [(&mut peaks.0, 1), (&mut peaks.1, charge)];
            for (minute, (peak, amount)) in minutes[index].iter_mut().zip(sides) {
                minute.advance(request.arrival);
                minute.add(amount);
                *peak = minute.used().max(*peak);
            }
            let takes = deployments[index].latency.timing(attempt, attempt.generated(), 1.0).done;
            arrivals.on_end(request.arrival + takes.max(QUICKEST_REPLY), &request, true);
        }
        spend
    }
}

fn most_attempts(strategy: &Strategy, deployments: usize) -> u64 {
    let calls: u64 = strategy.policy.retry.iter().map(|layer| layer.retries.get() + 1).product();
    let pool = (0..deployments).map(|home| strategy.pool(home).len() as u64).max().unwrap_or(1);
    let resends = strategy.policy.route.as_ref().and_then(|route| route.resends);
    calls * resends.map_or(pool, |resends| pool.min(resends.get() + 1))
}
