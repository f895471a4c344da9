//! The windows that Standard deployments count in: fixed, as Microsoft documents them, and sliding,
//! as they were recorded in 2024 and 2025.

use std::num::Wrapping;

use super::sum::SlidingSum;
use crate::units::{Time, difference};

/// A count cleared every period. It refuses once the limit is reached, so the amount that crosses
/// the limit is admitted.
#[derive(Clone, Debug)]
pub struct FixedWindow {
    limit: u64,
    period: Time,
    used: u64,
    now: Time,
    clears_at: Time,
}

impl FixedWindow {
    /// Time zero falls `phase` into a window.
    pub fn new(limit: u64, period: Time, phase: Time) -> Self {
        let clears_at = period - Time::from_nanos(phase.as_nanos() % period.as_nanos());
        Self { limit, period, used: 0, now: Time::ZERO, clears_at }
    }

    pub fn advance(&mut self, now: Time) {
        self.now = now;
        if now >= self.clears_at {
            let windows_passed = (now - self.clears_at).as_nanos() / self.period.as_nanos() + 1;
            self.clears_at += self.period * windows_passed;
            self.used = 0;
        }
    }

    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
    }

    pub fn wait_for(&self, _amount: u64) -> Option<Time> {
        (self.used >= self.limit).then(|| self.until_empty())
    }

    pub fn add(&mut self, amount: u64) {
        self.used = self.used.saturating_add(amount);
    }

    pub fn remaining(&self) -> i64 {
        difference(self.limit, self.used)
    }

    pub fn until_empty(&self) -> Time {
        self.clears_at - self.now
    }

    pub fn level(&self) -> f64 {
        self.used as f64 / self.limit as f64
    }
}

/// Each amount returns one period after it was added. An amount that does not fit is refused.
#[derive(Clone, Debug)]
pub struct SlidingWindow {
    limit: u64,
    now: Time,
    /// Running totals wrap, since a server may run for years.
    sum: SlidingSum<Wrapping<u64>>,
}

impl SlidingWindow {
    pub fn new(limit: u64, period: Time) -> Self {
        Self { limit, now: Time::ZERO, sum: SlidingSum::new(period) }
    }

    pub fn used(&self) -> u64 {
        self.sum.total().0
    }

    pub fn advance(&mut self, now: Time) {
        self.now = now;
        self.sum.advance(now);
    }

    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
    }

    pub fn wait_for(&self, amount: u64) -> Option<Time> {
        let excess = self.used().saturating_add(amount).saturating_sub(self.limit);
        let fits_at = || self.sum.expiry_of(|returned| returned.0 >= excess);
        (excess > 0).then(|| fits_at().map_or(self.sum.period, |at| at - self.now))
    }

    pub fn add(&mut self, amount: u64) {
        self.sum.add(self.now, Wrapping(amount));
    }

    pub fn remaining(&self) -> i64 {
        difference(self.limit, self.used())
    }

    pub fn until_empty(&self) -> Time {
        self.sum.last_expiry().unwrap_or_default() - self.now
    }

    pub fn level(&self) -> f64 {
        self.used() as f64 / self.limit as f64
    }
}
