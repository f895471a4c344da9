//! The report of `audit`, which shows the program's own attempts as the evidence for each finding.

mod attempts;
mod words;

use attempts::{attempts_of, timelines};
use serde_json::{Value, json};
use words::{condition_answer, failing_faults, fault, framework_fix, problem, why_not_tested};
pub use words::{opening, problems_in_words, progress};

use super::document::{Action, Document, KeyFigure, Section, Statement, Table, Tone, Verdict};
use super::numbers::{grouped, or_dash};
use super::text::{counted, if_any, listed, only_if, quoted};
use super::{Report, TestResult, checks};
use crate::scenario::Check;
use crate::store::{ResultKind, SUMMARY_FORMAT};
use crate::study::audit::{Audit, AuditFinding, AuditStatus, Framework, RetryFault};

impl Report for Audit {
    const KIND: ResultKind = ResultKind::Audit;

    /// Each finding's evidence and each problem is there as a sentence, and in the verdict as data.
    fn figures(&self) -> Value {
        let mut summary = json!({ "format": SUMMARY_FORMAT, "mode": "audit" });
        if let (Value::Object(summary), Value::Object(figures)) = (&mut summary, json!(self)) {
            summary.extend(figures);
        }
        let worded = |finding: &AuditFinding| {
            let (AuditFinding { figure, count, condition, .. }, [title, ..]) =
                (finding, fault(finding.figure));
            let (fails, evidence, fix) =
                (self.fails_on(finding), words::evidence(finding), self.fix(finding));
            json!({ "figure": figure, "count": count, "fails": fails, "condition": condition, "title": title, "evidence": evidence, "fix": fix })
        };
        summary["findings"] = self.findings.iter().map(worded).collect();
        summary["problems"] = self.problems.iter().map(problem).collect();
        summary
    }

    fn verdict(&self) -> Verdict {
        let mut found: Vec<&AuditFinding> = self.findings.iter().collect();
        // What is unrecovered is abandoned too, and need not be said twice.
        found.retain(|it| {
            self.figures.unrecovered == 0 || it.figure != RetryFault::Abandoned || self.fails_on(it)
        });
        found.sort_by_key(|finding| !self.fails_on(finding));
        let faults = found.iter().filter(|finding| self.fails_on(finding));
        let faults = listed(faults.map(|finding| fault(finding.figure)[0].to_lowercase()));
        let (tone, label, headline) = match self.status() {
            AuditStatus::Passed if self.not_tested.is_empty() && self.unknown_route.is_some() => (
                Tone::Caution,
                "Passed in part",
                "The program's retries met every target, for the calls that the mock could answer.",
            ),
            AuditStatus::Passed if !self.not_tested.is_empty() => (
                Tone::Caution,
                "Passed in part",
                &*format!(
                    "The program's retries met {}, and {} could not be tested.",
                    counted(self.checks.len() as u64, "target"),
                    self.not_tested.len()
                ),
            ),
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
            let (aside, worst) = (only_if(!fails, ", not a failure"), words::evidence(finding));
            let data = json!({ "kind": finding.figure, "count": count, "fails": fails, "evidence": finding.evidence });
            Statement::new(data, format!("{title} ({}{aside}). {worst}", grouped(count)))
        };
        let fix = |finding: &&AuditFinding| {
            let [_, action, why] = fault(finding.figure);
            Action::new(json!({ "kind": finding.figure }), action, why)
        };
        let mut own_fixes = Vec::from_iter(
            found.iter().filter(|it| self.fails_on(it)).flat_map(|it| self.framework_fixes(it)),
        );
        own_fixes.sort();
        own_fixes.dedup();
        let own_fixes = own_fixes.into_iter().map(|(framework, how)| {
            Action::new(
                json!({ "kind": "leave_to_sdk", "framework": framework }),
                "Leave retrying to the SDK.",
                how,
            )
        });
        let is_partial =
            self.conditions.is_empty() && !self.not_tested.is_empty() && self.problems.is_empty();
        let test_the_rest = is_partial.then(|| {
            Action::new(
                json!({ "kind": "full_audit" }),
                "Test the rest.",
                "Run the audit with no scenario and no flags, or with --full in place of --refuse.",
            )
        });
        let problems = self.problems.iter().map(|it| Statement::new(it, problem(it)));
        Verdict {
            tone,
            label: label.to_owned(),
            status: json!(self.status()),
            cause: None,
            headline: headline.to_owned(),
            findings: problems.chain(found.iter().map(described)).chain(self.gaps()).collect(),
            advice: own_fixes.chain(found.iter().map(fix)).chain(test_the_rest).collect(),
        }
    }

    fn tests(&self) -> Vec<TestResult> {
        let (name, passed) =
            ("the program ran and its retries were tested".into(), self.problems.is_empty());
        let found = if passed { "yes".to_owned() } else { problems_in_words(self) };
        let conclusive =
            TestResult { group: self.program.clone(), name, passed: Some(passed), found };
        let with_finding = |check: &Check| {
            let mut result = TestResult::from(check);
            if let Some(finding) = self.findings.iter().find(|finding| finding.is_why(check)) {
                result.found += &format!(". {} {}", words::evidence(finding), self.fix(finding));
            }
            result
        };
        [conclusive]
            .into_iter()
            .chain(self.checks.iter().map(with_finding))
            .chain(self.untested())
            .collect()
    }

    fn document(&self) -> Document {
        let figures = &self.figures;
        let succeeded = format!("of which {} succeeded", grouped(figures.succeeded));
        let throttled = format!("of which {} throttled", grouped(figures.throttled));
        let amplification = or_dash(figures.amplification, |each| format!("{each:.2}"));
        let at_most = format!("on average, and {} at most", grouped(figures.max_attempts));
        let unproven =
            self.tests().into_iter().take(1).filter(|conclusive| conclusive.passed == Some(false));
        let (passed, untested) =
            (self.checks.iter().filter(|it| it.passed).count(), self.not_tested.len());
        let others = format!(
            "{} failed{}",
            self.checks.len() - passed,
            only_if(untested > 0, &format!(", {untested} not tested"))
        );
        let runs = match self.conditions.len() {
            0 | 1 => String::new(),
            runs => format!(", in {runs} runs"),
        };
        Document {
            title: self.scenario.clone(),
            basis: format!(
                "Audit of {} against the mock server{runs}{}",
                quoted(
                    &(self.program.clone() + &if_any(self.script.as_ref(), |it| format!(" {it}")))
                ),
                if_any(self.version.as_ref(), |it| format!(" · version {it}"))
            ),
            verdict: self.verdict(),
            key_figures: vec![
                KeyFigure::new(
                    "Targets met",
                    format!("{passed} of {}", self.checks.len() + untested),
                    others,
                ),
                KeyFigure::new("Requests", grouped(figures.requests), succeeded),
                KeyFigure::new("Attempts", grouped(figures.attempts), throttled),
                KeyFigure::new("Attempts a request", amplification, at_most),
            ],
            link: None,
            key_charts: timelines(self).into_iter().collect(),
            sections: vec![
                checks::section(
                    "Program",
                    unproven
                        .chain(self.checks.iter().map(TestResult::from))
                        .chain(self.untested())
                        .collect(),
                ),
                conditions(self),
                attempts_of(self.samples.first().map_or(&[], Vec::as_slice)),
            ],
        }
    }
}

fn conditions(audit: &Audit) -> Section {
    let mut table = Table::new(["Condition", "The mock's answer", "Found", "Requests", "Attempts"]);
    table.text_columns = 3;
    for result in &audit.conditions {
        let name = words::run_name(result);
        let found = failing_faults(result).unwrap_or_else(|| "nothing".to_owned());
        table.row([
            name,
            condition_answer(result.condition),
            found,
            grouped(result.requests),
            grouped(result.attempts),
        ]);
    }
    Section::new("Conditions").table(table).detail()
}

impl Audit {
    /// Where the library in use has its own way to mend what failed.
    fn framework_fixes(&self, finding: &AuditFinding) -> Vec<(Framework, &'static str)> {
        let is_for_sdk = matches!(
            finding.figure,
            RetryFault::NestedRetries
                | RetryFault::EarlyRetries
                | RetryFault::OversizedRetries
                | RetryFault::BadRequestRetries
                | RetryFault::NoBackoff
                | RetryFault::Unrecovered
        );
        self.frameworks.iter().filter(|_| is_for_sdk).map(|&it| (it, framework_fix(it))).collect()
    }

    fn fix(&self, finding: &AuditFinding) -> String {
        let [_, action, why] = fault(finding.figure);
        let own = self.framework_fixes(finding).into_iter().map(|(_, fix)| fix);
        Vec::from_iter([action, why].into_iter().chain(own).filter(|it| !it.is_empty())).join(" ")
    }

    /// The calls that the checks say nothing of.
    fn gaps(&self) -> impl Iterator<Item = Statement> {
        let route = self.unknown_route.as_ref().filter(|_| self.problems.is_empty());
        let route = route.map(|it| {
            Statement::new(
                json!({ "kind": "unknown_route", "route": it }),
                words::unknown_route(it),
            )
        });
        let steps = Some(self.unreached_steps).filter(|&it| it > 0);
        route.into_iter().chain(steps.map(|it| {
            Statement::new(json!({ "kind": "unreached_steps", "steps": it }), words::unreached(it))
        }))
    }

    fn untested(&self) -> impl Iterator<Item = TestResult> {
        self.not_tested.iter().map(|it| TestResult {
            group: self.program.clone(),
            name: it.expectation.clone(),
            passed: None,
            found: why_not_tested(it, !self.conditions.is_empty()).to_owned(),
        })
    }
}
