//! Which strategy wins, by how much and at whose expense, claimed only where the intervals allow.

use serde::Serialize;
use throttlelab_mock::service::Profile;

use super::{Interval, Variant};
use crate::metrics::SizeClass;

/// A class of prompts is starved when it is this much less often on time than with the first
/// strategy, and holds at least `STARVED_REQUESTS` of the requests.
const STARVED_GAP: f64 = 0.1;
const STARVED_REQUESTS: f64 = 0.005;

/// `FewestRefusals` is among those that tie.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ranking<'a> {
    NoRequests,
    OnlyStrategy { strategy: &'a str, on_time: f64 },
    Winner { strategy: &'a str, on_time: f64, runner_up: &'a str, lead: Interval },
    HighestOnOneSeed { strategy: &'a str, on_time: f64 },
    Tie { strategies: Vec<&'a str>, on_time: f64 },
    FewestRefusals { strategy: &'a str, throttled: f64, next_fewest: f64 },
    Starves(Starved<'a>),
    SameWinner { strategy: &'a str, limiters: Vec<Profile> },
    WinnerChanges { best: Vec<Vec<&'a str>>, limiters: Vec<Profile> },
    BestUnderAll { strategies: Vec<&'a str>, limiters: Vec<Profile> },
}

/// Requests that do worse with the leader than with the first strategy.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Starved<'a> {
    pub strategy: &'a str,
    pub requests: RequestClass<'a>,
    pub on_time: f64,
    pub first_strategy: &'a str,
    pub on_time_with_first: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestClass<'a> {
    PromptTokens(u64, u64),
    Workload(&'a str),
}

pub fn rank(variant: &Variant) -> Vec<Ranking<'_>> {
    let Some(leader) = variant.strategies.get(&variant.leader) else { return Vec::new() };
    let Some(share) = leader.pooled().on_time else { return vec![Ranking::NoRequests] };
    let (strategy, on_time) = (variant.leader.as_str(), share.mean);
    let others = variant.strategies.iter().filter(|(other, _)| *other != strategy);
    let second = others
        .filter_map(|(other, compared)| Some((other, compared.versus_leader?)))
        .max_by(|a, b| a.1.mean.total_cmp(&b.1.mean));
    let outcome = match (variant.winner(), second) {
        (_, None) => Ranking::OnlyStrategy { strategy, on_time },
        (Some(_), Some((runner_up, Interval { mean, low, high }))) => {
            let lead =
                Interval { mean: -mean, low: high.map(|high| -high), high: low.map(|low| -low) };
            Ranking::Winner { strategy, on_time, runner_up, lead }
        }
        _ if share.low.is_none() => Ranking::HighestOnOneSeed { strategy, on_time },
        _ => Ranking::Tie { strategies: variant.best().collect(), on_time },
    };
    let asides = [fewest_refusals(variant), starved(variant).map(Ranking::Starves)];
    [outcome].into_iter().chain(asides.into_iter().flatten()).collect()
}

/// One whose 429s are below all the others' even at the intervals' ends.
fn fewest_refusals(variant: &Variant) -> Option<Ranking<'_>> {
    let throttled = |name| Some((name, variant.strategies.get(name)?.pooled().throttled?));
    let mut tied: Vec<(&str, Interval)> = variant.best().filter_map(throttled).collect();
    tied.sort_by(|a, b| a.1.mean.total_cmp(&b.1.mean));
    let (&(strategy, fewest), others) = tied.split_first()?;
    let next_fewest = others.first()?.1.mean;
    let is_above = |other: &(&str, Interval)| {
        fewest.high.zip(other.1.low).is_some_and(|(high, low)| high < low)
    };
    let throttled = fewest.mean;
    others.iter().all(is_above).then_some(Ranking::FewestRefusals {
        strategy,
        throttled,
        next_fewest,
    })
}

pub fn starved(variant: &Variant) -> Option<Starved<'_>> {
    let (first_strategy, first) = variant.strategies.first()?;
    let (ours, theirs) = (&variant.strategies.get(&variant.leader)?.summary, &first.summary);
    let all: f64 = ours.total.by_prompt_size.iter().map(|class| class.requests.0).sum();
    let common =
        ours.total.by_prompt_size.iter().filter(|class| class.requests.0 >= STARVED_REQUESTS * all);
    let sizes = common.filter_map(|&SizeClass { min_tokens, max_tokens, on_time, .. }| {
        let other = theirs.total.by_prompt_size.iter().find(|it| it.min_tokens == min_tokens)?;
        Some((RequestClass::PromptTokens(min_tokens, max_tokens), on_time, other.on_time))
    });
    let workloads = ours.workloads.iter().filter_map(|(name, own)| {
        Some((RequestClass::Workload(name), own.on_time?, theirs.workloads.get(name)?.on_time?))
    });
    let (requests, on_time, on_time_with_first) = sizes
        .chain(workloads)
        .filter(|(_, ours, theirs)| theirs - ours > STARVED_GAP)
        .max_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1)))?;
    let strategy = &variant.leader;
    Some(Starved { strategy, requests, on_time, first_strategy, on_time_with_first })
}

/// Whether the answer at one point of a sweep survives a change of limiter.
pub fn across_limiters(point: &[Variant]) -> Option<Ranking<'_>> {
    let [first, _, ..] = point else { return None };
    let limiters = point.iter().map(|variant| variant.limiter).collect::<Option<_>>()?;
    let best: Vec<Vec<&str>> = point.iter().map(|variant| variant.best().collect()).collect();
    let strategies: Vec<&str> =
        first.best().filter(|name| best.iter().all(|own| own.contains(name))).collect();
    (first.strategies.len() > 1).then(|| match first.winner() {
        Some(strategy) if point.iter().all(|variant| variant.winner() == Some(strategy)) => {
            Ranking::SameWinner { strategy, limiters }
        }
        _ if strategies.is_empty() => Ranking::WinnerChanges { best, limiters },
        _ => Ranking::BestUnderAll { strategies, limiters },
    })
}
