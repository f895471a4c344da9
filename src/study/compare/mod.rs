//! Every strategy meets the same seeds, so that a paired difference cancels the luck of each.

pub mod ranking;
mod result;
mod runs;
pub mod sweep;

use indexmap::IndexMap;
use parking_lot::Mutex;
use rayon::prelude::*;
pub use result::{Compared, Comparison, Interval, Measures, QuotaByStrategy, Variant};
use runs::Runs;
use throttlelab_mock::service::Profile;

use crate::metrics::{ErrorLog, Metrics};
use crate::run::Setup;
use crate::run::live::SeriesOutput;
use crate::run::simulated::{SimulationError, simulate};
use crate::scenario::{Check, DEFAULT_LIMITERS, Scenario};

/// A scenario to compare strategies on.
#[derive(Clone, Debug)]
pub struct Condition {
    pub settings: Vec<String>,
    pub limiter: Option<Profile>,
    pub scenario: Scenario,
}

impl Condition {
    /// One for each limiter that the answer must hold under.
    pub fn under_each_limiter(scenario: Scenario, settings: &[String]) -> Vec<Self> {
        let condition = |limiter, scenario| Self { settings: settings.to_vec(), limiter, scenario };
        let conditions: Vec<Self> = DEFAULT_LIMITERS
            .into_iter()
            .filter_map(|profile| Some(condition(Some(profile), scenario.under_profile(profile)?)))
            .collect();
        if conditions.is_empty() { vec![condition(None, scenario)] } else { conditions }
    }

    fn seed(&self, round: u64) -> u64 {
        self.scenario.seed.wrapping_add(round)
    }

    /// `runs` is by strategy.
    fn judge(&self, runs: &[Runs]) -> (Variant, Vec<Check>) {
        let on_time = |runs: &Runs| runs.intervals().on_time.map(|share| share.mean);
        let better = |best: usize, next: usize| {
            if on_time(&runs[next]) > on_time(&runs[best]) { next } else { best }
        };
        let leader = (0..runs.len()).fold(0, better);
        let compared = |own: &Runs| Compared {
            summary: own.summary(),
            intervals: own.intervals(),
            versus_first: own.minus(&runs[0]),
            versus_leader: own.minus(&runs[leader]).on_time,
        };
        let names = self.scenario.strategy_names();
        let strategies: IndexMap<String, Compared> = names.zip(runs.iter().map(compared)).collect();
        let leader = self.scenario.strategies[leader].name.clone();
        let is_tied = |(name, compared): &(&String, &Compared)| {
            **name != leader && !compared.versus_leader.is_some_and(|gap| gap.is_clear())
        };
        let tied = strategies.iter().filter(is_tied).map(|(name, _)| name.clone()).collect();
        let (settings, limiter) = (self.settings.clone(), self.limiter);
        let variant = Variant { settings, limiter, strategies, leader, tied };

        let mut checks = Vec::new();
        for strategy in &self.scenario.strategies {
            for expectation in &strategy.expect {
                let check = expectation
                    .judge(&strategy.name, |name| Some(&variant.strategies.get(name)?.summary));
                checks.push(Check { variant: variant.label(), ..check });
            }
        }
        (variant, checks)
    }
}

fn assemble(
    setup: Setup,
    seeds: u64,
    judged: Vec<(Variant, Vec<Check>)>,
    first_run: IndexMap<String, Metrics>,
) -> Comparison {
    let (variants, checks): (Vec<_>, Vec<_>) = judged.into_iter().unzip();
    Comparison {
        plan: None,
        setup,
        seeds,
        variants,
        first_run,
        checks: checks.concat(),
        problem: None,
        errors: ErrorLog::default(),
    }
}

/// Runs every case, strategy and seed in parallel. The result does not depend on the threads.
pub fn simulated(
    setup: Setup,
    conditions: &[Condition],
    seeds: u64,
    on_run: impl Fn() + Sync,
) -> Result<Comparison, SimulationError> {
    let names = conditions[0].scenario.strategy_names();
    let first_run =
        Mutex::new(names.map(|name| (name, Metrics::default())).collect::<IndexMap<_, _>>());
    let judge = |(condition_index, condition): (usize, &Condition)| {
        let over_seeds = |(index, strategy)| {
            let run = |round| {
                let metrics = simulate(&condition.scenario, strategy, condition.seed(round))?;
                if (condition_index, round) == (0, 0) {
                    first_run.lock()[index] = metrics.clone();
                }
                on_run();
                Ok(Runs::from(metrics))
            };
            (0..seeds)
                .into_par_iter()
                .map(run)
                .try_reduce(Runs::default, |earlier, later| Ok(earlier.then(later)))
        };
        let runs: Result<Vec<Runs>, SimulationError> =
            condition.scenario.strategies.par_iter().enumerate().map(over_seeds).collect();
        Ok(condition.judge(&runs?))
    };
    let judged: Result<Vec<_>, SimulationError> =
        conditions.par_iter().enumerate().map(judge).collect();
    Ok(assemble(setup, seeds, judged?, first_run.into_inner()))
}

/// The strategy index and seed of each live run. The order reverses every round, so that drift in
/// the service favours no strategy.
pub fn live_order(condition: &Condition, seeds: u64) -> Vec<(usize, u64)> {
    let count = condition.scenario.strategies.len();
    let round = |round: u64| {
        (0..count).map(move |turn| {
            (if round.is_multiple_of(2) { turn } else { count - 1 - turn }, condition.seed(round))
        })
    };
    (0..seeds).flat_map(round).collect()
}

/// Compares runs made in [`live_order`]. A round that was cut short is left out; `None` if all were.
pub fn from_live_runs(
    mut setup: Setup,
    condition: &Condition,
    output: &SeriesOutput,
) -> Option<Comparison> {
    setup.warnings.extend(output.warnings.iter().cloned());
    let results = output.metrics[..output.completed].to_vec();
    let strategies = &condition.scenario.strategies;
    let seeds = (results.len() / strategies.len()) as u64;
    let first_run = condition.scenario.strategy_names().zip(results.iter().cloned()).collect();
    let mut runs = vec![Runs::default(); strategies.len()];
    for ((index, _), metrics) in live_order(condition, seeds).into_iter().zip(results) {
        runs[index] = std::mem::take(&mut runs[index]).then(metrics.into());
    }
    let problem = output.problem.as_ref().map(ToString::to_string);
    (seeds > 0).then(|| Comparison {
        plan: None,
        problem,
        errors: output.errors.clone(),
        ..assemble(setup, seeds, vec![condition.judge(&runs)], first_run)
    })
}
