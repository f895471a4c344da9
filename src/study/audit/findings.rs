//! A program's retry code cannot be seen, so its faults are inferred from when it sends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;

use super::log::SeenAttempt;
use super::requests::Attempts;
use crate::scenario::Check;

/// Fewer retries than this say nothing about their spread.
const FEWEST_FOR_JITTER: usize = 4;
/// A rhythm must repeat this often to show a second layer.
const FEWEST_ROUNDS: usize = 4;

/// Each is named for the figure that counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryFault {
    NestedRetries,
    EarlyRetries,
    LateRetries,
    OversizedRetries,
    BadRequestRetries,
    UnjitteredRetries,
    Abandoned,
}

impl RetryFault {
    pub fn figure(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditFinding {
    pub figure: RetryFault,
    pub count: u64,
    pub evidence: FaultEvidence,
}

/// The worst case of a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FaultEvidence {
    Wait { hint: Time, waited: Time, reads_ms_as_seconds: bool },
    StillWaiting { hint: Time, waited: Time },
    Resent,
    ResentAfter { status: u16, code: Option<String> },
    Rounds { attempts: usize, rounds: usize },
    WaitedAlike,
    GaveUp { attempt: usize, status: u16, left_early: bool },
    Text { text: String },
}

impl AuditFinding {
    fn counted(figure: RetryFault, count: usize, evidence: FaultEvidence) -> Option<Self> {
        (count > 0).then_some(Self { figure, count: count as u64, evidence })
    }

    /// Whether `check` failed on this finding's figure.
    pub fn is_why(&self, check: &Check) -> bool {
        !check.passed && check.expectation.trim_start().starts_with(&self.figure.figure())
    }
}

/// The time between a failure and its retry.
#[derive(Clone, Copy)]
struct Wait<'a> {
    failure: &'a SeenAttempt,
    /// Which attempt failed, from 1.
    attempt: usize,
    until: Time,
}

impl Wait<'_> {
    fn length(&self) -> Time {
        self.until - self.failure.answer.done
    }

    /// The hint, and the wait to the millisecond.
    fn times(&self) -> (Time, Time) {
        let waited = Time::from_millis(self.length().as_millis_f64().round() as u64);
        (self.failure.hint().unwrap_or_default(), waited)
    }

    fn evidence(&self) -> FaultEvidence {
        let (hint, waited) = self.times();
        let reads_ms_as_seconds = self.reads_milliseconds_as_seconds();
        FaultEvidence::Wait { hint, waited, reads_ms_as_seconds }
    }

    fn reads_milliseconds_as_seconds(&self) -> bool {
        let misread = self.failure.answer.retry_after_ms.unwrap_or_default() * 1000;
        misread > Time::SECOND
            && (misread.scaled(0.99)..misread.scaled(1.25)).contains(&self.length())
    }

    /// Leaves room for the coarser header, for jitter, and for a backoff that doubles from 2 s.
    fn is_late(&self) -> bool {
        let Some(hint) = self.failure.answer.retry_after else { return false };
        let backoff = Time::from_secs(1 << self.attempt.min(6));
        self.length() > (hint * 3).max(backoff) + Time::SECOND
            || self.reads_milliseconds_as_seconds()
    }
}

fn waits_of(request: &[SeenAttempt]) -> impl Iterator<Item = Wait<'_>> {
    let wait = |(pair, attempt)| -> Wait {
        let pair: &[SeenAttempt] = pair;
        Wait { failure: &pair[0], attempt, until: pair[1].arrival.at }
    };
    request.windows(2).zip(1..).map(wait)
}

/// `stopped_at` is when the program was stopped, if it did not end by itself.
pub fn findings(requests: &[Attempts], stopped_at: Option<Time>) -> Vec<AuditFinding> {
    let waits: Vec<Wait> = requests.iter().flat_map(|request| waits_of(request)).collect();
    let unretried = requests.iter().filter_map(|request| {
        let failure = request.last().filter(|last| !last.answer.served)?;
        Some(Wait { failure, attempt: request.len(), until: stopped_at.unwrap_or_default() })
    });
    let unretried: Vec<Wait> = unretried.collect();
    // A program that has sent something since was not asleep on that hint.
    let last_sent = requests.iter().flatten().map(|seen| seen.arrival.at).max().unwrap_or_default();
    let is_asleep = |wait: &&Wait| wait.is_late() && !Wait { until: last_sent, ..**wait }.is_late();
    let asleep: Vec<&Wait> = unretried.iter().filter(is_asleep).collect();
    let given_up = abandoned(&unretried).filter(|_| stopped_at.is_none());
    let timing = [nested(requests), early(&waits), late(&waits, &asleep)];
    let others = [oversized(&waits), bad_requests(&waits), unjittered(&waits), given_up];
    timing.into_iter().chain(others).flatten().collect()
}

fn early(waits: &[Wait]) -> Option<AuditFinding> {
    let early = || waits.iter().filter(|wait| wait.until < wait.failure.earliest_retry());
    let worst = early().max_by_key(|wait| wait.failure.earliest_retry() - wait.until)?;
    AuditFinding::counted(RetryFault::EarlyRetries, early().count(), worst.evidence())
}

fn late(waits: &[Wait], asleep: &[&Wait]) -> Option<AuditFinding> {
    let late = || waits.iter().filter(|wait| wait.is_late());
    let still_waiting = asleep
        .first()
        .map(|wait| wait.times())
        .map(|(hint, waited)| FaultEvidence::StillWaiting { hint, waited });
    let evidence = late().max_by_key(|wait| wait.length()).map(Wait::evidence).or(still_waiting)?;
    AuditFinding::counted(RetryFault::LateRetries, late().count() + asleep.len(), evidence)
}

fn oversized(waits: &[Wait]) -> Option<AuditFinding> {
    let count = waits.iter().filter(|wait| wait.failure.is_oversized()).count();
    AuditFinding::counted(RetryFault::OversizedRetries, count, FaultEvidence::Resent)
}

fn bad_requests(waits: &[Wait]) -> Option<AuditFinding> {
    let bad = || waits.iter().filter(|wait| wait.failure.is_bad_request());
    let first = bad().next()?.failure.answer;
    let evidence = FaultEvidence::ResentAfter {
        status: first.status,
        code: first.error_code.map(str::to_owned),
    };
    AuditFinding::counted(RetryFault::BadRequestRetries, bad().count(), evidence)
}

fn nested(requests: &[Attempts]) -> Option<AuditFinding> {
    let layered = || requests.iter().filter_map(|request| Some((request.len(), rounds(request)?)));
    let (attempts, rounds) = layered().max()?;
    let count = layered().map(|(_, rounds)| rounds - 1).sum();
    let evidence = FaultEvidence::Rounds { attempts, rounds };
    AuditFinding::counted(RetryFault::NestedRetries, count, evidence)
}

/// How often an outer layer ran an inner one, if there are two.
fn rounds(request: &[SeenAttempt]) -> Option<usize> {
    if request[0].arrival.sdk_retry.is_none() {
        return rounds_by_rhythm(request);
    }
    let starts_again = |pair: &&[SeenAttempt]| {
        pair[0].arrival.sdk_retry > Some(0) && pair[1].arrival.sdk_retry == Some(0)
    };
    Some(request.windows(2).filter(starts_again).count() + 1).filter(|&rounds| rounds > 1)
}

/// Under one unchanging hint, every nth wait is plainly longer, or shorter, than all the others.
fn rounds_by_rhythm(request: &[SeenAttempt]) -> Option<usize> {
    if waits_of(request).any(|wait| wait.failure.hint() != request[0].hint()) {
        return None;
    }
    let stands_out = |period: &usize| {
        let span = |outer: bool| {
            let lengths = waits_of(request)
                .filter(|wait| wait.attempt.is_multiple_of(*period) == outer)
                .map(|wait| wait.length());
            lengths
                .fold((Time::NEVER, Time::ZERO), |(low, high), one| (low.min(one), high.max(one)))
        };
        let (outer, inner) = (span(true), span(false));
        let apart = |low: Time, high: Time| high > low * 2 + Time::from_millis(20);
        apart(inner.1, outer.0) || apart(outer.1, inner.0)
    };
    let period =
        (2..=10).filter(|period| request.len() >= period * FEWEST_ROUNDS).find(stands_out)?;
    Some(request.len().div_ceil(period))
}

/// Different requests wait the same time, or the same time past their hints, before the same retry.
fn unjittered(waits: &[Wait]) -> Option<AuditFinding> {
    let mut by_attempt: BTreeMap<usize, Vec<&Wait>> = BTreeMap::new();
    for wait in waits {
        by_attempt.entry(wait.attempt).or_default().push(wait);
    }
    let in_step = |group: &&Vec<&Wait>| {
        let middle_half = |of: fn(&Wait) -> f64| {
            let mut values: Vec<f64> = group.iter().map(|wait| of(wait)).collect();
            values.sort_by(f64::total_cmp);
            let quarter = values.len() / 4;
            (values[quarter], values[values.len() - 1 - quarter] - values[quarter])
        };
        let (typical, spread) = middle_half(|wait| wait.length().as_millis_f64());
        let (_, spread_past_hint) = middle_half(|wait| {
            wait.length().as_millis_f64() - wait.failure.hint().unwrap_or_default().as_millis_f64()
        });
        // A quarter of jitter spreads the middle half over an eighth of the wait.
        spread.min(spread_past_hint) < (typical * 0.02).clamp(3.0, 50.0)
    };
    let groups = by_attempt.values().filter(|group| group.len() >= FEWEST_FOR_JITTER);
    let count: usize = groups.filter(in_step).map(Vec::len).sum();
    AuditFinding::counted(RetryFault::UnjitteredRetries, count, FaultEvidence::WaitedAlike)
}

fn abandoned(unretried: &[Wait]) -> Option<AuditFinding> {
    let hopeful =
        || unretried.iter().filter(|it| !it.failure.is_oversized() && !it.failure.is_bad_request());
    let &Wait { failure, attempt, .. } = hopeful().min_by_key(|wait| wait.attempt)?;
    let (status, left_early) = (failure.answer.status, failure.client_left);
    let evidence = FaultEvidence::GaveUp { attempt, status, left_early };
    AuditFinding::counted(RetryFault::Abandoned, hopeful().count(), evidence)
}
