//! A run's figures, with a row for each strategy.

use throttlelab_core::wire::Cause;

use super::view::View;
use crate::metrics::{Durations, PEAK_SPANS, ratio};
use crate::report::chart::Ink;
use crate::report::diagnosis::cause_label;
use crate::report::document::{Section, Table};
use crate::report::numbers::{compact, grouped, millis, or_dash, percent, usd};
use crate::report::text::clipped;
use crate::run::{Mode, Prediction};
use crate::study::diagnosis::StrategyRun;

/// A heading, and how to fill the column under it.
type Column<'a> = (&'a str, &'a dyn Fn(&StrategyRun) -> String);

pub fn label(name: &str) -> String {
    clipped(name, 80)
}

fn by_strategy(view: &View, columns: &[Column]) -> Table {
    let mut table =
        Table::new(["Strategy"].into_iter().chain(columns.iter().map(|column| column.0)));
    for run in &view.runs {
        let cells = columns.iter().map(|(_, cell)| cell(run));
        table.inked_row(Ink::strategy(run.index), [label(run.name)].into_iter().chain(cells));
    }
    table
}

pub fn strategies(view: &View) -> Section {
    let overview = by_strategy(
        view,
        &[
            ("On time", &|run| or_dash(run.total.on_time_share(), percent)),
            ("Requests", &|run| grouped(run.total.counts.requests)),
            ("Late", &|run| grouped(run.total.counts.late)),
            ("Failed", &|run| grouped(run.total.counts.failed)),
            ("Never sent", &|run| grouped(run.total.counts.shed)),
            ("429s", &|run| grouped(run.total.throttled_by.total())),
            ("Attempts per request", &|run| {
                or_dash(run.total.amplification(), |ratio| format!("{ratio:.2}"))
            }),
            ("Latency p50", &|run| or_dash(run.total.latency.quantile_ms(0.5), millis)),
            ("p95", &|run| or_dash(run.total.latency.quantile_ms(0.95), millis)),
            ("p99", &|run| or_dash(run.total.latency.quantile_ms(0.99), millis)),
            ("Cost", &|run| run.metrics.cost().map_or_else(|| "unknown".to_owned(), usd)),
        ],
    );
    Section::new("Strategies")
        .table(overview)
        .table(other_endings(view))
        .table(workloads(view))
        .table(deployments(view))
}

fn workloads(view: &View) -> Table {
    let headings = [
        "Strategy",
        "Workload",
        "On time",
        "Requests",
        "429s",
        "Latency p95",
        "Tasks completed",
        "Their wasted tokens",
    ];
    let has_tasks = view.runs.iter().any(|run| run.total.tasks_on_time().is_some());
    let columns = headings.len() - if has_tasks { 0 } else { 2 };
    let mut table = Table { text_columns: 2, ..Table::new(headings.into_iter().take(columns)) };
    for run in view.runs.iter().filter(|run| has_tasks || run.metrics.workloads.len() > 1) {
        for (name, tally) in &run.metrics.workloads {
            let cells = [
                label(run.name),
                label(name),
                or_dash(tally.on_time_share(), percent),
                grouped(tally.counts.requests),
                grouped(tally.throttled_by.total()),
                or_dash(tally.latency.quantile_ms(0.95), millis),
                or_dash(tally.tasks_on_time(), percent),
                grouped(tally.task_tokens_wasted),
            ];
            table.inked_row(Ink::strategy(run.index), cells.into_iter().take(columns));
        }
    }
    table
}

fn other_endings(view: &View) -> Table {
    let columns: &[Column] = &[
        ("Server errors", &|run| grouped(run.total.counts.server_errors)),
        ("Client errors", &|run| grouped(run.total.counts.client_errors)),
        ("Timed out", &|run| grouped(run.total.counts.timeouts)),
        ("Broken streams", &|run| grouped(run.total.counts.broken_streams)),
        ("No connection", &|run| grouped(run.total.counts.connection_errors)),
        ("Spilled over", &|run| grouped(run.total.counts.spilled)),
        ("Cut at the cap", &|run| grouped(run.total.counts.cut)),
        ("Unfinished", &|run| grouped(run.total.counts.unfinished)),
    ];
    by_strategy(view, columns).without_empty_columns()
}

pub fn waits(view: &View) -> Table {
    let at = |times: &Durations, share| or_dash(times.quantile_ms(share), millis);
    let streamed = |run: &StrategyRun| {
        run.total.first_token.quantile_ms(0.95).filter(|_| run.total.per_token.count() > 0)
    };
    let columns: &[Column] = &[
        ("First token p95", &|run| or_dash(streamed(run), millis)),
        ("Per output token p50", &|run| at(&run.total.per_token, 0.5)),
        ("Queue wait p95", &|run| at(&run.total.queue_wait, 0.95)),
        ("Retry hint p50", &|run| at(&run.total.retry_hint, 0.5)),
    ];
    by_strategy(view, columns).without_empty_columns()
}

/// Empty in virtual time.
pub fn generator_lag(view: &View) -> Section {
    let at =
        |run: &StrategyRun, share| or_dash(run.metrics.generator_lag.quantile_ms(share), millis);
    let columns: &[Column] = &[
        ("p50", &|run| at(run, 0.5)),
        ("p99", &|run| at(run, 0.99)),
        ("Greatest", &|run| at(run, 1.0)),
    ];
    let caption = "How long after it was due each attempt left this machine. Latency includes it.";
    let section = Section::new("Generator lag");
    if view.setup.mode == Mode::Live {
        section.paragraph(caption).table(by_strategy(view, columns))
    } else {
        section
    }
}

/// A live run beside what the simulator predicts for the same attempts.
pub fn predictions(predictions: &[Prediction]) -> Section {
    let mut section = Section::new("Beside the simulator");
    if !predictions.is_empty() {
        section = section.paragraph("The same attempts at the same times, replayed under each limiter with the scenario's limits. A plan can be trusted as far as its limiter agrees. A range covers the possible starts of a fixed window, and its agreement is that of the best start.");
    }
    predictions.iter().fold(section, |section, prediction| {
        let mut table = Table::new([&prediction.strategy, "throttled", "attempts that agree"]);
        let happened =
            format!("{} of {}", grouped(prediction.throttled), grouped(prediction.attempts));
        table.row(["what happened", &happened, ""]);
        for row in &prediction.limiters {
            let (least, most) = (grouped(row.least_throttled), grouped(row.most_throttled));
            let count = if least == most { most } else { format!("{least} to {most}") };
            table.row([row.limiter.clone(), count, percent(row.agreement)]);
        }
        section.table(table)
    })
}

fn deployments(view: &View) -> Table {
    let headings = ["Strategy", "Deployment", "Served", "Refused", "Peak token level", "Cost"];
    let mut table = Table { text_columns: 2, ..Table::new(headings) };
    for run in view.runs.iter().filter(|run| run.deployments.len() > 1) {
        for deployment in &run.deployments {
            table.inked_row(
                Ink::strategy(run.index),
                [
                    label(run.name),
                    label(&deployment.info.name),
                    grouped(deployment.metrics.tally.counts.succeeded),
                    grouped(deployment.refused_by().total()),
                    or_dash(deployment.limiter.token_level, |level| percent(level.into())),
                    or_dash(deployment.metrics.cost(run.metrics.length), usd),
                ],
            );
        }
    }
    table
}

/// Empty when nothing was throttled.
pub fn causes(view: &View) -> Table {
    let occurred = |cause: &Cause| view.runs.iter().any(|run| run.total.throttled_by[*cause] > 0);
    let causes: Vec<Cause> = Cause::ALL.into_iter().filter(occurred).collect();
    let mut table =
        Table::new(["429s by cause"].into_iter().chain(causes.iter().copied().map(cause_label)));
    for run in view.runs.iter().filter(|_| !causes.is_empty()) {
        let counts = causes.iter().map(|&cause| grouped(run.total.throttled_by[cause]));
        table.inked_row(Ink::strategy(run.index), [label(run.name)].into_iter().chain(counts));
    }
    table
}

pub fn tokens(view: &View) -> Table {
    let mean = |tokens: u64, run: &StrategyRun| {
        or_dash(ratio(tokens, run.total.counts.succeeded), compact)
    };
    by_strategy(
        view,
        &[
            ("Charged", &|run| grouped(run.total.counts.charged_tokens)),
            ("Of which unused max_tokens", &|run| grouped(run.total.counts.unused_cap_tokens)),
            ("Billed", &|run| grouped(run.total.billed.total_tokens())),
            ("Prompt tokens on time", &|run| grouped(run.total.counts.prompt_tokens_served)),
            ("Mean output asked for", &|run| mean(run.total.counts.output_tokens_requested, run)),
            ("Received", &|run| mean(run.total.counts.output_tokens_received, run)),
        ],
    )
}

pub fn peaks(run: &StrategyRun) -> Table {
    let mut table = Table::new(["Most arrivals within", "Requests", "Prompt and output tokens"]);
    for (span, peak) in PEAK_SPANS.into_iter().zip(run.metrics.peaks) {
        table.row([millis(span.as_millis_f64()), grouped(peak.requests), grouped(peak.tokens)]);
    }
    table
}
