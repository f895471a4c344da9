//! The figures and the chart that stand beside a run's verdict.

use throttlelab_core::wire::Cause;

use super::view::View;
use super::{over_time, totals};
use crate::metrics::ratio;
use crate::report::chart::Chart;
use crate::report::document::KeyFigure;
use crate::report::numbers::{compact, grouped, millis, or_dash, percent, usd};
use crate::report::setup::deadline;
use crate::report::text::counted;
use crate::study::diagnosis::{bottlenecks, troubled};

pub fn key_figures(view: &View) -> Vec<KeyFigure> {
    let Some(run) = view.runs.first().filter(|run| run.total.counts.requests > 0) else {
        return Vec::new();
    };
    let (counts, throttled) = (&run.total.counts, run.total.throttled_by.total());
    let (with, deadline) = (view.with(run), deadline(view.setup));
    let refused_share = or_dash(ratio(throttled, counts.attempts), percent);
    vec![
        KeyFigure::new(
            "On time",
            or_dash(run.total.on_time_share(), percent),
            format!("of {} succeeded {deadline}{with}", counted(counts.requests, "request")),
        ),
        KeyFigure::new(
            "Refused (429)",
            grouped(throttled),
            format!("{refused_share} of {}, retries included", counted(counts.attempts, "attempt")),
        ),
        latency_figure(run.total.latency.quantile_ms(0.95)),
        cost_figure(
            run.metrics.cost(),
            format!("for {} tokens", compact(run.total.billed.total_tokens() as f64)),
        ),
    ]
}

pub fn latency_figure(p95_ms: Option<f64>) -> KeyFigure {
    let note = if p95_ms.is_some() {
        "or less for 95% of successes, waits included"
    } else {
        "no request succeeded"
    };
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
