//! The report of `run`. `compare` draws its first seed with the same parts.

mod distributions;
pub(super) mod over_time;
pub(super) mod tables;
pub(super) mod totals;
pub(super) mod view;

use serde_json::{Value, json};
use view::View;

use super::csv::Sheet;
use super::document::{Document, Section, TestResult, Verdict};
use super::{Report, checks, diagnosis, errors, setup, strategies};
use crate::run::RunResults;
use crate::run::warnings::Warning;
use crate::store::ResultKind;
use crate::study::diagnosis::Diagnosis;

impl Report for RunResults {
    const KIND: ResultKind = ResultKind::Run;

    fn figures(&self) -> Value {
        let mut summary = setup::summary_head(&self.setup, self.passed());
        summary["load"] = json!(self.setup.load());
        summary["checks"] = checks::summary(&self.checks);
        summary["strategies"] = json!(self.summaries());
        if let Some(live) = &self.live {
            summary["problem"] = json!(live.problem);
            summary["shard"] = json!(live.shard);
            summary["predictions"] = json!(live.predictions);
            summary["errors"] = json!(live.errors);
        }
        summary
    }

    fn verdict(&self) -> Verdict {
        diagnosis::verdict(&Diagnosis::of_run(self), &self.setup, false)
    }

    fn warnings(&self) -> &[Warning] {
        &self.setup.warnings
    }

    fn document(&self) -> Document {
        let view = View::new(&self.setup, &self.strategies);
        let errors = errors::section(self.live.as_ref().map_or(&[], |live| &live.errors));
        let mut sections = vec![
            checks::section("Strategy", self.tests()),
            errors,
            strategies::section(&self.setup),
            tables::strategies(&view),
        ];
        sections.extend(self.live.iter().map(|live| tables::predictions(&live.predictions)));
        sections.extend(details(&view));
        sections.extend([tables::generator_lag(&view), setup::deployments(&self.setup)]);
        sections.extend(setup::closing_sections(&self.setup));
        let charts = [totals::outcomes(&view), totals::evidence(&view)];
        Document {
            title: self.setup.name.clone(),
            basis: setup::basis(&self.setup, &format!("seed {}", self.setup.seed)),
            verdict: self.verdict(),
            key_figures: totals::key_figures(&view),
            key_charts: charts.into_iter().flatten().collect(),
            sections,
            link: None,
        }
    }

    fn tests(&self) -> Vec<TestResult> {
        checks::results("run", self.problem(), &self.checks)
    }

    fn series(&self) -> Option<Sheet> {
        Some(tables::sheet(&View::new(&self.setup, &self.strategies)))
    }
}

/// The charts and tables of one run.
pub(super) fn details(view: &View) -> Vec<Section> {
    if view.runs.iter().all(|run| run.total.counts.requests == 0) {
        return Vec::new();
    }
    vec![
        over_time::load(view),
        over_time::limiters(view),
        over_time::refusals(view),
        distributions::latency(view),
        distributions::retries(view),
        totals::tokens(view),
        totals::peaks(view),
    ]
}
