//! `throttlelab compare`, for choosing a strategy on more than one seed's luck.

use super::args::{BaselineArgs, ScenarioArgs};
use super::failure::{Failure, Result, Success};
use super::interrupt::OnInterrupt;
use super::live::LiveArgs;
use super::output::OutputArgs;
use super::{args, command_line, console, interrupt, live};
use crate::run::{Mode, Setup, warnings};
use crate::scenario::DEFAULT_LIMITERS;
use crate::scenario::memory::Repeats;
use crate::study::compare;
use crate::study::compare::sweep::Sweep;
use crate::study::compare::{Condition, sweep};

/// Run every strategy on the same seeds, and say which to ship
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  throttlelab compare scenario.yaml --sweep deployments.main.standard.tpm=200K,300K"
)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// How many seeds, counting up from the scenario's [default: 20, or 4 with --live]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: Option<u64>,
    /// Compare at each of these values of a setting; repeat it for every combination
    #[arg(long, value_name = "PATH=A,B,C", conflicts_with = "live")]
    sweep: Vec<Sweep>,
    /// Compare only this strategy; may be repeated
    #[arg(long, value_name = "NAME")]
    strategy: Vec<String>,
    #[command(flatten)]
    baseline: BaselineArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    live: LiveArgs,
}

pub fn run(args: &Args) -> Result<Success> {
    let source = args.scenario.source()?;
    if args.live.live {
        let seeds = args.seeds.unwrap_or(4);
        let repeats = Repeats { seeds, ..Repeats::ONCE };
        let scenario = args::load_strategies(&source, Mode::Live, &args.strategy, repeats)?;
        let baseline = args.baseline.open(&scenario, Mode::Live, Some(seeds))?;
        return live::compare(scenario, seeds, baseline, &args.live, &args.output);
    }
    let seeds = args.seeds.unwrap_or(20);
    let (mut conditions, mut at_each_point) = (Vec::new(), Vec::new());
    let points = sweep::points(&args.sweep).map_err(Failure::BadInput)?;
    let repeats = Repeats { points: points.len(), limiters: DEFAULT_LIMITERS.len(), seeds };
    for point in points {
        let (point, settings): (Vec<_>, Vec<_>) = point.into_iter().unzip();
        let source = source.clone().with(point);
        let scenario = args::load_strategies(&source, Mode::Simulated, &args.strategy, repeats)?;
        at_each_point.push((settings.clone(), warnings::find(&scenario)));
        conditions.extend(Condition::under_each_limiter(scenario, &settings));
    }
    let scenario = &conditions[0].scenario;
    let baseline = args.baseline.open(scenario, Mode::Simulated, Some(seeds))?;
    interrupt::listen(OnInterrupt::Exit)?;
    let folder = args.output.folder(&scenario.name)?;
    console::tell_of_traces(scenario);
    let warnings = sweep::warnings(at_each_point);
    console::warn_of(&warnings);
    let setup = Setup::new(scenario, Mode::Simulated, command_line::to_repeat(), warnings);
    let runs =
        conditions.iter().map(|condition| condition.scenario.strategies.len() as u64 * seeds).sum();
    let progress = console::progress(runs, "comparing");
    let mut comparison = compare::simulated(setup, &conditions, seeds, || progress.inc(1))?;
    drop(progress);
    if let Some(baseline) = baseline {
        for limiter in baseline.judge_comparison(&mut comparison)? {
            console::warn(&format!(
                "the baseline has no run under {limiter}, so that one is not judged against it"
            ));
        }
    }
    args.output.publish(folder, &comparison)?;
    Ok(Success::of(comparison.passed()))
}
