//! Charts in block characters, for the shapes that a table of figures would hide.

use unicode_width::UnicodeWidthStr;

use super::page::Page;
use super::table;
use crate::report::chart::{Chart, Lines, Plot, Series, TextPlot};
use crate::report::document::Table;
use crate::report::numbers::{compact, grouped};
use crate::report::text::clipped;

const BAR_WIDTH: usize = 10;
const HEIGHTS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn write(page: &mut Page, chart: &Chart) {
    match (&chart.plot, chart.as_text) {
        (Plot::Lines(plot), Some(TextPlot::Histogram)) => histogram(page, &chart.title, plot),
        (Plot::Lines(plot), Some(TextPlot::Timeline)) => timeline(page, &chart.title, plot),
        _ => {}
    }
}

fn histogram(page: &mut Page, title: &str, plot: &Lines) {
    page.paragraph(title);
    let most = plot.highest().max(1.0);
    let digits = grouped(most as u64).len();
    let names =
        plot.series.iter().map(|series| format!("{:1$}", series.key.name, digits + 1 + BAR_WIDTH));
    let mut rows = Table::headed("Up to", names);
    for (slot, name) in plot.x.names().enumerate() {
        let cells = plot.series.iter().map(|series| {
            let count = series.values[slot].unwrap_or(0.0);
            let bar = "█".repeat((count * BAR_WIDTH as f64 / most).ceil() as usize);
            format!("{:>digits$} {bar:BAR_WIDTH$}", grouped(count as u64))
        });
        rows.row([name.to_owned()].into_iter().chain(cells));
    }
    table::write(page, &rows);
}

fn timeline(page: &mut Page, title: &str, plot: &Lines) {
    let names: Vec<String> =
        plot.series.iter().map(|series| clipped(&series.key.name, page.width / 4)).collect();
    let indent = names.iter().map(|name| name.width()).max().unwrap_or(0) + 2;
    let per_mark = plot.x.len().div_ceil(page.width - indent).max(1);
    let mean = |slots: &[Option<f64>]| slots.iter().flatten().sum::<f64>() / per_mark as f64;
    let means = |series: &Series| series.values.chunks(per_mark).map(mean).collect();
    let rows: Vec<Vec<f64>> = plot.series.iter().map(means).collect();
    let most = rows.iter().flatten().copied().fold(0.0, f64::max);
    page.paragraph(&format!("{title}, where a full mark is {} {}", compact(most), plot.y_label));
    for (name, row) in names.iter().zip(&rows) {
        let marks: String =
            row.iter().map(|rate| HEIGHTS[(rate / most * 8.0).ceil() as usize]).collect();
        page.line(format!("{name}{}{marks}", " ".repeat(indent - name.width())));
    }
    let rest = plot.x.len().div_ceil(per_mark).saturating_sub(3);
    page.line(format!("{:indent$}0s {:>rest$}", "", plot.x.end().to_string()));
}
