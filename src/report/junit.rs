//! JUnit XML, which CI systems show as test results.

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::TestResult;
use super::text::printable;

pub fn render(title: &str, cases: &[TestResult]) -> String {
    let mut suites: IndexMap<&str, TestSuite> = IndexMap::new();
    for case in cases {
        let mut status = TestCaseStatus::success();
        if case.passed.is_none() {
            status = TestCaseStatus::skipped();
            status.set_message(printable(&case.found));
        } else if case.passed == Some(false) {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(printable(&case.found));
            status.set_description(printable(&format!("{}: {}", case.name, case.found)));
        }
        let mut test = TestCase::new(printable(&case.name), status);
        test.set_classname(printable(&format!("{title}.{}", case.group)));
        test.set_system_out(printable(&case.found));
        let suite = suites.entry(&case.group);
        suite.or_insert_with(|| TestSuite::new(printable(&case.group))).add_test_case(test);
    }
    let mut report = Report::new(printable(title));
    report.add_test_suites(suites.into_values());
    report.to_string().expect("writing to memory succeeds")
}
