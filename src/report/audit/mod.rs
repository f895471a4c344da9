//! The report of `audit`, which shows the program's own attempts as the evidence for each finding.

mod words;

use serde_json::{Value, json};
pub use words::problems_in_words;
use words::{evidence, fault, problem};

use super::chart::{Bar, Bars, Chart, Ink, Key, Measure, Style};
use super::document::{Action, Document, KeyFigure, Section, Statement, Table, Tone, Verdict};
use super::numbers::{grouped, millis, or_dash};
use super::text::{counted, listed, only_if, quoted};
use super::{Report, TestResult, checks};
use crate::scenario::Check;
use crate::store::{ResultKind, SUMMARY_FORMAT};
use crate::study::audit::{Audit, AuditFinding, AuditStatus, SAMPLE_ATTEMPTS, SampleAttempt};

const CHARTED_REQUESTS: usize = 9;

impl Report for Audit {
    const KIND: ResultKind = ResultKind::Audit;

    /// Each finding's evidence and each problem is there as a sentence, and in the verdict as data.
    fn figures(&self) -> Value {
        let mut summary = json!({ "format": SUMMARY_FORMAT, "mode": "audit" });
        if let (Value::Object(summary), Value::Object(figures)) = (&mut summary, json!(self)) {
            summary.extend(figures);
        }
        let worded = |finding: &AuditFinding| {
            let (AuditFinding { figure, count, .. }, [title, action, why]) =
                (finding, fault(finding.figure));
            let (evidence, fix) = (evidence(&finding.evidence), format!("{action} {why}"));
            json!({ "figure": figure, "count": count, "title": title, "evidence": evidence, "fix": fix.trim_end() })
        };
        summary["findings"] = self.findings.iter().map(worded).collect();
        summary["problems"] = self.problems.iter().map(problem).collect();
        summary
    }

    fn verdict(&self) -> Verdict {
        let mut found: Vec<&AuditFinding> = self.findings.iter().collect();
        found.sort_by_key(|finding| !self.fails_on(finding));
        let faults = found.iter().filter(|finding| self.fails_on(finding));
        let faults = listed(faults.map(|finding| fault(finding.figure)[0].to_lowercase()));
        let (tone, label, headline) = match self.status() {
            AuditStatus::Passed => {
                (Tone::Good, "Passed", "The program's retries met every target.")
            }
            AuditStatus::Inconclusive => (
                Tone::Caution,
                "Inconclusive",
                "This run does not show that the retries are sound.",
            ),
            AuditStatus::Failed if faults.is_empty() => {
                (Tone::Bad, "Failed", "The program's retries missed a target.")
            }
            AuditStatus::Failed => (Tone::Bad, "Failed", &*format!("The audit found {faults}.")),
        };
        let described = |finding: &&AuditFinding| {
            let (fails, count, [title, ..]) =
                (self.fails_on(finding), finding.count, fault(finding.figure));
            let (aside, worst) = (only_if(!fails, ", not a failure"), evidence(&finding.evidence));
            let data = json!({ "kind": finding.figure, "count": count, "fails": fails, "evidence": finding.evidence });
            Statement::new(data, format!("{title} ({}{aside}). {worst}", grouped(count)))
        };
        let fix = |finding: &&AuditFinding| {
            let [_, action, why] = fault(finding.figure);
            Action::new(json!({ "kind": finding.figure }), action, why)
        };
        let problems = self.problems.iter().map(|it| Statement::new(it, problem(it)));
        Verdict {
            tone,
            label: label.to_owned(),
            status: json!(self.status()),
            cause: None,
            headline: headline.to_owned(),
            findings: problems.chain(found.iter().map(described)).collect(),
            advice: found.iter().map(fix).collect(),
        }
    }

    fn tests(&self) -> Vec<TestResult> {
        let (name, passed) =
            ("the program ran and its retries were tested".into(), self.problems.is_empty());
        let found = if passed { "yes".to_owned() } else { problems_in_words(self) };
        let conclusive = TestResult { group: self.program.clone(), name, passed, found };
        let with_finding = |check: &Check| {
            let mut result = TestResult::from(check);
            if let Some(finding) = self.findings.iter().find(|finding| finding.is_why(check)) {
                let [_, action, why] = fault(finding.figure);
                result.found +=
                    format!(". {} {action} {why}", evidence(&finding.evidence)).trim_end();
            }
            result
        };
        [conclusive].into_iter().chain(self.checks.iter().map(with_finding)).collect()
    }

    fn document(&self) -> Document {
        let (figures, early) = (&self.figures, grouped(self.figures.early_retries));
        let succeeded = format!("of which {} succeeded", grouped(figures.succeeded));
        let throttled = format!("of which {} throttled", grouped(figures.throttled));
        let amplification = or_dash(figures.amplification, |each| format!("{each:.2}"));
        let at_most = format!("on average, and {} at most", grouped(figures.max_attempts));
        let unproven = self.tests().into_iter().take(1).filter(|conclusive| !conclusive.passed);
        Document {
            title: self.scenario.clone(),
            basis: format!("Audit of {} against the mock server", quoted(&self.program)),
            verdict: self.verdict(),
            key_figures: vec![
                KeyFigure::new("Requests", grouped(figures.requests), succeeded),
                KeyFigure::new("Attempts", grouped(figures.attempts), throttled),
                KeyFigure::new("Attempts a request", amplification, at_most),
                KeyFigure::new("Early retries", early, "before the hint ran out"),
            ],
            key_charts: timelines(&self.samples).into_iter().collect(),
            sections: vec![
                checks::section(
                    "Program",
                    unproven.chain(self.checks.iter().map(TestResult::from)).collect(),
                ),
                attempts_of(self.samples.first().map_or(&[], Vec::as_slice)),
            ],
        }
    }
}

fn timelines(samples: &[Vec<SampleAttempt>]) -> Option<Chart> {
    let [served, past_hint] = [0, 1].map(Ink::strategy);
    let cut_short = Ink::strategy(3);
    let bar = |(steps, number): (&Vec<SampleAttempt>, usize)| {
        let mut parts = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let ink = if step.served { served } else { Ink::REFUSED };
            parts.push(((step.done_s - step.sent_s) * 1000.0, ink));
            if let Some(next) = steps.get(index + 1) {
                let wait = (next.sent_s - step.done_s) * 1000.0;
                let asked = step.retry_after_ms.map_or(wait, |hint| wait.min(hint as f64));
                parts.push((asked, if next.early { cut_short } else { Ink::ADMITTED }));
                parts.push((wait - asked, past_hint));
            }
        }
        parts.retain(|&(length, _)| length > 0.0);
        let figure = match steps.len() {
            SAMPLE_ATTEMPTS => format!("first {SAMPLE_ATTEMPTS}"),
            all => counted(all as u64, "attempt"),
        };
        Bar { parts, ..Bar::new(&format!("Request {number}"), 0.0, served, figure) }
    };
    let bars: Vec<Bar> = samples.iter().zip(1..=CHARTED_REQUESTS).map(bar).collect();
    let is_drawn = |ink: Ink| bars.iter().flat_map(|bar| &bar.parts).any(|part| part.1 == ink);
    let legend = [
        ("Failed attempt", Ink::REFUSED),
        ("Waiting", Ink::ADMITTED),
        ("Wait cut short", cut_short),
        ("Waiting past the hint", past_hint),
        ("Served", served),
    ];
    let legend = legend.into_iter().filter(|&(_, ink)| is_drawn(ink));
    let legend = legend.map(|(name, ink)| Key::new(name, ink, Style::Stacked)).collect();
    samples.first()?;
    let plot =
        Bars { legend, ..Bars::new("Time since the first attempt", Measure::Milliseconds, bars) };
    let chart = Chart::new("requests", "Attempts and the waits between them", plot);
    Some(chart.note("The requests that took the most attempts, as the server saw them."))
}

fn attempts_of(steps: &[SampleAttempt]) -> Section {
    let mut table = Table::new(["Attempt", "Sent at", "Status", "Hint", "Then waited"]);
    for (index, step) in steps.iter().enumerate() {
        let waited = |next: &SampleAttempt| {
            let aside = if next.early { "early: " } else { "" };
            format!("{aside}{}", millis((next.sent_s - step.done_s) * 1000.0))
        };
        let aside = if step.status == 200 && !step.served { ", unfinished" } else { "" };
        table.row([
            (index + 1).to_string(),
            millis(step.sent_s * 1000.0),
            format!("{}{aside}", step.status),
            or_dash(step.retry_after_ms, |hint| millis(hint as f64)),
            or_dash(steps.get(index + 1), waited),
        ]);
    }
    Section::new("The request with the most attempts").table(table).detail()
}
