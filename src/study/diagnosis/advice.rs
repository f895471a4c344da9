//! What to change. Each remedy is offered only on evidence that it would help.

use std::mem::discriminant;

use serde::Serialize;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::catalog::HOURS_PER_MONTH;
use throttlelab_mock::service::CountedRefusals;

use super::finding::NOTABLE_AMPLIFICATION;
use super::run::{Bottleneck, DeploymentRun, StrategyRun};
use crate::metrics::{Billing, ratio};
use crate::run::Setup;
use crate::study::compare::ranking::Starved;

/// With the findings, this many fit on the first page.
const MOST_ADVICE: usize = 3;
/// A strategy with this share on time has solved the problem, so nothing needs buying.
pub const SOLVED: f64 = 0.99;
/// A bill that would grow by less than this factor is not worth quoting twice.
const NOTABLE_GROWTH: f64 = 1.005;

/// In `RaiseQuota`, `overloaded` is of the mean load, and `costs` are USD now and with all served.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Advice<'a> {
    RaiseMaxTokens,
    FixRequests,
    SwitchStrategy(Switch<'a>),
    LowerMaxTokens { mean_output: Option<f64>, unused_share: f64, on_ptu: bool },
    RetryLess { amplification: f64 },
    ShrinkRequests { deployment: &'a str, cap_counts: bool },
    AvoidSharedCapacity,
    PaceByHeaders,
    FindCause,
    QueueRequests,
    SpreadBursts,
    RaiseQuota { deployment: &'a str, limit: Cause, overloaded: bool, costs: Option<(f64, f64)> },
    RaiseConsumerLimit { gateway: &'a str },
    KeepSpillover { ptu_month_usd: Option<f64> },
    AddPtu { deployment: &'a str, has_spillover: bool, ptu_month_usd: Option<f64> },
    FailOver { gateway: &'a str },
    FixErrors,
    LoosenClientQueue,
    AllowMoreTime,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Switch<'a> {
    pub strategy: &'a str,
    pub before: StrategyFigures,
    pub after: StrategyFigures,
    /// The gain is in 429s, and not in the share on time.
    pub only_fewer_refusals: bool,
    pub serves_fewer_tokens: bool,
    pub starves: Option<Starved<'a>>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct StrategyFigures {
    pub on_time: f64,
    pub throttled: Option<f64>,
    pub latency_p95_ms: Option<f64>,
    pub cost_usd: Option<f64>,
}

impl Advice<'_> {
    fn repeats(&self, other: &Self) -> bool {
        let deployment = |advice: &Self| match *advice {
            Self::RaiseQuota { deployment, .. } | Self::AddPtu { deployment, .. } => {
                Some(deployment)
            }
            _ => None,
        };
        discriminant(self) == discriminant(other) && deployment(self) == deployment(other)
    }
}

/// For the first of `runs`, which came up against `limits`.
pub fn advise<'a>(
    setup: &'a Setup,
    runs: &[StrategyRun],
    limits: &[Bottleneck<'_, 'a>],
    switch: Option<Switch<'a>>,
) -> Vec<Advice<'a>> {
    let is_solved = switch.is_some_and(|switch| switch.after.on_time >= SOLVED);
    let Some(first) = runs.first() else { return Vec::new() };
    let is_rejected = first.rejections(setup).next().is_some();
    let mut advice = Vec::from_iter(is_rejected.then_some(Advice::FixRequests));
    if is_rejected && first.total.counts.succeeded == 0 {
        return advice;
    }
    advice.extend((first.total.counts.empty_replies > 0).then_some(Advice::RaiseMaxTokens));
    let fail_over = fail_over(setup, first).filter(|_| !is_solved);
    advice.extend(fail_over.into_iter().chain(switch.map(Advice::SwitchStrategy)));
    advice.extend(
        limits.iter().find(|limit| limit.wastes_cap()).map(|limit| lower_cap(limit.deployment)),
    );
    advice.extend(retry_less(limits).filter(|_| !is_solved));
    for limit in limits {
        let name = &limit.deployment.info.name;
        let gateway = &setup.scenario["deployments"][name]["gateway"];
        let remedies = match limit.cause {
            Cause::Oversized => vec![shrink(setup, limit.deployment)],
            Cause::Capacity => vec![Advice::AvoidSharedCapacity],
            Cause::ReducedLimit => vec![Advice::PaceByHeaders],
            Cause::Unknown => vec![Advice::FindCause],
            _ if is_solved || limit.is_filled_by_retries() => Vec::new(),
            Cause::Tokens if !gateway["consumer_tpm"].is_null() => {
                vec![Advice::RaiseConsumerLimit { gateway: name }]
            }
            Cause::Tokens | Cause::Requests => {
                relieve(setup, limit, runs.iter().any(StrategyRun::queues))
            }
            Cause::Utilization => vec![reserve_more(limit)],
        };
        for remedy in remedies {
            if !advice.iter().any(|given| given.repeats(&remedy)) {
                advice.push(remedy);
            }
        }
    }
    if !is_solved && !is_rejected && first.lost() > 0 && limits.is_empty() && fail_over.is_none() {
        advice.push(beyond_throttling(first));
    }
    advice.truncate(MOST_ADVICE);
    advice
}

/// For a gateway that kept sending to a backend that was failing.
fn fail_over<'a>(setup: &'a Setup, run: &StrategyRun) -> Option<Advice<'a>> {
    let stays = |name: &&String| {
        let gateway = &setup.scenario["deployments"][name]["gateway"];
        let statuses = gateway["breaker"]["statuses"].as_array().into_iter().flatten();
        let mut statuses = statuses.map(|it| it.to_string());
        !gateway.is_null() && !statuses.any(|it| it.trim_start_matches('"').starts_with('5'))
    };
    let gateway = setup.workloads.iter().map(|workload| &workload.deployment).find(stays)?;
    (run.backend_errors() > 0 && run.lost() > 0).then_some(Advice::FailOver { gateway })
}

fn lower_cap(deployment: &DeploymentRun) -> Advice<'static> {
    let counts = &deployment.metrics.tally.counts;
    Advice::LowerMaxTokens {
        mean_output: ratio(counts.output_tokens_received, counts.succeeded),
        unused_share: deployment.unused_cap_share(),
        on_ptu: deployment.info.provisioned.is_some(),
    }
}

fn shrink<'a>(setup: &Setup, deployment: &DeploymentRun<'a>) -> Advice<'a> {
    let workloads = setup.scenario["workloads"].as_object();
    let sets_cap =
        workloads.is_some_and(|all| all.values().any(|own| !own["max_tokens"].is_null()));
    let charges_cap = deployment.info.standard.is_some_and(|rules| rules.charges_cap);
    Advice::ShrinkRequests {
        deployment: &deployment.info.name,
        cap_counts: sets_cap && charges_cap,
    }
}

/// For a Standard deployment's token or request limit.
fn relieve<'a>(
    setup: &Setup,
    limit: &Bottleneck<'_, 'a>,
    some_strategy_queues: bool,
) -> Vec<Advice<'a>> {
    let Bottleneck { run, deployment, cause, .. } = *limit;
    let (mean_fits, pacing) = match cause {
        Cause::Tokens => (
            deployment.token_limit().is_some_and(|tpm| run.mean_demand(deployment) <= tpm as f64),
            Advice::QueueRequests,
        ),
        _ => (deployment.info.standard.is_some() && !limit.is_overloaded(), Advice::SpreadBursts),
    };
    // The load that a gateway or a route brings is not counted as demand, so it may not fit.
    let is_addressed = deployment.metrics.peaks[2].requests > 0;
    let can_pace = mean_fits && is_addressed && !limit.is_shared() && !some_strategy_queues;
    // Retries after an outage or a lowered limit can fill a limit that the load itself fits.
    let refused = run.total.throttled_by;
    let follows_outage =
        refused[Cause::Capacity] + refused[Cause::ReducedLimit] > 0 || run.had_outage(setup);
    let needs_quota = limit.is_overloaded() || limit.is_shared() || !(can_pace || follows_outage);
    let overloaded = !mean_fits && limit.is_overloaded() && run.metrics.length > Time::MINUTE;
    let (deployment, costs) = (&deployment.info.name, costs_of_serving_all(run));
    let raise = Advice::RaiseQuota { deployment, limit: cause, overloaded, costs };
    let raise = (run.lost() > 0 && needs_quota).then_some(raise);
    can_pace.then_some(pacing).into_iter().chain(raise).collect()
}

fn costs_of_serving_all(run: &StrategyRun) -> Option<(f64, f64)> {
    let by_token = |own: &DeploymentRun| matches!(own.metrics.billing, Billing::ByToken(_));
    let cost = run.metrics.cost().filter(|_| run.deployments.iter().all(by_token))?;
    let offered = run.bins().iter().map(|bin| bin.offered_tokens).sum();
    let growth = ratio(offered, run.total.billed.total_tokens())?;
    (growth > NOTABLE_GROWTH).then_some((cost, cost * growth))
}

fn reserve_more<'a>(limit: &Bottleneck<'_, 'a>) -> Advice<'a> {
    let (info, has_spillover) = (limit.deployment.info, limit.run.total.counts.spilled > 0);
    let ptu_month_usd = match (&limit.deployment.metrics.billing, info.provisioned) {
        (Billing::Reserved { usd_per_hour: Some(hourly) }, Some(rules)) => {
            Some(hourly * HOURS_PER_MONTH / rules.ptu as f64)
        }
        _ => None,
    };
    if has_spillover && limit.run.lost() == 0 {
        return Advice::KeepSpillover { ptu_month_usd };
    }
    Advice::AddPtu { deployment: &info.name, has_spillover, ptu_month_usd }
}

fn retry_less(limits: &[Bottleneck]) -> Option<Advice<'static>> {
    let limit =
        limits.first().filter(|limit| limit.cause == Cause::Requests && limit.run.lost() > 0)?;
    let counts_refusals = limit.deployment.info.standard?.counted_refusals == CountedRefusals::All;
    let amplification = limit.run.total.amplification()?;
    (counts_refusals && amplification >= NOTABLE_AMPLIFICATION)
        .then_some(Advice::RetryLess { amplification })
}

fn beyond_throttling(run: &StrategyRun) -> Advice<'static> {
    let counts = &run.total.counts;
    if counts.attempts > counts.succeeded + counts.unfinished {
        Advice::FixErrors
    } else if run.queues() || counts.shed > 0 {
        Advice::LoosenClientQueue
    } else {
        Advice::AllowMoreTime
    }
}
