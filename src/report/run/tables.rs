//! A run's figures as rows: one for each strategy in a report, and one for each bin in a CSV file.

use throttlelab_core::wire::Cause;

use super::view::View;
use crate::metrics::{Bin, Durations, LimiterBin, PEAK_SPANS, ratio};
use crate::report::csv;
use crate::report::csv::{Sheet, optional};
use crate::report::diagnosis::cause_label;
use crate::report::document::{Section, Table};
use crate::report::numbers::{compact, duration, grouped, millis, or_dash, percent, usd};
use crate::report::text::label;
use crate::run::{Mode, Prediction};
use crate::study::diagnosis::StrategyRun;

/// A heading, and how to fill the column under it.
type Column<'a> = (&'a str, &'a dyn Fn(&StrategyRun) -> String);

fn by_strategy(view: &View, columns: &[Column]) -> Table {
    let mut table = Table::headed("Strategy", columns.iter().map(|column| column.0));
    for run in &view.runs {
        table.strategy_row(run.index, run.name, columns.iter().map(|(_, cell)| cell(run)));
    }
    table
}

pub fn strategies(view: &View) -> Section {
    let columns: &[Column] = &[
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
    ];
    let tables =
        [by_strategy(view, columns), other_endings(view), workloads(view), deployments(view)];
    tables.into_iter().fold(Section::new("Strategies"), Section::table)
}

fn workloads(view: &View) -> Table {
    let mut headings = vec!["Strategy", "Workload", "On time", "Requests", "429s", "Latency p95"];
    let has_tasks = view.runs.iter().any(|run| run.total.tasks_on_time().is_some());
    headings.extend(["Tasks completed", "Their wasted tokens"].iter().filter(|_| has_tasks));
    let columns = headings.len();
    let mut table = Table { text_columns: 2, ..Table::new(headings) };
    for run in view.runs.iter().filter(|run| has_tasks || run.metrics.workloads.len() > 1) {
        for (name, tally) in &run.metrics.workloads {
            let cells = [
                label(name),
                or_dash(tally.on_time_share(), percent),
                grouped(tally.counts.requests),
                grouped(tally.throttled_by.total()),
                or_dash(tally.latency.quantile_ms(0.95), millis),
                or_dash(tally.tasks_on_time(), percent),
                grouped(tally.task_tokens_wasted),
            ];
            table.strategy_row(run.index, run.name, cells.into_iter().take(columns - 1));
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
        ("429s behind a gateway or spillover", &|run| grouped(run.hidden_refusals())),
        ("Spilled over", &|run| grouped(run.total.counts.spilled)),
        ("Cut at the cap", &|run| grouped(run.total.counts.cut)),
        ("Unfinished", &|run| grouped(run.total.counts.unfinished)),
    ];
    let mut table = by_strategy(view, columns).without_empty_columns();
    table.headings[0] = "Other endings".to_owned();
    table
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
            let cells = [
                label(&deployment.info.name),
                grouped(deployment.metrics.tally.counts.succeeded),
                grouped(deployment.refused_by().total()),
                or_dash(deployment.limiter.token_level, |level| percent(level.into())),
                or_dash(deployment.metrics.cost(run.metrics.length), usd),
            ];
            table.strategy_row(run.index, run.name, cells);
        }
    }
    table
}

/// Empty when nothing was throttled.
pub fn causes(view: &View) -> Table {
    let occurred = |cause: &Cause| view.runs.iter().any(|run| run.refused_by(*cause) > 0);
    let causes: Vec<Cause> = Cause::ALL.into_iter().filter(occurred).collect();
    let mut table = Table::headed("429s by cause", causes.iter().copied().map(cause_label));
    for run in view.runs.iter().filter(|_| !causes.is_empty()) {
        let counts = causes.iter().map(|&cause| grouped(run.refused_by(cause)));
        table.strategy_row(run.index, run.name, counts);
    }
    table
}

pub fn tokens(view: &View) -> Table {
    const ESTIMATED: &str = "Of which estimated, as no reply said";
    let mean = |tokens: u64, run: &StrategyRun| {
        or_dash(ratio(tokens, run.total.counts.succeeded), compact)
    };
    let columns: &[Column] = &[
        ("Charged", &|run| grouped(run.total.counts.charged_tokens)),
        ("Of which unused max_tokens", &|run| grouped(run.total.counts.unused_cap_tokens)),
        ("Billed", &|run| grouped(run.total.billed.total_tokens())),
        (ESTIMATED, &|run| grouped(run.total.counts.estimated_tokens)),
        ("Prompt tokens on time", &|run| grouped(run.total.counts.prompt_tokens_served)),
        ("Mean output asked for", &|run| mean(run.total.counts.output_tokens_requested, run)),
        ("Mean output received", &|run| mean(run.total.counts.output_tokens_received, run)),
    ];
    let has_estimates = view.runs.iter().any(|run| run.total.counts.estimated_tokens > 0);
    by_strategy(
        view,
        &Vec::from_iter(columns.iter().copied().filter(|it| has_estimates || it.0 != ESTIMATED)),
    )
}

pub fn peaks(run: &StrategyRun) -> Table {
    let mut table = Table::new(["Most arrivals within", "Requests", "Prompt and output tokens"]);
    for (span, peak) in PEAK_SPANS.into_iter().zip(run.metrics.peaks) {
        table.row([duration(span), grouped(peak.requests), grouped(peak.tokens)]);
    }
    table
}

type CsvColumn<T> = (&'static str, fn(&T) -> String);

const TOTALS: [CsvColumn<Bin>; 7] = [
    ("requests", |bin| bin.offered.to_string()),
    ("tokens", |bin| bin.offered_tokens.to_string()),
    ("on_time", |bin| bin.on_time.to_string()),
    ("attempts", |bin| bin.attempts.to_string()),
    ("served", |bin| bin.served.to_string()),
    ("queue_depth", |bin| bin.queue_depth.to_string()),
    ("throttled", |bin| bin.throttled_by.total().to_string()),
];

const FOR_EACH_DEPLOYMENT: [CsvColumn<LimiterBin>; 7] = [
    ("offered_charge", |limiter| limiter.offered_charge.to_string()),
    ("charged_tokens", |limiter| limiter.charged_tokens.to_string()),
    ("admitted", |limiter| limiter.admitted.to_string()),
    ("refused", |limiter| limiter.refused_by.total().to_string()),
    ("token_level", |limiter| optional(limiter.token_level)),
    ("request_level", |limiter| optional(limiter.request_level)),
    ("token_limit", |limiter| optional(limiter.token_limit)),
];

pub fn sheet(view: &View) -> Sheet {
    let deployments = &view.setup.deployments;
    let mut headings: Vec<String> = ["strategy", "start_s", "width_s"].map(str::to_owned).into();
    headings.extend(TOTALS.map(|(heading, _)| heading.to_owned()));
    headings.extend(Cause::ALL.map(|cause| format!("throttled_by.{cause}")));
    for deployment in deployments {
        headings.extend(
            FOR_EACH_DEPLOYMENT.map(|(heading, _)| format!("{heading}.{}", deployment.name)),
        );
    }
    let mut sheet = Sheet::new(headings);
    for run in &view.runs {
        for (bin, index) in run.bins().iter().zip(0..) {
            let mut row = vec![csv::text(run.name)];
            row.extend(
                [run.width() * index, run.width()].map(|time| time.as_secs_f64().to_string()),
            );
            row.extend(TOTALS.map(|(_, cell)| cell(bin)));
            row.extend(bin.throttled_by.iter().map(|(_, count)| count.to_string()));
            for deployment in 0..deployments.len() {
                let limiter = bin.limiters.get(deployment).copied().unwrap_or_default();
                row.extend(FOR_EACH_DEPLOYMENT.map(|(_, cell)| cell(&limiter)));
            }
            sheet.row(row);
        }
    }
    sheet
}
