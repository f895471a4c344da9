//! Concurrency, AIMD and pacing: the limits that real clients set with no word from the server.

use super::ChargeEstimate;
use crate::policy::QueueSettings;
use crate::units::Time;
use crate::wire::Outcome;

#[derive(Clone, Debug, Default)]
pub(super) struct Pacer {
    in_flight: u64,
    aimd_limit: f64,
    /// Refusals of attempts sent before the last cut belong to the same overload.
    last_cut: Option<Time>,
    /// When everything sent so far will have been paid for at the set pace.
    requests_paid: Time,
    tokens_paid: Time,
}

impl Pacer {
    pub fn new(settings: &QueueSettings) -> Self {
        let aimd_limit = settings
            .aimd
            .map_or(f64::INFINITY, |aimd| aimd.start.clamp(aimd.min, aimd.max).get() as f64);
        Self { aimd_limit, ..Self::default() }
    }

    /// [`Time::NEVER`] while only a reply can make room.
    pub fn ready_at(&self, settings: &QueueSettings) -> Time {
        let limit =
            settings.concurrency.map_or(u64::MAX, |limit| limit.get()).min(self.aimd_limit as u64);
        if self.in_flight >= limit {
            return Time::NEVER;
        }
        self.requests_paid.max(self.tokens_paid) - settings.burst.unwrap_or_default()
    }

    pub fn on_send(&mut self, now: Time, settings: &QueueSettings, estimate: ChargeEstimate) {
        self.in_flight += 1;
        // Rounded up, so that a pace equal to a limit never runs ahead of it.
        let pay = |paid: Time, amount: f64, per_minute: u64| {
            paid.max(now) + Time::from_nanos((amount * 60e9 / per_minute as f64).ceil() as u64)
        };
        if let Some(rpm) = settings.rpm {
            self.requests_paid = pay(self.requests_paid, 1.0, rpm.get());
        }
        if let Some(tpm) = settings.tpm {
            let charge = estimate.charge(settings.count_cap != Some(false));
            self.tokens_paid = pay(self.tokens_paid, charge, tpm.get());
        }
    }

    pub fn on_end(&mut self, now: Time, settings: &QueueSettings, sent: Time, outcome: Outcome) {
        let was_half_used = self.in_flight as f64 * 2.0 >= self.aimd_limit;
        self.in_flight -= 1;
        let Some(aimd) = settings.aimd else { return };
        if outcome.cause().is_some() && self.last_cut.is_none_or(|cut| sent >= cut) {
            self.aimd_limit = (self.aimd_limit * aimd.keep.get()).max(aimd.min.get() as f64);
            self.last_cut = Some(now);
        } else if outcome == Outcome::Served && was_half_used {
            self.aimd_limit = (self.aimd_limit + 1.0 / self.aimd_limit).min(aimd.max.get() as f64);
        }
    }
}
