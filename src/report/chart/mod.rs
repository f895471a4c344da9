//! Charts, described as data and drawn as SVG with plotters.

mod axis;
mod bars;
mod canvas;
mod data;
mod ink;
mod lines;
mod svg;

pub use axis::{Measure, Slots};
pub use data::{Bar, Bars, Chart, Key, Lines, Plot, Series, Style, TextPlot};
pub use ink::Ink;
pub use svg::{inline, standalone};
