//! `report.html`: one file, which asks the network for nothing.

use askama::Template;

use super::chart;
use super::chart::Chart;
use super::document::{Block, Document, Section, Tone};

/// The look that reports and the live page share.
pub const BASE_STYLE: &str = include_str!("base.css");

#[derive(Template)]
#[template(path = "html/report.html")]
struct ReportPage<'a> {
    document: &'a Document,
    sections: Vec<&'a Section>,
    tone: &'static str,
    styles: [&'static str; 2],
    script: &'static str,
}

impl ReportPage<'_> {
    /// A cell may wrap between its figures, but not between a figure and its unit.
    fn cell(&self, text: &str, is_figure: bool) -> String {
        if !is_figure {
            return text.to_owned();
        }
        let units = ["ms", "s", "min", "h", "TPM", "PTU", "points"];
        let word = |(place, word): (usize, &str)| match place {
            0 => word.to_owned(),
            _ if units.contains(&word.trim_end_matches([',', ')'])) => format!("\u{A0}{word}"),
            _ => format!(" {word}"),
        };
        String::from_iter(text.split(' ').enumerate().map(word)).replace("±$", "±\u{2060}$")
    }

    fn svg(&self, chart: &Chart) -> String {
        chart::inline(chart)
    }
}

pub fn render(document: &Document) -> String {
    let page = ReportPage {
        document,
        sections: document.sections.iter().filter(|section| !section.blocks.is_empty()).collect(),
        tone: match document.verdict.tone {
            Tone::Good => "good",
            Tone::Caution => "caution",
            Tone::Bad => "bad",
            Tone::Neutral => "neutral",
        },
        styles: [BASE_STYLE, include_str!("report.css")],
        script: include_str!("report.js"),
    };
    page.render().expect("writing to memory succeeds")
}
