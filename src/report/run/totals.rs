//! The figures and charts of a whole run, from which its first page is made.

use throttlelab_core::wire::Cause;

use super::view::{MOST_DEPLOYMENTS, View};
use super::{over_time, tables, totals};
use crate::metrics::{PEAK_SPANS, ratio};
use crate::report::chart::{Bar, Bars, Chart, Ink, Key, Measure, Style};
use crate::report::document::{KeyFigure, Section};
use crate::report::numbers::{compact, duration, grouped, millis, or_dash, percent, usd};
use crate::report::setup::deadline;
use crate::report::text::{clipped, counted, if_any, quoted};
use crate::study::diagnosis::{DeploymentRun, StrategyRun, bottlenecks, troubled};

/// On-time shares by strategy; for a lone strategy, what became of its requests.
pub fn outcomes(view: &View) -> Option<Chart> {
    let first = view.runs.first().filter(|run| run.total.counts.requests > 0)?;
    let deadline = deadline(view.setup);
    if view.runs.len() > 1 {
        let bar = |run: &StrategyRun| {
            let share = run.total.on_time_share()?;
            let [on_time, all] = [run.total.on_time(), run.total.counts.requests].map(grouped);
            let bar = Bar::new(run.name, share, Ink::strategy(run.index), percent(share));
            Some(Bar { detail: format!("{on_time} of {all} on time"), ..bar })
        };
        let bars = view.charted().iter().filter_map(bar).collect();
        let plot = Bars::new(format!("succeeded {deadline}"), Measure::Share, bars);
        return Some(Chart::new("on-time", "Requests on time, by strategy", plot));
    }
    let counts = &first.total.counts;
    let fates = [
        ("on time", first.total.on_time(), Ink::strategy(0)),
        ("late", counts.late, Ink::REFUSED),
        ("failed", counts.failed, Ink::REFUSED),
        ("never sent", counts.shed, Ink::REFUSED),
    ];
    let bars = fates.map(|(label, count, ink)| Bar::new(label, count as f64, ink, grouped(count)));
    let plot = Bars::new("requests", Measure::Count, bars.into());
    Some(Chart::new("on-time", "What became of the requests", plot))
}

pub fn tokens(view: &View) -> Section {
    let bars = view.charted().iter().flat_map(|run| {
        let (counts, billed) = (&run.total.counts, run.total.billed.total_tokens());
        let (charged, unused) = (counts.charged_tokens, counts.unused_cap_tokens);
        let bar = |what: &str, tokens: u64, ink| {
            let name = if view.runs.len() > 1 { clipped(run.name, 14) } else { String::new() };
            let (label, size) = (format!("{name} {what}"), tokens as f64);
            let bar = Bar::new(label.trim(), size, ink, compact(size));
            Bar { detail: format!("{} tokens", grouped(tokens)), ..bar }
        };
        let mut charge = bar("charged", charged, Ink::strategy(run.index));
        charge.parts = vec![
            (charged.saturating_sub(unused) as f64, Ink::strategy(run.index)),
            (unused as f64, Ink::REFUSED),
        ];
        charge.detail += &format!(", of which {} unused max_tokens", grouped(unused));
        [charge, bar("billed", billed, Ink::ADMITTED)]
    });
    let mut plot = Bars::new("tokens", Measure::Count, bars.collect());
    if view.runs.iter().any(|run| run.total.counts.unused_cap_tokens > 0) {
        plot.legend.push(Key::new("charged for unused max_tokens", Ink::REFUSED, Style::Columns));
    }
    let any_admitted = view.runs.iter().any(|run| run.total.counts.charged_tokens > 0);
    let chart = Chart::new("charged-and-billed", "Charged against billed tokens", plot)
        .note("The limiter charges an estimate when it admits a request. The bill is for the tokens really used.");
    Section::new("Tokens").table(tables::tokens(view)).charts(any_admitted.then_some(chart))
}

/// The peaks as shares of what the request limit admits in the same time.
pub fn peak_chart(deployment: &DeploymentRun) -> Option<Chart> {
    let mut bars = Vec::new();
    for (span, peak) in PEAK_SPANS.into_iter().zip(deployment.metrics.peaks) {
        let allowed = deployment.requests_allowed(span)?;
        let share = ratio(peak.requests, allowed).filter(|&share| share > 0.0)?;
        let ink = if peak.requests > allowed { Ink::REFUSED } else { Ink::ADMITTED };
        let figure = format!("{} (limit {})", grouped(peak.requests), grouped(allowed));
        let detail = format!(
            "{}, where the limit allows {}",
            counted(peak.requests, "new request"),
            grouped(allowed)
        );
        bars.push(Bar {
            detail,
            ..Bar::new(&format!("in {}", duration(span)), share, ink, figure)
        });
    }
    let plot = Bars {
        limit: Some(1.0),
        legend: vec![Key::new("what the request limit allows", Ink::LIMIT, Style::Steps)],
        ..Bars::new("as a share of the limit", Measure::Share, bars)
    };
    let title = format!("Peak arrivals at {}", quoted(&deployment.info.name));
    Some(Chart::new(format!("peaks-{}", deployment.index + 1), title, plot))
}

pub fn peaks(view: &View) -> Section {
    let Some(run) = view.runs.first() else { return Section::new("Peaks") };
    let charts = run.deployments.iter().take(MOST_DEPLOYMENTS).filter_map(peak_chart);
    Section::new("Peaks").table(tables::peaks(run)).charts(charts)
}

pub fn key_figures(view: &View) -> Vec<KeyFigure> {
    let Some(run) = view.runs.first().filter(|run| run.total.counts.requests > 0) else {
        return Vec::new();
    };
    let (counts, throttled) = (&run.total.counts, run.total.throttled_by.total());
    let (with, deadline) = (view.with(run), deadline(view.setup));
    let refused_share = or_dash(ratio(throttled, counts.attempts), percent);
    let succeeded =
        format!("of {} succeeded {deadline}{with}", counted(counts.requests, "request"));
    let refused =
        format!("{refused_share} of {}, retries included", counted(counts.attempts, "attempt"));
    let estimated = if_any(Some(counts.estimated_tokens).filter(|&it| it > 0), |it| {
        format!(" ({} of them estimated)", compact(it as f64))
    });
    vec![
        KeyFigure::new("On time", or_dash(run.total.on_time_share(), percent), succeeded),
        refusals_figure(throttled as f64, run.hidden_refusals() as f64, refused),
        latency_figure(run.total.latency.quantile_ms(0.95)),
        cost_figure(
            run.metrics.cost(),
            format!("for {} tokens{estimated}", compact(run.total.billed.total_tokens() as f64)),
        ),
    ]
}

/// `note` is for when the application saw them all.
pub fn refusals_figure(seen: f64, hidden: f64, note: String) -> KeyFigure {
    let whole = |count: f64| grouped(count.round() as u64);
    let behind = format!("refusals in all, of which {} reached the application", whole(seen));
    KeyFigure::new("Refused (429)", whole(seen + hidden), if hidden > 0.0 { behind } else { note })
}

pub fn latency_figure(p95_ms: Option<f64>) -> KeyFigure {
    let note =
        p95_ms.map_or("no request succeeded", |_| "or less for 95% of successes, waits included");
    KeyFigure::new("Latency (p95)", or_dash(p95_ms, millis), note)
}

pub fn cost_figure(cost: Option<f64>, of_what: String) -> KeyFigure {
    match cost {
        Some(cost) => {
            KeyFigure::new("Cost", usd(cost), format!("{of_what}, at illustrative prices"))
        }
        None => KeyFigure::new("Cost", "unknown", "the model's price is not known"),
    }
}

/// The one chart that shows the diagnosis best.
pub fn evidence(view: &View) -> Option<Chart> {
    let run =
        troubled(&view.runs).or(view.runs.first()).filter(|run| run.total.counts.requests > 0)?;
    let limits = bottlenecks(run);
    let fullest = || {
        let level = |index: usize| run.deployments[index].limiter.token_level.unwrap_or(0.0);
        let index = (0..run.deployments.len()).max_by(|&a, &b| level(a).total_cmp(&level(b)))?;
        Some((Cause::Tokens, &run.deployments[index])).filter(|_| run.is_flawless())
    };
    let chart =
        limits.first().map(|limit| (limit.cause, limit.deployment)).or_else(fullest).and_then(
            |(cause, deployment)| match cause {
                Cause::Requests => totals::peak_chart(deployment),
                Cause::Tokens | Cause::Utilization if deployment.info.provisioned.is_some() => {
                    over_time::token_level(view, deployment)
                }
                Cause::Tokens | Cause::ReducedLimit | Cause::Oversized => {
                    over_time::demand(view, run, deployment)
                }
                _ => None,
            },
        );
    Some(Chart {
        id: "evidence".to_owned(),
        ..chart.unwrap_or_else(|| over_time::traffic(view, run))
    })
}
