//! Fits a table to the terminal's width, which a page would do by scrolling.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::page::{BOLD, Page};
use crate::report::document::Table;
use crate::report::text::clipped;

const GAP: usize = 2;

type Grid = Vec<Vec<String>>;

fn column_widths(grid: &Grid) -> Vec<usize> {
    let widest = |column: usize| grid.iter().map(|row| row[column].width()).max().unwrap_or(0);
    (0..grid[0].len()).map(widest).collect()
}

fn span(widths: &[usize]) -> usize {
    widths.iter().map(|width| width + GAP).sum()
}

pub fn write(page: &mut Page, table: &Table) {
    let rows = [&table.headings].into_iter().chain(table.rows.iter().map(|row| &row.cells));
    let grid: Grid =
        rows.map(|row| row.iter().map(|cell| clipped(cell, usize::MAX)).collect()).collect();
    let columns = table.headings.len();
    if span(&column_widths(&grid)) <= page.width + GAP {
        write_blocks(page, grid, table.text_columns.min(columns));
    } else if table.text_columns >= columns {
        for row in &grid[1..] {
            let lead = format!("{}  ", clipped(&row[0], page.width / 3));
            page.wrapped(&row[1..].join(": "), &lead, Style::new());
        }
    } else if table.text_columns == 1 && grid.len() < columns {
        // A few strategies with many figures each read better side by side.
        let turned =
            (0..columns).map(|column| grid.iter().map(|row| row[column].clone()).collect());
        write_blocks(page, turned.collect(), 1);
    } else {
        write_blocks(page, grid, table.text_columns);
    }
}

/// Figures that do not fit go into a further block, beside the `labels` columns again.
fn write_blocks(page: &mut Page, mut grid: Grid, labels: usize) {
    let overflows = span(&column_widths(&grid)) > page.width + GAP;
    for cell in grid.iter_mut().flatten().filter(|it| overflows && it.width() > page.width / 2) {
        *cell = clipped(cell, page.width / 2 - GAP);
    }
    let (widths, mut start) = (column_widths(&grid), labels);
    loop {
        let fits =
            |end: &usize| span(&widths[..labels]) + span(&widths[start..*end]) <= page.width + GAP;
        let end = (start + 2..=widths.len())
            .take_while(fits)
            .last()
            .unwrap_or(widths.len().min(start + 1));
        for (index, row) in grid.iter().enumerate() {
            let cell = |column: usize| {
                let (text, padding) =
                    (&row[column], " ".repeat(widths[column] - row[column].width()));
                if column < labels { format!("{text}{padding}") } else { padding + text }
            };
            let line =
                (0..labels).chain(start..end).map(cell).collect::<Vec<_>>().join(&" ".repeat(GAP));
            let style = if index == 0 { BOLD } else { Style::new() };
            page.line(format!("{style}{}{style:#}", line.trim_end()));
        }
        if end == widths.len() {
            return;
        }
        page.gap();
        start = end;
    }
}
