//! Drawing with plotters, and the two things it lacks: dashes as a style, and values on hover.

use std::fmt::{Display, Write};
use std::ops::Range;

use askama::filters::{Html, escape};
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Ink;

/// A chart is shown at about half of this, as plotters rounds to whole units. It is narrow so that
/// its text can still be read on a phone.
pub const WIDTH: i32 = 780;
/// What a character of text takes up, generously.
pub const CHARACTER: i32 = 15;
/// plotters divides this by 1.24.
const FONT_SIZE: f64 = 31.0;
const SOLID_STROKE: u32 = 4;
/// Lines of this width are given dashes afterwards. plotters would draw each dash as an element.
const DASHED_STROKE: u32 = 3;

pub type Point = (i32, i32);

/// What goes inside an `svg` element.
pub struct Drawing {
    pub height: i32,
    pub elements: String,
}

pub struct Canvas<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    zones: String,
}

/// Maps data to a part of the canvas.
pub struct Frame(Cartesian2d<RangedCoordf64, RangedCoordf64>);

impl Frame {
    pub fn new(x: Range<f64>, y: Range<f64>, across: Range<i32>, down: Range<i32>) -> Self {
        Self(Cartesian2d::new(x, y, (across, down.end..down.start)))
    }

    /// A point far outside is drawn nearer, since its place would not fit an `i32`.
    pub fn at(&self, x: f64, y: f64) -> Point {
        let near = |value: f64, axis: Range<f64>| {
            let span = axis.end - axis.start;
            value.max(axis.start - span).min(axis.end + span)
        };
        self.0.translate(&(near(x, self.0.get_x_range()), near(y, self.0.get_y_range())))
    }
}

pub fn escaped(text: &str) -> impl Display {
    let Ok(escaped) = escape(text, Html);
    escaped
}

pub fn draw(height: i32, paint: impl FnOnce(&mut Canvas)) -> Drawing {
    let mut svg = String::new();
    let zones = {
        let backend = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32));
        let mut canvas = Canvas { area: backend.into_drawing_area(), zones: String::new() };
        paint(&mut canvas);
        canvas.zones
    };
    let inside = svg.split_once('>').map_or("", |(_, rest)| rest.trim_end());
    let dashed = format!(r#"stroke-width="{DASHED_STROKE}""#);
    let inside = inside
        .trim_end_matches("</svg>")
        .replace(&dashed, &format!(r#"{dashed} stroke-dasharray="12 8""#));
    let elements = format!(
        r#"<g stroke-linejoin="round">{inside}</g><g class="values" fill="none" pointer-events="all">{zones}</g>"#
    );
    Drawing { height, elements }
}

impl<'a> Canvas<'a> {
    fn add<E>(&self, element: &E)
    where
        E: Drawable<SVGBackend<'a>>,
        for<'b> &'b E: PointCollection<'b, Point>,
    {
        self.area.draw(element).expect("drawing to memory succeeds");
    }

    /// `at` is level with the middle of the text.
    pub fn text(&self, text: &str, at: Point, anchor: HPos, ink: Ink) {
        let font = ("sans-serif", FONT_SIZE).into_font();
        let style = font.color(&ink.colour()).pos(Pos::new(anchor, VPos::Center));
        self.add(&Text::new(text.to_owned(), at, style));
    }

    /// A thin line.
    pub fn rule(&self, from: Point, to: Point, ink: Ink) {
        self.add(&PathElement::new([from, to], ink.colour().stroke_width(2)));
    }

    pub fn line(&self, points: Vec<Point>, ink: Ink) {
        let width = if ink.dashed { DASHED_STROKE } else { SOLID_STROKE };
        self.add(&PathElement::new(without_level_runs(points), ink.colour().stroke_width(width)));
    }

    pub fn area(&self, outline: Vec<Point>, ink: Ink) {
        self.add(&Polygon::new(without_level_runs(outline), ink.colour().filled()));
    }

    pub fn block(&self, corners: [Point; 2], ink: Ink) {
        self.add(&Rectangle::new(corners, ink.colour().filled()));
    }

    pub fn dot(&self, at: Point, ink: Ink) {
        self.add(&Circle::new(at, 6, ink.colour().filled()));
    }

    /// Shows `text` while the pointer is over this part of the canvas.
    pub fn on_hover(&mut self, across: Range<i32>, down: Range<i32>, text: &str) {
        let (x, y, width, height) = (across.start, down.start, across.len(), down.len());
        _ = write!(
            self.zones,
            r#"<rect x="{x}" y="{y}" width="{width}" height="{height}"><title>{}</title></rect>"#,
            escaped(text)
        );
    }
}

/// Drops the points that lie on the level between their neighbours.
fn without_level_runs(points: Vec<Point>) -> Vec<Point> {
    let mut kept: Vec<Point> = Vec::with_capacity(points.len());
    for point in points {
        match kept.as_mut_slice() {
            [.., before, last] if before.1 == point.1 && last.1 == point.1 => *last = point,
            _ => kept.push(point),
        }
    }
    kept
}
