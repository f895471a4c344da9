//! Where results go: a folder that gets all of its files or none, and then the terminal.

use std::path::PathBuf;

use super::failure::Result;
use super::{Failure, console};
use crate::report;
use crate::report::{Document, Format, Report, terminal};
use crate::store::{OutputFolder, RESULTS_FILE, SUMMARY_FILE, SavedFile};

#[derive(Debug, clap::Args)]
pub struct OutputArgs {
    /// Write the results here [default: a new folder under reports/]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace earlier results in --out; your own files there are kept
    #[arg(long, requires = "out")]
    pub force: bool,
    /// Print only the summary, as JSON
    #[arg(long)]
    pub json: bool,
    /// Also write the report in these formats
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub format: Vec<Format>,
}

impl OutputArgs {
    /// Open it before the work, so that a bad folder costs nothing.
    pub fn folder(&self, scenario_name: &str) -> Result<OutputFolder> {
        OutputFolder::for_results(self.out.as_deref(), scenario_name, self.force)
            .map_err(|error| Failure::BadInput(error.to_string()))
    }

    /// Saves the results with their reports, then prints the summary or the terminal's report.
    pub fn publish(&self, folder: OutputFolder, results: &impl Report) -> Result<()> {
        save_results(&folder, "", results)?;
        self.publish_reports(folder, results)
    }

    /// The same for results that are in the folder already.
    pub fn publish_reports(&self, folder: OutputFolder, results: &impl Report) -> Result<()> {
        let document = self.save_reports(&folder, "", results)?;
        self.show(folder, results, &terminal::render(&document, console::width()))
    }

    /// Stages them with `prefix` before each file's name.
    pub fn save_reports(
        &self,
        folder: &OutputFolder,
        prefix: &str,
        results: &impl Report,
    ) -> Result<Document> {
        let document = results.document();
        for (name, contents) in report::files(results, &document, &self.format) {
            folder.write(&format!("{prefix}{name}"), &contents)?;
        }
        Ok(document)
    }

    /// Commits the folder, then prints the summary or `text`.
    pub fn show(&self, folder: OutputFolder, results: &impl Report, text: &str) -> Result<()> {
        let committed = folder.commit()?;
        if self.json { console::print_json(&results.summary()) } else { console::print(text) }?;
        for (theirs, ours) in &committed.put_aside {
            let (theirs, ours) = (theirs.display(), ours.display());
            console::warn(&format!(
                "{theirs} is your own file, so it is kept; the new one is {ours}"
            ));
        }
        console::note(&format!("\nThe report is {}", committed.report.display()));
        Ok(())
    }
}

pub fn save_results<R: Report>(folder: &OutputFolder, prefix: &str, results: &R) -> Result<()> {
    folder.write(&format!("{prefix}{RESULTS_FILE}"), &SavedFile::encode(R::KIND, results))?;
    Ok(folder.write(&format!("{prefix}{SUMMARY_FILE}"), &console::to_json(&results.summary()))?)
}
