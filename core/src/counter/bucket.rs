//! Limits that refill continuously: PTU, the 2026 Standard limiter and a gateway's token policy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::units::{Time, difference};

/// Levels are kept in sixty-billionths, so that a per-minute rate drains a whole number of them
/// each nanosecond.
const PARTS: i128 = Time::MINUTE.as_nanos() as i128;

/// A leaky bucket: amounts raise its level, which drains steadily.
#[derive(Clone, Debug)]
pub struct Bucket {
    drain_per_minute: u64,
    /// The depth, as the time that a full bucket takes to drain.
    depth: Time,
    may_overdraw: bool,
    level: i128,
    now: Time,
}

impl Bucket {
    /// Admits any amount while the level is under the depth.
    pub fn overdrawable(drain_per_minute: u64, depth: Time) -> Self {
        Self { drain_per_minute, depth, may_overdraw: true, level: 0, now: Time::ZERO }
    }

    /// Admits only an amount that fits.
    pub fn strict(drain_per_minute: u64, depth: Time) -> Self {
        Self { may_overdraw: false, ..Self::overdrawable(drain_per_minute, depth) }
    }

    fn drained_in(&self, time: Time) -> i128 {
        i128::from(self.drain_per_minute) * i128::from(time.as_nanos())
    }

    fn room(&self) -> i128 {
        self.drained_in(self.depth) - self.level
    }

    fn time_to_drain(&self, parts: i128) -> Time {
        let nanos = parts.unsigned_abs().div_ceil(u128::from(self.drain_per_minute));
        Time::from_nanos(u64::try_from(nanos).unwrap_or(u64::MAX))
    }

    pub fn advance(&mut self, now: Time) {
        self.level = (self.level - self.drained_in(now - self.now)).max(0);
        self.now = now.max(self.now);
    }

    pub fn set_limit(&mut self, drain_per_minute: u64) {
        self.drain_per_minute = drain_per_minute;
    }

    pub fn wait_for(&self, amount: u64) -> Option<Time> {
        let needed = if self.may_overdraw { 1 } else { i128::from(amount) * PARTS };
        let shortfall = needed - self.room();
        (shortfall > 0).then(|| self.time_to_drain(shortfall))
    }

    pub fn add(&mut self, amount: u64) {
        self.level += i128::from(amount) * PARTS;
    }

    pub fn remaining(&self) -> i64 {
        i64::try_from(self.room().div_euclid(PARTS)).unwrap_or(i64::MIN)
    }

    pub fn until_empty(&self) -> Time {
        self.time_to_drain(self.level)
    }

    pub fn level(&self) -> f64 {
        self.level as f64 / (self.drain_per_minute as f64 * self.depth.as_nanos() as f64)
    }
}

/// An overdrawable bucket whose charges are corrected when their replies end.
///
/// A correction is booked on admission, so it happens even if the caller goes away.
#[derive(Clone, Debug)]
pub struct SettlingBucket {
    pub bucket: Bucket,
    corrections: BinaryHeap<Reverse<(Time, i64)>>,
}

impl SettlingBucket {
    pub fn new(drain_per_minute: u64, depth: Time) -> Self {
        Self {
            bucket: Bucket::overdrawable(drain_per_minute, depth),
            corrections: BinaryHeap::new(),
        }
    }

    pub fn advance(&mut self, now: Time) {
        while let Some(&Reverse((at, change))) =
            self.corrections.peek().filter(|next| next.0.0 <= now)
        {
            self.corrections.pop();
            self.bucket.advance(at);
            self.bucket.level = (self.bucket.level + i128::from(change) * PARTS).max(0);
        }
        self.bucket.advance(now);
    }

    /// At `at`, replaces a charge of `charged` by `actual`.
    pub fn correct(&mut self, at: Time, charged: u64, actual: u64) {
        if actual != charged {
            self.corrections.push(Reverse((at, difference(actual, charged))));
        }
    }
}
