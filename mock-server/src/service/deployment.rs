//! Joins a limiter, latency and faults, since the order in which they act decides the charge.

use rand::RngExt;

use super::exchange::{Attempt, Charge, Decision, Gauge, Reply};
use super::fault::{Background, Fault, FaultKind, Incidents};
use super::latency::Latency;
use super::profile::Profile;
use super::provisioned::ProvisionedLimiter;
use super::settings::{Capacity, DeploymentSettings, HardLimits, Rules};
use super::standard::StandardLimiter;
use crate::random::{Rng, Seed};
use crate::units::{Factor, Time};
use crate::wire::{Cause, Outcome, RateHeaders};

const DEFAULT_STALL: Time = Time::from_secs(600);
const DEFAULT_SLOWDOWN: f64 = 5.0;

#[derive(Clone, Debug)]
enum Limiter {
    Standard(StandardLimiter),
    Provisioned(ProvisionedLimiter),
    None,
}

impl Limiter {
    fn advance(&mut self, now: Time) {
        match self {
            Self::Standard(limiter) => limiter.advance(now),
            Self::Provisioned(limiter) => limiter.meter.advance(now),
            Self::None => {}
        }
    }

    fn reduce_to(&mut self, share: f64) {
        match self {
            Self::Standard(limiter) => limiter.reduce_to(share),
            Self::Provisioned(limiter) => limiter.reduce_to(share),
            Self::None => {}
        }
    }

    fn charge(&self, attempt: &Attempt) -> Charge {
        match self {
            Self::Standard(limiter) => limiter.rules.charge(attempt),
            Self::Provisioned(limiter) => limiter.rules.charge(attempt),
            Self::None => Charge::default(),
        }
    }

    fn admit(&mut self, charge: u64) -> Decision {
        match self {
            Self::Standard(limiter) => limiter.admit(charge),
            Self::Provisioned(limiter) => limiter.admit(charge),
            Self::None => Decision { refusal: None, headers: RateHeaders::default() },
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Deployment {
    index: usize,
    /// As configured. A fault can give the limiter others.
    rules: Option<Rules>,
    limiter: Limiter,
    latency: Latency,
    hard_limits: HardLimits,
    pub incidents: Incidents,
    latency_rng: Rng,
}

impl Deployment {
    pub fn new(index: usize, settings: &DeploymentSettings, seed: Seed) -> Self {
        let seed = seed.of("deployment").of(&settings.name);
        let phase = match &settings.capacity {
            Capacity::Standard(standard) => standard.window_phase,
            _ => None,
        };
        let drawn_phase = || Time::MINUTE.scaled(seed.of("window phase").rng().random());
        let rules = settings.rules();
        Self {
            index,
            rules,
            limiter: match rules {
                Some(Rules::Standard(rules)) => Limiter::Standard(StandardLimiter::new(
                    rules,
                    phase.unwrap_or_else(drawn_phase),
                )),
                Some(Rules::Provisioned(rules)) => {
                    Limiter::Provisioned(ProvisionedLimiter::new(rules))
                }
                None => Limiter::None,
            },
            latency: settings.latency,
            hard_limits: settings.hard_limits(),
            incidents: Incidents::new(seed.of("faults").rng()),
            latency_rng: seed.of("latency").rng(),
        }
    }

    pub fn advance(&mut self, now: Time) {
        while let Some((at, event)) = self.incidents.take_background(now) {
            self.limiter.advance(at);
            match event {
                Background::LimitShare(share) => self.limiter.reduce_to(share),
                Background::Limiter(profile) => self.change_limiter(profile),
                Background::OtherRequest { tokens } => _ = self.limiter.admit(tokens),
            }
        }
        self.limiter.advance(now);
    }

    fn change_limiter(&mut self, profile: Option<Profile>) {
        if let (Limiter::Standard(limiter), Some(Rules::Standard(own))) =
            (&mut self.limiter, self.rules)
        {
            limiter.change_to(profile.map_or(own, |profile| own.under(profile)));
        }
    }

    pub fn profile(&self) -> Option<Profile> {
        let Limiter::Standard(limiter) = &self.limiter else { return None };
        Some(limiter.rules.limiter)
    }

    pub fn omit_allowances(&mut self) {
        if let Limiter::Standard(limiter) = &mut self.limiter {
            limiter.states_allowances = false;
        }
    }

    pub fn prepare_for_limiter_change(&mut self) {
        if let Limiter::Standard(limiter) = &mut self.limiter {
            limiter.prepare_for_change();
        }
    }

    pub fn start_fault(&mut self, now: Time, fault: Fault) {
        self.advance(now);
        if fault.limiter.is_some() {
            self.prepare_for_limiter_change();
        }
        self.incidents.add(now, fault.delayed(now));
    }

    pub fn end_faults(&mut self, now: Time) {
        self.advance(now);
        self.incidents.clear();
        self.limiter.reduce_to(1.0);
        self.change_limiter(None);
    }

    pub fn gauge(&self) -> Gauge {
        match &self.limiter {
            Limiter::Standard(limiter) => limiter.gauge(),
            Limiter::Provisioned(limiter) => limiter.gauge(),
            Limiter::None => Gauge::default(),
        }
    }

    pub fn answer(&mut self, now: Time, attempt: &Attempt) -> Reply {
        self.advance(now);
        let mut reply = match self.fail_by_fault(now, attempt) {
            Some(reply) => reply,
            None => self.pass_limiter(now, attempt),
        };
        if let Some(fault) =
            self.incidents.strike(now, &[FaultKind::MissingHeaders, FaultKind::UnknownHeaders])
        {
            reply.headers = RateHeaders::default();
            reply.headers_read_minus_one = fault.kind == FaultKind::UnknownHeaders;
        }
        if let Some(hint) = reply.headers.hint()
            && self.incidents.strike(now, &[FaultKind::SecondsInRetryAfterMs]).is_some()
        {
            reply.headers.retry_after_ms = Some(Time::from_millis(hint.ceil_secs()));
            reply.headers.retry_after = None;
        }
        reply.limiter = self.profile();
        reply
    }

    fn fail_by_fault(&mut self, now: Time, attempt: &Attempt) -> Option<Reply> {
        const KINDS: &[FaultKind] =
            &[FaultKind::Capacity, FaultKind::ServerError, FaultKind::StreamRefusal];
        let fault = self.incidents.strike(now, if attempt.stream { KINDS } else { &KINDS[..2] })?;
        let outcome = match (fault.kind, &self.limiter) {
            (FaultKind::Capacity, _) => Outcome::Throttled(Cause::Capacity),
            (FaultKind::ServerError, _) => Outcome::ServerError {
                status: fault.status.map_or(503, |status| status.get() as u16),
            },
            (_, Limiter::Provisioned(_)) => Outcome::ThrottledInStream(Cause::Utilization),
            _ => Outcome::ThrottledInStream(Cause::Tokens),
        };
        if let Limiter::Standard(limiter) = &mut self.limiter {
            limiter.count_failure();
        }
        let mut headers = RateHeaders::default();
        if let Some(hint) = fault.hint {
            headers.set_both_hints(hint);
        }
        let after = self.latency.round_trip + fault.delay.unwrap_or_default();
        Some(Reply::empty(outcome, self.index, headers, after))
    }

    fn pass_limiter(&mut self, now: Time, attempt: &Attempt) -> Reply {
        let (index, round_trip) = (self.index, self.latency.round_trip);
        let empty = |outcome, headers| Reply::empty(outcome, index, headers, round_trip);
        let rejection = self.hard_limits.rejection(attempt);
        // Standard was seen to charge for a 400, so only PTU turns it away before the limiter.
        if let (Some(outcome), Limiter::Provisioned(_)) = (rejection, &self.limiter) {
            return empty(outcome, RateHeaders::default());
        }
        let charge = self.limiter.charge(attempt);
        let Decision { refusal, headers } = self.limiter.admit(charge.tokens);
        if let Some(cause) = refusal {
            return empty(Outcome::Throttled(cause), headers);
        }
        let mut reply = Reply { charge, ..empty(rejection.unwrap_or(Outcome::Served), headers) };
        if rejection.is_none() {
            self.generate(now, attempt, &mut reply);
        }
        reply
    }

    fn generate(&mut self, now: Time, attempt: &Attempt, reply: &mut Reply) {
        let slow = self.incidents.strike(now, &[FaultKind::Slow]);
        let slowdown = slow.map_or(1.0, |slow| {
            slow.factor
                .map_or(if slow.delay.is_some() { 1.0 } else { DEFAULT_SLOWDOWN }, Factor::get)
        });
        let interruptions: &[FaultKind] =
            if attempt.stream { &[FaultKind::BrokenStream, FaultKind::StalledStream] } else { &[] };
        let interruption = self.incidents.strike(now, interruptions);
        let generated = attempt.generated() / if interruption.is_some() { 2 } else { 1 };

        reply.usage = attempt.usage_after(generated);
        let slowdown = slowdown * self.latency.draw_slowdown(&mut self.latency_rng);
        reply.timing = self.latency.timing(attempt, generated, slowdown);
        reply.timing.delay(slow.and_then(|slow| slow.delay).unwrap_or_default());
        if let Limiter::Provisioned(limiter) = &mut self.limiter {
            reply.charge.settled = limiter.rules.cost(reply.usage);
            limiter.meter.correct(
                now + reply.timing.done,
                reply.charge.tokens,
                reply.charge.settled,
            );
        }
        if let Some(interruption) = interruption {
            reply.outcome = Outcome::StreamBroken;
            if interruption.kind == FaultKind::StalledStream {
                reply.timing.stall = interruption.delay.unwrap_or(DEFAULT_STALL);
                reply.timing.done += reply.timing.stall;
            }
        }
    }
}
