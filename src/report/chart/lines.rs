//! Lines, stacks and columns share one axis, so that load can be seen against its limit.

use std::ops::Range;

use plotters::style::text_anchor::HPos;

use super::canvas::{CHARACTER, Canvas, Drawing, Frame, Point, WIDTH};
use super::{Ink, Lines, Series, Style, canvas};
use crate::report::text::capitalised;

const HEIGHT: i32 = 410;
const ACROSS: Range<i32> = 116..WIDTH - 36;
const DOWN: Range<i32> = 60..HEIGHT - 76;
/// A line with no more points than this has each one marked.
const MOST_DOTS: usize = 16;

pub fn draw(plot: &Lines) -> Drawing {
    let y_ticks = plot.y.ticks(plot.highest());
    let top = y_ticks.last().map_or(1.0, |tick| tick.0).max(plot.highest());
    let frame = Frame::new(plot.x.range.0..plot.x.range.1, 0.0..top, ACROSS, DOWN);
    canvas::draw(HEIGHT, |canvas| {
        axes(canvas, &frame, plot, &y_ticks);
        stacks(canvas, &frame, plot);
        columns(canvas, &frame, plot);
        marks(canvas, &frame, plot);
        // The first series is the one that the report is about, so it goes on top.
        for series in plot.series.iter().rev() {
            if matches!(series.key.style, Style::Line | Style::Steps) {
                line(canvas, &frame, plot, series);
            }
        }
        values_on_hover(canvas, &frame, plot);
    })
}

fn axes(canvas: &Canvas, frame: &Frame, plot: &Lines, y_ticks: &[(f64, String)]) {
    canvas.text(&plot.y_label, (0, 22), HPos::Left, Ink::MUTED);
    for (value, label) in y_ticks {
        let (_, y) = frame.at(plot.x.range.0, *value);
        let ink = if *value == 0.0 { Ink::MUTED } else { Ink::GRID };
        canvas.rule((ACROSS.start, y), (ACROSS.end, y), ink);
        canvas.text(label, (ACROSS.start - 10, y), HPos::Right, Ink::MUTED);
    }
    for (value, label) in &plot.x.ticks {
        let (x, y) = frame.at(*value, 0.0);
        canvas.rule((x, y), (x, y + 8), Ink::MUTED);
        canvas.text(label, (x, y + 26), HPos::Center, Ink::MUTED);
    }
    let middle = ACROSS.start.midpoint(ACROSS.end);
    canvas.text(&plot.x.label, (middle, HEIGHT - 18), HPos::Center, Ink::MUTED);
}

fn styled(plot: &Lines, style: Style) -> impl Iterator<Item = &Series> {
    plot.series.iter().filter(move |series| series.key.style == style)
}

fn step(frame: &Frame, plot: &Lines, slot: usize, value: f64) -> [Point; 2] {
    let (left, right) = plot.x.edges(slot);
    [frame.at(left, value), frame.at(right, value)]
}

fn stacks(canvas: &Canvas, frame: &Frame, plot: &Lines) {
    let outline = |levels: &[f64]| -> Vec<Point> {
        levels.iter().enumerate().flat_map(|(slot, &at)| step(frame, plot, slot, at)).collect()
    };
    let mut levels = vec![0.0; plot.x.len()];
    for series in styled(plot, Style::Stacked) {
        let floor = outline(&levels);
        for (level, value) in levels.iter_mut().zip(&series.values) {
            *level += value.unwrap_or(0.0);
        }
        let mut shape = outline(&levels);
        shape.extend(floor.into_iter().rev());
        canvas.area(shape, series.key.ink);
    }
}

fn columns(canvas: &Canvas, frame: &Frame, plot: &Lines) {
    let count = styled(plot, Style::Columns).count() as f64;
    for (place, series) in styled(plot, Style::Columns).enumerate() {
        for (slot, value) in series.values.iter().enumerate() {
            let Some(value) = value.filter(|&value| value > 0.0) else { continue };
            let (left, right) = plot.x.edges(slot);
            let x = |place: usize| left + (right - left) * (0.1 + 0.8 * place as f64 / count);
            let (top, base) = (frame.at(x(place), value), frame.at(x(place + 1), 0.0));
            // A rare value is still a visible one.
            canvas.block([(top.0, top.1.min(base.1 - 3)), base], series.key.ink);
        }
    }
}

fn line(canvas: &Canvas, frame: &Frame, plot: &Lines, series: &Series) {
    let slots: Vec<(usize, Option<f64>)> = series.values.iter().copied().enumerate().collect();
    for run in slots.split(|(_, value)| value.is_none()).filter(|run| !run.is_empty()) {
        let run = run.iter().filter_map(|&(slot, value)| Some((slot, value?)));
        let points: Vec<Point> = match series.key.style {
            Style::Steps => run.flat_map(|(slot, value)| step(frame, plot, slot, value)).collect(),
            _ => run.map(|(slot, value)| frame.at(plot.x.slots[slot].0, value)).collect(),
        };
        if series.key.style == Style::Line && (points.len() == 1 || slots.len() <= MOST_DOTS) {
            points.iter().for_each(|&point| canvas.dot(point, series.key.ink));
        }
        if points.len() > 1 {
            canvas.line(points, series.key.ink);
        }
    }
}

/// Each line hangs from the top down to its label, which goes to the side that has room. A label
/// lies below the ends of the lines that it passes.
fn marks(canvas: &Canvas, frame: &Frame, plot: &Lines) {
    let place = |(value, label): &'_ (f64, String)| {
        let x = frame.at(*value, 0.0).0;
        (x + 8 + CHARACTER * label.chars().count() as i32 <= WIDTH, x)
    };
    let mut marks: Vec<_> = plot.marks.iter().map(|mark| (place(mark), &mark.1)).collect();
    marks.sort_by_key(|&((goes_right, x), _)| if goes_right { x } else { -x });
    for (((goes_right, x), label), row) in marks.into_iter().zip(0..) {
        let y = DOWN.end - 22 - 32 * row;
        canvas.rule((x, DOWN.start), (x, y + 12), Ink::MUTED);
        let (offset, anchor) = if goes_right { (8, HPos::Left) } else { (-8, HPos::Right) };
        canvas.text(label, (x + offset, y), anchor, Ink::TEXT);
    }
}

fn values_on_hover(canvas: &mut Canvas, frame: &Frame, plot: &Lines) {
    let mut text = String::new();
    for (slot, (_, name)) in plot.x.slots.iter().enumerate() {
        text.clone_from(name);
        text.extend(["\n", &capitalised(&plot.y_label), ":"]);
        for series in &plot.series {
            if let Some(value) = series.values[slot] {
                text.extend(["\n", &series.key.name, ": ", &plot.y.show(value)]);
            }
        }
        let [left, right] = step(frame, plot, slot, 0.0);
        canvas.on_hover(left.0..right.0, DOWN, &text);
    }
}
