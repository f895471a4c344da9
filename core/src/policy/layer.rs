//! One retry loop with every setting decided. SDKs and wrappers differ only in these values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::routing::BreakerSettings;
use crate::units::{Count, Factor, Share, Time};
use crate::wire::Outcome;

pub const MOST_LAYERS: usize = 4;

/// The wait before retry k, counted from 0, when no hint is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    Immediate,
    /// `base`.
    #[serde(alias = "constant")]
    Fixed,
    /// `base × factor^k`.
    Exponential,
    /// No wait, then `base × factor^(k-1)`.
    ImmediateThenExponential,
}

/// How a wait `w` is randomized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Jitter {
    None,
    /// From `min_wait` to `w`.
    Full,
    /// From `w/2` to `w`.
    Equal,
    /// From `0.75w` to `w`, as the OpenAI SDKs do.
    Quarter,
    /// From `0.8w` to `1.2w`, as Azure.Core and gRPC do.
    Proportional,
    /// `w` plus up to `spread`.
    Additive,
    /// From `base` to three times the last wait.
    Decorrelated,
    /// Polly's smoothed exponential curve.
    Polly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HintUse {
    /// Wait as long as the server asks.
    Obey,
    Ignore,
    /// Wait for the hint or the backoff, whichever is longer.
    Floor,
    /// Obey, but back off when the hint is zero.
    ObeyPositive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HintHeaders {
    /// `retry-after-ms`, else `retry-after`.
    Both,
    /// Only `retry-after`.
    Seconds,
    /// Only `retry-after-ms`.
    Milliseconds,
}

/// What to do with a hint above `max_hint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LongHint {
    Cap,
    GiveUp,
    Backoff,
}

/// The classic unit bugs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Misread {
    /// Sleeps `retry-after-ms` seconds.
    MsAsSeconds,
    /// Sleeps `retry-after` milliseconds.
    SecondsAsMs,
}

/// A kind of failure that a layer may retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// HTTP 429.
    Throttled,
    /// HTTP 408, 409 and 5xx.
    ServerError,
    /// A time-out or a lost connection before the reply began.
    NoReply,
    /// Anything that goes wrong after HTTP 200, a refusal in the stream included.
    Stream,
    /// Any other status, such as 400.
    ClientError,
}

/// What a time-out covers once a stream has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timed {
    Whole,
    /// Nothing more, as in most SDKs.
    Headers,
    /// Each wait for more of the stream, as in httpx.
    EachRead,
}

/// Within `per`, retries may number `reserve` plus `ratio` of the requests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RetryBudget {
    pub ratio: Share,
    pub reserve: Count<0, 1_000_000_000>,
    pub per: Time,
}

impl Default for RetryBudget {
    fn default() -> Self {
        Self { ratio: Share::clamped(0.2), reserve: Count::clamped(10), per: Time::from_secs(10) }
    }
}

/// [`LayerSettings`](super::LayerSettings) describes the fields that a scenario can set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryLayer {
    /// A bit for each [`FailureKind`].
    pub(super) on: u8,
    pub times: Timed,
    /// `x-should-retry` overrides the status.
    pub obeys_should_retry: bool,
    /// No wait while the route has another healthy deployment.
    pub reroutes_at_once: bool,
    pub retries: Count<0, 9999>,
    pub backoff: Backoff,
    pub base: Time,
    pub factor: Factor,
    pub min_wait: Time,
    pub max_wait: Time,
    pub jitter: Jitter,
    pub spread: Time,
    pub hint: HintUse,
    pub hint_headers: HintHeaders,
    pub hint_spread: Time,
    pub max_hint: Option<Time>,
    pub long_hint: LongHint,
    pub misread: Option<Misread>,
    pub timeout: Option<Time>,
    pub give_up_after: Option<Time>,
    pub stop_at_deadline: bool,
    pub budget: Option<RetryBudget>,
    pub breaker: Option<BreakerSettings>,
}

pub(super) const fn bits(failures: &[FailureKind]) -> u8 {
    match failures {
        [] => 0,
        [first, rest @ ..] => 1 << *first as u8 | bits(rest),
    }
}

impl FailureKind {
    /// `None` for a success.
    pub fn of(outcome: Outcome) -> Option<Self> {
        Some(match outcome.status() {
            _ if outcome == Outcome::Served => return None,
            None => Self::NoReply,
            Some(200..300) => Self::Stream,
            Some(429) => Self::Throttled,
            Some(408 | 409 | 500..) => Self::ServerError,
            Some(_) => Self::ClientError,
        })
    }
}

impl RetryLayer {
    /// What a layer without a preset starts from.
    pub const PLAIN: Self = Self {
        on: bits(&[FailureKind::Throttled, FailureKind::ServerError, FailureKind::NoReply]),
        times: Timed::Whole,
        obeys_should_retry: false,
        reroutes_at_once: false,
        retries: Count::clamped(2),
        backoff: Backoff::Exponential,
        base: Time::SECOND,
        factor: Factor::clamped(2.0),
        min_wait: Time::ZERO,
        max_wait: Time::MINUTE,
        jitter: Jitter::None,
        spread: Time::SECOND,
        hint: HintUse::Obey,
        hint_headers: HintHeaders::Both,
        hint_spread: Time::ZERO,
        max_hint: None,
        long_hint: LongHint::Cap,
        misread: None,
        timeout: None,
        give_up_after: None,
        stop_at_deadline: false,
        budget: None,
        breaker: None,
    };

    pub const fn retries_on(&self, failure: FailureKind) -> bool {
        self.on & bits(&[failure]) != 0
    }

    pub(super) fn check(&self) -> Result<(), Problem> {
        for (key, limit) in [
            ("timeout", self.timeout),
            ("give_up_after", self.give_up_after),
            ("budget", self.budget.map(|budget| budget.per)),
        ] {
            if limit == Some(Time::ZERO) {
                let message = "a span of 0s leaves no time; give one such as 30s, or leave it out";
                return Err(Problem::at(&[key], message));
            }
        }
        if self.min_wait > self.max_wait {
            let Self { min_wait, max_wait, .. } = self;
            let message = format!(
                "`min_wait` ({min_wait}) is above `max_wait` ({max_wait}); raise `max_wait`"
            );
            return Err(Problem::at(&["min_wait"], message));
        }
        Ok(())
    }
}
