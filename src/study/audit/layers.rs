//! Two layers of retries multiply. They show in the SDK's own count, or else in a rhythm.

use throttlelab_core::units::Time;

use super::traffic::SeenAttempt;
use super::waits::waits_of;

/// A rhythm must repeat this often, over this many attempts, to be more than jitter or a stall.
const FEWEST_ROUNDS: usize = 3;
const FEWEST_ATTEMPTS: usize = 8;

/// How often an outer layer ran an inner one, if there are two.
pub fn rounds(leg: &[SeenAttempt]) -> Option<usize> {
    if leg[0].sdk_retry.is_none() {
        return rounds_by_rhythm(leg);
    }
    let starts_again =
        |pair: &&[SeenAttempt]| pair[0].is_sdk_retry() && pair[1].sdk_retry == Some(0);
    Some(leg.windows(2).filter(starts_again).count() + 1).filter(|&rounds| rounds > 1)
}

/// Under one unchanging hint, every nth wait is plainly longer, or shorter, than all the others.
fn rounds_by_rhythm(leg: &[SeenAttempt]) -> Option<usize> {
    if waits_of(leg).any(|wait| wait.failure.hint() != leg[0].hint()) {
        return None;
    }
    let stands_out = |period: &usize| {
        let span = |outer: bool| {
            let lengths = waits_of(leg)
                .filter(|wait| wait.attempt.is_multiple_of(*period) == outer)
                .map(|wait| wait.length());
            lengths
                .fold((Time::NEVER, Time::ZERO), |(low, high), one| (low.min(one), high.max(one)))
        };
        let (outer, inner) = (span(true), span(false));
        let apart = |low: Time, high: Time| high > low * 2 + Time::from_millis(20);
        apart(inner.1, outer.0) || apart(outer.1, inner.0)
    };
    let period = (2..=10)
        .filter(|period| leg.len() >= FEWEST_ATTEMPTS.max(period * FEWEST_ROUNDS))
        .find(stands_out)?;
    Some(leg.len().div_ceil(period))
}
