//! Keeps one consumer of a shared pool from using it all.

use std::collections::BTreeMap;

use crate::counter::SettlingBucket;
use crate::units::Time;

/// A token allowance for each consumer, like `llm-token-limit` on API Management's v2 tiers.
///
/// It counts tokens really used, so calls in flight together can overshoot it.
#[derive(Clone, Debug)]
pub struct ConsumerLimits {
    tpm: u64,
    meters: BTreeMap<usize, SettlingBucket>,
}

impl ConsumerLimits {
    pub fn new(tpm: u64) -> Self {
        Self { tpm, meters: BTreeMap::new() }
    }

    fn meter(&mut self, consumer: usize) -> &mut SettlingBucket {
        self.meters.entry(consumer).or_insert_with(|| SettlingBucket::new(self.tpm, Time::MINUTE))
    }

    /// How long the consumer must wait, if its allowance is spent.
    pub fn refusal(&mut self, now: Time, consumer: usize) -> Option<Time> {
        let meter = self.meter(consumer);
        meter.advance(now);
        meter.bucket.wait_for(1)
    }

    /// Counts `tokens` against the consumer from `at` on.
    pub fn spend(&mut self, at: Time, consumer: usize, tokens: u64) {
        self.meter(consumer).correct(at, 0, tokens);
    }

    /// Returns tokens spent on a call that was then refused.
    pub fn refund(&mut self, at: Time, consumer: usize, tokens: u64) {
        self.meter(consumer).correct(at, tokens, 0);
    }
}
