//! The three ways of counting that every limiter is built from. All arithmetic is exact.

mod bucket;
mod sum;
mod window;

pub use bucket::{Bucket, SettlingBucket};
pub use sum::SlidingSum;
pub use window::{FixedWindow, SlidingWindow};

use crate::units::Time;

/// Call [`Counter::advance`] first; the other methods speak of that instant.
#[derive(Clone, Debug)]
pub enum Counter {
    Fixed(FixedWindow),
    Sliding(SlidingWindow),
    Bucket(Bucket),
}

macro_rules! each {
    ($counter:expr, $inner:ident => $call:expr) => {
        match $counter {
            Counter::Fixed($inner) => $call,
            Counter::Sliding($inner) => $call,
            Counter::Bucket($inner) => $call,
        }
    };
}

impl Counter {
    pub fn advance(&mut self, now: Time) {
        each!(self, counter => counter.advance(now));
    }

    pub fn set_limit(&mut self, limit: u64) {
        each!(self, counter => counter.set_limit(limit));
    }

    /// `None` if `amount` is admitted now, else how long until it would be.
    pub fn wait_for(&self, amount: u64) -> Option<Time> {
        each!(self, counter => counter.wait_for(amount))
    }

    pub fn add(&mut self, amount: u64) {
        each!(self, counter => counter.add(amount));
    }

    /// Negative when overdrawn.
    pub fn remaining(&self) -> i64 {
        each!(self, counter => counter.remaining())
    }

    pub fn until_empty(&self) -> Time {
        each!(self, counter => counter.until_empty())
    }

    /// How full it is, where 1 is the limit.
    pub fn level(&self) -> f64 {
        each!(self, counter => counter.level())
    }
}
