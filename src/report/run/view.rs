//! One time axis for all of a run's strategies, so that their charts can be read side by side.

use indexmap::IndexMap;
use throttlelab_core::units::Time;

use crate::metrics::{Bin, Metrics};
use crate::report::chart::{Ink, Series, Slots, Style};
use crate::report::text::quoted;
use crate::run::Setup;
use crate::study::diagnosis::StrategyRun;

/// More than these are left out of charts, which bounds a report's size.
pub const MOST_STRATEGIES: usize = 12;
pub const MOST_DEPLOYMENTS: usize = 6;
/// In seconds.
const ROUND_STEPS: [u64; 18] = [
    1, 2, 4, 10, 20, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400,
];

pub struct View<'a> {
    pub setup: &'a Setup,
    /// In the scenario's order. The first is taken to be the one in use.
    pub runs: Vec<StrategyRun<'a>>,

    /// Charts over time have `steps` points, `step` apart.
    pub step: Time,
    pub steps: usize,
}

impl<'a> View<'a> {
    pub fn new(setup: &'a Setup, strategies: &'a IndexMap<String, Metrics>) -> Self {
        let runs = StrategyRun::all(setup, strategies);
        let busy_until = |run: &StrategyRun| {
            let is_busy = |bin: &Bin| bin.offered + bin.attempts + bin.queue_depth > 0;
            run.width() * run.bins().iter().rposition(is_busy).map_or(0, |last| last as u64 + 1)
        };
        let length = runs.iter().map(busy_until).max().unwrap_or_default().as_nanos();
        let widest = runs.iter().map(StrategyRun::width).max().unwrap_or(Time::SECOND).as_nanos();
        let most_steps = if runs.len() > 4 { 60 } else { 120 };
        let step = ROUND_STEPS
            .into_iter()
            .map(|seconds| Time::from_secs(seconds).as_nanos())
            .find(|step| step % widest == 0 && length.div_ceil(*step) <= most_steps)
            .unwrap_or(widest.saturating_mul(length.div_ceil(widest).div_ceil(most_steps).max(1)));
        // One burst would otherwise fill the whole chart.
        let steps = length.div_ceil(step).max(5) as usize;
        Self { setup, runs, step: Time::from_nanos(step), steps }
    }

    pub fn charted(&self) -> &[StrategyRun<'a>] {
        &self.runs[..self.runs.len().min(MOST_STRATEGIES)]
    }

    /// A series for each charted strategy.
    pub fn each_strategy<V: Into<Option<f64>>, I: IntoIterator<Item = V>>(
        &self,
        style: Style,
        values: impl Fn(&StrategyRun) -> I,
    ) -> Vec<Series> {
        let series =
            |run: &StrategyRun| Series::new(run.name, Ink::strategy(run.index), style, values(run));
        self.charted().iter().map(series).collect()
    }

    /// ` with “name”`, or nothing when there is no other strategy.
    pub fn with(&self, run: &StrategyRun) -> String {
        if self.runs.len() > 1 { format!(" with {}", quoted(run.name)) } else { String::new() }
    }

    pub fn time_axis(&self) -> Slots {
        Slots::of_time(self.step, self.steps)
    }

    /// Splits something that has an entry for each of a run's bins into the steps of the time axis.
    pub fn by_step<'b, T>(
        &self,
        run: &StrategyRun,
        by_bin: &'b [T],
    ) -> impl Iterator<Item = &'b [T]> + use<'b, T> {
        let bins_a_step = (self.step.as_nanos() / run.width().as_nanos()).max(1) as usize;
        by_bin.chunks(bins_a_step).chain(std::iter::repeat(&by_bin[..0])).take(self.steps)
    }
}
