//! The files that a report is written to.

use super::{Document, Report, chart, html, junit, markdown};
use crate::store::{
    CHART_SIGNATURE, CHARTS_FOLDER, JUNIT_FILE, MARKDOWN_FILE, REPORT_FILE, SERIES_FILE,
};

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
        files.push((JUNIT_FILE.to_owned(), junit::render(&document.title, &cases)));
    }
    if formats.contains(&Format::Markdown) {
        files.push((MARKDOWN_FILE.to_owned(), markdown::render(document)));
    }
    if formats.contains(&Format::Csv) {
        files.extend(report.series().map(|sheet| (SERIES_FILE.to_owned(), sheet.finish())));
    }
    if formats.contains(&Format::Svg) {
        files.extend(document.charts().map(|chart| {
            let svg = chart::standalone(chart, &format!("{}: {}", document.title, document.basis));
            (format!("{CHARTS_FOLDER}/{}.svg", chart.id), svg + CHART_SIGNATURE)
        }));
    }
    files
}
