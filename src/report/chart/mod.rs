//! Charts are SVG drawn here, so that a report needs no script or network to show them.

use canvas::{CHARACTER, Drawing, Point, WIDTH};
use plotters::style::text_anchor::HPos;
use unicode_width::UnicodeWidthStr;

use crate::report::text::clipped;

mod axis;
mod bars;
mod canvas;
mod data;
mod ink;
mod lines;

pub use axis::{Measure, Slots};
pub use data::{Bar, Bars, Chart, Key, Lines, Plot, Series, Style, TextPlot};
pub use ink::Ink;

const MARGIN: i32 = 28;
const LINE: i32 = 36;
const SAMPLE: i32 = 32;
const COLUMNS: usize = (WIDTH / CHARACTER) as usize;

/// `source` says where the figures come from, since the chart will travel without its report.
pub fn standalone(chart: &Chart, source: &str) -> String {
    let mut parts = Vec::new();
    let mut y = MARGIN;
    for (drawing, attributes) in [
        (prose(&chart.title, Ink::TEXT), r#" font-weight="bold""#),
        (draw(chart), ""),
        (legend(chart), ""),
        (prose(source, Ink::MUTED), ""),
    ] {
        let elements = drawing.elements;
        parts.push(format!(r#"<g transform="translate({MARGIN} {y})"{attributes}>{elements}</g>"#));
        y += drawing.height;
    }
    let (width, height) = (WIDTH + 2 * MARGIN, y + MARGIN);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{}" height="{}"><rect width="100%" height="100%" fill="#fff"/>{}</svg>"##,
        width * 2 / 3,
        height * 2 / 3,
        parts.concat()
    ) + "\n"
}

fn prose(text: &str, ink: Ink) -> Drawing {
    let text = clipped(text, 300);
    let lines = textwrap::wrap(&text, COLUMNS);
    canvas::draw(LINE * lines.len() as i32, |canvas| {
        for (line, row) in lines.iter().zip(0..) {
            canvas.text(line, (0, row * LINE + LINE / 2), HPos::Left, ink);
        }
    })
}

fn legend(chart: &Chart) -> Drawing {
    let keys = chart.legend();
    let mut next = (0, LINE / 2);
    let mut places: Vec<Point> = Vec::new();
    for key in &keys {
        let width = SAMPLE + 10 + CHARACTER * key.name.width() as i32;
        if next.0 > 0 && next.0 + width > WIDTH {
            next = (0, next.1 + LINE);
        }
        places.push(next);
        next.0 += width + 16;
    }
    canvas::draw(places.last().map_or(0, |(_, y)| y + LINE / 2) + 8, |canvas| {
        for (key, &(x, y)) in keys.iter().zip(&places) {
            match key.style {
                Style::Line | Style::Steps => canvas.line(vec![(x, y), (x + SAMPLE, y)], key.ink),
                _ => canvas.block([(x + 12, y - 10), (x + SAMPLE, y + 10)], key.ink),
            }
            canvas.text(&key.name, (x + SAMPLE + 10, y), HPos::Left, Ink::TEXT);
        }
    })
}

fn draw(chart: &Chart) -> canvas::Drawing {
    match &chart.plot {
        Plot::Lines(plot) => lines::draw(plot),
        Plot::Bars(plot) => bars::draw(plot),
    }
}

/// The plot alone, for a page that supplies the title and the legend.
pub fn inline(chart: &Chart) -> String {
    let (Drawing { height, elements }, title) = (draw(chart), clipped(&chart.title, 200));
    let title = canvas::escaped(&title);
    format!(
        r#"<svg viewBox="0 0 {WIDTH} {height}" role="img" tabindex="0" aria-label="{title}. The arrow keys read out its values.">{elements}</svg>"#
    )
}
