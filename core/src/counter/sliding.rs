//! The limit that Standard deployments were recorded with in 2024 and 2025.

use std::num::Wrapping;

use super::sum::SlidingSum;
use crate::units::{Time, difference};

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
