//! The most that a live command can send and cost. The user agrees to it, and the run is held to it.

use std::ops::Add;

use throttlelab_core::counter::SlidingWindow;
use throttlelab_core::random::Seed;
use throttlelab_core::units::Time;
use throttlelab_mock::service::Attempt;

use super::plan::first_request;
use super::request::RequestTemplate;
use super::{SendPlan, Spend};
use crate::scenario::{SafetySettings, Strategy};
use crate::workload::Arrivals;

/// At worst, a reply with no cap is taken to be this long, or twice what it is asked for.
const UNCAPPED_REPLY: u64 = 4096;
/// Taken for closed loops, so that a scenario without latency still gives a finite figure.
const QUICKEST_REPLY: Time = Time::from_millis(100);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CostEstimate {
    /// With every request sent once and every reply as long as its cap.
    pub without_retries: Spend,
    /// With the test requests, and every retry and resend made and billed.
    pub at_worst: Spend,
    /// By deployment: the most requests, and charged tokens, that arrive in one minute.
    pub peaks: Vec<(u64, u64)>,
    /// Some replies have no cap, so the bill may reach the estimate early.
    pub uncapped: bool,
    /// Some users send again as soon as they are answered, so they may reach it early too.
    pub closed_loop: bool,
    pub unpriced: bool,
}

impl CostEstimate {
    /// A cap of the user's own takes its place: one on spend always, since a gateway can add to a
    /// prompt, and one on requests where the scenario does not fix what is sent.
    pub fn bound(&self, safety: &SafetySettings) -> Option<Spend> {
        let caps_requests = safety.max_requests.is_some() && (self.closed_loop || self.uncapped);
        Some(self.at_worst).filter(|_| !(safety.caps_spend() || caps_requests))
    }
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
        estimate.at_worst = self.test_spend();
        for &(strategy, seed) in runs {
            self.play(strategy, seed, &mut estimate);
        }
        estimate
    }

    /// For one process's test requests, each counted as a whole request of its workload.
    pub fn test_spend(&self) -> Spend {
        let templates = self.templates(Seed::new(0));
        let each = self.test_requests.iter().map(|(workload, attempt)| {
            let template = &templates[*workload];
            let whole = first_request(&self.scenario.workloads[*workload], self.scenario.seed);
            self.worst(
                template,
                template.spare_request(),
                &whole.unwrap_or(*attempt),
                attempt.deployment,
            )
        });
        each.fold(Spend::default(), Spend::add)
    }

    fn worst(
        &self,
        template: &RequestTemplate,
        id: u64,
        attempt: &Attempt,
        deployment: usize,
    ) -> Spend {
        let cap = attempt.cap.or(Some(UNCAPPED_REPLY.max(2 * attempt.output_tokens)));
        let usage = template.most_usage(id, &Attempt { cap, ..*attempt });
        Spend::of_attempt(usage, &self.scenario.deployments[deployment].model)
    }

    /// Adds one run's requests, as if each were served at once.
    fn play(&self, strategy: &Strategy, seed: u64, estimate: &mut CostEstimate) {
        let (deployments, templates) = (&self.scenario.deployments, self.templates(Seed::new(0)));
        let rules: Vec<_> = deployments.iter().map(|deployment| deployment.rules()).collect();
        let minute = SlidingWindow::new(u64::MAX, Time::MINUTE);
        let mut minutes = vec![[minute.clone(), minute]; deployments.len()];
        let pools: Vec<_> = (0..deployments.len()).map(|home| strategy.pool(home)).collect();
        let attempts = most_attempts(strategy, deployments.len());
        let mut arrivals = Arrivals::new(&self.scenario.workloads, seed);
        while arrivals.next_at().is_some() {
            let Some(request) = arrivals.pop() else { continue };
            let (attempt, index) = (&request.shape, request.shape.deployment);
            let template = &templates[request.workload];
            let usage = template.most_usage(request.id, attempt);
            estimate.without_retries =
                estimate.without_retries + Spend::of_attempt(usage, &deployments[index].model);
            let dearest = pools[index]
                .iter()
                .map(|member| self.worst(template, request.id, attempt, member.deployment));
            estimate.at_worst =
                estimate.at_worst + dearest.fold(Spend::default(), Spend::max).times(attempts);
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
    }
}

fn most_attempts(strategy: &Strategy, deployments: usize) -> u64 {
    let calls: u64 = strategy.policy.retry.iter().map(|layer| layer.retries.get() + 1).product();
    let pool = (0..deployments).map(|home| strategy.pool(home).len() as u64).max().unwrap_or(1);
    let resends = strategy.policy.route.as_ref().and_then(|route| route.resends);
    calls * resends.map_or(pool, |resends| pool.min(resends.get() + 1))
}
