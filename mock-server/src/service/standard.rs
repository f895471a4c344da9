//! The Standard limiter: one mechanism, of which every profile is a setting.

use std::collections::VecDeque;

use super::exchange::{Decision, Gauge};
use super::profile::Profile;
use super::standard_rules::{CountedRefusals, Counting, StandardRules};
use crate::counter::{Bucket, Counter, FixedWindow, SlidingWindow};
use crate::units::Time;
use crate::wire::{Allowance, Cause, RateHeaders};

#[derive(Clone, Debug)]
pub(super) struct StandardLimiter {
    pub rules: StandardRules,
    /// Whether replies have `x-ratelimit-*` headers, and not only hints.
    pub states_allowances: bool,
    /// `rules.tpm`, or less during a temporary reduction.
    token_limit: u64,
    tokens: Counter,
    /// Fixed counting has a counter for the minute as well as for the short window.
    minute_requests: Option<Counter>,
    window_requests: Counter,
    phase: Time,
    now: Time,
    /// The last minute's admissions and their charges. Kept only where the limiter is to change.
    admitted: Option<VecDeque<(Time, u64)>>,
}

impl StandardLimiter {
    pub fn new(rules: StandardRules, phase: Time) -> Self {
        let fixed = |limit, period| Counter::Fixed(FixedWindow::new(limit, period, phase));
        let sliding = |limit, period| Counter::Sliding(SlidingWindow::new(limit, period));
        Self {
            rules,
            states_allowances: true,
            phase,
            now: Time::ZERO,
            admitted: None,
            token_limit: rules.tpm,
            tokens: match rules.token_counting {
                Counting::Fixed => fixed(rules.tpm, Time::MINUTE),
                Counting::Sliding => sliding(rules.tpm, Time::MINUTE),
                Counting::Bucket => {
                    Counter::Bucket(Bucket::overdrawable(rules.tpm, rules.bucket_depth))
                }
            },
            minute_requests: (rules.request_counting == Counting::Fixed)
                .then(|| fixed(rules.rpm, Time::MINUTE)),
            window_requests: match rules.request_counting {
                Counting::Fixed => fixed(rules.requests_per_window, rules.rpm_window),
                Counting::Sliding => sliding(rules.requests_per_window, rules.rpm_window),
                Counting::Bucket => Counter::Bucket(Bucket::strict(rules.rpm, rules.rpm_window)),
            },
        }
    }

    /// In the order in which they are checked.
    fn request_counters(&mut self) -> impl Iterator<Item = &mut Counter> {
        self.minute_requests.iter_mut().chain([&mut self.window_requests])
    }

    pub fn prepare_for_change(&mut self) {
        self.admitted.get_or_insert_default();
    }

    /// What was admitted in the last minute counts under the new rules, as in the one recorded change.
    pub fn change_to(&mut self, rules: StandardRules) {
        if rules == self.rules {
            return;
        }
        let old = std::mem::replace(self, Self::new(rules, self.phase));
        self.states_allowances = old.states_allowances;
        self.prepare_for_change();
        for (at, charge) in old.admitted.into_iter().flatten() {
            self.advance(at);
            self.count_admission(charge);
        }
        self.advance(old.now);
        self.set_token_limit(old.token_limit);
    }

    pub fn advance(&mut self, now: Time) {
        self.now = now;
        self.tokens.advance(now);
        self.request_counters().for_each(|counter| counter.advance(now));
    }

    pub fn reduce_to(&mut self, share: f64) {
        self.set_token_limit(((self.rules.tpm as f64 * share).round() as u64).max(1));
    }

    fn set_token_limit(&mut self, limit: u64) {
        self.token_limit = limit;
        self.tokens.set_limit(limit);
    }

    pub fn admit(&mut self, charge: u64) -> Decision {
        let refusal = self.refusal(charge);
        match refusal {
            None => self.count_admission(charge),
            Some((Cause::Requests, _)) => {
                self.count_failure();
                if self.rules.charges_refusals && self.tokens.wait_for(charge).is_none() {
                    self.tokens.add(charge);
                }
            }
            Some(_) if self.rules.counted_refusals == CountedRefusals::None => {}
            Some(_) => self.count_request(),
        }
        Decision { refusal: refusal.map(|(cause, _)| cause), headers: self.headers(refusal) }
    }

    /// Counts an attempt that something other than the token limit refused.
    pub fn count_failure(&mut self) {
        if self.rules.counted_refusals == CountedRefusals::All {
            self.count_request();
        }
    }

    fn count_admission(&mut self, charge: u64) {
        self.tokens.add(charge);
        self.count_request();
        if let Some(admitted) = &mut self.admitted {
            admitted.drain(..admitted.partition_point(|&(at, _)| at + Time::MINUTE <= self.now));
            admitted.push_back((self.now, charge));
        }
    }

    fn count_request(&mut self) {
        self.request_counters().for_each(|counter| counter.add(1));
    }

    fn refusal(&mut self, charge: u64) -> Option<(Cause, Time)> {
        if let Some(wait) = self.request_counters().find_map(|counter| counter.wait_for(1)) {
            return Some((Cause::Requests, wait));
        }
        if charge > self.rules.tpm {
            let hint = self.rules.oversized_hint.unwrap_or_else(|| self.tokens.until_empty());
            return Some((Cause::Oversized, hint));
        }
        let cause =
            if self.token_limit < self.rules.tpm { Cause::ReducedLimit } else { Cause::Tokens };
        self.tokens.wait_for(charge).map(|wait| (cause, wait))
    }

    pub fn gauge(&self) -> Gauge {
        let minute = self.minute_requests.as_ref().map_or(0.0, Counter::level);
        let requests = self.window_requests.level().max(minute);
        Gauge { tokens: self.tokens.level(), requests, token_limit: self.token_limit }
    }

    fn headers(&self, refusal: Option<(Cause, Time)>) -> RateHeaders {
        let mut headers = RateHeaders::default();
        if self.states_allowances {
            let requests = self.minute_requests.as_ref().unwrap_or(&self.window_requests);
            headers.tokens = self.allowance(&self.tokens, self.token_limit);
            headers.requests = self.allowance(requests, self.rules.rpm);
        }
        let Some((cause, wait)) = refusal else { return headers };
        match self.rules.limiter {
            Profile::Documented => headers.set_both_hints(wait),
            Profile::Observed2026 => {
                headers.set_both_hints(wait);
                if cause == Cause::Oversized {
                    headers.retry_after = headers.retry_after.max(Some(Time::SECOND));
                    headers.tokens.remaining = Some(0);
                    headers.tokens.reset = Some(Time::ZERO);
                }
            }
            // These send a reset only when they refuse, and then leave remainders out.
            Profile::Observed2024 | Profile::Observed2025 => {
                headers.set_retry_after(wait);
                headers.tokens.remaining = None;
                if cause == Cause::Requests || self.rules.limiter == Profile::Observed2024 {
                    headers.requests.remaining = None;
                }
                let RateHeaders { requests, tokens, retry_after, .. } = &mut headers;
                let refusing = if cause == Cause::Requests { requests } else { tokens };
                refusing.reset = *retry_after;
            }
        }
        headers
    }

    fn allowance(&self, counter: &Counter, limit: u64) -> Allowance {
        let remaining = Some(counter.remaining().max(0));
        let floored = Allowance { limit: Some(limit), remaining, ..Allowance::default() };
        match self.rules.limiter {
            Profile::Documented => Allowance {
                reset: Some(Time::from_secs(counter.until_empty().ceil_secs())),
                ..floored
            },
            Profile::Observed2024 => Allowance { limit: None, ..floored },
            Profile::Observed2025 => floored,
            Profile::Observed2026 => Allowance {
                limit: Some(limit),
                // On the wire -1 means unknown, so the smallest overdraft reads 0.
                remaining: Some(counter.remaining()).map(|left| if left == -1 { 0 } else { left }),
                reset: Some(Time::from_secs(counter.until_empty().floor_secs())),
                renewal_period: Some(Time::MINUTE),
            },
        }
    }
}
