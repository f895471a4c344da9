//! A program's retry code cannot be seen, so its faults are inferred from when it sends.

use std::collections::BTreeMap;

use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;

use super::behaviour::Behaviour;
use super::evidence::{AuditFinding, FaultEvidence};
use super::fault::RetryFault;
use super::layers::rounds;
use super::waits::{CLEAR_BACKOFF, MOST_SANE_ATTEMPTS, Wait, waits_of};

/// Fewer retries than this say nothing about their spread.
const FEWEST_FOR_JITTER: usize = 4;
/// More requests than this, open at once, are a fan-out.
pub const FAN_OUT: usize = 20;
/// A fan-out may lose up to one in this many by bad luck.
const LOSS_BY_CHANCE: usize = 10;
/// With no hint, some wait must be this long for each retry after the first, up to [`CLEAR_BACKOFF`].
const BACKOFF_A_RETRY: Time = Time::from_millis(50);

pub fn findings(seen: &Behaviour) -> Vec<AuditFinding> {
    let waits = Vec::from_iter(seen.legs().flat_map(|leg| waits_of(leg)));
    let timing = [nested(seen), early(&waits), late(seen), no_backoff(seen), too_many(seen)];
    let hopeless = [oversized(seen), bad_requests(&waits), oversized_waits(seen)];
    let losses = [lost(seen), unrecovered(seen), unjittered(&waits), abandoned(seen)];
    timing.into_iter().chain(hopeless).chain(losses).flatten().collect()
}

fn waited(wait: &Wait) -> FaultEvidence {
    let (hint, waited) = wait.times();
    FaultEvidence::Wait { hint, waited, reads_ms_as_seconds: wait.reads_milliseconds_as_seconds() }
}

fn still_waiting(wait: &Wait) -> FaultEvidence {
    let (hint, waited) = wait.times();
    FaultEvidence::StillWaiting { hint, waited }
}

fn gave_up(wait: &Wait) -> FaultEvidence {
    let (status, left_early) = (wait.failure.answer.status, wait.failure.client_left);
    FaultEvidence::GaveUp { attempt: wait.attempt, status, left_early }
}

fn early(waits: &[Wait]) -> Option<AuditFinding> {
    let early = || waits.iter().filter(|wait| wait.is_early());
    let worst = early().max_by_key(|wait| wait.failure.earliest_retry() - wait.until)?;
    AuditFinding::counted(RetryFault::EarlyRetries, early().count(), waited(worst))
}

/// The SDKs read a hint rightly, so a long wait of theirs is the machine's doing.
fn late(seen: &Behaviour) -> Option<AuditFinding> {
    let late = Vec::from_iter(seen.own_waits().filter(Wait::is_late));
    // A program that has sent something since was not asleep on that hint.
    let is_asleep =
        |wait: &Wait| wait.is_late() && !Wait { until: seen.last_sent, ..*wait }.is_late();
    let asleep = Vec::from_iter(seen.unretried().filter(is_asleep));
    let evidence = late
        .iter()
        .max_by_key(|wait| wait.length())
        .map(waited)
        .or(asleep.first().map(still_waiting))?;
    AuditFinding::counted(RetryFault::LateRetries, late.len() + asleep.len(), evidence)
}

fn no_backoff(seen: &Behaviour) -> Option<AuditFinding> {
    let hurried = seen.legs().filter_map(|leg| {
        let unhinted = waits_of(leg).filter(|it| {
            it.failure.hint().is_none() && it.failure.is_curable() && !it.failure.client_left
        });
        let mut waits = Vec::from_iter(unhinted.map(|wait| wait.times().1));
        waits.sort();
        // One wait in six may be a stall of the machine.
        let longest = *waits.iter().nth_back(waits.len() / 6)?;
        let least = (BACKOFF_A_RETRY * (waits.len() as u64 - 1)).min(CLEAR_BACKOFF);
        (longest < least).then_some((waits.len(), longest))
    });
    let hurried = Vec::from_iter(hurried);
    let &(retries, longest_wait) = hurried.iter().max()?;
    AuditFinding::counted(
        RetryFault::NoBackoff,
        hurried.len(),
        FaultEvidence::Hurried { retries, longest_wait },
    )
}

/// Patience that paid off is no fault.
fn too_many(seen: &Behaviour) -> Option<AuditFinding> {
    let failures =
        seen.requests.iter().filter(|it| !it.last().answer.served).flat_map(|it| &it.legs);
    let long =
        Vec::from_iter(failures.map(Vec::len).filter(|&attempts| attempts > MOST_SANE_ATTEMPTS));
    AuditFinding::counted(
        RetryFault::TooManyAttempts,
        long.len(),
        FaultEvidence::KeptOn { attempts: *long.iter().max()? },
    )
}

/// In a full audit the hint is a day, which the Node SDK 7 ignores whatever the program says.
fn oversized(seen: &Behaviour) -> Option<AuditFinding> {
    let is_oversized = |wait: &Wait| wait.failure.is_oversized();
    let count = match seen.terms.usual {
        Some(_) => seen.own_waits().filter(is_oversized).count(),
        None => seen.legs().flat_map(|leg| waits_of(leg)).filter(is_oversized).count(),
    };
    AuditFinding::counted(RetryFault::OversizedRetries, count, FaultEvidence::Resent)
}

fn oversized_waits(seen: &Behaviour) -> Option<AuditFinding> {
    let waiting = Vec::from_iter(seen.unretried().filter(|it| {
        it.failure.is_oversized() && !seen.has_given_up(it) && it.length() > Time::SECOND
    }));
    AuditFinding::counted(
        RetryFault::OversizedWaits,
        waiting.len(),
        still_waiting(waiting.first()?),
    )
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

fn nested(seen: &Behaviour) -> Option<AuditFinding> {
    let layered = || seen.legs().filter_map(|leg| Some((leg.len(), rounds(leg)?)));
    let (attempts, rounds) = layered().max()?;
    let count = layered().map(|(_, rounds)| rounds - 1).sum();
    AuditFinding::counted(
        RetryFault::NestedRetries,
        count,
        FaultEvidence::Rounds { attempts, rounds },
    )
}

fn lost(seen: &Behaviour) -> Option<AuditFinding> {
    let met_a_limit = |wait: &Wait| {
        !wait.failure.answer.is_scripted
            && wait.failure.answer.cause.is_some_and(|it| it != Cause::Capacity)
    };
    let (at_once, lost, of) =
        (seen.most_open(), seen.abandoned().filter(met_a_limit).count(), seen.requests.len());
    let is_fault = at_once > FAN_OUT && lost * LOSS_BY_CHANCE > of;
    AuditFinding::counted(
        RetryFault::LostRequests,
        if is_fault { lost } else { 0 },
        FaultEvidence::FanOut { at_once, lost, of },
    )
}

/// Against a run without refusals, any loss counts. Without one, only the loss of everything does.
fn unrecovered(seen: &Behaviour) -> Option<AuditFinding> {
    let first =
        seen.abandoned().min_by_key(|wait| wait.attempt).filter(|_| seen.terms.is_curable)?;
    let served = seen.requests.iter().filter(|it| it.last().answer.served).count();
    let missing = match (&seen.terms.usual, served) {
        (Some(usual), _) => (usual.served as usize).saturating_sub(served),
        (None, 0) => usize::MAX,
        (None, _) => 0,
    };
    AuditFinding::counted(
        RetryFault::Unrecovered,
        seen.abandoned().count().min(missing),
        gave_up(&first),
    )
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

fn abandoned(seen: &Behaviour) -> Option<AuditFinding> {
    let first = seen.abandoned().min_by_key(|wait| wait.attempt)?;
    AuditFinding::counted(RetryFault::Abandoned, seen.abandoned().count(), gave_up(&first))
}
