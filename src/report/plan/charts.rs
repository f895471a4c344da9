//! A plan's charts.

use super::offer_label;
use crate::report::chart::{Bar, Bars, Chart, Ink, Lines, Measure, Plot, Series, Slots, Style};
use crate::report::numbers::{compact, usd};
use crate::study::plan::{Costs, Offer, OfferKind, Plan, Size, SizePoint};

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
        (plan.formula.map(|formula| formula.size), "by averages"),
        (plan.current, "now"),
    ];
    for (size, label) in marks {
        let amount = size.map(Size::amount).filter(|amount| span.contains(amount));
        plot.marks.extend(
            amount.map(|amount| (amount as f64, format!("{label}: {}", compact(amount as f64)))),
        );
    }
    Some(Chart::new("on-time-by-size", "Requests on time, by size", Plot::Lines(plot)))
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
        .then(|| Chart::new("cost-by-size", "Cost, by size", Plot::Lines(plot)).note(note))
}

pub fn cost_chart(costs: &Costs) -> Option<Chart> {
    let bar = |offer: &Offer| {
        let (size, cost) = (offer.size?, offer.monthly_cost?);
        let ink = if offer.cheapest { Ink::TEXT } else { Ink::ADMITTED };
        Some(Bar {
            detail: format!("{size}: {} a month", usd(cost)),
            ..Bar::new(offer_label(offer.kind), cost, ink, usd(cost))
        })
    };
    let plot =
        Bars::new("USD a month", Measure::Usd, costs.options.iter().filter_map(bar).collect());
    (!plot.bars.is_empty())
        .then(|| Chart::new("cost", "Ways to meet the targets, by cost", Plot::Bars(plot)))
}
