//! The headers that bear on throttling, free of their spelling, which differs by year and gateway.

use crate::units::Time;

/// The `x-ratelimit-*` headers of one limit. A header that is absent or reads -1 is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Allowance {
    pub limit: Option<u64>,
    /// After this attempt's charge. Negative when a bucket is overdrawn.
    pub remaining: Option<i64>,
    /// Until the limit is whole again, which may be long after it next admits.
    pub reset: Option<Time>,
    /// `renewalperiod-`, sent only by the 2026 limiter.
    pub renewal_period: Option<Time>,
}

/// Every header of a reply that bears on throttling.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RateHeaders {
    pub tokens: Allowance,
    pub requests: Allowance,
    /// `retry-after`: whole seconds.
    pub retry_after: Option<Time>,
    /// `retry-after-ms`: whole milliseconds.
    pub retry_after_ms: Option<Time>,
    /// `azure-openai-deployment-utilization`, where 1 is 100%.
    pub utilization: Option<f32>,
    /// `x-should-retry`, which the OpenAI SDKs obey over the status.
    pub should_retry: Option<bool>,
    /// A provisioned deployment passed the attempt on, so the other headers are its spillover's.
    pub spilled: bool,
}

impl RateHeaders {
    /// The wait that the server asks for, from the finer header where both are sent.
    pub fn hint(&self) -> Option<Time> {
        self.retry_after_ms.or(self.retry_after)
    }

    /// Sets `retry-after`, rounded up so that a client who obeys it is never early.
    pub fn set_retry_after(&mut self, wait: Time) {
        self.retry_after = Some(Time::from_secs(wait.ceil_secs()));
    }

    /// Sets `retry-after-ms` and `retry-after`, both rounded up.
    pub fn set_both_hints(&mut self, wait: Time) {
        self.retry_after_ms = Some(Time::from_millis(wait.ceil_millis()));
        self.set_retry_after(wait);
    }

    /// The same headers from a service whose clock runs `speed` times faster than the client's.
    pub fn sped_up(mut self, speed: f64) -> Self {
        let shorten = |time: Time| Time::from_nanos((time.as_nanos() as f64 / speed).ceil() as u64);
        let in_seconds = |time| Time::from_secs(shorten(time).ceil_secs());
        self.retry_after = self.retry_after.map(in_seconds);
        self.retry_after_ms =
            self.retry_after_ms.map(|time| Time::from_millis(shorten(time).ceil_millis()));
        for allowance in [&mut self.tokens, &mut self.requests] {
            allowance.reset = allowance.reset.map(in_seconds);
            allowance.renewal_period = allowance.renewal_period.map(in_seconds);
        }
        self
    }
}
