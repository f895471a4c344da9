//! The figures that strategies are compared on, side by side and with their intervals.

use crate::report::chart::{Bar, Bars, Chart, Ink, Lines, Measure, Plot, Series, Slots, Style};
use crate::report::numbers::{NO_VALUE, compact, millis, percent, usd};
use crate::report::run::view::{MOST_STRATEGIES, View};
use crate::report::setup::deadline;
use crate::report::text::{clipped, if_any};
use crate::study::compare::{Compared, Comparison, Interval, Measures, Variant};

/// `None` when no strategy has anything to show.
pub fn bars(
    variant: &Variant,
    pick: MeasureOf,
    show: Show,
    unit: &str,
    measure: Measure,
) -> Option<Plot> {
    let bar = |(index, (name, compared)): (usize, (&String, &Compared))| {
        let found = pick(&compared.pooled())?;
        let most = if measure == Measure::Share { 1.0 } else { f64::INFINITY };
        let interval = found.low.zip(found.high).map(|(low, high)| (low.max(0.0), high.min(most)));
        let bar = Bar::new(name, found.mean, Ink::strategy(index), show(found.mean));
        let range =
            interval.map(|(low, high)| format!(" (95% interval: {} to {})", show(low), show(high)));
        Some(Bar { interval, detail: show(found.mean) + &range.unwrap_or_default(), ..bar })
    };
    let bars: Vec<Bar> =
        variant.strategies.iter().take(MOST_STRATEGIES).enumerate().filter_map(bar).collect();
    let has_content = bars.iter().any(|bar| measure == Measure::Share || bar.parts[0].0 > 0.0);
    has_content.then(|| Plot::Bars(Bars::new(unit, measure, bars)))
}

pub fn on_time_bars(id: &str, variant: &Variant, view: &View) -> Option<Chart> {
    let unit = format!("succeeded {}", deadline(view.setup));
    let plot = bars(variant, |all| all.on_time, percent, &unit, Measure::Share)?;
    let has_intervals = variant
        .strategies
        .values()
        .any(|own| own.pooled().on_time.is_some_and(|share| share.low.is_some()));
    let note = if has_intervals { "Whiskers show 95% intervals over the seeds." } else { "" };
    Some(Chart::new(id, format!("Requests on time{}", under(variant)), plot).note(note))
}

/// On-time shares across a sweep, under the first limiter of each point.
pub fn sweep_chart(comparison: &Comparison) -> Option<Chart> {
    let points: Vec<&Variant> = comparison.points().map(|point| &point[0]).collect();
    let first = points.first().filter(|_| points.len() > 1)?;
    let shown = || points.iter().step_by(points.len().div_ceil(100));
    let x = Slots::named(
        &swept(first),
        shown().map(|point| clipped(&values(point).join(", "), 24)).collect(),
    );
    let series = first.strategies.keys().take(MOST_STRATEGIES).enumerate().map(|(index, name)| {
        let shares = shown().map(|point| mean(point.strategies.get(name)?.pooled().on_time));
        Series::new(name, Ink::strategy(index), Style::Line, shares)
    });
    let plot = Lines {
        y_reaches: 1.0,
        ..Lines::new(x, "requests on time", Measure::Share, series.collect())
    };
    Some(Chart::new("sweep", "Requests on time, across the sweep", plot))
}

pub type MeasureOf = fn(&Measures<Interval>) -> Option<Interval>;

pub type Show = fn(f64) -> String;

/// The measures after `on_time`, each with its label and its way of being written.
pub const MEASURES: [(&str, MeasureOf, Show); 6] = [
    ("429s", |measures| measures.throttled, compact),
    ("Attempts per request", |measures| measures.amplification, |ratio| format!("{ratio:.2}")),
    ("Latency p50", |measures| measures.latency_p50_ms, millis),
    ("Latency p95", |measures| measures.latency_p95_ms, millis),
    ("Prompt tokens on time", |measures| measures.prompt_tokens_served, compact),
    ("Cost at list prices", |measures| measures.cost_usd, usd),
];

/// Such as `1.2K ±35`.
pub fn with_margin(interval: Option<Interval>, show: Show) -> String {
    let Some(interval) = interval else { return NO_VALUE.to_owned() };
    let margin = interval.half_width().map(show).filter(|half| *half != show(0.0));
    show(interval.mean) + &if_any(margin, |half| format!(" ±{half}"))
}

pub fn mean(interval: Option<Interval>) -> Option<f64> {
    interval.map(|interval| interval.mean)
}

/// The last key of each swept setting.
pub fn swept(variant: &Variant) -> String {
    let keys = variant.settings.iter().filter_map(|it| it.split('=').next()?.rsplit('.').next());
    clipped(&keys.collect::<Vec<_>>().join(", "), 50)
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
