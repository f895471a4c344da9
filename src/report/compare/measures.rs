//! The figures that strategies are compared on, as its tables and charts show them.

use crate::report::numbers::{compact, millis, or_dash, usd};
use crate::report::text::clipped;
use crate::study::compare::{Interval, Measures, Variant};

pub type MeasureOf = fn(&Measures<Interval>) -> Option<Interval>;

pub type Show = fn(f64) -> String;

/// The measures after `on_time`, each with its label and its way of being written.
pub const MEASURES: [(&str, MeasureOf, Show); 6] = [
    ("429s", |measures| measures.throttled, compact),
    ("Attempts per request", |measures| measures.amplification, |ratio| format!("{ratio:.2}")),
    ("Latency p50", |measures| measures.latency_p50_ms, millis),
    ("Latency p95", |measures| measures.latency_p95_ms, millis),
    ("Prompt tokens on time", |measures| measures.prompt_tokens_served, compact),
    (
        "Cost (illustrative)",
        |measures| measures.cost_usd,
        |amount| usd((amount * 100.0).round() / 100.0),
    ),
];

/// Such as `1.2K ±35`.
pub fn with_margin(interval: Option<Interval>, show: Show) -> String {
    or_dash(interval, |interval| {
        match interval.half_width().filter(|&half| show(half) != show(0.0)) {
            Some(half) => format!("{} ±{}", show(interval.mean), show(half)),
            None => show(interval.mean),
        }
    })
}

pub fn mean(interval: Option<Interval>) -> Option<f64> {
    interval.map(|interval| interval.mean)
}

pub fn values(variant: &Variant) -> Vec<&str> {
    variant.settings.iter().filter_map(|setting| Some(setting.split_once('=')?.1)).collect()
}

/// The swept values and the limiter, without the settings' paths.
pub fn short_label(variant: &Variant) -> String {
    let limiter = variant.limiter.map(|profile| format!("{profile} limiter"));
    values(variant).into_iter().chain(limiter.as_deref()).collect::<Vec<_>>().join(", ")
}

pub fn under(variant: &Variant) -> String {
    match short_label(variant) {
        label if label.is_empty() => label,
        label => format!(" ({})", clipped(&label, 60)),
    }
}
