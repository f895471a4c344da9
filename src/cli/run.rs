//! `throttlelab run`, for looking closely at one seed, simulated or live.

use super::args::{BaselineArgs, ScenarioArgs};
use super::failure::{Result, Success};
use super::interrupt::OnInterrupt;
use super::live::{LiveArgs, ShardArgs};
use super::output::OutputArgs;
use super::{args, console, interrupt, live};
use crate::run::simulated::simulate_all;
use crate::run::{Mode, RunResults, under_other_limiters};
use crate::scenario::Scenario;
use crate::scenario::memory::Repeats;
use crate::store::{OutputFolder, RECORDS_FILE};

/// Run every strategy of a scenario on one seed, in virtual time unless --live
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  throttlelab run scenario.yaml --set deployments.main.standard.tpm=200K",
    mut_arg("baseline", |baseline| baseline.conflicts_with("shard"))
)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Run only this strategy; may be repeated
    #[arg(long, value_name = "NAME")]
    strategy: Vec<String>,
    /// Write every attempt to attempts.jsonl, as a live run always does
    #[arg(long)]
    records: bool,
    #[command(flatten)]
    baseline: BaselineArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    shards: ShardArgs,
}

pub fn run(args: &Args) -> Result<Success> {
    let mode = if args.live.live { Mode::Live } else { Mode::Simulated };
    let source = args.scenario.source()?;
    let scenario = args::load_strategies(&source, mode, &args.strategy, Repeats::ONCE)?;
    let baseline = args.baseline.open(&scenario, mode, None)?;
    let (folder, mut results, problem) = if args.live.live {
        live::run_strategies(scenario, (&args.live, args.shards), &args.output)?
    } else {
        let (folder, results) = simulate(&scenario, &args.output, args.records)?;
        (folder, results, None)
    };
    if let Some(baseline) = baseline {
        baseline.judge_run(&mut results);
    }
    live::conclude(args.output.publish(folder, &results), problem, results.passed())
}

pub fn simulate(
    scenario: &Scenario,
    output: &OutputArgs,
    keeps_records: bool,
) -> Result<(OutputFolder, RunResults)> {
    interrupt::listen(OnInterrupt::Exit)?;
    let folder = output.folder(&scenario.name)?;
    let setup = args::announce(scenario, Mode::Simulated);
    let records = keeps_records.then(|| folder.stage(RECORDS_FILE)).transpose()?;
    let progress = console::progress(scenario.strategies.len() as u64, "simulating");
    let metrics = simulate_all(scenario, records, || progress.inc(1))?;
    let other_limiters = under_other_limiters(scenario, &metrics[0]);
    Ok((folder, RunResults { other_limiters, ..RunResults::new(scenario, setup, metrics) }))
}
