//! How a limit comes back. No header names that, but each kind reports its reset differently.

use crate::units::Time;
use crate::wire::Allowance;

/// Resets are rounded up to whole seconds.
const RESET_ROUNDING: Time = Time::SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Refill {
    #[default]
    Sliding,
    Fixed {
        began: Time,
        ends: Time,
    },
    Bucket,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RefillDetector {
    pub kind: Refill,
    /// When a reset last disagreed with the level, which in a bucket it never does.
    out_of_step: Option<Time>,
}

impl RefillDetector {
    /// `drain_seconds` is how long a bucket would take to refill what the headers say is used.
    pub fn observe(&mut self, sent: Time, headers: &Allowance, period: Time, drain_seconds: f64) {
        let Some(reset) = headers.reset else {
            self.kind = Refill::Sliding;
            return;
        };
        if (reset.as_secs_f64() - drain_seconds).abs() > RESET_ROUNDING.as_secs_f64() {
            self.out_of_step = Some(sent);
        }
        // A fixed window is in step for a moment each minute, as its level crosses its time left.
        let stays_in_step = self.out_of_step.is_none_or(|last| sent > last + period);
        let latest_end = sent + reset.min(period);
        let ending_at = |ends: Time| Refill::Fixed { began: ends - period, ends };
        self.kind = match self.kind {
            _ if headers.renewal_period.is_some() || stays_in_step => Refill::Bucket,
            _ if self.is_past(sent) => self.kind,
            // The earliest end that agrees is the truest.
            Refill::Fixed { ends, .. } if ends + RESET_ROUNDING > latest_end => {
                ending_at(ends.min(latest_end))
            }
            _ => ending_at(latest_end),
        };
    }

    /// Whether a send at `sent` fell in a window that has been cleared since.
    pub fn is_past(&self, sent: Time) -> bool {
        matches!(self.kind, Refill::Fixed { began, .. } if sent < began)
    }
}
