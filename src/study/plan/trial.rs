//! One simulated run of a plan. It stops once a target is lost, since a search makes hundreds.

use throttlelab_core::units::Time;

use super::schedule::LoadSchedule;
use super::spans::{Detail, Flow, SpanRecorder};
use super::targets::Targets;
use super::{Found, Miss};
use crate::metrics::{Counts, Metrics, Summary, Tally};
use crate::run::engine::Engine;
use crate::run::simulated::Simulation;
use crate::scenario::{Strategy, Workload};

/// A plan makes hundreds of runs, so each must be far smaller than `run` allows.
pub(super) const MOST_REQUESTS: u64 = 20_000_000;
/// How often a run looks up to see whether it can stop.
const STRIDE: Time = Time::from_secs(20);

/// Stands for any number of requests. It is finite, so that none of it is still zero.
const UNBOUNDED: f64 = 1e100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StopRule {
    /// Stops once a target is past saving, so only `miss` can be relied on.
    OnceMissed,
    AtTheEnd,
}

#[derive(Clone, Debug, Default)]
pub(super) struct TrialResult {
    pub miss: Option<Miss>,
    /// In the worst span.
    pub on_time: f64,
    /// Over all spans.
    pub counts: Counts,
    pub flow: Flow,
}

impl TrialResult {
    /// Both judged together, with the flow of the `later`.
    pub fn and(self, later: Self) -> Self {
        Self { miss: self.miss.or(later.miss), on_time: self.on_time.min(later.on_time), ..later }
    }
}

pub(super) fn run(
    schedule: &LoadSchedule,
    strategy: usize,
    targets: &Targets,
    seed: u64,
    stop_rule: StopRule,
) -> TrialResult {
    let limits = most_requests(schedule);
    let lost = |spans: &SpanRecorder| {
        let names = schedule.originals().iter().map(|workload| workload.name.as_str());
        spans.tallies().zip(&schedule.spans).find_map(|(tallies, span)| {
            let known = names.clone().zip(tallies).zip(&limits);
            let known = known.map(|((name, tally), most)| (name, tally, most * span.passes as f64));
            targets.lost(&known.collect::<Vec<_>>())
        })
    };
    let stop = |spans: &SpanRecorder| {
        if stop_rule == StopRule::OnceMissed { lost(spans) } else { None }
    };
    let strategy = &schedule.scenario.strategies[strategy];
    let (metrics, flow) = match play(schedule, strategy, seed, targets.detail(), stop) {
        Ok(played) => played,
        Err(miss) => {
            let flow = SpanRecorder::new(schedule, Detail::Counts).flow;
            return TrialResult { miss: Some(miss), flow, ..TrialResult::default() };
        }
    };
    let mut outcome = TrialResult { on_time: 1.0, flow, ..TrialResult::default() };
    let mut all = Tally::default();
    for (metrics, span) in metrics.iter().zip(&schedule.spans) {
        let summary = Summary::of(metrics);
        outcome.on_time = outcome.on_time.min(summary.total.on_time.unwrap_or(1.0));
        all.merge(&Tally { counts: summary.total.counts, ..Tally::default() });
        if outcome.miss.is_none() {
            outcome.miss = targets.miss(&summary, span.passes, span.arrivals.start.is_zero());
        }
    }
    TrialResult { counts: all.counts, ..outcome }
}

/// For each workload, a bound on the requests in one pass that chance all but never exceeds.
fn most_requests(schedule: &LoadSchedule) -> Vec<f64> {
    let most = |(workload, expected): (&Workload, &f64)| {
        let clumped = matches!(workload.settings.arrivals, crate::scenario::Spacing::Gamma { .. });
        if clumped || workload.closed_loops().next().is_some() || workload.settings.agent.is_some()
        {
            UNBOUNDED
        } else {
            expected + 8.0 * expected.sqrt() + 8.0
        }
    };
    schedule.originals().iter().zip(&schedule.expected).map(most).collect()
}

/// The metrics of each span; or why the run was given up.
pub(super) fn play(
    schedule: &LoadSchedule,
    strategy: &Strategy,
    seed: u64,
    detail: Detail,
    stop: impl Fn(&SpanRecorder) -> Option<Miss>,
) -> Result<(Vec<Metrics>, Flow), Miss> {
    let overrun =
        || Miss { target: "a run that can be simulated".to_owned(), found: Found::TooManyRequests };
    let engine =
        Engine::observed(&schedule.scenario, strategy, seed, SpanRecorder::new(schedule, detail));
    let mut simulation = Simulation::of(engine, &schedule.scenario, seed).map_err(|_| overrun())?;
    let steady = schedule.last_span().arrivals.clone();
    let cutoff = schedule.last_arrival + schedule.scenario.drain;
    // A schedule of days or years must not be walked in seconds.
    let stride = STRIDE.max(schedule.last_span().length.scaled(0.002));
    let mut now = Time::ZERO;
    loop {
        let marks = [steady.start, steady.end, schedule.last_arrival, cutoff];
        let next = if now < schedule.last_arrival { now + stride } else { now + STRIDE };
        now = marks.into_iter().filter(|&mark| mark > now).fold(next, Time::min);
        let is_over = simulation.run_until(now, &mut None).map_err(|_| overrun())?;
        let under_way = simulation.engine.open_requests();
        let spans = &mut simulation.engine.recorder;
        for (count, mark) in spans.flow.under_way.iter_mut().zip([steady.start, steady.end]) {
            *count = if now == mark { under_way } else { *count };
        }
        if spans.arrivals > 2 * MOST_REQUESTS {
            return Err(overrun());
        }
        if let Some(miss) = stop(spans) {
            return Err(miss);
        }
        if is_over || now >= cutoff || (now >= schedule.last_arrival && spans.open == 0) {
            return Ok(simulation.engine.close(now, |_| {}).finish());
        }
    }
}
