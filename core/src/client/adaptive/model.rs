//! Joins what is known of a deployment's limits, since a request must fit them all at once.

use std::borrow::Cow;

use slab::Slab;

use super::arrival_rates::CompetingLoad;
use super::learned::Learned;
use super::slow_start::SlowStart;
use super::tracker::{Checkpoint, Tracker};
use crate::client::request::{ChargeEstimate, Response};
use crate::units::Time;
use crate::wire::{Cause, Outcome, RateHeaders, signals_oversized};

const ONE_REQUEST: ChargeEstimate = ChargeEstimate { prompt: 1.0, cap: 0.0 };
/// Azure counts requests over this or over one second, and no header says which.
const SHORT_WINDOW: Time = Time::from_secs(10);
/// What a refusal showed of that window is tested again after this, as the limiter may have changed.
const SHORT_WINDOW_MEMORY: Time = Time::from_secs(600);
/// The pause after a refusal with no usable hint. It doubles while refusals go on.
const FIRST_PAUSE: Time = Time::from_millis(250);
/// Where the OpenAI SDKs' backoff stops growing too.
const LONGEST_UNHINTED_PAUSE: Time = Time::from_secs(8);
/// No limit lasts beyond a minute, so a hint this long is about the request, not the deployment.
const LONGEST_LIMIT_HINT: Time = Time::from_secs(120);
/// Nothing signals that competing load has faded, so a request held for it is looked at this often.
const RECHECK: Time = Time::from_millis(500);

#[derive(Clone, Copy, Debug)]
struct InFlight {
    /// With its cap, even where `tokens` leaves that out.
    estimate: ChargeEstimate,
    tokens: Checkpoint,
    requests: Checkpoint,
    short_window: Checkpoint,
    headers_read: bool,
}

/// How a deployment counts what it is sent, as far as its replies have shown.
#[derive(Clone, Copy, Debug)]
pub struct Charging {
    pub counts_cap: bool,
    /// As on PTU, where cached tokens are free and output costs several times the prompt.
    pub is_by_usage: bool,
    /// A request must fit whole, so even a client that is blind to size gets more small ones in.
    pub favours_small: bool,
    /// The token limit over the request limit. Zero while either is unknown.
    pub tokens_a_request: f64,
}

#[derive(Clone, Debug)]
pub struct LimiterModel {
    /// Without this it only follows the headers.
    adapts: bool,
    tokens: Tracker,
    requests: Tracker,
    /// The request window of 1 or 10 s, which the headers of a per-minute counter do not show.
    short_window: Tracker,
    short_window_refused_at: Option<Time>,
    is_by_usage: bool,
    slow_start: SlowStart,
    paused_until: Time,
    /// When the last pause began. Refusals of attempts sent before then say nothing new.
    paused_at: Option<Time>,
    /// The pause for the next refusal that has no hint.
    unhinted_pause: Time,
    in_flight: Slab<InFlight>,
}

impl LimiterModel {
    pub fn new(adapts: bool) -> Self {
        Self {
            adapts,
            tokens: Tracker::new(Time::MINUTE),
            // The limiter that states no limit counts requests over 10 s.
            requests: Tracker::new(SHORT_WINDOW),
            short_window: Tracker::new(SHORT_WINDOW),
            short_window_refused_at: None,
            is_by_usage: false,
            slow_start: SlowStart::default(),
            paused_until: Time::ZERO,
            paused_at: None,
            unhinted_pause: FIRST_PAUSE,
            in_flight: Slab::new(),
        }
    }

    pub fn counts_cap(&self) -> bool {
        self.tokens.cost.counts_cap()
    }

    pub fn learned(&mut self, now: Time) -> Learned {
        self.advance(now);
        let (tokens, requests) = (self.tokens.learned(), self.requests.learned());
        Learned { tokens, requests, charges_cap: self.tokens.cost.charges_cap() }
    }

    pub fn charging(&self) -> Charging {
        let ratio = self.tokens.per_second() / self.requests.per_second();
        let tokens_a_request = if ratio.is_finite() { ratio } else { 0.0 };
        Charging {
            counts_cap: self.counts_cap(),
            is_by_usage: self.is_by_usage,
            favours_small: self.tokens.is_sliding(),
            tokens_a_request,
        }
    }

    fn advance(&mut self, now: Time) {
        for tracker in [&mut self.tokens, &mut self.requests, &mut self.short_window] {
            // What a guess held back must not all go at once.
            if now >= tracker.limit.expiry() {
                self.slow_start.restart_at(now.max(self.paused_until));
            }
            tracker.advance(now);
        }
    }

    fn fits_only_if_cap_is_free(&self, estimate: ChargeEstimate) -> bool {
        let limit = &self.tokens.limit;
        limit.is_below(estimate.charge(true)) && !limit.is_below(estimate.prompt)
    }

    /// What a request is charged if it is admitted at all.
    fn if_admitted(&self, estimate: ChargeEstimate) -> ChargeEstimate {
        let cap = if self.fits_only_if_cap_is_free(estimate) { 0.0 } else { estimate.cap };
        ChargeEstimate { cap, ..estimate }
    }

    pub fn is_oversized(&self, now: Time, estimate: ChargeEstimate) -> bool {
        self.adapts && self.tokens.limit.is_surely_below(now, self.tokens.cost.least(estimate))
    }

    /// When to send, or to ask again. `None`: the request is larger than the whole limit.
    pub fn ready_at(
        &mut self,
        now: Time,
        estimate: ChargeEstimate,
        competing: CompetingLoad,
    ) -> Option<Time> {
        self.advance(now);
        if self.is_oversized(now, estimate) {
            return None;
        }
        let estimate = self.if_admitted(estimate);
        let fits = self.tokens.ready_at(estimate).max(self.requests.ready_at(ONE_REQUEST));
        if !self.adapts {
            return Some(fits);
        }
        let ready = fits
            .max(self.short_window.ready_at(ONE_REQUEST))
            .max(self.paused_until)
            .max(self.slow_start.ready_at());
        let is_held = ready <= now && !self.tokens.can_spare(estimate, competing);
        Some(if is_held { now + RECHECK } else { ready })
    }

    /// Returns the number by which the attempt is known from here on.
    pub fn on_send(&mut self, now: Time, estimate: ChargeEstimate) -> usize {
        self.advance(now);
        self.slow_start.on_send(now, self.tokens.limit.is_known());
        if self.in_flight.capacity() == 0 {
            // A run may have a million clients, each with one attempt at a time.
            self.in_flight.reserve_exact(1);
        }
        self.in_flight.insert(InFlight {
            estimate,
            tokens: self.tokens.spend(self.if_admitted(estimate)),
            requests: self.requests.spend(ONE_REQUEST),
            short_window: self.short_window.spend(ONE_REQUEST),
            headers_read: false,
        })
    }

    /// For an attempt that was admitted.
    pub fn on_headers(&mut self, now: Time, attempt: usize, headers: &RateHeaders) {
        self.advance(now);
        self.in_flight[attempt].headers_read = true;
        let sent = self.in_flight[attempt];
        self.settle(&sent, Outcome::Served, &own_headers(headers));
    }

    /// Returns whether the request is too large ever to be admitted.
    pub fn on_end(&mut self, now: Time, attempt: usize, response: &Response) -> bool {
        self.advance(now);
        let (sent, Response { outcome, headers, .. }) = (self.in_flight.remove(attempt), *response);
        let is_full_behind = headers.spilled && outcome.status() == Some(429);
        let outcome = if is_full_behind { Outcome::Throttled(Cause::Utilization) } else { outcome };
        let headers = &*own_headers(headers);
        if !sent.headers_read {
            self.settle(&sent, outcome, headers);
        }
        if outcome == Outcome::Served {
            self.unhinted_pause = FIRST_PAUSE;
        }
        let cause = outcome.cause().map(Cause::as_worded);
        let Some(cause) = cause.filter(|&cause| self.adapts && cause != Cause::Capacity) else {
            return false;
        };
        let hangs_on_cap = self.fits_only_if_cap_is_free(sent.estimate);
        // With no room left for its prompt either, the refusal says nothing of the cap.
        let is_cap_to_blame = self.tokens.cost.charges_cap() == Some(true)
            || headers.tokens.remaining.is_some_and(|left| left as f64 >= sent.estimate.prompt);
        let oversized = signals_oversized(&headers.tokens, headers.hint())
            || headers.hint() > Some(LONGEST_LIMIT_HINT)
            || self.tokens.limit.is_below(sent.estimate.prompt)
            || (hangs_on_cap && is_cap_to_blame);
        if oversized && cause != Cause::Requests {
            if hangs_on_cap {
                self.tokens.cost.settle_cap(true);
            }
            return true;
        }
        // A refusal inside a stream may be bad luck, not our limit, so it delays only its request.
        if outcome.status() == Some(429)
            && self.paused_at.is_none_or(|paused| sent.tokens.at >= paused)
        {
            self.back_off(now, cause, usable_hint(headers));
        }
        false
    }

    /// Takes back what the attempt was not charged, and reads its headers.
    fn settle(&mut self, sent: &InFlight, outcome: Outcome, headers: &RateHeaders) {
        let cause = outcome.cause();
        // A Standard limiter charges for a 400 and says so. What comes without headers never reached one.
        let was_turned_away = cause.is_none()
            && matches!(outcome.status(), Some(300..500))
            && headers.tokens.remaining.is_none();
        let counted =
            outcome != Outcome::Unreachable && cause != Some(Cause::Requests) && !was_turned_away;
        self.is_by_usage = headers.tokens.remaining.is_none()
            && (self.is_by_usage
                || headers.utilization.is_some()
                || cause == Some(Cause::Utilization));
        let charged = counted && cause.is_none() && outcome.status() < Some(500);
        if !charged {
            self.tokens.refund(&sent.tokens);
        }
        if !counted {
            self.requests.refund(&sent.requests);
            self.short_window.refund(&sent.short_window);
        }
        // Such a refusal reports an empty limit, however much is left.
        if !signals_oversized(&headers.tokens, None) {
            self.tokens.observe(&sent.tokens, &headers.tokens, charged);
        }
        // A counter that lets the crossing request in is left at zero, whatever it charged.
        if charged
            && headers.tokens.remaining > Some(0)
            && self.fits_only_if_cap_is_free(sent.estimate)
        {
            self.tokens.cost.settle_cap(false);
        }
        self.requests.observe(&sent.requests, &headers.requests, counted);
        if self
            .short_window_refused_at
            .take_if(|at| sent.requests.at > *at + SHORT_WINDOW_MEMORY)
            .is_some()
        {
            self.short_window = Tracker::new(SHORT_WINDOW);
        }
        if self.requests.is_fixed() || self.short_window_refused_at.is_some() {
            self.short_window.mirror(&self.requests);
        } else {
            self.short_window.forget_limit();
        }
    }

    fn back_off(&mut self, now: Time, cause: Cause, hint: Option<Time>) {
        // With room in the minute's count, it was the short window that refused.
        if cause == Cause::Requests && self.requests.has_room() {
            let window_has_room =
                !self.short_window.limit.is_known() || self.short_window.has_room();
            if self.requests.is_fixed() && window_has_room && hint <= Some(Time::SECOND) {
                self.short_window = Tracker::new(Time::SECOND);
            }
            self.short_window.mirror(&self.requests);
            self.short_window_refused_at = Some(now);
        }
        let refusing = if cause == Cause::Requests { &mut self.requests } else { &mut self.tokens };
        refusing.guess_from_refusal(hint.filter(|_| cause == Cause::Utilization));
        self.paused_until = now + hint.unwrap_or(self.unhinted_pause).min(Time::MINUTE);
        self.paused_at = Some(now);
        self.unhinted_pause = (self.unhinted_pause * 2).min(LONGEST_UNHINTED_PAUSE);
        self.slow_start.restart_at(self.paused_until);
    }
}

/// A spilled reply has the limits of the spillover, which takes only what the PTU do not. The two
/// together are learned as PTU alone are, from refusals.
fn own_headers(headers: &RateHeaders) -> Cow<'_, RateHeaders> {
    match headers.spilled {
        true => Cow::Owned(RateHeaders { utilization: Some(1.0), ..RateHeaders::default() }),
        false => Cow::Borrowed(headers),
    }
}

/// Azure has sent zero, and a number of seconds in `retry-after-ms` with no `retry-after` beside it.
fn usable_hint(headers: &RateHeaders) -> Option<Time> {
    let may_be_seconds =
        |hint: &Time| headers.retry_after.is_none() && *hint * 1000 <= LONGEST_LIMIT_HINT;
    headers.hint().filter(|hint| !hint.is_zero() && !may_be_seconds(hint))
}
