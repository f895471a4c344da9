//! Histograms, and latency by percentile.

use super::tables;
use super::view::View;
use crate::metrics::{Durations, MOST_ATTEMPTS_SHOWN, Tally};
use crate::report::buckets::Buckets;
use crate::report::chart::{Chart, Ink, Lines, Measure, Plot, Series, Slots, Style, TextPlot};
use crate::report::document::Section;
use crate::report::numbers::millis;
use crate::study::diagnosis::StrategyRun;

const MOST_BUCKETS: usize = 16;
/// More strategies than this make columns too thin, so they are drawn as lines.
const MOST_COLUMNS: usize = 4;
const PERCENTILES: [(f64, &str); 9] = [
    (0.0, "min"),
    (0.25, "25"),
    (0.5, "50"),
    (0.75, "75"),
    (0.9, "90"),
    (0.95, "95"),
    (0.99, "99"),
    (0.999, "99.9"),
    (1.0, "max"),
];

fn counts_plot(
    view: &View,
    x: Slots,
    counted: &str,
    counts: impl Fn(&StrategyRun) -> Vec<u64>,
) -> Plot {
    let style = if view.runs.len() <= MOST_COLUMNS { Style::Columns } else { Style::Line };
    let series = view.charted().iter().map(|run| {
        Series::new(
            run.name,
            Ink::strategy(run.index),
            style,
            counts(run).into_iter().map(|count| count as f64),
        )
    });
    let series = series.filter(|series| !series.is_blank()).collect();
    Plot::Lines(Lines::new(x, counted, Measure::Count, series))
}

fn histogram(
    view: &View,
    id: &str,
    title: &str,
    counted: &str,
    pick: fn(&Tally) -> &Durations,
) -> Option<Chart> {
    let buckets =
        Buckets::covering(view.charted().iter().map(|run| pick(&run.total)), MOST_BUCKETS)?;
    let names = buckets.edges_ms.iter().map(|&edge| millis(edge)).collect();
    let x = Slots::named("up to this long (ranges widen to the right)", names);
    Some(Chart::new(
        id,
        title,
        counts_plot(view, x, counted, |run| buckets.count(pick(&run.total))),
    ))
}

fn by_percentile(view: &View) -> Option<Chart> {
    let served = view.charted().iter().filter(|run| run.total.latency.count() > 0);
    let series = served.map(|run| {
        Series::new(
            run.name,
            Ink::strategy(run.index),
            Style::Line,
            PERCENTILES.map(|(share, _)| run.total.latency.quantile_ms(share)),
        )
    });
    let x = Slots::named(
        "percentile of successes",
        PERCENTILES.map(|(_, name)| name.to_owned()).into(),
    );
    let plot = Lines::new(x, "latency", Measure::Milliseconds, series.collect());
    (!plot.series.is_empty())
        .then(|| Chart::new("latency-by-percentile", "Latency by percentile", Plot::Lines(plot)))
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
