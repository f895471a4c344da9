//! The report of `compare`, which must say what to ship, how surely, and at whose expense.

pub(super) mod charts;

use charts::{
    MEASURES, MeasureOf, Show, bars, mean, on_time_bars, short_label, sweep_chart, swept, under,
    with_margin,
};
use serde_json::{Value, json};
use throttlelab_core::units::grouped;

use super::chart::{Chart, Measure};
use super::csv::Sheet;
use super::diagnosis::ranking::{gap, words};
use super::document::{Block, Document, KeyFigure, Section, Statement, Table, TestResult, Verdict};
use super::numbers::{or_dash, percent};
use super::run::totals;
use super::run::view::{MOST_STRATEGIES, View};
use super::setup::deadline;
use super::text::{counted, label, only_if, quoted};
use super::{Report, checks, diagnosis, errors, run, setup, strategies};
use crate::metrics::{Amount, Mean, Summary};
use crate::run::Mode;
use crate::run::warnings::Warning;
use crate::store::ResultKind;
use crate::study::compare::ranking::{across_limiters, rank};
use crate::study::compare::{Compared, Comparison, Variant};
use crate::study::diagnosis::Diagnosis;

const INTERVALS: &str =
    "Figures are means a run, with 95% intervals over seeds; differences are paired by seed. ";
const OF_TRACES: &str =
    " A trace is the same on every seed, so its intervals cover only window timing and jitter.";

impl Report for Comparison {
    const KIND: ResultKind = ResultKind::Compare;

    /// Its `strategies` are those of the first variant.
    fn figures(&self) -> Value {
        let variants: Vec<Value> = self.variants.iter().map(variant_figures).collect();
        let mut summary = setup::summary_head(&self.setup, self.passed());
        summary["seeds"] = json!(self.seeds);
        summary["problem"] = json!(self.problem);
        if self.setup.mode == Mode::Live {
            summary["errors"] = json!(self.errors);
        }
        summary["load"] = json!(self.setup.load());
        summary["checks"] = checks::summary(&self.checks);
        for key in ["winner", "strategies"] {
            summary[key] = variants.first().map_or(Value::Null, |first| first[key].clone());
        }
        summary["variants"] = variants.into();
        summary
    }

    fn verdict(&self) -> Verdict {
        diagnosis::verdict(&Diagnosis::of_comparison(self), &self.setup, true)
    }

    fn warnings(&self) -> &[Warning] {
        &self.setup.warnings
    }

    fn document(&self) -> Document {
        let view = View::new(&self.setup, &self.first_run);
        let mut document = Document {
            title: self.setup.name.clone(),
            basis: setup::basis(&self.setup, &counted(self.seeds, "seed")),
            verdict: self.verdict(),
            sections: vec![
                checks::section("Strategy", self.tests()),
                errors::section(&self.errors),
                strategies::section(&self.setup),
            ],
            link: self.plan.as_ref().map(|_| ("The plan for these sizes", "plan/report.html")),
            ..Document::default()
        };
        if let Some(variant) = self.variants.first() {
            document.key_figures = key_figures(variant, &view);
            let mut beside = sweep_chart(self);
            if beside.is_none() {
                beside = totals::evidence(&view);
                beside.iter_mut().for_each(mark_as_first_run);
            }
            document.key_charts =
                on_time_bars("on-time", variant, &view).into_iter().chain(beside).collect();
            let one_run = format!(
                "The sections from here to the deployments show a single run: seed {}{}.",
                self.setup.seed,
                under(variant)
            );
            document.sections.extend([
                ranking(self, variant, &view),
                who_is_served(variant),
                Section::new("One run in detail").paragraph(one_run).detail(),
            ]);
        }
        for mut section in run::details(&view) {
            for block in &mut section.blocks {
                if let Block::Charts(charts) = block {
                    charts.iter_mut().for_each(mark_as_first_run);
                }
            }
            document.sections.push(section.detail());
        }
        document.sections.push(setup::deployments(&self.setup));
        document.sections.extend(setup::closing_sections(&self.setup));
        document
    }

    fn tests(&self) -> Vec<TestResult> {
        checks::results("compare", self.problem.as_deref(), &self.checks)
    }

    fn series(&self) -> Option<Sheet> {
        Some(run::tables::sheet(&View::new(&self.setup, &self.first_run)))
    }
}

fn mark_as_first_run(chart: &mut Chart) {
    chart.title += " (first run)";
}

fn variant_figures(variant: &Variant) -> Value {
    let strategy = |(name, compared): (&String, &Compared)| {
        let mut figures = json!(compared.summary);
        figures["intervals"] = json!(compared.intervals);
        figures["versus_first"] = json!(compared.versus_first);
        figures["versus_leader"] = json!(compared.versus_leader);
        (name.clone(), figures)
    };
    let strategies: Value = variant.strategies.iter().map(strategy).collect();
    let findings: Vec<_> = rank(variant).iter().map(|it| Statement::new(it, words(it))).collect();
    let Variant { settings, limiter, leader, tied, .. } = variant;
    json!({ "settings": settings, "limiter": limiter, "winner": variant.winner(), "leader": leader, "tied": tied, "findings": findings, "strategies": strategies })
}

fn ranking(comparison: &Comparison, first: &Variant, view: &View) -> Section {
    let outcome = |variant: &Variant| {
        let sentences: Vec<String> = rank(variant).iter().map(words).collect();
        format!("Over all seeds{}: {}", under(variant), sentences.join(" "))
    };
    let outcomes = comparison.points().flat_map(|point| {
        point.iter().map(outcome).chain(across_limiters(point).as_ref().map(words))
    });
    let has_trace = comparison.setup.scenario["workloads"]
        .as_object()
        .is_some_and(|all| all.values().any(|it| !it["trace"].is_null()));
    let intervals = INTERVALS.to_owned() + crate::report::text::only_if(has_trace, OF_TRACES);
    let mut section = Section::new("Strategies").list(outcomes.chain([intervals]));
    let tables = match comparison.points().count() {
        1 => comparison.variants.iter().map(by_strategy).collect(),
        _ => across_sweep(comparison, first),
    };
    section = tables.into_iter().fold(section, Section::table);
    let other_limiters = comparison.points().next().unwrap_or_default().iter().skip(1);
    let chart = |other: &Variant| on_time_bars(&format!("on-time-{}", other.limiter?), other, view);
    let mut charts = Vec::from_iter(other_limiters.filter_map(chart));
    let [refusals, attempts, _, latency, _, cost] = MEASURES;
    for (id, (label, pick, show), unit, measure) in [
        ("mean-429s", refusals, "429s a run", Measure::Count),
        ("mean-attempts", attempts, "attempts for each request sent", Measure::Number),
        ("mean-latency", latency, "95th percentile of successes", Measure::Milliseconds),
        ("mean-cost", cost, "USD a run", Measure::Usd),
    ] {
        let title = format!("{label}{}", under(first));
        charts
            .extend(bars(first, pick, show, unit, measure).map(|plot| Chart::new(id, title, plot)));
    }
    section.charts(charts)
}

fn by_strategy(variant: &Variant) -> Table {
    let headings = ["On time", "Against the first"].into_iter().chain(MEASURES.map(|it| it.0));
    let mut table = Table::headed(&format!("Strategy{}", under(variant)), headings);
    for (index, (name, own)) in variant.strategies.iter().enumerate() {
        let lead = or_dash(own.versus_first.on_time.filter(|_| index > 0), gap);
        let others = MEASURES.map(|(_, pick, show)| with_margin(pick(&own.pooled()), show));
        let on_time = with_margin(own.pooled().on_time, percent);
        table.strategy_row(index, name, [on_time, lead].into_iter().chain(others));
    }
    table
}

/// A table for each measure, with a row for each point and limiter.
fn across_sweep(comparison: &Comparison, first: &Variant) -> Vec<Table> {
    let table = |(measure, pick, show): (&str, MeasureOf, Show)| {
        let mut table = Table::headed(measure, first.strategies.keys().map(|name| label(name)));
        for variant in &comparison.variants {
            let cell = |name| {
                with_margin(variant.strategies.get(name).and_then(|own| pick(&own.pooled())), show)
            };
            table.row(
                [label(&short_label(variant))].into_iter().chain(first.strategies.keys().map(cell)),
            );
        }
        table
    };
    let mut on_time = table((&format!("On time, by {}", swept(first)), |all| all.on_time, percent));
    on_time.headings.push("Winner".to_owned());
    for (row, variant) in on_time.rows.iter_mut().zip(&comparison.variants) {
        row.cells.push(variant.winner().map_or("no clear one".to_owned(), label));
    }
    [on_time].into_iter().chain(MEASURES.map(table)).collect()
}

fn key_figures(variant: &Variant, view: &View) -> Vec<KeyFigure> {
    let Some((name, first)) = variant.strategies.first() else { return Vec::new() };
    let all = &first.pooled();
    let Some(on_time) = mean(all.on_time) else { return Vec::new() };
    let note = format!("of requests succeeded {} with {}", deadline(view.setup), quoted(name));
    let seen = first.summary.total.throttled.get();
    let refused: f64 = first
        .summary
        .deployments
        .values()
        .map(|it| it.refused.get().max(it.figures.throttled.get()))
        .sum();
    // Sums of means differ by rounding alone where nothing was hidden.
    let hidden = Some(refused - seen).filter(|&it| it > 1e-6).unwrap_or(0.0);
    vec![
        KeyFigure::new("On time", percent(on_time), note),
        totals::refusals_figure(seen, hidden, "attempts in the mean run".to_owned()),
        totals::latency_figure(mean(all.latency_p95_ms)),
        totals::cost_figure(
            mean(all.cost_usd),
            format!(
                "a run{}",
                only_if(
                    first.summary.total.counts.estimated_tokens.get() > 0.0,
                    ", partly estimated"
                )
            ),
        ),
    ]
}

/// A strategy can raise the share on time by starving one kind of request.
fn who_is_served(variant: &Variant) -> Section {
    type Shares = Vec<(String, Option<f64>)>;
    let table = |heading: &str, shares: fn(&Summary<Mean>) -> Shares| {
        let all: Vec<Shares> =
            variant.strategies.values().map(|own| shares(&own.summary)).collect();
        let columns: Vec<&str> =
            all.iter().take(1).flatten().map(|share| &*share.0).take(MOST_STRATEGIES).collect();
        let mut table = Table::headed(heading, columns.clone());
        for (index, (name, own)) in
            variant.strategies.keys().zip(&all).enumerate().filter(|_| columns.len() > 1)
        {
            let cell = |column: &&str| {
                or_dash(own.iter().find(|own| own.0 == *column).and_then(|own| own.1), percent)
            };
            table.strategy_row(index, name, columns.iter().map(cell));
        }
        table
    };
    let by_workload = table("On time, by workload", |summary| {
        let workloads = summary.workloads.iter().map(|(name, own)| (label(name), own.on_time));
        let tasks =
            summary.total.tasks.on_time.map(|share| ("whole tasks".to_owned(), Some(share)));
        workloads.chain(tasks).collect()
    });
    let by_size = table("On time, by prompt tokens", |summary| {
        let label = |from, to| format!("{} to {}", grouped(from), grouped(to));
        let classes = summary.total.by_prompt_size.iter();
        classes.map(|it| (label(it.min_tokens, it.max_tokens), Some(it.on_time))).collect()
    });
    Section::new(format!("Who is served{}", under(variant))).table(by_workload).table(by_size)
}
