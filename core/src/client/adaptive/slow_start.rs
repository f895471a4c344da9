//! Slow start. Refusals come back within a round trip, so a client that doubles what it has sent
//! about that often finds a limit without flooding it, and without waiting for a whole reply.

use crate::units::Time;

/// About two round trips within a region.
const DOUBLING: Time = Time::from_millis(100);
/// Sent at once before anything is known: a usual fan-out, and few refusals if the limit is full.
const COLD_ALLOWANCE: f64 = 8.0;

#[derive(Clone, Debug)]
pub(super) struct SlowStart {
    began: Option<Time>,
    allowance: f64,
    sent: f64,
}

impl Default for SlowStart {
    fn default() -> Self {
        Self { began: None, allowance: COLD_ALLOWANCE, sent: 0.0 }
    }
}

impl SlowStart {
    pub fn ready_at(&self) -> Time {
        match self.began {
            Some(began) if self.sent >= self.allowance => {
                began + DOUBLING.scaled(((self.sent + 1.0) / self.allowance).log2())
            }
            _ => Time::ZERO,
        }
    }

    /// After a pause, one attempt goes first.
    pub fn restart_at(&mut self, at: Time) {
        *self = Self { began: Some(at), allowance: 1.0, sent: 0.0 };
    }

    /// While no limit is known, each second starts again from half of what the last one sent.
    pub fn on_send(&mut self, now: Time, knows_limit: bool) {
        let began = *self.began.get_or_insert(now);
        if now > began + Time::SECOND {
            let allowance =
                if knows_limit { f64::INFINITY } else { COLD_ALLOWANCE.max(self.sent / 2.0) };
            *self = Self { began: Some(now), allowance, sent: 0.0 };
        }
        self.sent += 1.0;
    }
}
