//! What keeps a live run from costing or harming more than was agreed: spend caps, stop rules and a
//! ceiling on its pace. They do no I/O, and hold over every run of one command.

use std::ops::{Add, Sub};

use throttlelab_core::counter::SlidingWindow;
use throttlelab_core::units::{Time, grouped};
use throttlelab_core::wire::{Cause, Outcome, Usage};
use throttlelab_mock::catalog::Model;

use super::Stop;
use super::exchange::LiveResponse;
use super::preflight::NO_SOCKETS;
use crate::scenario::live::{SafetyLimit, SafetySettings};

/// This many 401s in a row mean that a key was changed or a token ran out.
const REFUSED_CREDENTIALS: u64 = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    pub requests: u64,
    pub tokens: u64,
    /// At Standard prices; zero where the model has none.
    pub dollars: f64,
}

impl Spend {
    pub fn of_attempt(usage: Usage, model: &Model) -> Self {
        let dollars = model.token_cost(usage).unwrap_or(0.0);
        Self { requests: 1, tokens: usage.total_tokens(), dollars }
    }

    pub fn times(self, factor: u64) -> Self {
        Self {
            requests: self.requests.saturating_mul(factor),
            tokens: self.tokens.saturating_mul(factor),
            dollars: self.dollars * factor as f64,
        }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests.saturating_add(other.requests),
            tokens: self.tokens.saturating_add(other.tokens),
            dollars: self.dollars + other.dollars,
        }
    }
}

impl Sub for Spend {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            requests: self.requests.saturating_sub(other.requests),
            tokens: self.tokens.saturating_sub(other.tokens),
            dollars: self.dollars - other.dollars,
        }
    }
}

#[derive(Debug, Default)]
pub struct SpendGuard {
    limits: SafetySettings,
    /// What is billed, and the most that attempts in flight can add.
    pub committed: Spend,
    throttled: u64,
    spillovers: u64,
    unauthorized_in_a_row: u64,
}

impl SpendGuard {
    pub fn new(limits: SafetySettings) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Whether every cap has room for the most that an attempt can cost.
    pub fn check(&self, most: Spend, has_max_tokens: bool) -> Result<(), String> {
        if !has_max_tokens && self.limits.caps_spend() {
            return Err(
                "a request has no `max_tokens`, so a cap on tokens or cost cannot be kept".into()
            );
        }
        let total = self.committed + most;
        let passed =
            |cap: Option<SafetyLimit>, used| cap.map(SafetyLimit::get).filter(|&cap| used > cap);
        if let Some(cap) = passed(self.limits.max_requests, total.requests) {
            return Err(format!("it reached the cap of {} requests (max_requests)", grouped(cap)));
        }
        if let Some(cap) = passed(self.limits.max_total_tokens, total.tokens) {
            let cap = grouped(cap);
            return Err(format!("one more request could pass {cap} tokens (max_total_tokens)"));
        }
        if let Some(cap) = self.limits.max_cost.filter(|cap| total.dollars > cap.get()) {
            return Err(format!("one more request could pass ${} (max_cost)", cap.get()));
        }
        Ok(())
    }

    /// Replaces what was set aside by what was billed, and applies the stop rules.
    pub fn settle(
        &mut self,
        most: Spend,
        response: &LiveResponse,
        model: &Model,
    ) -> Result<(), Stop> {
        let billed = match response.outcome {
            Outcome::Served => response.usage,
            _ if response.content_events > 0 || response.ran_out_of_cap() => None,
            Outcome::Unreachable | Outcome::Rejected { .. } => Some(Usage::default()),
            // A gateway's time-out leaves the model at work, as does our own.
            other => other.cause().map(|_| Usage::default()),
        };
        if let Some(usage) = billed {
            self.committed = self.committed - most + Spend::of_attempt(usage, model);
        }
        self.throttled += u64::from(response.outcome.cause().is_some());
        self.spillovers += u64::from(response.spilled);
        self.unauthorized_in_a_row =
            if response.outcome.status() == Some(401) { self.unauthorized_in_a_row + 1 } else { 0 };
        if response.out_of_sockets {
            return Err(Stop::Failed(NO_SOCKETS.to_owned()));
        }
        self.reason_to_stop(response).map(Stop::Guarded).map_or(Ok(()), Err)
    }

    fn reason_to_stop(&self, response: &LiveResponse) -> Option<String> {
        let reached = |cap: Option<SafetyLimit>, count| cap.filter(|cap| count >= cap.get());
        let floor = self.limits.min_remaining_tokens.map(SafetyLimit::get);
        if self.unauthorized_in_a_row >= REFUSED_CREDENTIALS {
            Some("the credentials are no longer accepted (HTTP 401)".to_owned())
        } else if let Some(cap) = reached(self.limits.max_throttled, self.throttled) {
            Some(format!("throttled attempts reached {cap} (max_throttled)"))
        } else if let Some(cap) = reached(self.limits.max_spillovers, self.spillovers) {
            Some(format!("spillovers reached {cap} (max_spillovers)"))
        } else {
            // Some limiters leave the remainder out exactly when it has run out.
            let spent =
                matches!(response.outcome.cause(), Some(Cause::Tokens | Cause::ReducedLimit));
            let left = response.rates.tokens.remaining.or(spent.then_some(0))?;
            let floor = floor.filter(|&floor| left < floor as i64)?;
            Some(format!(
                "{left} tokens remain, under the floor of {} (min_remaining_tokens)",
                grouped(floor)
            ))
        }
    }
}

/// Azure also counts requests over ten seconds, so a minute's worth at once would still crowd out
/// other users.
const SHORT_WINDOW: Time = Time::from_secs(10);

#[derive(Debug)]
pub struct Ceiling {
    tokens: Option<(u64, SlidingWindow)>,
    requests: Vec<SlidingWindow>,
}

impl Ceiling {
    pub fn new(limits: &SafetySettings) -> Self {
        let minute = |limit| SlidingWindow::new(limit, Time::MINUTE);
        let short = |rpm: u64| SlidingWindow::new(rpm.div_ceil(6), SHORT_WINDOW);
        let rpm = limits.max_rpm.map(|rpm| rpm.get());
        Self {
            tokens: limits.max_tpm.map(|tpm| (tpm.get(), minute(tpm.get()))),
            requests: rpm.into_iter().flat_map(|rpm| [minute(rpm), short(rpm)]).collect(),
        }
    }

    /// Counts an attempt of `tokens` and gives `None`, or gives the time to wait before asking
    /// again. The error is for an attempt that can never fit.
    pub fn admit(&mut self, now: Time, tokens: u64) -> Result<Option<Time>, String> {
        if let Some((tpm, _)) = self.tokens.as_ref().filter(|(tpm, _)| tokens > *tpm) {
            return Err(format!(
                "a request of {} tokens can never fit under {} a minute (max_tpm)",
                grouped(tokens),
                grouped(*tpm)
            ));
        }
        let wait = self.windows(tokens).filter_map(|(window, amount)| {
            window.advance(now);
            window.wait_for(amount)
        });
        let wait = wait.max();
        if wait.is_none() {
            self.windows(tokens).for_each(|(window, amount)| window.add(amount));
        }
        Ok(wait)
    }

    fn windows(&mut self, tokens: u64) -> impl Iterator<Item = (&mut SlidingWindow, u64)> {
        let by_tokens = self.tokens.iter_mut().map(move |(_, window)| (window, tokens));
        by_tokens.chain(self.requests.iter_mut().map(|window| (window, 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::live::SafetyLimit;

    #[test]
    fn tokens_wait_for_the_minute_to_pass() {
        let max_tpm = Some(SafetyLimit::clamped(1000));
        let mut ceiling = Ceiling::new(&SafetySettings { max_tpm, ..Default::default() });
        assert_eq!(ceiling.admit(Time::ZERO, 600), Ok(None));
        assert_eq!(ceiling.admit(Time::SECOND, 600), Ok(Some(Time::from_secs(59))));
        assert_eq!(ceiling.admit(Time::MINUTE, 600), Ok(None));
        assert!(ceiling.admit(Time::HOUR, 1001).is_err());
    }

    #[test]
    fn requests_are_spread_over_the_minute() {
        let max_rpm = Some(SafetyLimit::clamped(12));
        let mut ceiling = Ceiling::new(&SafetySettings { max_rpm, ..Default::default() });
        let waits = [0, 0, 4].map(|at| ceiling.admit(Time::from_secs(at), 1).unwrap());
        assert_eq!(waits, [None, None, Some(Time::from_secs(6))]);
    }
}
