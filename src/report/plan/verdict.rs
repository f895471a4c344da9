//! A plan's first page, which must be enough for whoever signs the purchase.

use serde_json::json;
use throttlelab_mock::catalog::HOURS_PER_MONTH;

use super::reasons;
use super::reasons::offer_label;
use crate::report::document::{Action, KeyFigure, Statement, Tone, Verdict};
use crate::report::numbers::{compact, grouped, millis, or_dash, percent, usd};
use crate::report::proxy::with_command;
use crate::report::run::totals::cost_figure;
use crate::report::text::{clipped, counted, if_any, listed, only_if, quoted};
use crate::report::warnings::WHERE_CAP_IS_CHARGED;
use crate::run::Setup;
use crate::study::plan::{
    Conclusion, Estate, Headroom, Note, Plan, PlanAdvice, PlanFinding, PlanStatus, Size,
};

pub fn of(plan: &Plan, setup: &Setup) -> Verdict {
    let Conclusion { status, findings, advice } = plan.conclusion();
    let (tone, label) = match status {
        PlanStatus::Sized => (Tone::Neutral, "Capacity plan"),
        PlanStatus::EnoughCapacity => (Tone::Good, "Enough capacity"),
        PlanStatus::LittleHeadroom => (Tone::Caution, "Little room to grow"),
        PlanStatus::MoreCapacityNeeded => (Tone::Caution, "More capacity needed"),
        PlanStatus::MoreQuotaNeeded => (Tone::Caution, "More quota needed"),
        PlanStatus::CapacityWillNotHelp => (Tone::Bad, "Capacity will not help"),
        PlanStatus::TooLittleCapacity => (Tone::Bad, "Too little capacity"),
    };
    Verdict {
        tone,
        label: label.to_owned(),
        status: json!(status),
        cause: plan.recommended.as_ref().and_then(|needed| needed.binding.as_ref()?.cause),
        headline: plan
            .estate
            .as_ref()
            .map_or_else(|| headline(plan, &advice), |it| of_estate(plan, it)),
        findings: findings.into_iter().map(|it| Statement::new(it, finding(plan, it))).collect(),
        advice: advice.into_iter().map(|it| action(plan, setup, it)).collect(),
    }
}

fn tpm(amount: u64) -> Size {
    Size { tpm: Some(amount), ..Size::default() }
}

/// A pool's members each have their own.
fn size_in_words(plan: &Plan, size: Size) -> String {
    let members = plan.recommended.iter().flat_map(|it| &it.members);
    match members.map(|it| format!("{} in {}", it.size, quoted(&it.deployment))).collect::<Vec<_>>()
    {
        each if (1..=4).contains(&each.len()) => listed(each),
        each => format!("{size}{}", only_if(!each.is_empty(), " in all")),
    }
}

fn name(plan: &Plan) -> String {
    if plan.from_flags { clipped(&plan.model, 40) } else { quoted(&plan.deployment) }
}

fn headline(plan: &Plan, advice: &[PlanAdvice]) -> String {
    let name = name(plan);
    let paced = advice.iter().find_map(|it| match it {
        PlanAdvice::PaceBatch(job) => Some(format!(
            "Pace {} at {}/min, and {} is enough. As it runs now, ",
            quoted(&job.workload),
            job.requests_per_minute,
            job.size?
        )),
        _ => None,
    });
    let Some(needed) = &plan.recommended else {
        return match plan.by_strategy.first() {
            Some(first) => format!(
                "{}{} size of {name} meets the targets with {}.",
                if_any(paced.as_ref(), String::clone),
                if paced.is_some() { "no" } else { "No" },
                quoted(&first.name)
            ),
            None => if_any(plan.headroom.as_ref(), headroom),
        };
    };
    let bill =
        if_any(plan.bill(), |bill| format!(", at about {} {}", usd(bill), billing_period(plan)));
    let room = if_any(room_to_grow(plan), |share| format!(", with room to grow {share}"));
    let now_costs =
        plan.present.and_then(|it| it.monthly_cost).filter(|&now| Some(now) != plan.bill());
    let now_costs = if_any(now_costs, |cost| format!(", at about {}", usd(cost)));
    let has = if_any(plan.current, |now| format!(" It has {now}{now_costs}."));
    format!(
        "{}{name} needs {}{bill}{room}.{has}",
        paced.unwrap_or_default(),
        size_in_words(plan, needed.size)
    )
}

fn room_to_grow(plan: &Plan) -> Option<String> {
    let share = plan.headroom.as_ref().map_or(plan.headroom_share, |room| room.load_factor - 1.0);
    (share >= 0.01).then(|| format!("{}%", grouped((share * 100.0 + 1e-9) as u64)))
}

fn of_estate(plan: &Plan, estate: &Estate) -> String {
    let bill = estate.monthly_cost.map_or("an amount that is not known".to_owned(), |cost| {
        format!("about {} {}", usd(cost), billing_period(plan))
    });
    let changes: Vec<String> = plan
        .changes
        .iter()
        .filter(|it| plan.moves.iter().all(|given| given.from != it.deployment))
        .map(|it| format!("{} to {}", quoted(&it.deployment), it.size))
        .collect();
    let action = match changes.len() {
        0 if estate.parts.iter().all(|part| part.size.is_some()) => {
            " No size needs to change.".to_owned()
        }
        0 => String::new(),
        1..=5 => format!(" Set {}.", listed(changes)),
        count => format!(" Change {}, as below.", counted(count as u64, "deployment")),
    };
    let room = if_any(room_to_grow(plan), |share| format!(" The sizes have room to grow {share}."));
    format!("The estate costs {bill}.{action}{room}")
}

fn finding(plan: &Plan, finding: PlanFinding) -> String {
    match finding {
        PlanFinding::Doubt { deployment, doubt } => reasons::doubt(plan, deployment, doubt),
        PlanFinding::ShortSample { spread } => reasons::short_sample(spread),
        PlanFinding::Question { note } => reasons::note(note, plan.from_flags),
        PlanFinding::NoSize { deployment, obstacle } => {
            format!(
                "{}{}",
                if_any(plan.estate.as_ref(), |_| format!("{}: ", quoted(deployment))),
                reasons::obstacle(obstacle)
            )
        }
        PlanFinding::RunsOut { month, quota_month } => {
            let size = if plan.current.is_some() { "The present size" } else { "That size" };
            let quota = if_any(quota_month.filter(|&month| month > 0), |month| {
                format!(" More quota is needed by month {month}.")
            });
            match month {
                Some(0) => format!("{size} is too small already.{quota}"),
                Some(month) => format!("{size} runs out in month {month}.{quota}"),
                None => format!(
                    "{size} lasts all {}.{quota}",
                    counted(plan.growth.len() as u64, "month")
                ),
            }
        }
        PlanFinding::Targets { targets, smallest } => {
            let edge = if_any(smallest.filter(|_| plan.headroom_share > 0.0), |size| {
                format!(" With no room to grow, {size} would meet them.")
            });
            format!(
                "The targets: {}{}.{edge}",
                clipped(&targets.join(", "), 200),
                only_if(plan.hardest_hour.is_some(), ", in the worst hour too")
            )
        }
    }
}

pub fn headroom(room: &Headroom) -> String {
    let (size, factor) = (room.size, compact(room.load_factor));
    let Some(target) = &room.limited_by else {
        return format!("{size} carries at least {factor} times the load.");
    };
    let until =
        format!("{} requests a minute, before {target} fails.", compact(room.requests_per_minute));
    match (room.load_factor * 100.0 + 1e-9).floor() {
        _ if room.load_factor == 0.0 => {
            format!("{size} misses {target} however light the load is.")
        }
        percent @ ..100.0 => format!("{size} carries only {percent}% of the load, {until}"),
        100.0 => format!("{size} has no headroom: {target} can fail once the load grows by 1%."),
        300.0.. => format!("{size} carries {factor} times the load, {until}"),
        percent => format!("At {size} the load can grow by {}%, to {until}", percent - 100.0),
    }
}

fn action(plan: &Plan, setup: &Setup, advice: PlanAdvice) -> Action {
    let name = name(plan);
    let billing = |size: Size| match size.ptu {
        Some(_) => {
            "PTU are paid for even when idle. The cost is for a monthly reservation.".to_owned()
        }
        None => "Quota itself is free, as only tokens are billed.".to_owned(),
    };
    let saving = |size: Size| match plan.smallest_size() {
        Some(own) => format!(
            "the size can be {:.0}% smaller",
            100.0 - 100.0 * size.amount() as f64 / own.amount() as f64
        ),
        None => format!("{size} meets the targets"),
    };
    let (action, detail) = match advice {
        PlanAdvice::PaceBatch(job) => (
            format!(
                "Pace {} at {} requests a minute.",
                quoted(&job.workload),
                job.requests_per_minute
            ),
            format!(
                "It still finishes in time, on {}, and the steps below are then not needed. To plan for that, set its batch.rate.",
                or_dash(job.size, |size| size.to_string())
            ),
        ),
        PlanAdvice::UseBatchApi(job) => (
            format!("Consider the Batch API for {}.", quoted(&job.workload)),
            format!(
                "Its tokens would cost {} a month in place of {}, on a quota of their own, but may take up to a day.",
                or_dash(job.batch_api_cost, usd),
                or_dash(job.monthly_cost, usd)
            ),
        ),
        PlanAdvice::RequestQuota(it) => (
            format!("Request {} more quota for {}.", tpm(it.needs - it.has), quoted(&it.quota)),
            format!("It has {}, and its deployments need {}.", tpm(it.has), tpm(it.needs)),
        ),
        PlanAdvice::MoveQuota { moves } => (
            format!(
                "Move {}.",
                listed(moves.iter().map(|it| format!(
                    "{} from {} to {}",
                    tpm(it.tpm),
                    quoted(&it.from),
                    quoted(&it.to)
                )))
            ),
            "They draw on one quota, and the giver keeps what its own load needs.".to_owned(),
        ),
        PlanAdvice::AskFor { size } => (format!("Ask for {size}."), billing(size)),
        PlanAdvice::Raise { size, changes } => {
            let raised = changes
                .iter()
                .filter(|it| plan.moves.iter().all(|given| given.from != it.deployment));
            let each =
                listed(raised.map(|it| format!("{} to {}", quoted(&it.deployment), it.size)));
            (
                format!(
                    "Raise {}.",
                    if each.is_empty() || plan.from_flags {
                        format!("{name} to {size}")
                    } else {
                        each
                    }
                ),
                billing(size),
            )
        }
        PlanAdvice::Shrink { size } => (format!("{name} can shrink to {size}."), billing(size)),
        PlanAdvice::Keep { size } => (format!("Keep {name} as it is."), billing(size)),
        PlanAdvice::CheaperOffer { offer, size, monthly_cost } => (
            format!("Consider {}.", offer_label(offer)),
            format!("{size} meets the same targets for about {} a month.", usd(monthly_cost)),
        ),
        PlanAdvice::SwitchStrategy { strategy, size } => (
            format!("Consider {}.", quoted(strategy)),
            format!("With that way of sending and retrying, {}.", saving(size)),
        ),
        PlanAdvice::LowerMaxTokens { max_tokens, size, cut_share } => (
            format!("Consider a max_tokens of {}.", grouped(max_tokens)),
            format!(
                "Then {}, and {} of replies are cut short.{}",
                saving(size),
                percent(cut_share),
                only_if(size.ptu.is_none(), &format!(" It helps {WHERE_CAP_IS_CHARGED}."))
            ),
        ),
    };
    let strategy = match advice {
        PlanAdvice::SwitchStrategy { strategy, .. } => Some(strategy),
        _ => None,
    };
    with_command(Action::new(advice, action, detail), setup, strategy)
}

/// What the bill is for.
fn billing_period(plan: &Plan) -> String {
    let hours = plan.active_hours.or(plan.costs.as_ref().map(|costs| costs.active_hours));
    // A reservation costs the same however little it is used.
    let is_reserved = plan.recommended.as_ref().is_some_and(|it| it.size.ptu.is_some());
    match hours
        .filter(|&hours| hours < HOURS_PER_MONTH && !is_reserved)
        .map(|it| millis(it * 3_600_000.0))
    {
        Some(time) if plan.notes.contains(&Note::CostsForOneRun) => {
            format!("for one run of this load ({time})")
        }
        Some(time) => format!("a month for {time} of this load"),
        None => "a month".to_owned(),
    }
}

pub fn key_figures(plan: &Plan) -> Vec<KeyFigure> {
    let a_month = billing_period(plan);
    if let Some(estate) = &plan.estate {
        return vec![cost_figure(estate.monthly_cost, a_month)];
    }
    let mut figures = Vec::new();
    if let Some(recommended) = &plan.recommended {
        let rpm = if_any(recommended.size.rpm, |rpm| format!(", with {} RPM", grouped(rpm)));
        figures.push(KeyFigure::new(
            "Recommended",
            recommended.size.to_string(),
            format!(
                "of {}{}{rpm}",
                clipped(&plan.model, 40),
                only_if(recommended.size.ptu.is_none(), " on Standard")
            ),
        ));
        let left_out = plan.notes.iter().any(|it| matches!(it, Note::WorkloadsLeftOut { .. }));
        let covers =
            only_if(left_out, &format!(", for {} alone", quoted(&plan.deployment))).to_owned();
        figures.push(cost_figure(plan.bill(), a_month + &covers));
        figures.extend(room_to_grow(plan).map(|share| {
            KeyFigure::new("Room to grow", share, "more load before a target is missed")
        }));
    }
    let note = format!(
        "tokens a minute on average, {}{} at the peak",
        only_if(!plan.by_burstiness.is_empty(), "an estimated "),
        compact(plan.load.peak_tokens_per_minute)
    );
    figures.push(KeyFigure::new("Load", compact(plan.load.tokens_per_minute), note));
    figures
}
