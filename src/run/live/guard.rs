//! What keeps a live run from costing or harming more than was agreed: spend caps and stop rules.
//! They do no I/O, and hold over every run of one command.

use std::ops::{Add, Sub};

use throttlelab_core::units::grouped;
use throttlelab_core::wire::{Cause, Outcome, Usage};
use throttlelab_mock::catalog::Model;

use super::Stop;
use super::preflight::NO_SOCKETS;
use super::response::{Bill, LiveResponse};
use crate::scenario::{SafetyLimit, SafetySettings};

/// This many 401s in a row mean that a key was changed or a token ran out.
const REFUSED_CREDENTIALS: u64 = 5;
const CLIENT_ERRORS: u64 = 50;
/// Sums of the same prices differ by this share with their order.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    pub requests: u64,
    pub tokens: u64,
    /// At Standard prices; zero where the model has none.
    pub dollars: f64,
}

impl Spend {
    pub fn of_attempt(usage: Usage, model: &Model) -> Self {
        let dollars = model.request_cost(usage).unwrap_or(0.0);
        Self { requests: 1, tokens: usage.total_tokens(), dollars }
    }

    /// The larger of each part.
    pub fn max(self, other: Self) -> Self {
        Self {
            requests: self.requests.max(other.requests),
            tokens: self.tokens.max(other.tokens),
            dollars: self.dollars.max(other.dollars),
        }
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
    /// The estimate that the user agreed to.
    pub agreed: Option<Spend>,
    client_errors_in_a_row: u64,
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
        let is_within = |agreed: Spend| {
            total.requests <= agreed.requests
                && total.tokens <= agreed.tokens
                && total.dollars <= agreed.dollars * (1.0 + ROUNDING)
        };
        match self.agreed.filter(|&agreed| !is_within(agreed)) {
            Some(Spend { requests, tokens, .. }) => Err(format!(
                "one more request could pass the estimate that was agreed to ({} requests, {} tokens); to allow more, set --max-cost, or for `concurrent` users --max-requests",
                grouped(requests),
                grouped(tokens)
            )),
            None => Ok(()),
        }
    }

    /// Applies the stop rules. What was set aside is released only by a believable bill for a whole
    /// reply, or by a plain refusal.
    pub fn settle(
        &mut self,
        most: Spend,
        response: &LiveResponse,
        model: &Model,
    ) -> Result<(), Stop> {
        let is_final = !response.bill.is_estimated
            && (response.outcome.cause().is_some()
                || matches!(
                    response.outcome,
                    Outcome::Served | Outcome::Unreachable | Outcome::Rejected { .. }
                ));
        let Bill { usage, prompt_sent, .. } = response.bill;
        let billed = Spend::of_attempt(
            Usage { prompt_tokens: usage.prompt_tokens.max(prompt_sent), ..usage },
            model,
        );
        self.committed = self.committed - most + if is_final { billed } else { billed.max(most) };
        if response.outcome == Outcome::Served {
            self.client_errors_in_a_row = 0;
        }
        self.client_errors_in_a_row += u64::from(response.is_client_error());
        self.throttled += u64::from(response.outcome.cause().is_some());
        self.spillovers += u64::from(response.rates.spilled);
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
        let most_errors = self.limits.max_client_errors.map_or(CLIENT_ERRORS, SafetyLimit::get);
        if self.unauthorized_in_a_row >= REFUSED_CREDENTIALS {
            Some("the credentials are no longer accepted (HTTP 401)".to_owned())
        } else if self.client_errors_in_a_row >= most_errors {
            Some(format!(
                "{most_errors} attempts in a row were rejected, or not answered by the API (max_client_errors); the report's errors say why"
            ))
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
