//! A chart as data, so that each format can draw it in its own way.

use super::{Ink, Measure, Slots};
use crate::report::text::clipped;

/// Names are cut to this many characters in legends and hover text.
const LONGEST_NAME: usize = 32;

#[derive(Clone, Debug)]
pub struct Chart {
    /// Unique in its report, and safe as a file name: never a user's text.
    pub id: String,
    pub title: String,
    /// How to read it.
    pub note: String,
    /// The strategy's, where the chart is about one.
    pub ink: Option<Ink>,
    pub plot: Plot,
    /// How the terminal draws it. Most charts it leaves out.
    pub as_text: Option<TextPlot>,
}

#[derive(Clone, Copy, Debug)]
pub enum TextPlot {
    /// A row of bars for each slot.
    Histogram,
    /// A line of marks for each series.
    Timeline,
}

#[derive(Clone, Debug, derive_more::From)]
pub enum Plot {
    Lines(Lines),
    Bars(Bars),
}

/// Series over a shared horizontal axis.
#[derive(Clone, Debug)]
pub struct Lines {
    pub x: Slots,
    pub y_label: String,
    pub y: Measure,
    /// The axis reaches at least this, so that charts side by side can share a scale.
    pub y_reaches: f64,
    pub series: Vec<Series>,
    /// Labelled vertical lines.
    pub marks: Vec<(f64, String)>,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub key: Key,
    /// One for each slot.
    pub values: Vec<Option<f64>>,
}

/// An entry of a legend.
#[derive(Clone, Debug)]
pub struct Key {
    pub name: String,
    pub ink: Ink,
    pub style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Line,
    /// Level across each slot, as a limit is.
    Steps,
    /// On top of the stacked series before it.
    Stacked,
    /// Beside the other columns of its slot.
    Columns,
}

/// Horizontal bars, each with its figure written beside it.
#[derive(Clone, Debug)]
pub struct Bars {
    pub x_label: String,
    pub x: Measure,
    pub bars: Vec<Bar>,
    /// Where to draw a limit.
    pub limit: Option<f64>,
    pub legend: Vec<Key>,
}

#[derive(Clone, Debug)]
pub struct Bar {
    pub label: String,
    /// End to end.
    pub parts: Vec<(f64, Ink)>,
    pub interval: Option<(f64, f64)>,
    pub figure: String,
    /// Shown on hover.
    pub detail: String,
}

impl Chart {
    pub fn new(id: impl Into<String>, title: impl Into<String>, plot: impl Into<Plot>) -> Self {
        let (id, title, plot) = (id.into(), title.into(), plot.into());
        Self { id, title, note: String::new(), ink: None, plot, as_text: None }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn legend(&self) -> Vec<&Key> {
        match &self.plot {
            Plot::Lines(lines) => lines.series.iter().map(|series| &series.key).collect(),
            Plot::Bars(bars) => bars.legend.iter().collect(),
        }
    }
}

impl Lines {
    pub fn new(x: Slots, y_label: impl Into<String>, y: Measure, series: Vec<Series>) -> Self {
        Self { x, y_label: y_label.into(), y, y_reaches: 0.0, series, marks: Vec::new() }
    }

    /// The highest point of any series or stack.
    pub fn highest(&self) -> f64 {
        let at = |slot: usize| {
            let (mut stack, mut highest) = (0.0, 0.0_f64);
            for series in &self.series {
                let value = series.values[slot].unwrap_or(0.0);
                stack += if series.key.style == Style::Stacked { value } else { 0.0 };
                highest = highest.max(value).max(stack);
            }
            highest
        };
        (0..self.x.len()).map(at).fold(self.y_reaches, f64::max)
    }
}

impl Series {
    pub fn new<V: Into<Option<f64>>>(
        name: &str,
        ink: Ink,
        style: Style,
        values: impl IntoIterator<Item = V>,
    ) -> Self {
        Self { key: Key::new(name, ink, style), values: values.into_iter().map(V::into).collect() }
    }

    pub fn is_blank(&self) -> bool {
        self.values.iter().flatten().all(|&value| value == 0.0)
    }
}

impl Key {
    pub fn new(name: &str, ink: Ink, style: Style) -> Self {
        Self { name: clipped(name, LONGEST_NAME), ink, style }
    }

    /// The class of its sample in a page.
    pub fn shape(&self) -> &'static str {
        match self.style {
            Style::Line | Style::Steps if self.ink.dashed => "dashed",
            Style::Line | Style::Steps => "line",
            Style::Stacked | Style::Columns => "box",
        }
    }
}

impl Bars {
    pub fn new(x_label: impl Into<String>, x: Measure, bars: Vec<Bar>) -> Self {
        Self { x_label: x_label.into(), x, bars, limit: None, legend: Vec::new() }
    }
}

impl Bar {
    pub fn new(label: &str, value: f64, ink: Ink, figure: String) -> Self {
        let detail = figure.clone();
        Self { label: label.to_owned(), parts: vec![(value, ink)], interval: None, figure, detail }
    }
}
