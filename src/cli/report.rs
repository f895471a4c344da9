//! `throttlelab report`, so that another format or a merge of shards needs no second run.

use std::path::{Path, PathBuf};

use super::failure::{Failure, Result, Success};
use super::output::OutputArgs;
use crate::report::Report;
use crate::run::saved::{is_unfinished, load};
use crate::run::{LiveRun, RunResults};
use crate::store::{OutputFolder, ResultKind, SUMMARY_FILE, SavedFile};
use crate::study::audit::Audit;
use crate::study::compare::Comparison;
use crate::study::plan::PlanResults;

/// Rebuild a report from saved results, or merge shards
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  throttlelab report reports/monday --format markdown,csv,svg",
    mut_arg("out", |out| out.help("Write the results here [default: the reports go into DIR]"))
)]
pub struct Args {
    /// A folder of results, or those of all the shards of a live run
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: &Args) -> Result<Success> {
    let folder = &args.folders[0];
    if args.folders.len() > 1 || is_unfinished(folder) {
        return assemble(args);
    }
    let saved = SavedFile::open(folder)?;
    match saved.kind()? {
        ResultKind::Run => match saved.results::<RunResults>()? {
            RunResults { live: Some(LiveRun { shard: Some(_), .. }), .. } => assemble(args),
            results => rebuild(&args.output, &saved, &results),
        },
        ResultKind::Plan => rebuild(&args.output, &saved, &saved.results::<PlanResults>()?),
        ResultKind::Audit => rebuild(&args.output, &saved, &saved.results::<Audit>()?),
        ResultKind::Compare => rebuild(&args.output, &saved, &saved.results::<Comparison>()?),
    }
}

/// Makes the results that no command has made yet: of merged shards, or of a run that was killed.
fn assemble(args: &Args) -> Result<Success> {
    let (output, results) = (&args.output, load(&args.folders)?);
    let is_source = |out: &Path| args.folders.iter().any(|folder| is_same(folder, out));
    match &args.folders[..] {
        [folder] if is_unfinished(folder) && output.out.as_deref().is_none_or(is_source) => {
            // The run may still be going, so its own files stay as they are.
            let folder = OutputFolder::create(Some(folder), "", true)?;
            folder.write(SUMMARY_FILE, &super::console::to_json(&results.summary()))?;
            output.publish_reports(folder, &results)?;
        }
        _ if output.out.as_deref().is_some_and(is_source) => {
            return Err(Failure::BadInput("--out is one of the shards; name a new folder".into()));
        }
        _ => output.publish(output.folder(&results.setup.name)?, &results)?,
    }
    match results.problem() {
        Some(problem) if args.folders.len() > 1 => Err(Failure::Incomplete(problem.to_owned())),
        Some(problem) => {
            super::console::warn(problem);
            Ok(Success::Fine)
        }
        None => Ok(Success::of(results.passed())),
    }
}

fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().ok() == other.canonicalize().ok()
}

/// Missed expectations were the original command's to signal, so this one succeeds.
fn rebuild(output: &OutputArgs, saved: &SavedFile, results: &impl Report) -> Result<Success> {
    let home = saved.path().parent().filter(|home| home.is_dir()).unwrap_or(Path::new("."));
    if output.out.as_deref().is_none_or(|out| is_same(out, home)) {
        output.publish_reports(OutputFolder::create(Some(home), "", true)?, results)?;
    } else {
        output.publish(output.folder("")?, results)?;
    }
    Ok(Success::Fine)
}
