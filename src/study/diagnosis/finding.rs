//! What happened in a run, each with its figures, so that a reader or a script can check it.

use serde::Serialize;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::service::{FaultKind, Profile};

use super::run::{Bottleneck, StrategyRun};
use crate::metrics::{Bin, Counts, DeploymentFigures, Mean, Summary, ratio};
use crate::run::warnings::Warning;
use crate::run::{Mode, RunResults, SMALLEST_CLEAR_GAP, Setup, UnderLimiter};
use crate::scenario::{Check, Shard};
use crate::study::compare::QuotaByStrategy;
use crate::study::compare::ranking::Ranking;

/// Attempts a request from which retries are a load of their own.
pub const NOTABLE_AMPLIFICATION: f64 = 1.2;
/// An agreement this much higher is more than timing can explain.
const CLEARLY_BETTER: f64 = 0.05;
/// Shares on time clearly differ by this much; or by less, if that doubles the misses.
const CLEAR_GAP: f64 = 0.05;

/// `OtherLimiterFits` matters because a live run's charges rest on the scenario's limiter.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding<'a> {
    Incomplete { problem: &'a str },
    OneShard { shard: Shard },
    MissedTargets { first: &'a Check, missed: usize, of: usize },
    FaredWorst { strategy: &'a str, on_time: Option<f64> },
    EmptyReplies { empty: u64, replies: u64 },
    Rejected { warning: &'a Warning },
    Limit(LimitFinding<'a>),
    OpenBreakers { gateway: &'a str, errors: u64, by_refusals_alone: bool },
    SecondsInRetryAfterMs { deployment: &'a str },
    Outage { deployment: &'a str, fault: FaultKind, from: Time, until: Option<Time> },
    SharedBy { workloads: Vec<Sharer<'a>> },
    HiddenRefusals { hidden: u64, seen: u64 },
    QuotaNeeded { plan: &'a QuotaByStrategy },
    UnusedCap { charged: u64, billed: u64, unused_share: f64 },
    Retries { sent: u64, attempts: u64 },
    OtherErrors { server: u64, client: u64, timeouts: u64, broken: u64, connection: u64 },
    Losses { requests: u64, failed: u64, unfinished: u64, shed: u64, late: u64 },
    FullestLimit { deployment: &'a str, limit: Cause, level: f64 },
    OtherLimiterFits { assumed: Profile, agreement: f64, best: &'a str, best_agreement: f64 },
    UnderOtherLimiters { shown: Profile, strategy: &'a str, others: Vec<UnderLimiter> },
    Ranking { ranking: Ranking<'a> },
}

/// One of the workloads that send to a limit, with its `share` of the tokens charged there.
#[derive(Clone, Debug, Serialize)]
pub struct Sharer<'a> {
    pub workload: &'a str,
    pub share: f64,
    pub on_time: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct LimitFinding<'a> {
    pub deployment: &'a str,
    pub cause: Cause,
    /// Zero where the client held requests back and so drew no 429.
    pub refused: u64,
    /// From the start of the run, its first and last moment.
    pub span: Option<(Time, Time)>,
    pub has_other_traffic: bool,
    /// Tokens a minute: the limit as set and at its lowest, and the charge of new requests.
    pub token_limit: Option<u64>,
    pub lowest_token_limit: Option<u64>,
    pub peak_demand: f64,
    pub mean_demand: f64,
    pub rpm: Option<u64>,
    /// The requests that a window shorter than a minute admits, and its length.
    pub short_window: Option<(u64, Time)>,
    /// The most new requests in 1, 10 and 60 s.
    pub peak_requests: [u64; 3],
    pub filled_by_retries: bool,
    pub spilled: u64,
    pub longest_hint_ms: Option<f64>,
}

impl<'a> LimitFinding<'a> {
    fn new(limit: &Bottleneck<'_, 'a>) -> Self {
        let Bottleneck { run, deployment, cause, refused } = *limit;
        let (tally, rules) = (&deployment.metrics.tally, deployment.info.standard);
        // Hints are not kept by cause, so they tell something only where there is one cause.
        let is_alone = tally.throttled_by.total() == tally.throttled_by[cause];
        let longest_hint = tally.retry_hint.max().filter(|hint| is_alone && !hint.is_zero());
        let short_window = rules.filter(|rules| rules.rpm_window < Time::MINUTE);
        Self {
            deployment: &deployment.info.name,
            cause,
            refused,
            span: limit.span(),
            has_other_traffic: limit.is_shared(),
            token_limit: deployment.token_limit(),
            lowest_token_limit: deployment.limiter.token_limit,
            peak_demand: run.peak_demand(deployment),
            mean_demand: run.mean_demand(deployment),
            rpm: rules.map(|rules| rules.rpm),
            short_window: short_window.map(|rules| (rules.requests_per_window, rules.rpm_window)),
            peak_requests: deployment.metrics.peaks.map(|peak| peak.requests),
            filled_by_retries: limit.is_filled_by_retries(),
            spilled: run.total.counts.spilled,
            longest_hint_ms: longest_hint.map(Time::as_millis_f64),
        }
    }
}

pub fn missed_targets(checks: &[Check]) -> Option<Finding<'_>> {
    let missed = || checks.iter().filter(|check| !check.passed);
    let (first, missed) = (missed().next()?, missed().count());
    Some(Finding::MissedTargets { first, missed, of: checks.len() })
}

/// Why a run went as it did.
pub fn causes<'a>(
    setup: &'a Setup,
    run: &StrategyRun<'a>,
    limits: &[Bottleneck<'_, 'a>],
) -> Vec<Finding<'a>> {
    let counts = &run.total.counts;
    let empty = Finding::EmptyReplies { empty: counts.empty_replies, replies: counts.succeeded };
    let mut findings = Vec::from_iter((counts.empty_replies > 0).then_some(empty));
    findings.extend(run.rejections(setup).map(|warning| Finding::Rejected { warning }));
    findings.extend(outages(setup, run));
    for (place, limit) in limits.iter().enumerate() {
        findings.push(Finding::Limit(LimitFinding::new(limit)));
        findings.extend(workloads_at(setup, limit).filter(|_| place == 0));
    }
    findings.extend(
        Some(run.hidden_refusals())
            .filter(|&it| it > 0)
            .map(|hidden| Finding::HiddenRefusals { hidden, seen: run.total.throttled_by.total() }),
    );
    let by_refusals_alone = !run.had_outage(setup);
    findings.extend(run.open_breakers(setup).map(|(gateway, errors)| Finding::OpenBreakers {
        gateway,
        errors,
        by_refusals_alone,
    }));
    let misleading = limits.iter().find(|limit| {
        limit.refused > 0 && limit.deployment.has_fault(FaultKind::SecondsInRetryAfterMs)
    });
    findings.extend(
        misleading.map(|limit| Finding::SecondsInRetryAfterMs {
            deployment: &limit.deployment.info.name,
        }),
    );
    if let Some(Bottleneck { deployment, .. }) = limits.iter().find(|limit| limit.wastes_cap()) {
        let (tally, unused_share) = (&deployment.metrics.tally, deployment.unused_cap_share());
        let (charged, billed) = (tally.counts.charged_tokens, tally.billed.total_tokens());
        findings.push(Finding::UnusedCap { charged, billed, unused_share });
    }
    if run.total.amplification() >= Some(NOTABLE_AMPLIFICATION) {
        findings.push(Finding::Retries { sent: counts.sent, attempts: counts.attempts });
    }
    let Counts { server_errors, client_errors: client, timeouts, .. } = *counts;
    let server = server_errors - run.open_breakers(setup).map(|(_, errors)| errors).sum::<u64>();
    let (broken, connection) = (counts.broken_streams, counts.connection_errors);
    if [server, client, timeouts, broken, connection] != [0; 5] {
        findings.push(Finding::OtherErrors { server, client, timeouts, broken, connection });
    }
    findings
}

/// The scheduled faults that are no refusals, at deployments that the run sent to meanwhile.
pub fn outages<'a>(setup: &Setup, run: &StrategyRun<'a>) -> Vec<Finding<'a>> {
    const MOST_OUTAGES: usize = 2;
    let mut found = Vec::new();
    for deployment in run.deployments.iter().filter(|_| setup.mode == Mode::Simulated) {
        for fault in &deployment.info.faults {
            let (from, until) = (fault.at, fault.lasts.map(|lasts| fault.at + lasts));
            let was_used = |index: usize, bin: &Bin| {
                let (start, end) = (run.width() * index as u64, run.width() * (index as u64 + 1));
                end > from
                    && until.is_none_or(|until| start < until)
                    && bin.limiters.get(deployment.index).is_some_and(|it| it.token_level.is_some())
            };
            let is_outage = matches!(
                fault.kind,
                FaultKind::ServerError
                    | FaultKind::Slow
                    | FaultKind::BrokenStream
                    | FaultKind::StalledStream
            );
            if is_outage && run.span_of(was_used).is_some() {
                found.push(Finding::Outage {
                    deployment: &deployment.info.name,
                    fault: fault.kind,
                    from,
                    until,
                });
            }
        }
    }
    found.truncate(MOST_OUTAGES);
    found
}

/// Who filled a limit that several workloads share, and who paid for that.
fn workloads_at<'a>(setup: &Setup, limit: &Bottleneck<'_, 'a>) -> Option<Finding<'a>> {
    let infos = setup.workloads.iter().zip(&limit.run.metrics.workloads);
    let sharing = Vec::from_iter(
        infos.filter(|(info, _)| info.deployment == limit.deployment.info.name).map(|(_, it)| it),
    );
    const MOST_NAMED: usize = 3;
    let all = sharing.iter().map(|it| it.1.counts.charged_tokens).sum();
    let mut workloads = Vec::from_iter(sharing.into_iter().filter_map(|(workload, tally)| {
        Some(Sharer {
            workload,
            share: ratio(tally.counts.charged_tokens, all)?,
            on_time: tally.on_time_share()?,
        })
    }));
    workloads.sort_by(|a, b| b.share.total_cmp(&a.share));
    workloads.truncate(MOST_NAMED);
    (workloads.len() > 1).then_some(Finding::SharedBy { workloads })
}

impl Finding<'_> {
    /// Takes its counts from all of a comparison's runs, so that they agree with the figures beside it.
    pub fn averaged(mut self, means: &Summary<Mean>, first_run: &StrategyRun) -> Option<Self> {
        let whole = |mean: Mean| mean.0.round() as u64;
        let counts = &means.total.counts;
        let refused = |own: &DeploymentFigures<Mean>| own.refused.0.max(own.figures.throttled.0);
        match &mut self {
            Self::Limit(found) => {
                let own = means.deployments.get(found.deployment)?;
                let by_cause = &own.figures.throttled_by;
                // Hidden refusals are not kept by cause, so they are shared out as the first run's were.
                let first = first_run
                    .deployments
                    .iter()
                    .find(|it| it.info.name == found.deployment)?
                    .refused_by();
                let hidden = (refused(own) - own.figures.throttled.0)
                    * ratio(first[found.cause], first.total()).unwrap_or(0.0);
                // Zero would mean that the client held requests back.
                found.refused =
                    whole(Mean(by_cause[found.cause].0 + hidden)).max(found.refused.min(1));
                found.spilled = whole(counts.spilled);
            }
            Self::HiddenRefusals { hidden, seen } => {
                *seen = whole(means.total.throttled);
                *hidden = whole(Mean(
                    means.deployments.values().map(refused).sum::<f64>() - means.total.throttled.0,
                ))
            }
            Self::Retries { sent, attempts } => {
                (*sent, *attempts) = (whole(counts.sent), whole(counts.attempts))
            }
            Self::EmptyReplies { empty, replies } => {
                (*empty, *replies) = (whole(counts.empty_replies), whole(counts.succeeded))
            }
            Self::SharedBy { workloads } => {
                for it in workloads {
                    it.on_time = means.workloads.get(it.workload)?.on_time?;
                }
            }
            _ => {}
        }
        Some(self)
    }
}

/// What became of the requests that were not on time.
pub fn losses(run: &StrategyRun) -> Option<Finding<'static>> {
    let Counts { requests, failed, unfinished, shed, late, .. } = run.total.counts;

    let losses = Finding::Losses { requests, failed, unfinished, shed, late };
    ([failed, unfinished, shed, late] != [0; 4]).then_some(losses)
}

pub fn fullest_limit<'a>(run: &StrategyRun<'a>) -> Option<Finding<'a>> {
    let levels = run.deployments.iter().flat_map(|own| {
        let tokens =
            if own.info.provisioned.is_some() { Cause::Utilization } else { Cause::Tokens };
        let limits =
            [(own.limiter.token_level, tokens), (own.limiter.request_level, Cause::Requests)];
        limits.into_iter().filter_map(|(level, limit)| Some((level?, limit, own.info)))
    });
    let (level, limit, info) = levels.max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Finding::FullestLimit { deployment: &info.name, limit, level: level.into() })
}

/// The limiters under which the first strategy's share on time is clearly another.
pub fn differing_limiters<'a>(
    results: &'a RunResults,
    first: &StrategyRun<'a>,
) -> Option<Finding<'a>> {
    let own = 1.0 - first.total.on_time_share()?;
    let differs = |other: &&UnderLimiter| {
        let missed = 1.0 - other.on_time;
        let (gap, fewer) = ((missed - own).abs(), missed.min(own));
        gap >= CLEAR_GAP || gap >= SMALLEST_CLEAR_GAP.max(fewer)
    };
    let others = Vec::from_iter(results.other_limiters.iter().filter(differs).copied());
    let (shown, strategy) = (Profile::default(), first.name);
    (!others.is_empty()).then_some(Finding::UnderOtherLimiters { shown, strategy, others })
}

pub fn other_limiter_fits(results: &RunResults) -> Option<Finding<'_>> {
    let assumed =
        results.setup.deployments.iter().find_map(|deployment| deployment.standard)?.limiter;
    let prediction = results.live.as_ref()?.predictions.iter().max_by_key(|run| run.attempts)?;
    let agreement = prediction.limiters.iter().find(|row| row.limiter == assumed.name())?.agreement;
    let best = prediction.limiters.iter().max_by(|a, b| a.agreement.total_cmp(&b.agreement))?;
    let (best, best_agreement) = (best.limiter.as_str(), best.agreement);
    let finding = Finding::OtherLimiterFits { assumed, agreement, best, best_agreement };
    (best_agreement > agreement + CLEARLY_BETTER).then_some(finding)
}
