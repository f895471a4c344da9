//! The sum of what was added within the last period. Limiters, clients and metrics all need it.

use std::collections::VecDeque;
use std::ops::{Add, Sub};

use crate::units::Time;

/// Past this many entries, those within a millisecond merge, which bounds memory at any rate.
const EXACT_ENTRIES: usize = 1 << 16;
/// A wait is nearly always decided by one of the oldest few entries, which saves a bisection.
const SCANNED_ENTRIES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct SlidingSum<T> {
    pub period: Time,
    /// An amount added within this of the newest entry takes that entry's time.
    resolution: Time,
    /// Each entry's time, and the running total up to it.
    entries: VecDeque<(Time, T)>,
    added: T,
    expired: T,
}

impl<T: Copy + Default + Add<Output = T> + Sub<Output = T>> SlidingSum<T> {
    pub fn new(period: Time) -> Self {
        Self { period, ..Self::default() }
    }

    pub fn with_resolution(self, resolution: Time) -> Self {
        Self { resolution, ..self }
    }

    pub fn total(&self) -> T {
        self.added - self.expired
    }

    /// Expired amounts included.
    pub fn ever_added(&self) -> T {
        self.added
    }

    /// Drops what is a whole period old, and says whether there was any.
    #[inline]
    pub fn advance(&mut self, now: Time) -> bool {
        let before = self.entries.len();
        while let Some(&(_, total)) =
            self.entries.front().filter(|(at, _)| *at + self.period <= now)
        {
            self.expired = total;
            self.entries.pop_front();
        }
        self.entries.len() < before
    }

    #[inline]
    pub fn add(&mut self, now: Time, amount: T) {
        self.added = self.added + amount;
        let crowded = self.entries.len() >= EXACT_ENTRIES;
        match self.entries.back_mut() {
            Some((at, total)) if now < *at + self.resolution => *total = self.added,
            // The later time is kept, so merging never lets a limiter admit more than its rule.
            Some(last) if crowded && last.0.ceil_millis() == now.ceil_millis() => {
                *last = (now, self.added)
            }
            _ => self.entries.push_back((now, self.added)),
        }
    }

    /// Takes back an amount that was added at `at`, unless it has expired.
    pub fn remove(&mut self, at: Time, amount: T) {
        if let Some(entry) = self.entries.partition_point(|entry| entry.0 <= at).checked_sub(1) {
            self.added = self.added - amount;
            self.entries.range_mut(entry..).for_each(|(_, total)| *total = *total - amount);
        }
    }

    /// The part of the total that was added before `time`.
    pub fn added_before(&self, time: Time) -> T {
        let last = self.entries.partition_point(|entry| entry.0 < time).checked_sub(1);
        last.map_or_else(T::default, |last| self.entries[last].1 - self.expired)
    }

    /// When the oldest amounts that are together `enough` will have expired.
    pub fn expiry_of(&self, enough: impl Fn(T) -> bool) -> Option<Time> {
        let falls_short = |entry: &(Time, T)| !enough(entry.1 - self.expired);
        let scanned =
            self.entries.iter().take(SCANNED_ENTRIES).position(|entry| !falls_short(entry));
        let index = scanned.unwrap_or_else(|| self.entries.partition_point(falls_short));
        self.entries.get(index).map(|entry| entry.0 + self.period)
    }

    pub fn last_expiry(&self) -> Option<Time> {
        self.entries.back().map(|entry| entry.0 + self.period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_at_any_rate() {
        let mut sum = SlidingSum::new(Time::MINUTE);
        (0..1_000_000).for_each(|micros| sum.add(Time::from_nanos(micros * 1000), 1_u64));
        assert_eq!(sum.total(), 1_000_000);
        assert!(sum.entries.len() <= EXACT_ENTRIES + 1000);
    }
}
