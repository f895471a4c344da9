//! Charts of a run as it went, since totals do not show when a limit was reached.

use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::service::FaultKind;

use super::tables;
use super::view::{MOST_DEPLOYMENTS, MOST_STRATEGIES, View};
use crate::metrics::{Bin, LimiterBin, deepest_queue};
use crate::report::chart::{Chart, Ink, Lines, Measure, Plot, Series, Style, TextPlot};
use crate::report::diagnosis::cause_label;
use crate::report::document::Section;
use crate::report::numbers::duration;
use crate::report::text::quoted;
use crate::run::Mode;
use crate::study::diagnosis::{DeploymentRun, StrategyRun};

/// The time that rates are given for, in seconds and in words.
fn rate_unit(view: &View) -> (f64, &'static str) {
    if view.step < Time::MINUTE { (1.0, "a second") } else { (60.0, "a minute") }
}

fn rates(view: &View, run: &StrategyRun, count: impl Fn(&Bin) -> u64) -> Vec<f64> {
    let scale = rate_unit(view).0 / view.step.as_secs_f64();
    let rate = |bins: &[Bin]| bins.iter().map(&count).sum::<u64>() as f64 * scale;
    view.by_step(run, run.bins()).map(rate).collect()
}

fn busiest_minutes(
    view: &View,
    run: &StrategyRun,
    deployment: usize,
    tokens: fn(&LimiterBin) -> u64,
) -> Vec<Option<f64>> {
    let by_bin = run.a_minute(deployment, tokens);
    view.by_step(run, &by_bin).map(|step| step.iter().copied().reduce(f64::max)).collect()
}

fn level_line(view: &View, name: &str, level: f64) -> Series {
    Series::new(name, Ink::LIMIT, Style::Steps, vec![level; view.steps])
}

/// Numbers charts of one kind by strategy, and gives them one scale.
fn side_by_side(id: &str, charts: impl Iterator<Item = Option<Chart>>) -> Vec<Chart> {
    let number = |(chart, number): (Option<Chart>, u32)| {
        Some(Chart { id: format!("{id}-{number}"), ..chart? })
    };
    let mut charts: Vec<Chart> = charts.zip(1..).filter_map(number).collect();
    let plots = charts.iter_mut().filter_map(|chart| match &mut chart.plot {
        Plot::Lines(lines) => Some(lines),
        Plot::Bars(_) => None,
    });
    let plots: Vec<&mut Lines> = plots.collect();
    let highest = plots.iter().map(|plot| plot.highest()).fold(0.0, f64::max);
    plots.into_iter().for_each(|plot| plot.y_reaches = highest);
    charts
}

pub fn traffic(view: &View, run: &StrategyRun) -> Chart {
    let failed = |bin: &Bin| bin.attempts.saturating_sub(bin.served + bin.throttled_by.total());
    let series = |name, ink, style, count: fn(&Bin) -> u64| {
        Series::new(name, ink, style, rates(view, run, count))
    };
    let mut series = vec![
        series("new requests", Ink::TEXT, Style::Steps, |bin| bin.offered),
        series("admitted", Ink::ADMITTED, Style::Stacked, |bin| bin.served),
        series("refused (429)", Ink::REFUSED, Style::Stacked, |bin| bin.throttled_by.total()),
        series("failed otherwise", Ink::MUTED, Style::Stacked, failed),
    ];
    series.retain(|series| !series.is_blank());
    let (seconds, unit) = rate_unit(view);
    let mut plot =
        Lines::new(view.time_axis(), format!("attempts {unit}"), Measure::Number, series);
    // A limit far above the load would flatten the chart.
    if let [deployment] = run.deployments.as_slice()
        && let Some(rpm) = deployment.requests_allowed(Time::MINUTE)
        && let limit = rpm as f64 * seconds / 60.0
        && limit <= 2.0 * plot.highest()
    {
        plot.series.push(level_line(view, "request limit", limit));
    }
    let title = format!("Requests and retries{}", view.with(run));
    Chart { ink: Some(Ink::strategy(run.index)), ..Chart::new("traffic", title, plot) }
}

/// The limit as it stood in each step, since Azure may lower it for a time.
fn token_limits(view: &View, run: &StrategyRun, deployment: &DeploymentRun) -> Option<Vec<f64>> {
    let configured = deployment.token_limit()?;
    let may_fall = deployment.has_fault(FaultKind::ReducedLimit);
    let may_change = may_fall || view.setup.mode == Mode::Live;
    let mut limit = configured;
    let in_step = |bins: &[Bin]| {
        let seen = bins.iter().filter_map(|bin| bin.limiters.get(deployment.index)?.token_limit);
        limit = seen.min().filter(|_| may_change).unwrap_or(limit);
        limit as f64
    };
    Some(view.by_step(run, run.bins()).map(in_step).collect())
}

fn token_axis(run: &StrategyRun) -> String {
    match run.width() {
        width if width > Time::MINUTE => {
            format!("tokens a minute, averaged over {}", duration(width))
        }
        _ => "tokens in the past minute".to_owned(),
    }
}

/// What the load asked for, with the part above the limit in red.
pub fn demand(view: &View, run: &StrategyRun, deployment: &DeploymentRun) -> Option<Chart> {
    let limits =
        token_limits(view, run, deployment).filter(|_| deployment.limiter.offered_charge > 0)?;
    let asked = busiest_minutes(view, run, deployment.index, |limiter| limiter.offered_charge);
    let part = |of: fn(f64, f64) -> f64| {
        asked.iter().zip(&limits).map(move |(&asked, &limit)| Some(of(asked?, limit)))
    };
    let excess = part(|asked, limit| (asked - limit).max(0.0));
    let mut series = vec![
        Series::new("within the limit", Ink::ADMITTED, Style::Stacked, part(f64::min)),
        Series::new("over it", Ink::REFUSED, Style::Stacked, excess),
    ];
    series.retain(|series| !series.is_blank());
    series.push(Series::new("limit", Ink::LIMIT, Style::Steps, limits));
    let plot = Lines::new(view.time_axis(), token_axis(run), Measure::Number, series);
    let title = format!("What the load asked of {}", quoted(&deployment.info.name));
    let note = if run.width() > Time::MINUTE {
        "Tokens as the limiter charges them. Averages hide the single minutes that went over the line."
    } else {
        "Tokens as the limiter charges them. It counts in windows of its own, so not all that is over the line is refused."
    };
    Some(Chart::new("demand", title, plot).note(note))
}

fn admitted_tokens(view: &View, first: &StrategyRun, deployment: &DeploymentRun) -> Option<Chart> {
    let index = deployment.index;
    let mut series = view.each_strategy(Style::Line, |run| {
        busiest_minutes(view, run, index, |limiter| limiter.charged_tokens)
    });
    let asked = busiest_minutes(view, first, index, |limiter| limiter.offered_charge);
    let asked = Series::new("asked for", Ink::ADMITTED, Style::Stacked, asked);
    series.extend((!asked.is_blank()).then_some(asked));
    if series.iter().all(Series::is_blank) {
        return None;
    }
    let limits = token_limits(view, first, deployment);
    series.extend(limits.map(|limits| Series::new("limit", Ink::LIMIT, Style::Steps, limits)));
    let plot = Lines::new(view.time_axis(), token_axis(first), Measure::Number, series);
    let note = match deployment.info.provisioned {
        Some(_) => "Tokens at their final cost, with output at its weight.",
        None => {
            "Tokens as the limiter charges them. A minute that spans two of its windows, or draws on a full bucket, can pass the limit."
        }
    };
    let title = format!("Tokens admitted by {}", quoted(&deployment.info.name));
    Some(Chart::new(format!("tokens-{}", index + 1), title, plot).note(note))
}

fn level(
    view: &View,
    deployment: usize,
    id: &str,
    title: String,
    pick: fn(&LimiterBin) -> Option<f32>,
) -> Option<Chart> {
    let highest = |bins: &[Bin]| {
        let levels = bins.iter().filter_map(|bin| pick(bin.limiters.get(deployment)?));
        levels.reduce(f32::max).map(f64::from)
    };
    let mut series = view.each_strategy(Style::Line, |run| {
        view.by_step(run, run.bins()).map(highest).collect::<Vec<_>>()
    });
    if series.iter().all(Series::is_blank) {
        return None;
    }
    series.push(level_line(view, "full", 1.0));
    let label = format!("share in use, highest in each {}", duration(view.step));
    let plot = Lines::new(view.time_axis(), label, Measure::Share, series);
    Some(Chart::new(format!("{id}-{}", deployment + 1), title, plot))
}

pub fn token_level(view: &View, deployment: &DeploymentRun) -> Option<Chart> {
    let what =
        if deployment.info.provisioned.is_some() { "PTU utilization" } else { "Token limiter" };
    let title = format!("{what} of {}", quoted(&deployment.info.name));
    level(view, deployment.index, "token-level", title, |limiter| limiter.token_level)
}

fn charted_deployments<'a>(
    view: &'a View,
) -> impl Iterator<Item = (&'a StrategyRun<'a>, &'a DeploymentRun<'a>)> {
    let first = view.runs.first().into_iter();
    first.flat_map(|run| run.deployments.iter().take(MOST_DEPLOYMENTS).map(move |own| (run, own)))
}

pub fn load(view: &View) -> Section {
    let traffic =
        side_by_side("traffic", view.charted().iter().map(|run| Some(traffic(view, run))));
    let tokens = charted_deployments(view).filter_map(|(run, own)| admitted_tokens(view, run, own));
    let mut text = format!(
        "A request is what a user wants; an attempt is one try at it. Where attempts rise above new requests, retries or queued requests are adding to the load. Rates are averages over {}.",
        duration(view.step)
    );
    if view.runs.len() > MOST_STRATEGIES || view.setup.deployments.len() > MOST_DEPLOYMENTS {
        text += &format!(
            " Charts show at most the first {MOST_STRATEGIES} strategies and {MOST_DEPLOYMENTS} deployments."
        );
    }
    Section::new("Load")
        .paragraph(text)
        .charts(traffic.into_iter().chain(tokens).chain(queue_depth(view)))
}

fn queue_depth(view: &View) -> Option<Chart> {
    let deepest = |bins: &[Bin]| deepest_queue(bins) as f64;
    let mut series = view.each_strategy(Style::Line, |run| {
        view.by_step(run, run.bins()).map(deepest).collect::<Vec<_>>()
    });
    series.retain(|series| !series.is_blank());
    let label = format!("requests waiting, most in each {}", duration(view.step));
    let plot = Lines::new(view.time_axis(), label, Measure::Count, series);
    (!plot.series.is_empty()).then(|| {
        Chart::new("queue-depth", "Queue depth", plot)
            .note("Strategies that never queued a request are left out.")
    })
}

pub fn limiters(view: &View) -> Section {
    let charts = charted_deployments(view).flat_map(|(_, deployment)| {
        let title = format!("Request limiter of {}", quoted(&deployment.info.name));
        let requests =
            level(view, deployment.index, "request-level", title, |own| own.request_level);
        token_level(view, deployment).into_iter().chain(requests)
    });
    match charts.collect::<Vec<_>>() {
        charts if charts.is_empty() => Section::new("Limiters"),
        charts => Section::new("Limiters")
            .paragraph("A limiter refuses attempts while it is full. Its level is known only when an attempt reaches it, so a line breaks where none did.")
            .charts(charts),
    }
}

pub fn refusals(view: &View) -> Section {
    let by_cause = |run: &StrategyRun| {
        let causes = Cause::ALL.into_iter().filter(|&cause| run.refused_by(cause) > 0);
        let series = causes.map(|cause| {
            let rates = rates(view, run, |bin| bin.refused_by(cause));
            Series::new(cause_label(cause), Ink::cause(cause), Style::Stacked, rates)
        });
        let label = format!("429s {}", rate_unit(view).1);
        let plot = Lines::new(view.time_axis(), label, Measure::Number, series.collect());
        let title = format!("429s by cause with {}", quoted(run.name));
        let ink = Some(Ink::strategy(run.index));
        (!plot.series.is_empty()).then(|| Chart { ink, ..Chart::new("", title, plot) })
    };
    let each = side_by_side("refusals", view.charted().iter().map(by_cause));
    let charts = all_refusals(view).into_iter().chain(each);
    let has_hidden = view.runs.iter().any(|run| run.hidden_refusals() > 0);
    let note = has_hidden.then(|| {
        "These count the refusals that a gateway or spillover kept from the application too."
            .to_owned()
    });
    Section::new("Refusals").list(note).table(tables::causes(view)).charts(charts)
}

pub fn all_refusals(view: &View) -> Option<Chart> {
    let refused = |run: &StrategyRun| {
        rates(view, run, |bin| Cause::ALL.into_iter().map(|it| bin.refused_by(it)).sum())
    };
    let series = view.each_strategy(Style::Line, refused);
    let label = format!("refusals {}", rate_unit(view).1);
    let plot = Lines::new(view.time_axis(), label, Measure::Number, series);
    let as_text = Some(TextPlot::Timeline);
    (plot.highest() > 0.0)
        .then(|| Chart { as_text, ..Chart::new("refusals", "429s over time", plot) })
}
