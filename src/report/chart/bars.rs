//! Bars lie horizontally, so that a user's long names can be read.

use plotters::style::text_anchor::HPos;
use unicode_width::UnicodeWidthStr;

use super::canvas::{CHARACTER, Drawing, Frame, WIDTH};
use super::{Bar, Bars, Ink, Measure, canvas};
use crate::report::text::{capitalised, clipped};

/// In columns of text.
const WIDEST_LABEL: usize = 22;
const TOP: i32 = 20;
const AXIS: i32 = 76;

fn length(bar: &Bar) -> f64 {
    bar.parts.iter().map(|(value, _)| value).sum()
}

fn label(bar: &Bar) -> String {
    let mut shorter = (1..=WIDEST_LABEL).rev().map(|most| clipped(&bar.label, most));
    shorter.find(|label| label.width() <= WIDEST_LABEL).unwrap_or_default()
}

pub fn draw(plot: &Bars) -> Drawing {
    let rows = plot.bars.len() as i32;
    let row_height = (344 / rows.max(1)).clamp(36, 84);
    let bottom = TOP + rows * row_height;
    let room_for = |text: fn(&Bar) -> String| {
        plot.bars.iter().map(|bar| text(bar).width()).max().unwrap_or(0) as i32 * CHARACTER + 24
    };
    let across = room_for(label)..WIDTH - room_for(|bar| bar.figure.clone()).max(48);
    let reach = |bar: &Bar| length(bar).max(bar.interval.map_or(0.0, |(_, high)| high));
    let least_reach = plot.limit.unwrap_or(f64::from(plot.x == Measure::Share));
    let highest = plot.bars.iter().map(reach).fold(least_reach, f64::max);
    let ticks = plot.x.ticks(highest);
    let end = ticks.last().map_or(1.0, |tick| tick.0).max(highest);
    let frame = Frame::new(0.0..end, 0.0..1.0, across.clone(), TOP..bottom);
    let x = |value: f64| frame.at(value.max(0.0), 0.0).0;
    let label_every = if across.len() < 90 * ticks.len() { 2 } else { 1 };

    canvas::draw(bottom + AXIS, |canvas| {
        for (index, (value, text)) in ticks.iter().enumerate() {
            let ink = if index == 0 { Ink::MUTED } else { Ink::GRID };
            canvas.rule((x(*value), TOP), (x(*value), bottom), ink);
            if index % label_every == 0 {
                canvas.text(text, (x(*value), bottom + 24), HPos::Center, Ink::MUTED);
            }
        }
        let half_label = plot.x_label.width() as i32 * CHARACTER / 2;
        let middle = across.start.midpoint(across.end).min(WIDTH - half_label);
        canvas.text(&plot.x_label, (middle, bottom + AXIS - 18), HPos::Center, Ink::MUTED);
        for (bar, row) in plot.bars.iter().zip(0..) {
            let top = TOP + row * row_height;
            let (y, half) = (top + row_height / 2, row_height * 3 / 10);
            canvas.text(&label(bar), (across.start - 14, y), HPos::Right, Ink::TEXT);
            canvas.text(&bar.figure, (WIDTH - 2, y), HPos::Right, Ink::TEXT);
            let mut from = 0.0;
            for &(value, ink) in &bar.parts {
                canvas.block([(x(from), y - half), (x(from + value), y + half)], ink);
                from += value;
            }
            if let Some((low, high)) = bar.interval {
                canvas.rule((x(low), y), (x(high), y), Ink::TEXT);
                for end in [x(low), x(high)] {
                    canvas.rule((end, y - 9), (end, y + 9), Ink::TEXT);
                }
            }
            let text = format!(
                "{}\n{}:\n{}",
                clipped(&bar.label, 100),
                capitalised(&plot.x_label),
                bar.detail
            );
            canvas.on_hover(0..WIDTH, top..top + row_height, &text);
        }
        if let Some(limit) = plot.limit {
            canvas.line(vec![(x(limit), TOP - 8), (x(limit), bottom)], Ink::LIMIT);
        }
    })
}
