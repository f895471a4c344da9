//! `throttlelab demo`, for showing throttling to someone who has no scenario and no network.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};

use tempfile::TempDir;
use throttlelab_mock::http::{Server, steady_traffic};

use super::failure::{Failure, Result, Success};
use super::interrupt::OnInterrupt;
use super::output::{OutputArgs, save_results};
use super::{args, console, interrupt, run};
use crate::report;
use crate::report::{terminal, watch};
use crate::run::{Mode, Setup};
use crate::scenario::{Scenario, Source, bundled};
use crate::study::compare::{Condition, QuotaByStrategy};
use crate::study::plan::PlanResults;
use crate::study::{compare, plan};

const STORY: &str = "demo";
/// Prose in longer lines is hard to read.
const STORY_WIDTH: usize = 88;
const SEEDS: u64 = 20;
const PLAN_FOLDER: &str = "plan/";
/// One of each kind, since a counter that clears and a bucket that drains look unalike.
const WATCHED: &str = "deployments:
  pay-as-you-go: { standard: { tpm: 150K } }
  reserved: { provisioned: { ptu: 50 } }";

/// Show throttling and its cures, offline
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  throttlelab demo\n  throttlelab demo ptu-spillover\n  throttlelab demo --watch"
)]
pub struct Args {
    /// Run this bundled scenario in place of the story; `init --list` names them
    name: Option<String>,
    /// Serve a live page of limiters under load, until Ctrl-C
    #[arg(long, conflicts_with_all = ["out", "json", "format"])]
    watch: bool,
    /// The live page's port [default: a free one]
    #[arg(long, short, requires = "watch")]
    port: Option<u16>,
    #[command(flatten)]
    output: OutputArgs,
}

/// With the folder that holds its trace, if it has one.
fn source(name: &str) -> Result<(Source, Option<TempDir>)> {
    let found = bundled::find(name).map_err(Failure::BadInput)?;
    let Some(trace) = found.trace() else { return Ok((found.source(), None)) };
    let saved = TempDir::new()
        .and_then(|folder| fs::write(folder.path().join(trace.name), trace.text).map(|()| folder));
    let folder = saved
        .map_err(|error| Failure::Incomplete(format!("cannot save the demo's trace: {error}")))?;
    Ok((found.source().in_folder(folder.path()), Some(folder)))
}

fn scenario(name: &str) -> Result<Scenario> {
    let (source, _folder) = source(name)?;
    args::load(&source, Mode::Simulated)
}

pub fn run(args: &Args) -> Result<Success> {
    match (args.name.as_deref(), args.watch) {
        (None, true) => show_live(Source::from_text(STORY, WATCHED).load()?, args.port),
        (Some(name), true) => show_live(scenario(name)?, args.port),
        (None | Some(STORY), false) => tell_story(&args.output),
        (Some(name), false) => run_bundled(&scenario(name)?, &args.output),
    }?;
    Ok(Success::Fine)
}

fn run_bundled(scenario: &Scenario, output: &OutputArgs) -> Result<()> {
    let (folder, results) = run::simulate(scenario, output, false)?;
    output.publish(folder, &results)
}

fn tell_story(output: &OutputArgs) -> Result<()> {
    let (source, _) = source(STORY)?;
    let scenario = args::load(&source, Mode::Simulated)?;
    interrupt::listen(OnInterrupt::Exit)?;
    let folder = output.folder(&scenario.name)?;
    // The story is the warning, so none is printed ahead of it.
    let setup =
        Setup::new(&scenario, Mode::Simulated, super::command_line::to_repeat(), Vec::new());
    let options = plan::PlanOptions::default();
    let plan = plan::plan(&scenario, options, &plan::Progress::new(&scenario, options, 0, &|_| {}));
    let plan = PlanResults {
        setup: setup.clone(),
        plan: plan.map_err(|problem| source.explain(&problem))?.0,
    };
    let mut comparison =
        compare::simulated(setup, &Condition::under_each_limiter(scenario, &[]), SEEDS, || {})?;
    let sizes =
        plan.plan.by_strategy.iter().filter_map(|it| Some((it.name.clone(), it.size?.tpm?)));
    comparison.plan =
        Some(QuotaByStrategy { targets: plan.plan.targets.clone(), tpm: sizes.collect() });
    save_results(&folder, PLAN_FOLDER, &plan)?;
    output.save_reports(&folder, PLAN_FOLDER, &plan)?;
    save_results(&folder, "", &comparison)?;
    output.save_reports(&folder, "", &comparison)?;
    let story = report::demo::sections(&comparison, &plan.plan);
    output.show(folder, &comparison, &terminal::sections(&story, console::width().min(STORY_WIDTH)))
}

fn show_live(scenario: Scenario, port: Option<u16>) -> Result<()> {
    let runtime = interrupt::runtime()?;
    let stop_requested = interrupt::arrival(interrupt::listen(OnInterrupt::Stop)?);
    let page = watch::page(&scenario.deployments);
    let server = Server::new(scenario.deployments)
        .address(SocketAddr::from((Ipv4Addr::LOCALHOST, port.unwrap_or(0))))
        .seed(scenario.seed)
        .page(page)
        .start()?;
    console::print(&format!("listening on {}\n", server.url()))?;
    console::note("Open that address in a browser. Traffic is running; Ctrl-C stops it.");
    runtime.spawn(steady_traffic(server.mock().clone()));
    runtime.block_on(stop_requested);
    console::note("");
    console::print_sections(&[report::serve::section(&server.stop())])
}
