//! Puts findings and advice together for a run or a comparison. Both are about the first strategy.

use serde::Serialize;
use throttlelab_core::wire::Cause;
use throttlelab_mock::service::Profile;

use super::advice::{Advice, SOLVED, StrategyFigures, advise};
use super::finding::Finding;
use super::run::{StrategyRun, bottlenecks, troubled};
use super::{Switch, finding};
use crate::metrics::ratio;
use crate::run::warnings::TOLERABLY_EMPTY;
use crate::run::{RunResults, UnderLimiter};
use crate::scenario::Check;
use crate::study::compare::{Compared, Comparison, Interval, Variant, ranking};

/// One seed's difference in on-time share below this is as likely to be chance.
const NOTABLE_GAIN: f64 = 0.005;
/// A comparison's first page also holds what the other limiters change.
const MOST_CAUSES_IN_COMPARISON: usize = 3;

#[derive(Clone, Debug)]
pub struct Diagnosis<'a> {
    pub status: Status,
    /// The limit that mattered most, unless all is well.
    pub cause: Option<Cause>,
    /// The first that failed.
    pub missed: Option<&'a Check>,
    /// `None` if no request arrived.
    pub headline: Option<Headline<'a>>,
    pub findings: Vec<Finding<'a>>,
    pub advice: Vec<Advice<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Incomplete,
    TargetsMissed,
    EmptyReplies,
    TargetsMet,
    NoRequests,
    NotThrottled,
    ThrottledButCoping,
    FewRequestsLost,
    Throttled,
    RequestsLost,
}

#[derive(Clone, Copy, Debug)]
pub struct Headline<'a> {
    /// Of a sweep's first point, which the first page is about.
    pub settings: &'a [String],
    /// Unless it is the only one.
    pub strategy: Option<&'a str>,
    pub on_time: f64,
    /// The share of replies that reasoning left empty, if that is notable.
    pub empty: Option<f64>,
    pub remark: Option<Remark<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Remark<'a> {
    Better {
        strategy: &'a str,
        on_time: f64,
    },
    NoneMuchBetter,
    /// With the limiter that this holds for, where another has a different leader.
    NoneClearlyBetter {
        under: Option<Profile>,
    },
    NeverThrottled,
    OnTimeDespite {
        refused: u64,
    },
}

impl<'a> Diagnosis<'a> {
    /// The status goes by the targets if there are any, or else by how the first strategy fared.
    fn new(
        problem: Option<&'a str>,
        checks: &'a [Check],
        on_time: Option<f64>,
        was_refused: bool,
        empty: Option<f64>,
    ) -> Self {
        let missed = finding::missed_targets(checks);
        let status = match on_time {
            _ if problem.is_some() => Status::Incomplete,
            _ if missed.is_some() => Status::TargetsMissed,
            None => Status::NoRequests,
            _ if empty.is_some() => Status::EmptyReplies,
            _ if !checks.is_empty() => Status::TargetsMet,
            Some(1.0) if !was_refused => Status::NotThrottled,
            Some(SOLVED..) if was_refused => Status::ThrottledButCoping,
            Some(SOLVED..) => Status::FewRequestsLost,
            Some(_) if was_refused => Status::Throttled,
            Some(_) => Status::RequestsLost,
        };
        let findings =
            problem.map(|problem| Finding::Incomplete { problem }).into_iter().chain(missed);
        let findings = findings.collect();
        Self {
            status,
            cause: None,
            missed: checks.iter().find(|it| !it.passed),
            headline: None,
            findings,
            advice: Vec::new(),
        }
    }

    fn blame(&mut self, cause: Option<Cause>) {
        let is_moot = matches!(
            self.status,
            Status::Incomplete | Status::EmptyReplies | Status::TargetsMet | Status::NotThrottled
        );
        self.cause = cause.filter(|_| !is_moot);
    }

    /// Figures that cannot be relied on are no ground for advice.
    fn advise(&mut self, advice: Vec<Advice<'a>>) {
        self.advice.extend(advice.into_iter().filter(|_| self.status != Status::Incomplete));
    }

    pub fn of_run(results: &'a RunResults) -> Self {
        let runs = StrategyRun::all(&results.setup, &results.strategies);
        let on_time = runs.first().and_then(|first| first.total.on_time_share());
        let was_refused = runs.first().is_some_and(StrategyRun::was_throttled);
        let empty = runs.first().and_then(empty_share);
        let mut this = Self::new(results.problem(), &results.checks, on_time, was_refused, empty);
        let shard = results.live.as_ref().and_then(|live| live.shard);
        this.findings.extend(shard.map(|shard| Finding::OneShard { shard }));
        let switch = switch_in_run(&runs);
        this.headline = on_time.map(|on_time| headline_of_run(&runs, on_time, switch));
        let has_empty = runs.first().filter(|first| first.total.counts.empty_replies > 0);
        match has_empty.or(troubled(&runs)).map(|run| (run, bottlenecks(run))) {
            Some((run, limits)) if run.index == 0 => {
                this.findings.extend(finding::causes(&results.setup, run, &limits));
                this.findings.extend(finding::losses(run));
                this.blame(limits.first().map(|limit| limit.cause));
                this.advise(advise(&results.setup, &runs, &limits, switch));
            }
            Some((run, limits)) => {
                let on_time = run.total.on_time_share();
                this.findings.push(Finding::FaredWorst { strategy: run.name, on_time });
                this.findings.extend(finding::causes(&results.setup, run, &limits));
            }
            None => {
                this.findings.extend(
                    runs.iter().take(1).flat_map(|it| finding::outages(&results.setup, it)),
                );
                this.findings.extend(runs.first().and_then(finding::fullest_limit));
            }
        }
        this.findings.extend(runs.first().and_then(|it| finding::differing_limiters(results, it)));
        this.findings.extend(finding::other_limiter_fits(results));
        this
    }

    /// Shares are means over the seeds, and causes come from the first seed's run.
    pub fn of_comparison(comparison: &'a Comparison) -> Self {
        let runs = StrategyRun::all(&comparison.setup, &comparison.first_run);
        let limiters = comparison.points().next().unwrap_or_default();
        let firsts = limiters.iter().filter_map(|variant| {
            let (name, compared) = variant.strategies.first()?;
            Some((variant, name.as_str(), means(compared)?))
        });
        let firsts: Vec<_> = firsts.collect();
        // The status is that under whichever limiter is worse for the first strategy.
        let worst = firsts.iter().map(|first| first.2.on_time).reduce(f64::min);
        let was_refused = firsts.iter().any(|first| first.2.throttled > Some(0.0))
            || limiters
                .iter()
                .filter_map(|it| it.strategies.first())
                .any(|(_, first)| first.summary.deployments.values().any(|it| it.refused.0 > 0.0));
        let is_side_effect = |first: &StrategyRun| first.refused() > 0 && !first.was_throttled();
        let was_refused = was_refused && !runs.first().is_some_and(is_side_effect);
        let (problem, empty) = (comparison.problem.as_deref(), runs.first().and_then(empty_share));
        let mut this = Self::new(problem, &comparison.checks, worst, was_refused, empty);
        let (Some(&(variant, strategy, before)), Some(run)) = (firsts.first(), runs.first()) else {
            return this;
        };

        let (switch, has_others) =
            (switch_in_comparison(variant, before), variant.strategies.len() > 1);
        let under = variant.limiter.filter(|_| {
            firsts.iter().any(|&(other, _, before)| switch_in_comparison(other, before).is_some())
        });
        let remark =
            better(switch)
                .or((has_others && before.on_time < 1.0)
                    .then_some(Remark::NoneClearlyBetter { under }));
        let named = has_others.then_some(strategy);
        let (settings, on_time) = (&variant.settings[..], before.on_time);
        this.headline = Some(Headline { settings, strategy: named, on_time, empty, remark });
        let limits = bottlenecks(run);
        this.findings.extend(
            finding::causes(&comparison.setup, run, &limits)
                .into_iter()
                .filter_map(|it| it.averaged(&variant.strategies[0].summary, run))
                .take(MOST_CAUSES_IN_COMPARISON),
        );
        this.findings.extend(comparison.plan.as_ref().map(|plan| Finding::QuotaNeeded { plan }));
        let others = firsts[1..].iter().filter_map(|(under, _, figures)| {
            Some(UnderLimiter { limiter: under.limiter?, on_time: figures.on_time })
        });
        let others = others.collect();
        this.findings.extend(variant.limiter.map(|shown| Finding::UnderOtherLimiters {
            shown,
            strategy,
            others,
        }));
        if limiters.iter().any(|other| other.best().all(|name| name != variant.leader)) {
            let ranking = ranking::across_limiters(limiters);
            this.findings.extend(ranking.map(|ranking| Finding::Ranking { ranking }));
        }
        this.blame(limits.first().map(|limit| limit.cause));
        this.advise(advise(&comparison.setup, &runs, &limits, switch));
        for advice in &mut this.advice {
            // One run's figures would disagree with those beside them.
            match advice {
                Advice::RaiseQuota { costs, .. } => *costs = None,
                Advice::RetryLess { amplification } => {
                    *amplification =
                        variant.strategies[0].summary.total.amplification.unwrap_or(*amplification)
                }
                _ => {}
            }
        }
        this
    }
}

fn empty_share(run: &StrategyRun) -> Option<f64> {
    let counts = &run.total.counts;
    ratio(counts.empty_replies, counts.succeeded).filter(|&share| share > TOLERABLY_EMPTY)
}

fn better(switch: Option<Switch>) -> Option<Remark> {
    let Switch { strategy, after, only_fewer_refusals, .. } = switch?;
    (!only_fewer_refusals).then_some(Remark::Better { strategy, on_time: after.on_time })
}

fn headline_of_run<'a>(
    runs: &[StrategyRun<'a>],
    on_time: f64,
    switch: Option<Switch<'a>>,
) -> Headline<'a> {
    let (first, has_others) = (&runs[0], runs.len() > 1);
    let remark = better(switch).or(match first.refused() {
        _ if first.is_flawless() => Some(Remark::NeverThrottled),
        refused @ 1.. if on_time == 1.0 => Some(Remark::OnTimeDespite { refused }),
        _ => (on_time < 1.0 && has_others).then_some(Remark::NoneMuchBetter),
    });
    let (strategy, empty) = (has_others.then_some(first.name), empty_share(first));
    Headline { settings: &[], strategy, on_time, empty, remark }
}

/// To the highest share on time, then the fewest 429s, then the earliest, if the gain is notable.
fn switch_in_run<'a>(runs: &[StrategyRun<'a>]) -> Option<Switch<'a>> {
    let rank = |run: &StrategyRun| {
        (-run.total.on_time_share().unwrap_or(0.0), run.total.throttled_by.total())
    };
    let (first, best) = (
        runs.first()?,
        runs.iter().reduce(|best, run| if rank(run) < rank(best) { run } else { best })?,
    );
    let figures = |run: &StrategyRun| {
        Some(StrategyFigures {
            on_time: run.total.on_time_share()?,
            throttled: Some(run.total.throttled_by.total() as f64),
            latency_p95_ms: run.total.latency.quantile_ms(0.95),
            cost_usd: run.metrics.cost(),
        })
    };
    let (before, after) = (figures(first)?, figures(best)?);
    let gains = after.on_time - before.on_time >= NOTABLE_GAIN;
    let halves_refusals = after.on_time >= SOLVED && rank(best).1 * 2 < rank(first).1;
    (gains || halves_refusals).then_some(Switch {
        strategy: best.name,
        before,
        after,
        only_fewer_refusals: !gains,
        serves_fewer_tokens: best.total.counts.prompt_tokens_served
            < first.total.counts.prompt_tokens_served,
        starves: None,
    })
}

/// To the leader, if it is clearly ahead of the first strategy.
fn switch_in_comparison(variant: &Variant, before: StrategyFigures) -> Option<Switch<'_>> {
    let leader = variant.strategies.get(&variant.leader)?;
    leader.versus_first.on_time.filter(|gain| gain.is_clear() && gain.mean > 0.0)?;
    Some(Switch {
        strategy: &variant.leader,
        before,
        after: means(leader)?,
        only_fewer_refusals: false,
        serves_fewer_tokens: false,
        starves: ranking::starved(variant),
    })
}

fn means(compared: &Compared) -> Option<StrategyFigures> {
    let (all, mean) = (&compared.pooled(), |interval: Option<Interval>| Some(interval?.mean));
    Some(StrategyFigures {
        on_time: mean(all.on_time)?,
        throttled: mean(all.throttled),
        latency_p95_ms: mean(all.latency_p95_ms),
        cost_usd: mean(all.cost_usd),
    })
}
