//! The report of `plan`, which shows a buyer what the size depends on as well as the size.

mod outlook;
mod reasons;
mod verdict;

use reasons::{note, obstacle, offer_label};
use serde_json::{Value, json};
use verdict::key_figures;

use super::chart::Ink;
use super::csv::{Sheet, optional};
use super::document::{Document, Row, Section, Statement, Table};
use super::numbers::{compact, duration, grouped, or_dash, percent, usd};
use super::text::{counted, only_if, quoted};
use super::{Report, Verdict, setup};
use crate::report::chart::{Bar, Bars, Chart, Lines, Measure, Series, Slots, Style};
use crate::run::warnings::Warning;
use crate::store::ResultKind;
use crate::study::plan::{
    Costs, MemberSize, Obstacle, Offer, OfferKind, Plan, PlanResults, Size, SizeAnswer, SizePoint,
};

impl Report for PlanResults {
    const KIND: ResultKind = ResultKind::Plan;

    /// Each reason and note is there twice: as a sentence, and as data.
    fn figures(&self) -> Value {
        let (plan, mut summary) =
            (&self.plan, setup::summary_head(&self.setup, self.plan.passed()));
        if let (Value::Object(summary), Value::Object(figures)) = (&mut summary, json!(plan)) {
            summary.extend(figures);
        }
        let mut explain = |place: String, reason: &Option<Obstacle>| {
            if let Some(entry) = summary.pointer_mut(&place) {
                (entry["why"], entry["reason"]) =
                    (json!(reason), json!(reason.as_ref().map(obstacle)));
            }
        };
        for (key, _, answers) in answer_lists(plan) {
            for (at, answer) in answers.iter().enumerate() {
                explain(format!("/{key}/{at}"), &answer.reason);
            }
        }
        let offers = plan.costs.iter().flat_map(|costs| &costs.options);
        offers.zip(0..).for_each(|(it, at)| explain(format!("/costs/options/{at}"), &it.reason));
        plan.sweep.iter().zip(0..).for_each(|(it, at)| explain(format!("/sweep/{at}"), &it.reason));
        let parts = plan.estate.iter().flat_map(|estate| &estate.parts);
        parts.zip(0..).for_each(|(it, at)| explain(format!("/estate/parts/{at}"), &it.reason));
        for (key, size) in [("recommended", &plan.recommended), ("smallest", &plan.smallest)] {
            if let Some(binding) = size.as_ref().and_then(|it| it.binding.as_ref()) {
                summary[key]["binding"]["text"] = json!(reasons::binding(binding));
            }
        }
        let words = |it| note(it, plan.from_flags);
        summary["question"] = json!(plan.question.as_ref().map(words));
        summary["notes"] = plan.notes.iter().map(words).collect();
        summary["assumptions"] =
            plan.notes.iter().map(|it| json!(Statement::new(it, words(it)))).collect();
        summary
    }

    fn verdict(&self) -> Verdict {
        verdict::of(&self.plan, &self.setup)
    }

    fn warnings(&self) -> &[Warning] {
        &self.setup.warnings
    }

    fn document(&self) -> Document {
        let (plan, load) = (&self.plan, self.plan.load);
        let recurrence =
            load.repeats_every.map(|period| format!("repeats every {}", duration(period)));
        let load = format!(
            "The load averages {} requests and {} tokens a minute, and it {}.",
            compact(load.requests_per_minute),
            compact(load.tokens_per_minute),
            recurrence.as_deref().unwrap_or("happens once")
        );
        let notes =
            plan.notes.iter().filter(|it| !it.is_pressing()).map(|it| note(it, plan.from_flags));
        let cost = cost_chart(plan);
        let mut sections = vec![outlook::estate(plan), outlook::sweep(plan), outlook::growth(plan)];
        if plan.estate.is_none() {
            sections.extend([
                pool(plan),
                costs(plan),
                alternatives(plan),
                method(plan, load),
                sizes(plan),
            ]);
        }
        sections.extend([
            outlook::by_workload(plan),
            Section::new("Notes").list(notes),
            outlook::commands(plan),
        ]);
        sections.push(super::strategies::section(&self.setup));
        // Flags that give no size leave a placeholder in the scenario.
        sections.extend(plan.current.map(|_| setup::deployments(&self.setup).detail()));
        sections.extend(setup::closing_sections(&self.setup));
        Document {
            title: self.setup.name.clone(),
            basis: setup::basis(&self.setup, "capacity plan"),
            verdict: self.verdict(),
            key_figures: key_figures(plan),
            key_charts: outlook::growth_chart(plan)
                .or_else(|| curve(plan))
                .into_iter()
                .chain(cost)
                .collect(),
            sections,
            link: None,
        }
    }

    fn series(&self) -> Option<Sheet> {
        let mut sheet =
            Sheet::new(["ptu", "tpm", "rpm", "on_time", "meets_targets", "monthly_cost_usd"]);
        for point in &self.plan.curve {
            let size = [point.size.ptu, point.size.tpm, point.size.rpm].map(optional);
            let cost = optional(self.plan.cost_at(point));
            let outcome = [point.on_time.to_string(), point.meets_targets.to_string(), cost];
            sheet.row([size, outcome].concat());
        }
        Some(sheet)
    }
}

fn method(plan: &Plan, load: String) -> Section {
    let mut lines = vec![load];
    if let Some(recommended) = &plan.recommended {
        lines.extend(plan.hardest_hour.map(|start| {
            format!(
                "The hour that sets the size begins {} into the load.",
                if start.is_zero() { "0s".to_owned() } else { start.to_string() }
            )
        }));
        lines.push(
            recommended
                .binding
                .as_ref()
                .map_or("It is the smallest size that can be bought.".to_owned(), reasons::binding),
        );
        lines.extend(plan.formula.map(|SizePoint { size, on_time, meets_targets }| {
            let (on_time, verdict) =
                (percent(on_time), if meets_targets { "meets" } else { "misses" });
            let method = "Multiplying averages, as Microsoft's formula does";
            format!("{method}, gives {size}: {on_time} on time, which {verdict} the targets.")
        }));
        lines.extend(plan.headroom.as_ref().map(verdict::headroom));
        let (seeds, strategy) =
            (counted(recommended.confirmation.seeds, "seed"), quoted(&recommended.strategy));
        lines.push(
            match recommended.confirmation.confidence.zip(recommended.confirmation.pass_rate) {
                Some((sure, passing)) => format!(
                    "It passed on {seeds}, so with {} confidence at least {} of runs pass.",
                    percent(sure),
                    percent(passing)
                ),
                None => format!("Each size was judged on {seeds}, with {strategy}."),
            },
        );
    }
    Section::new("How the size was found").list(lines)
}

fn sizes(plan: &Plan) -> Section {
    let mut curve = Table::new(["Size", "On time", "Targets", "Cost a month"]);
    for point in &plan.curve {
        let targets = if point.meets_targets { "met" } else { "missed" };
        let cost = or_dash(plan.cost_at(point), usd);
        curve.row([point.size.to_string(), percent(point.on_time), targets.to_owned(), cost]);
    }
    Section::new("Sizes").table(curve.without_empty_columns()).charts(cost_curve(plan)).detail()
}

fn pool(plan: &Plan) -> Section {
    let mut table = Table::new(["Deployment", "Has", "Needs", "RPM"]);
    for MemberSize { deployment, size, current } in
        plan.recommended.iter().flat_map(|it| &it.members)
    {
        let rpm = or_dash(size.rpm, grouped);
        table.row([deployment.clone(), current.to_string(), size.to_string(), rpm]);
    }
    Section::new("The pool").table(table)
}

/// Each with its key in `summary.json` and its heading.
fn answer_lists(plan: &Plan) -> [(&str, &str, &[SizeAnswer]); 4] {
    [
        ("by_strategy", "Strategy", &plan.by_strategy),
        ("by_burstiness", "Burstiness of the totals", &plan.by_burstiness),
        ("by_limiter", "Limiter", &plan.by_limiter),
        ("by_bucket_depth", "PTU bucket depth", &plan.by_bucket_depth),
    ]
}

fn alternatives(plan: &Plan) -> Section {
    let chosen = plan.smallest_size();
    let cells = |name: String, size: Option<Size>| {
        let differs = |(size, chosen): &(Size, Size)| {
            size.ptu.is_some() == chosen.ptu.is_some() && size.amount() != chosen.amount()
        };
        let change = or_dash(size.zip(chosen).filter(differs), |(size, chosen)| {
            format!("{:+.1}%", (size.amount() as f64 / chosen.amount() as f64 - 1.0) * 100.0)
        });
        [name, size.map_or("no size is enough".into(), |size| size.to_string()), change]
    };
    let mut section = Section::new("What the answer depends on");
    for (key, heading, answers) in answer_lists(plan).into_iter().filter(|list| list.2.len() > 1) {
        let mut table = Table::new([heading, "Smallest", "Change"]);
        for (index, answer) in answers.iter().enumerate() {
            let ink = (key == "by_strategy").then(|| Ink::strategy(index));
            table.rows.push(Row { ink, cells: cells(answer.name.clone(), answer.size).into() });
        }
        // The verdict has the first strategy's reason.
        let others = answers.iter().skip(usize::from(chosen.is_none()));
        let reasons =
            others.filter_map(|it| Some(format!("{}: {}", it.name, obstacle(it.reason.as_ref()?))));
        section = section.table(table.without_empty_columns()).list(reasons);
    }
    let mut caps = Table::new(["max_tokens", "Smallest", "Change", "Replies cut short"]);
    for cap in &plan.by_max_tokens {
        caps.row(
            cells(grouped(cap.max_tokens), cap.size).into_iter().chain([percent(cap.cut_share)]),
        );
    }
    let is_shown =
        caps.rows.len() + answer_lists(plan).iter().filter(|it| it.2.len() > 1).count() > 0;
    let edge = (is_shown && plan.headroom_share > 0.0)
        .then(|| "These sizes have no room to grow.".to_owned());
    section.table(caps).list(edge)
}

/// Like beside like. `summary.json` keeps the order in which the kinds were released.
fn in_order(costs: &Costs) -> impl Iterator<Item = &Offer> {
    let mut offers = Vec::from_iter(&costs.options);
    offers.sort_by_key(|offer| offer.kind);
    offers.into_iter()
}

const AS_RECOMMENDED: &str = "As recommended";

/// The recommended size and its bill, where no offer is that: they each start from nothing.
fn beside_present_spillover(plan: &Plan) -> Option<(Size, f64)> {
    let size = plan.recommended.as_ref()?.size;
    (size.ptu.is_some() && plan.own_offer().is_none()).then_some((size, plan.bill()?))
}

fn costs(plan: &Plan) -> Section {
    let Some(costs) = &plan.costs else { return Section::new("Cost") };
    let mut table = Table::new(["Option", "Size", "A month", "Spills over"]);
    let mut notes = Vec::new();
    if let Some((size, bill)) = beside_present_spillover(plan) {
        table.row([AS_RECOMMENDED.to_owned(), size.to_string(), usd(bill), or_dash(None, percent)]);
        notes.push("The recommendation counts on the Standard quota that you have beside it. The PTU options without spillover need more.".to_owned());
    }
    for offer in in_order(costs) {
        let label = offer_label(offer.kind);
        table.row([
            format!(
                "{label}{}",
                if offer.tied {
                    " (a tie)"
                } else if offer.cheapest {
                    " (cheapest)"
                } else {
                    ""
                }
            ),
            or_dash(offer.size, |size| size.to_string()),
            or_dash(offer.size, |_| offer.monthly_cost.map_or("unknown".into(), usd)),
            or_dash(offer.spilled_share, percent),
        ]);
        notes.extend(offer.reason.iter().map(|why| format!("{label}: {}", obstacle(why))));
    }
    let is_pool = plan.recommended.as_ref().is_some_and(|it| !it.members.is_empty());
    notes.extend(
        is_pool.then(|| "Each size is the pool's total, shared as in the table above.".to_owned()),
    );
    notes.extend(costs.ptu_utilization.zip(costs.break_even_utilization).map(|(used, even)| {
        let verdict = match even > 1.0 {
            true => format!(
                "would break even at {:.0}% utilization, so at these prices it never does",
                even * 100.0
            ),
            false => format!("breaks even at {} utilization over the month", percent(even)),
        };
        format!("Reserved PTU {verdict}. This load would use {}.", percent(used))
    }));
    notes.extend(costs.options.iter().any(|it| it.tied).then(|| {
        "Prices within 3% are a tie, and the one that commits you least is the better buy."
            .to_owned()
    }));
    let basis = format!(
        "For {} active hours a month, at illustrative prices of {}.{}",
        costs.active_hours,
        costs.prices_as_of,
        only_if(plan.headroom_share > 0.0, " Sizes have the headroom.")
    );
    Section::new("Cost").paragraph(basis).table(table).list(notes)
}

fn size_axis(plan: &Plan) -> Option<Slots> {
    let unit = match plan.curve.first()?.size.ptu {
        Some(_) => "size, in provisioned throughput units (PTU)",
        None => "quota, in tokens a minute (TPM)",
    };
    let name = |point: &SizePoint| match plan.cost_at(point) {
        Some(cost) if point.size.ptu.is_some() => format!("{}, {} a month", point.size, usd(cost)),
        _ => point.size.to_string(),
    };
    Some(Slots::at(
        unit,
        plan.curve.iter().map(|point| (point.size.amount() as f64, name(point))).collect(),
    ))
}

pub fn curve(plan: &Plan) -> Option<Chart> {
    let strategy = plan.by_strategy.first().map_or("on time", |answer| &answer.name);
    let shares = plan.curve.iter().map(|point| point.on_time);
    let series = Series::new(strategy, Ink::strategy(0), Style::Line, shares);
    let mut plot = Lines::new(size_axis(plan)?, "requests on time", Measure::Share, vec![series]);
    plot.y_reaches = 1.0;
    let span = plan.curve.first()?.size.amount()..=plan.curve.last()?.size.amount();
    let marks = [
        (plan.recommended.as_ref().map(|recommended| recommended.size), "recommended"),
        (
            plan.smallest.as_ref().map(|it| it.size).filter(|_| plan.headroom_share > 0.0),
            "smallest",
        ),
        (plan.formula.map(|formula| formula.size), "by averages"),
        (plan.current, "now"),
    ];
    for (size, label) in marks {
        let amount = size.map(Size::amount).filter(|amount| span.contains(amount));
        plot.marks.extend(
            amount.map(|amount| (amount as f64, format!("{label}: {}", compact(amount as f64)))),
        );
    }
    Some(Chart::new("on-time-by-size", "Requests on time, by size", plot))
}

pub fn cost_curve(plan: &Plan) -> Option<Chart> {
    let costs = plan.curve.iter().map(|point| plan.cost_at(point));
    let offer = plan.own_offer()?;
    let series = Series::new(offer_label(offer.kind), Ink::TEXT, Style::Line, costs);
    let plot = Lines::new(size_axis(plan)?, "USD a month", Measure::Usd, vec![series]);
    let note = match offer.kind {
        OfferKind::Standard => {
            "Standard is billed by the token, so serving the whole load costs the same at any size."
        }
        _ => "",
    };
    (!plot.series[0].is_blank())
        .then(|| Chart::new("cost-by-size", "Cost, by size", plot).note(note))
}

fn cost_chart(plan: &Plan) -> Option<Chart> {
    let bar = |offer: &Offer| {
        let (size, cost) = (offer.size?, offer.monthly_cost?);
        let ink = if offer.cheapest || offer.tied { Ink::TEXT } else { Ink::ADMITTED };
        Some(Bar {
            detail: format!("{size}: {} a month", usd(cost)),
            ..Bar::new(offer_label(offer.kind), cost, ink, usd(cost))
        })
    };
    let recommended = beside_present_spillover(plan).map(|(size, bill)| Bar {
        detail: format!("{size}: {} a month", usd(bill)),
        ..Bar::new(AS_RECOMMENDED, bill, Ink::ADMITTED, usd(bill))
    });
    let bars = recommended.into_iter().chain(in_order(plan.costs.as_ref()?).filter_map(bar));
    let plot = Bars::new("USD a month", Measure::Usd, bars.collect());
    (!plot.bars.is_empty()).then(|| Chart::new("cost", "Ways to meet the targets, by cost", plot))
}
