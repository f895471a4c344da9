//! `throttlelab check`, for finding mistakes and surprises before anything is run or spent.

use serde_json::json;

use super::args::ScenarioArgs;
use super::failure::{Result, Success};
use super::{args, console};
use crate::report;
use crate::run::Mode;
use crate::run::warnings::Warning;
use crate::scenario::memory::{self, Repeats};

/// Validate a scenario, and print its effective settings and what may surprise; sends nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  throttlelab check scenario.yaml")]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Print the effective settings and the warnings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Success> {
    let source = args.scenario.source()?;
    let scenario = source.load()?;
    let mut setup = args::announce(&scenario, Mode::Simulated);
    // It may still be meant for `serve`, `audit` or `--live`.
    if let Err(problem) =
        scenario.check_simulable().and_then(|()| memory::check(&scenario, Repeats::ONCE))
    {
        let warning = format!("this cannot run in virtual time: {}", source.explain(&problem));
        console::warn(&warning);
        setup.warnings.push(Warning::Text { text: warning });
    }
    if args.json {
        let warnings: Vec<String> = setup.warnings.iter().map(report::warning).collect();
        let traces = setup
            .workloads
            .iter()
            .filter_map(|it| Some((it.name.clone(), json!(it.trace.as_ref()?))));
        let traces: serde_json::Map<_, _> = traces.collect();
        console::print_json(
            &json!({ "scenario": setup.scenario, "deployments": setup.deployments, "traces": traces, "warnings": warnings }),
        )?;
        return Ok(Success::Fine);
    }
    console::print_sections(&report::setup::checked(&scenario, &setup))?;
    Ok(Success::Fine)
}
