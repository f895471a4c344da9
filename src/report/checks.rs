//! Targets that passed or failed, worded alike in every kind of result.

use serde_json::{Value, json};

use super::document::{Section, Table, TestResult};
use super::numbers::{in_unit, or_dash};
use super::text::if_any;
use crate::scenario::Check;

impl From<&Check> for TestResult {
    fn from(check: &Check) -> Self {
        let show = |value| in_unit(value, check.unit);
        let was = check.baseline.map(|baseline| baseline.was.map_or("no samples".into(), show));
        let baseline = if_any(was, |was| format!(" no worse than the baseline's {was}"));
        let variant =
            if_any(Some(&check.variant).filter(|it| !it.is_empty()), |it| format!(" [{it}]"));
        let against = |actual| format!("{} against {}", show(actual), or_dash(check.bound, show));
        Self {
            group: check.strategy.clone(),
            name: format!("{}{baseline}{variant}", check.expectation),
            passed: Some(check.passed),
            found: check.actual.map_or("no samples".into(), against),
        }
    }
}

/// A live run's `problem` fails too, so that JUnit never passes what the exit code does not.
pub fn results(command: &str, problem: Option<&str>, checks: &[Check]) -> Vec<TestResult> {
    let (group, name) = (command.to_owned(), "the run is complete".to_owned());
    let incomplete =
        problem.map(|it| TestResult { group, name, passed: Some(false), found: it.into() });
    incomplete.into_iter().chain(checks.iter().map(TestResult::from)).collect()
}

/// The failures first.
pub fn section(group_heading: &str, mut results: Vec<TestResult>) -> Section {
    let mut table = Table::of_text(["Result", group_heading, "Target", "Found"]);
    results.sort_by_key(|result| (result.passed != Some(false), result.passed));
    for TestResult { group, name, passed, found } in results {
        let mark = passed.map_or("– not tested", |passed| if passed { "✓ pass" } else { "✗ FAIL" });
        table.row([mark.to_owned(), group, name, found]);
    }
    Section::new("Targets").table(table)
}

/// For `summary.json`, where `expectation` is the whole name.
pub fn summary(checks: &[Check]) -> Value {
    let named =
        |check: &Check| Check { expectation: TestResult::from(check).name, ..check.clone() };
    json!(checks.iter().map(named).collect::<Vec<_>>())
}
