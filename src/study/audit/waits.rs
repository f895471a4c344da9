//! The time between a failure and its retry, and what it should have been.

use throttlelab_core::units::Time;

use super::traffic::SeenAttempt;

/// More than any SDK or gateway makes by default, or Microsoft's samples do.
pub const MOST_SANE_ATTEMPTS: usize = 16;
/// A wait of this long is backoff, whatever came before it.
pub const CLEAR_BACKOFF: Time = Time::from_millis(500);
/// Allowed on top of any wait, since a busy machine can hold a program up.
const STALL: Time = Time::from_secs(5);

#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub failure: &'a SeenAttempt,
    /// Which attempt failed, from 1.
    pub attempt: usize,
    pub until: Time,
}

impl Wait<'_> {
    pub fn length(&self) -> Time {
        self.until - self.failure.answer.done
    }

    /// The hint, and the wait to the millisecond.
    pub fn times(&self) -> (Time, Time) {
        let waited = Time::from_millis(self.length().as_millis_f64().round() as u64);
        (self.failure.hint().unwrap_or_default(), waited)
    }

    pub fn reads_milliseconds_as_seconds(&self) -> bool {
        let misread = self.failure.answer.retry_after_ms.unwrap_or_default() * 1000;
        misread > Time::SECOND
            && (misread.scaled(0.99)..misread.scaled(1.25)).contains(&self.length())
    }

    pub fn is_early(&self) -> bool {
        self.until < self.failure.earliest_retry()
    }

    /// Leaves room for the coarser header, for jitter, and for a backoff that doubles from 2 s.
    pub fn is_late(&self) -> bool {
        let Some(hint) = self.failure.answer.retry_after else { return false };
        let backoff = Time::from_secs(1 << self.attempt.min(6));
        self.length() > (hint * 3).max(backoff) + STALL || self.reads_milliseconds_as_seconds()
    }
}

pub fn waits_of(leg: &[SeenAttempt]) -> impl Iterator<Item = Wait<'_>> {
    leg.iter().zip(&leg[1..]).zip(1..).map(|((failure, retry), attempt)| Wait {
        failure,
        attempt,
        until: retry.at,
    })
}

/// Whether its waits have grown, to over a second.
pub fn backs_off(leg: &[SeenAttempt]) -> bool {
    let mut waits = waits_of(leg).map(|wait| wait.length());
    waits
        .next()
        .zip(waits.last())
        .is_some_and(|(first, last)| last > Time::SECOND.max(first.scaled(1.5)))
}
