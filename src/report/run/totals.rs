//! Charts of a whole run's totals.

use super::tables;
use super::view::{MOST_DEPLOYMENTS, View};
use crate::metrics::{PEAK_SPANS, ratio};
use crate::report::chart::{Bar, Bars, Chart, Ink, Key, Measure, Plot, Style};
use crate::report::document::Section;
use crate::report::numbers::{compact, grouped, millis, percent};
use crate::report::setup::deadline;
use crate::report::text::{clipped, quoted};
use crate::study::diagnosis::{DeploymentRun, StrategyRun};

/// On-time shares by strategy; for a lone strategy, what became of its requests.
pub fn outcomes(view: &View) -> Option<Chart> {
    let first = view.runs.first().filter(|run| run.total.counts.requests > 0)?;
    let deadline = deadline(view.setup);
    if view.runs.len() > 1 {
        let bar = |run: &StrategyRun| {
            let share = run.total.on_time_share()?;
            let counts = [run.total.on_time(), run.total.counts.requests].map(grouped);
            let detail = format!("{} of {} on time", counts[0], counts[1]);
            Some(Bar {
                detail,
                ..Bar::new(run.name, share, Ink::strategy(run.index), percent(share))
            })
        };
        let bars = view.charted().iter().filter_map(bar).collect();
        let plot = Bars::new(format!("succeeded {deadline}"), Measure::Share, bars);
        return Some(Chart::new("on-time", "Requests on time, by strategy", Plot::Bars(plot)));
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
    Some(Chart::new("on-time", "What became of the requests", Plot::Bars(plot)))
}

pub fn tokens(view: &View) -> Section {
    let bars = view.charted().iter().flat_map(|run| {
        let (counts, billed) = (&run.total.counts, run.total.billed.total_tokens());
        let (charged, unused) = (counts.charged_tokens, counts.unused_cap_tokens);
        let bar = |what: &str, tokens: u64, ink| {
            let name = if view.runs.len() > 1 { clipped(run.name, 14) } else { String::new() };
            let bar = Bar::new(
                format!("{name} {what}").trim(),
                tokens as f64,
                ink,
                compact(tokens as f64),
            );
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
    let chart = Chart::new("charged-and-billed", "Charged against billed tokens", Plot::Bars(plot))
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
        let figure = format!("{} of {}", grouped(peak.requests), grouped(allowed));
        bars.push(Bar::new(&format!("in {}", millis(span.as_millis_f64())), share, ink, figure));
    }
    let plot = Bars {
        limit: Some(1.0),
        legend: vec![Key::new("what the request limit allows", Ink::LIMIT, Style::Steps)],
        ..Bars::new("share of the requests allowed", Measure::Share, bars)
    };
    let title = format!("Peak arrivals at {}", quoted(&deployment.info.name));
    Some(Chart::new(format!("peaks-{}", deployment.index + 1), title, Plot::Bars(plot)))
}

pub fn peaks(view: &View) -> Section {
    let Some(run) = view.runs.first() else { return Section::new("Peaks") };
    let charts = run.deployments.iter().take(MOST_DEPLOYMENTS).filter_map(peak_chart);
    Section::new("Peaks").table(tables::peaks(run)).charts(charts)
}
