//! Every `--live` run passes through here, so that none skips consent or the test request.

mod args;
pub mod consent;
mod progress;

pub use args::{LiveArgs, ShardArgs};
use jiff::Timestamp;

use super::args::announce;
use super::console;
use super::failure::{Failure, Success};
use super::output::OutputArgs;
use crate::cli::failure::Result;
use crate::cli::interrupt;
use crate::cli::interrupt::OnInterrupt;
use crate::run::live::{RunSeries, SendPlan, Session, refuse_if_late};
use crate::run::{Mode, RunResults};
use crate::scenario::{Scenario, Strategy};
use crate::store::{OutputFolder, ResultKind, SavedFile};
use crate::study::baseline::Baseline;
use crate::study::compare::{Comparison, Condition, from_live_runs, live_order};

const KILLED: &str = "it is still going, or ended before it could save its results, so only its whole rounds are compared";

/// Obtains consent, a folder and a good test request. `runs` gives each run's strategy and seed.
fn open<'a>(
    scenario: &'a Scenario,
    runs: &'a [(&'a Strategy, u64)],
    (live, shards): (&LiveArgs, ShardArgs),
    output: &OutputArgs,
) -> Result<(RunSeries<'a>, OutputFolder)> {
    let plan = SendPlan::new(scenario, live.endpoint().map_err(Failure::BadInput)?.as_ref())?;
    shards.start_at.map_or(Ok(()), refuse_if_late)?;
    let estimate = consent::applies(&plan.addresses, live.yes).then(|| plan.cost_estimate(runs));
    if let Some(estimate) = &estimate {
        console::note(&consent::describe(&plan, estimate, runs.len()));
        console::warn(consent::HARM);
        consent::ask(live.yes)?;
    }
    let interrupted = interrupt::listen(OnInterrupt::Drain)?;
    let folder = output.folder(&scenario.name)?;
    let mut session = Session::open(&plan.addresses, &scenario.safety, interrupted)?;
    session.hold_to(estimate.and_then(|estimate| estimate.bound(&scenario.safety)));
    session.preflight(&plan)?;
    if let Some(start) = shards.start_at {
        refuse_if_late(start)?;
        console::note(&format!("Ready; waiting until {start}"));
    }
    let start = shards.start_at.unwrap_or_else(Timestamp::now);
    let on_event = Box::new(progress::display(scenario.length()));
    Ok((RunSeries { plan, session, runs, shard: shards.shard, start, on_event }, folder))
}

/// Runs each strategy once. The failure, if any, is for after the results are published.
pub fn run_strategies(
    mut scenario: Scenario,
    (live, shards): (&LiveArgs, ShardArgs),
    output: &OutputArgs,
) -> Result<(OutputFolder, RunResults, Option<Failure>)> {
    live.apply_to(&mut scenario.safety);
    let setup = announce(&scenario, Mode::Live);
    let judged = judged(&scenario);
    if let Some(shard) = shards.shard {
        shard.divide(&mut scenario).map_err(Failure::BadInput)?;
        // Expectations are about the whole, so `report` judges them once the shards are merged.
        scenario.strategies.iter_mut().for_each(|strategy| strategy.expect.clear());
    }
    let runs: Vec<_> =
        scenario.strategies.iter().map(|strategy| (strategy, scenario.seed)).collect();
    let (series, mut folder) = open(&scenario, &runs, (live, shards), output)?;
    let round = series.first_round(setup, judged);
    let ran = series.run(&mut folder, |so_far| round.unfinished(so_far))?;
    let results = round.results(&ran, &folder);
    Ok((folder, results, ran.problem.map(Failure::from)))
}

/// The strategies that have targets.
fn judged(scenario: &Scenario) -> Vec<String> {
    let judged = scenario.strategies.iter().filter(|strategy| !strategy.expect.is_empty());
    judged.map(|strategy| strategy.name.clone()).collect()
}

/// Runs every strategy on each seed, and compares the rounds that were completed.
pub fn compare(
    mut scenario: Scenario,
    seeds: u64,
    baseline: Option<Baseline>,
    live: &LiveArgs,
    output: &OutputArgs,
) -> Result<Success> {
    live.apply_to(&mut scenario.safety);
    let setup = announce(&scenario, Mode::Live);
    let condition = Condition { settings: Vec::new(), limiter: None, scenario };
    let order = live_order(&condition, seeds).into_iter();
    let runs: Vec<_> =
        order.map(|(index, seed)| (&condition.scenario.strategies[index], seed)).collect();
    let (series, mut folder) =
        open(&condition.scenario, &runs, (live, ShardArgs::default()), output)?;
    let round = series.first_round(setup.clone(), judged(&condition.scenario));
    let ran = series.run(&mut folder, |so_far| {
        match from_live_runs(setup.clone(), &condition, so_far) {
            Some(rounds) => SavedFile::encode(
                ResultKind::Compare,
                &Comparison { problem: Some(KILLED.to_owned()), ..rounds },
            ),
            None => round.unfinished(so_far),
        }
    })?;
    let Some(mut comparison) = from_live_runs(setup, &condition, &ran) else {
        console::note("No round was completed, so the report is that of a single run");
        let results = round.results(&ran, &folder);
        return conclude(output.publish(folder, &results), ran.problem.map(Failure::from), false);
    };
    let problem = ran.problem.map(Failure::from);
    if let Some(baseline) = baseline {
        baseline.judge_comparison(&mut comparison)?;
    }

    conclude(output.publish(folder, &comparison), problem, comparison.passed())
}

/// A problem outranks expectations, and is told even if the results could not be written.
pub fn conclude(published: Result<()>, problem: Option<Failure>, passed: bool) -> Result<Success> {
    if let (Err(_), Some(problem)) = (&published, &problem) {
        console::error(&problem.to_string());
    }
    published?;
    problem.map_or(Ok(Success::of(passed)), Err)
}
