//! The only place where results become sentences.
//!
//! Each kind of result implements [`Report`], which words it once as a [`Document`]. The formats,
//! one module each and the terminal among them, only lay that out.

mod audit;
mod buckets;
mod chart;
mod checks;
mod compare;
mod csv;
pub mod demo;
mod diagnosis;
mod document;
pub mod explain;
mod files;
mod html;
mod junit;
mod markdown;
pub mod numbers;
mod plan;
pub mod probe;
mod run;
pub mod serve;
pub mod setup;
pub mod terminal;
pub mod text;
mod warnings;
pub mod watch;

pub use audit::problems_in_words;
pub use document::{Document, Section};
use document::{TestResult, Verdict};
pub use files::{Format, files};
use serde::Serialize;
use serde_json::{Value, json};
pub use warnings::warning;

use crate::store::ResultKind;

/// The results of a command. They are saved whole, so that every report can be made again.
pub trait Report: Serialize {
    const KIND: ResultKind;

    /// `summary.json` without the verdict.
    fn figures(&self) -> Value;

    fn verdict(&self) -> Verdict;

    fn document(&self) -> Document;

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
