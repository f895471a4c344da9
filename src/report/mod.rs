//! The only place where results become sentences.
//!
//! Each kind of result implements [`Report`], which words it once as a [`Document`]. The formats,
//! one module each and the terminal among them, only lay that out.

pub mod audit;

mod chart;
mod checks;
mod compare;
mod csv;
pub mod demo;
mod diagnosis;
mod document;
mod errors;
pub mod explain;
mod html;
mod junit;
mod markdown;
pub mod models;
pub mod numbers;
mod plan;
pub mod probe;
pub mod proxy;
mod run;
pub mod serve;
pub mod setup;
mod strategies;
pub mod terminal;
pub mod text;
pub mod trace;
mod warnings;
pub mod watch;

pub use document::{Document, Section};
use document::{TestResult, Verdict};
use serde::Serialize;
use serde_json::{Value, json};
pub use warnings::warning;

use crate::run::warnings::Warning;
use crate::store::{
    CHARTS_FOLDER, JUNIT_FILE, MARKDOWN_FILE, REPORT_FILE, ResultKind, SERIES_FILE, signature,
};

/// The results of a command. They are saved whole, so that every report can be made again.
pub trait Report: Serialize {
    const KIND: ResultKind;

    /// `summary.json` without the verdict.
    fn figures(&self) -> Value;

    fn verdict(&self) -> Verdict;

    fn document(&self) -> Document;

    /// Those that its command printed.
    fn warnings(&self) -> &[Warning] {
        &[]
    }

    /// What passed and failed, for `junit.xml`.
    fn tests(&self) -> Vec<TestResult> {
        Vec::new()
    }

    /// `series.csv`.
    fn series(&self) -> Option<csv::Sheet> {
        None
    }

    /// `summary.json`. It holds no path or date, so one seed gives the same bytes.
    fn summary(&self) -> Value {
        let mut summary = self.figures();
        summary["verdict"] = json!(self.verdict());
        summary
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// report.html, which is always written
    Html,
    /// report.md, for a pull request or a job summary
    #[value(alias = "md")]
    Markdown,
    /// series.csv
    Csv,
    /// charts/*.svg
    Svg,
    /// junit.xml, which is always written when something was checked
    Junit,
}

/// Names and contents. A format that the results have nothing for is left out.
pub fn files(
    report: &impl Report,
    document: &Document,
    formats: &[Format],
) -> Vec<(String, String)> {
    let mut files = vec![(REPORT_FILE.to_owned(), html::render(document))];
    let cases = report.tests();
    if formats.contains(&Format::Junit) || !cases.is_empty() {
        files.push((
            JUNIT_FILE.to_owned(),
            junit::render(&document.title, &cases) + &signature(JUNIT_FILE),
        ));
    }
    if formats.contains(&Format::Markdown) {
        files.push((
            MARKDOWN_FILE.to_owned(),
            markdown::render(document) + "\n" + &signature(MARKDOWN_FILE),
        ));
    }
    if formats.contains(&Format::Csv) {
        files.extend(report.series().map(|sheet| (SERIES_FILE.to_owned(), sheet.finish())));
    }
    if formats.contains(&Format::Svg) {
        files.extend(document.charts().map(|chart| {
            let svg = chart::standalone(chart, &format!("{}: {}", document.title, document.basis));
            let name = format!("{}.svg", chart.id);
            (format!("{CHARTS_FOLDER}/{name}"), svg + &signature(&name))
        }));
    }
    files
}
