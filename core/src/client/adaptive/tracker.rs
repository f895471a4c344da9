//! How much of one limit is used, between the replies that tell.
//!
//! It adds our own sends and takes off the refill. A reply's `remaining-` header shows how wrong
//! that was at the send, and the level moves by as much.

use super::arrival_rates::CompetingLoad;
use super::cost::CostModel;
use super::learned::LearnedLimit;
use super::limit::LimitEstimate;
use super::refill::{Refill, RefillDetector};
use crate::client::request::ChargeEstimate;
use crate::counter::SlidingSum;
use crate::units::Time;
use crate::wire::Allowance;

/// Added to each computed wait, for clocks and networks that are not exact.
const MARGIN: Time = Time::from_millis(20);
/// Sends this close together share an entry. It is below [`MARGIN`], so no send goes early.
const RESOLUTION: Time = Time::from_millis(10);
/// Float error in a level, far below one token.
const ROUNDING: f64 = 1e-6;
/// Below this share in use, a limit cannot have caused a refusal, even if our count is well off.
const CLEARLY_NOT_FULL: f64 = 0.75;
/// What a sliding window leaves for other clients is lost if unused, so it is at most one part in this.
const SLIDING_SPARE_PARTS: f64 = 25.0;
/// A shared bucket keeps room for this many rounds of the others' sends, which are seen a reply late.
const BUCKET_SPARE_ROUNDS: f64 = 2.0;
/// A sliding window refills unevenly, so its reserve is checked at this many times ahead.
const RESERVE_CHECKS: u32 = 4;

/// Running totals, whose change between two sends is what happened between them.
#[derive(Clone, Copy, Debug, Default)]
struct RunningTotals {
    sends: u64,
    /// What sends, and what corrections, have added to the level.
    booked: f64,
    corrected: f64,
}

/// The tracker's state just after one send.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoint {
    pub at: Time,
    pub estimate: ChargeEstimate,
    booked: f64,
    used: f64,
    totals: RunningTotals,
    all_sent: ChargeEstimate,
}

#[derive(Clone, Debug)]
pub struct Tracker {
    pub limit: LimitEstimate,
    pub cost: CostModel,
    refill: RefillDetector,
    now: Time,
    used: f64,
    /// Ours, over the limit's period.
    sent: SlidingSum<ChargeEstimate>,
    totals: RunningTotals,
    /// The latest send whose headers have been read.
    observed: Checkpoint,
}

impl Tracker {
    /// `period` holds until a header states a limit, which is always for a minute.
    pub fn new(period: Time) -> Self {
        Self {
            limit: LimitEstimate::UNKNOWN,
            cost: CostModel::UNTESTED,
            refill: RefillDetector::default(),
            now: Time::ZERO,
            used: 0.0,
            sent: SlidingSum::new(period).with_resolution(RESOLUTION),
            totals: RunningTotals::default(),
            observed: Checkpoint::default(),
        }
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.refill.kind, Refill::Fixed { .. })
    }

    pub fn is_sliding(&self) -> bool {
        self.limit.is_known() && self.refill.kind == Refill::Sliding
    }

    pub fn has_room(&self) -> bool {
        self.limit.is_known() && self.used < CLEARLY_NOT_FULL * self.limit.amount
    }

    pub fn per_second(&self) -> f64 {
        self.limit.amount / self.sent.period.as_secs_f64()
    }

    pub fn learned(&self) -> Option<LearnedLimit> {
        let refill = match self.refill.kind {
            Refill::Sliding => "sliding",
            Refill::Fixed { .. } => "fixed",
            Refill::Bucket => "bucket",
        };
        self.limit.is_known().then(|| LearnedLimit {
            per_minute: (self.per_second() * 60.0).round(),
            used: self.used / self.limit.amount,
            refill: Some(refill),
            is_guess: self.limit.is_guess(),
        })
    }

    fn own(&self) -> f64 {
        self.cost.of(self.sent.total())
    }

    pub fn advance(&mut self, now: Time) {
        if now <= self.now {
            return;
        }
        let seconds = (now - std::mem::replace(&mut self.now, now)).as_secs_f64();
        let (own, period) = (self.own(), self.sent.period);
        let expired = self.sent.advance(now);
        if self.limit.is_guess() {
            self.used *= self.limit.grow_guess(now, seconds, self.used);
            if !self.limit.is_known() {
                self.refill.kind = Refill::Sliding;
            }
        }
        match self.refill.kind {
            // Other clients' charges are taken to return in step with ours.
            Refill::Sliding if expired && own > 0.0 => self.used *= self.own() / own,
            Refill::Sliding if own == 0.0 => self.used = 0.0,
            Refill::Bucket => self.used = (self.used - self.per_second() * seconds).max(0.0),
            Refill::Fixed { ends, .. } if now >= ends => {
                let began = ends + period * ((now - ends).as_nanos() / period.as_nanos());
                (self.refill.kind, self.used) =
                    (Refill::Fixed { began, ends: began + period }, 0.0);
            }
            Refill::Sliding | Refill::Fixed { .. } => {}
        }
    }

    pub fn ready_at(&self, estimate: ChargeEstimate) -> Time {
        let (charge, limit) = (self.cost.of(estimate), self.limit.amount);
        let others = (self.cost.scale - 1.0) * charge;
        let needed = match self.refill.kind {
            Refill::Sliding => charge + others.min(limit / SLIDING_SPARE_PARTS),
            // These two admit the request that crosses the limit.
            Refill::Fixed { .. } => 1.0,
            // Room kept in a bucket costs no throughput, while the bucket is not half idle.
            Refill::Bucket => 1.0 + (BUCKET_SPARE_ROUNDS * others).clamp(0.0, limit / 2.0),
        };
        let shortfall = self.used + needed.min(limit) - limit;
        if shortfall <= ROUNDING {
            return self.now;
        }
        let fits_at = match self.refill.kind {
            Refill::Sliding => {
                let ours = shortfall * self.own() / self.used - ROUNDING;
                let enough = self.sent.expiry_of(|returned| self.cost.of(returned) >= ours);
                enough.or(self.sent.last_expiry()).unwrap_or(self.now)
            }
            Refill::Fixed { ends, .. } => ends,
            Refill::Bucket => self.now + Time::from_secs_f64(shortfall / self.per_second()),
        };
        fits_at.min(self.limit.expiry()).max(self.now) + MARGIN
    }

    /// Whether enough would be left, after this request, for the load that competes with it.
    pub fn can_spare(&self, estimate: ChargeEstimate, competing: CompetingLoad) -> bool {
        let (limit, period, slack) = (self.limit.amount, self.sent.period, competing.slack);
        // What arrives until `slack` before a refill cannot wait for it.
        let wanted_within =
            |span: Time| competing.per_second * self.cost.scale * (span - slack).as_secs_f64();
        let short_at = |check: u32| {
            let span =
                slack + (period - slack).scaled(f64::from(check) / f64::from(RESERVE_CHECKS));
            let returned = self.cost.of(self.sent.added_before(self.now + span - period));
            wanted_within(span) - returned * self.used / self.own().max(1.0)
        };
        let left = limit - self.used;
        let reserve = match self.refill.kind {
            Refill::Fixed { ends, .. } => wanted_within(ends - self.now),
            Refill::Bucket => wanted_within(period) - limit,
            Refill::Sliding if left > limit.min(wanted_within(period)) + estimate.charge(true) => {
                0.0
            }
            Refill::Sliding => (1..=RESERVE_CHECKS).map(short_at).fold(0.0, f64::max),
        };
        reserve <= 0.0 || left - self.cost.of(estimate) >= reserve
    }

    pub fn spend(&mut self, estimate: ChargeEstimate) -> Checkpoint {
        let booked = self.cost.of(estimate) * self.cost.scale;
        self.used += booked;
        self.totals.booked += booked;
        self.totals.sends += 1;
        self.sent.add(self.now, estimate);
        let all_sent = self.sent.ever_added();
        let Self { now: at, used, totals, .. } = *self;
        Checkpoint { at, estimate, booked, used, totals, all_sent }
    }

    pub fn refund(&mut self, send: &Checkpoint) {
        self.sent.remove(send.at, send.estimate);
        self.totals.booked -= send.booked;
        if !self.refill.is_past(send.at) {
            self.used = (self.used - send.booked).max(0.0);
        }
    }

    /// Reads the headers of the reply to `send`.
    pub fn observe(&mut self, send: &Checkpoint, headers: &Allowance, charged: bool) {
        let last = self.observed;
        if send.totals.sends <= last.totals.sends {
            return;
        }
        if charged && headers.remaining.is_none() && self.limit.is_stale(self.now) {
            self.forget_limit();
        }
        if let Some(limit) = headers.limit.filter(|&limit| limit > 0) {
            if self.limit.is_guess() {
                self.refill.kind = Refill::Sliding;
            }
            (self.limit, self.sent.period) = (LimitEstimate::stated(self.now, limit), Time::MINUTE);
        }
        let Some(remaining) = headers.remaining.map(|remaining| remaining as f64) else { return };
        self.limit.see_remainder(self.now, (remaining + send.estimate.prompt).max(1.0));
        let used = self.limit.amount - remaining;
        self.refill.observe(send.at, headers, self.sent.period, used / self.per_second());
        if self.refill.is_past(send.at) {
            return;
        }
        let refunded = if charged { 0.0 } else { send.booked };
        let error = used - (send.used + (self.totals.corrected - send.totals.corrected) - refunded);
        self.used = (self.used + error).max(0.0);
        self.totals.corrected += error;
        if charged {
            let lost = error + send.totals.booked - last.totals.booked;
            let span = (last.totals.sends > 0).then(|| send.at - last.at);
            self.cost.observe(send.all_sent - last.all_sent, lost, span);
            self.observed = *send;
        } else {
            // Attempts sent meanwhile were booked on top of this one, so their headers would mislead.
            self.observed =
                Checkpoint { totals: self.totals, all_sent: self.sent.ever_added(), ..*send };
        }
    }

    pub fn forget_limit(&mut self) {
        (self.limit, self.refill, self.cost.scale) =
            (LimitEstimate::UNKNOWN, RefillDetector::default(), 1.0);
    }

    /// Where no header gives a limit, treats it as a bucket that has just run dry.
    pub fn guess_from_refusal(&mut self, overdraft: Option<Time>) {
        let Some(guess) = self.limit.guessed(self.now, self.own()) else { return };
        self.limit = guess;
        self.refill.kind = if guess.is_known() { Refill::Bucket } else { Refill::Sliding };
        if guess.is_known() {
            self.used =
                guess.amount + self.per_second() * overdraft.unwrap_or_default().as_secs_f64();
        }
    }

    /// Takes this period's part of `whole`'s limit, and its view of other clients.
    pub fn mirror(&mut self, whole: &Self) {
        (self.limit, self.cost.scale) = (whole.limit, whole.cost.scale);
        self.limit.amount = (whole.per_second() * self.sent.period.as_secs_f64()).floor().max(1.0);
    }
}
