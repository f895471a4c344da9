//! Histograms and percentiles, since a mean hides the tail that retries make.

use super::tables;
use super::view::View;
use crate::metrics::{Durations, MOST_ATTEMPTS_SHOWN, Tally};
use crate::report::chart::{Chart, Lines, Measure, Plot, Slots, Style, TextPlot};
use crate::report::document::Section;
use crate::report::numbers::millis;
use crate::study::diagnosis::StrategyRun;

const MOST_BUCKETS: usize = 16;
/// More strategies than this make columns too thin, so they are drawn as lines.
const MOST_COLUMNS: usize = 4;
const PERCENTILES: [f64; 9] = [0.0, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999, 1.0];
const PERCENTILE_NAMES: [&str; 9] = ["min", "25", "50", "75", "90", "95", "99", "99.9", "max"];

fn counts_plot(
    view: &View,
    x: Slots,
    counted: &str,
    counts: impl Fn(&StrategyRun) -> Vec<u64>,
) -> Plot {
    let style = if view.runs.len() <= MOST_COLUMNS { Style::Columns } else { Style::Line };
    let mut series = view.each_strategy(style, |run| counts(run).into_iter().map(|it| it as f64));
    series.retain(|series| !series.is_blank());
    Plot::Lines(Lines::new(x, counted, Measure::Count, series))
}

fn histogram(
    view: &View,
    id: &str,
    title: &str,
    counted: &str,
    pick: fn(&Tally) -> &Durations,
) -> Option<Chart> {
    let edges = bucket_edges(view.charted().iter().map(|run| pick(&run.total)))?;
    let names = edges.iter().map(|&edge| millis(edge)).collect();
    let x = Slots::named("up to this long (ranges widen to the right)", names);
    let plot = counts_plot(view, x, counted, |run| bucket_counts(&edges, pick(&run.total)));
    Some(Chart::new(id, title, plot))
}

fn by_percentile(view: &View) -> Option<Chart> {
    let times = |run: &StrategyRun| PERCENTILES.map(|at| run.total.latency.quantile_ms(at));
    let mut series = view.each_strategy(Style::Line, times);
    series.retain(|series| series.values[0].is_some());
    let x = Slots::named("percentile of successes", PERCENTILE_NAMES.map(str::to_owned).into());
    let plot = Lines::new(x, "latency", Measure::Milliseconds, series);
    (!plot.series.is_empty())
        .then(|| Chart::new("latency-by-percentile", "Latency by percentile", plot))
}

pub fn latency(view: &View) -> Section {
    let Some(percentiles) = by_percentile(view) else {
        return Section::new("Latency")
            .paragraph("No request succeeded, so there is no latency to show.");
    };
    let latency =
        histogram(view, "latency", "Latency of requests that succeeded", "requests", |tally| {
            &tally.latency
        });
    let latency = latency.map(|chart| Chart { as_text: Some(TextPlot::Histogram), ..chart });
    let first_token =
        histogram(view, "first-token", "Time to the first token", "requests", |tally| {
            &tally.first_token
        });
    Section::new("Latency")
        .paragraph("From a request's arrival to its success, with every wait and retry. Failed requests have no latency, so a strategy that gives up early can look fast.")
        .charts([latency, Some(percentiles), first_token].into_iter().flatten()).table(tables::waits(view))
}

fn attempts(view: &View) -> Option<Chart> {
    let made = || view.charted().iter().map(|run| &run.total.attempts_per_request);
    let most = made().map(Vec::len).max()?.checked_sub(1).filter(|&most| most > 1)?;
    let least = usize::from(made().all(|counts| counts.first().is_none_or(|&unsent| unsent == 0)));
    let name =
        |attempts| format!("{attempts}{}", if attempts == MOST_ATTEMPTS_SHOWN { "+" } else { "" });
    let x = Slots::named("attempts made", (least..=most).map(name).collect());
    let counts = |run: &StrategyRun| {
        let made = &run.total.attempts_per_request;
        (least..=most).map(|attempts| made.get(attempts).copied().unwrap_or(0)).collect()
    };
    Some(Chart::new("attempts", "Attempts per request", counts_plot(view, x, "requests", counts)))
}

pub fn retries(view: &View) -> Section {
    let title = "Retry hints: the waits that 429s asked for";
    let hints = histogram(view, "retry-hints", title, "429s", |tally| &tally.retry_hint);
    Section::new("Retries").charts(attempts(view).into_iter().chain(hints))
}

/// From fine to coarse: the edges within each power of ten.
const LADDERS: [&[f64]; 5] = [
    &[1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0],
    &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
    &[1.0, 2.0, 5.0],
    &[1.0, 3.0],
    &[1.0],
];

/// Upper bounds in milliseconds: the finest round ones that cover every sample.
fn bucket_edges<'a>(all: impl Iterator<Item = &'a Durations> + Clone) -> Option<Vec<f64>> {
    let least = all.clone().filter_map(Durations::min).min()?.as_millis_f64();
    let greatest = all.filter_map(Durations::max).max()?.as_millis_f64();
    let edges = |steps: &[f64]| {
        let all = (-1..13).flat_map(|power| steps.iter().map(move |it| it * 10f64.powi(power)));
        let all: Vec<f64> = all.collect();
        let last = all.partition_point(|&edge| edge < greatest).min(all.len() - 1);
        all[all.partition_point(|&edge| edge < least).min(last)..=last].to_vec()
    };
    let fitting = LADDERS.into_iter().map(edges).find(|edges| edges.len() <= MOST_BUCKETS);
    Some(fitting.unwrap_or_else(|| edges(&[1.0])))
}

fn bucket_counts(edges: &[f64], times: &Durations) -> Vec<u64> {
    let mut counts = vec![0; edges.len()];
    for (time, count) in times.iter() {
        let bucket = edges.partition_point(|&edge| edge < time.as_millis_f64());
        counts[bucket.min(edges.len() - 1)] += count;
    }
    counts
}
