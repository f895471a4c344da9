//! Plays a layout on several seeds, and judges the runs together, as `compare` does.

use rayon::prelude::*;
use throttlelab_core::units::Time;
use throttlelab_mock::service::Capacity;

use super::layout::Layout;
use super::reasons::{Found, Miss};
use super::recorder::{Flow, Judging, SpanRecorder};
use super::targets::Targets;
use crate::metrics::{Mean, Metrics, Summary};

use crate::run::simulated::Simulation;
use crate::scenario::Strategy;

/// How often a run looks whether its judged requests have all ended.
const STRIDE: Time = Time::from_secs(20);
/// Its multiples are spread as evenly as can be, however many are taken.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    pub miss: Option<Miss>,
    pub on_time: f64,
    /// Of a mean run.
    pub summary: Option<Summary<Mean>>,
    /// Of each run.
    pub flows: Vec<Flow>,
}

/// Run `index` of a layout. `None` if it holds too many requests at once.
pub(super) fn play<O: Judging>(
    layout: &Layout,
    strategy: &Strategy,
    index: u64,
    observer: O,
) -> Option<O> {
    let mut scenario = layout.scenario.clone();
    // Where a burst falls in a window decides much, so that is swept and not left to chance.
    for deployment in &mut scenario.deployments {
        if let Capacity::Standard(settings) = &mut deployment.capacity {
            let place = (0.5 + index as f64 * GOLDEN_RATIO).fract();
            settings.window_phase.get_or_insert(Time::MINUTE.scaled(place));
        }
    }
    let seed = scenario.seed.wrapping_add(index);
    let mut simulation = Simulation::observed(&scenario, strategy, seed, observer).ok()?;
    let mut now = layout.last_arrival();
    let cutoff = now + scenario.drain;
    let stride = STRIDE.max(scenario.drain.scaled(0.01));
    while !simulation.run_until(now, &mut None).ok()?
        && now < cutoff
        && simulation.engine.recorder.open() > 0
    {
        now = cutoff.min(now + stride);
    }
    let end = simulation.now();
    Some(simulation.engine.close(end, |_| {}))
}

pub(super) fn judge(layout: &Layout, strategy: usize, targets: &Targets, runs: u64) -> Outcome {
    let run = |index| {
        let recorder = SpanRecorder::new(layout, targets.detail(), Time::NEVER);
        let (mut spans, flow) =
            play(layout, &layout.scenario.strategies[strategy], index, recorder)?.finish();
        Some((spans.pop()?, vec![flow]))
    };
    let pool = |(mut all, flows): (Metrics, Vec<Flow>), (more, later): (Metrics, Vec<Flow>)| {
        all.merge(&more);
        Some((all, [flows, later].concat()))
    };
    let Some(Some((metrics, flows))) = (0..runs).into_par_iter().map(run).try_reduce_with(pool)
    else {
        let target = "a run that can be simulated".to_owned();
        return Outcome {
            miss: Some(Miss { target, found: Found::TooManyRequests }),
            ..Outcome::default()
        };
    };
    let summary = Summary::<Mean>::per_run(&metrics, runs);
    let miss = targets.miss(&summary, layout.passes, layout.judged.start.is_zero());
    Outcome { miss, on_time: summary.total.on_time.unwrap_or(1.0), summary: Some(summary), flows }
}
