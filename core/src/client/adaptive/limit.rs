//! How large a limit is. Headers may state it, only hint at it or, as on PTU, say nothing.

use crate::units::Time;

/// What a further refusal leaves of a guess: a small cut, since the first guess is already close.
const GUESS_CUT: f64 = 0.85;
/// A guess grows only while this share of it is used, since only then can a refusal test it.
const BINDING_SHARE: f64 = 0.95;
/// Makes up for one cut in under ten seconds.
const GROWTH_PER_SECOND: f64 = 0.02;
/// For each of these without a refusal, the guess is more surely too low, and growth gains that again.
const GROWTH_STEP_SECONDS: f64 = 10.0;
/// A longer gap between events is idleness, which says nothing of the limit.
const LONGEST_GROWTH_SECONDS: f64 = 5.0;
/// One refusal may be a moment of other traffic, so the guess that it leads to is soon dropped.
const SHORTEST_GUESS: Time = Time::SECOND;
/// Each further refusal lengthens a guess's life by half the time since the last, up to this.
const LONGEST_EXTENSION: Time = Time::from_secs(3);
/// Two whole periods without a refusal or a header, after which what they showed says nothing.
const MEMORY: Time = Time::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Basis {
    Nothing,
    Guess,
    /// The largest remainder seen.
    Remainders {
        seen_at: Time,
    },
    Header {
        stated_at: Time,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct LimitEstimate {
    /// For one period; infinite while nothing is known.
    pub amount: f64,
    basis: Basis,
    /// The last refusal that was guessed from, and how long a guess outlives it.
    refused: Option<(Time, Time)>,
}

impl LimitEstimate {
    pub const UNKNOWN: Self = Self { amount: f64::INFINITY, basis: Basis::Nothing, refused: None };

    pub fn stated(now: Time, amount: u64) -> Self {
        Self { amount: amount as f64, basis: Basis::Header { stated_at: now }, refused: None }
    }

    pub fn is_known(&self) -> bool {
        self.basis != Basis::Nothing
    }

    pub fn is_guess(&self) -> bool {
        self.basis == Basis::Guess
    }

    /// Whether a header has put it below `charge`.
    pub fn is_below(&self, charge: f64) -> bool {
        matches!(self.basis, Basis::Header { .. }) && charge > self.amount
    }

    /// A limit can rise again, and only a send can show that, so an old header is not proof.
    pub fn is_surely_below(&self, now: Time, charge: f64) -> bool {
        matches!(self.basis, Basis::Header { stated_at } if now < stated_at + Time::MINUTE)
            && charge > self.amount
    }

    /// A remainder shows that the limit is at least `amount`.
    pub fn see_remainder(&mut self, now: Time, amount: f64) {
        let amount = match self.basis {
            Basis::Nothing | Basis::Guess => amount,
            Basis::Remainders { .. } => self.amount.max(amount),
            Basis::Header { .. } => return,
        };
        *self = Self { amount, basis: Basis::Remainders { seen_at: now }, refused: None };
    }

    /// Whether the headers that it rests on have stopped, so that a change would go unseen.
    pub fn is_stale(&self, now: Time) -> bool {
        match self.basis {
            Basis::Remainders { seen_at: at } | Basis::Header { stated_at: at } => {
                now > at + MEMORY
            }
            Basis::Nothing | Basis::Guess => false,
        }
    }

    /// What a refusal suggests, after `admitted` in the last period. `None` where headers know better.
    pub fn guessed(&self, now: Time, admitted: f64) -> Option<Self> {
        let amount = match self.basis {
            Basis::Nothing => admitted,
            // A full bucket admits at most two periods' refill in one period.
            Basis::Guess => (self.amount * GUESS_CUT).max(admitted / 2.0),
            Basis::Remainders { .. } | Basis::Header { .. } => return None,
        };
        let lifetime = self
            .refused
            .filter(|&(at, _)| now < at + MEMORY)
            .map_or(SHORTEST_GUESS, |(at, lifetime)| {
                (lifetime + (now - at).scaled(0.5).min(LONGEST_EXTENSION)).min(MEMORY)
            });
        let refused = Some((now, lifetime));
        // With nothing admitted there is nothing to guess from.
        Some(if admitted < 1.0 {
            Self { refused, ..Self::UNKNOWN }
        } else {
            Self { amount, basis: Basis::Guess, refused }
        })
    }

    /// When a guess is dropped, unless there is another refusal.
    pub fn expiry(&self) -> Time {
        self.refused.filter(|_| self.is_guess()).map_or(Time::NEVER, |(at, lifetime)| at + lifetime)
    }

    /// Lets `seconds` pass over a guess, and returns the factor by which it grew.
    pub fn grow_guess(&mut self, now: Time, seconds: f64, used: f64) -> f64 {
        let Some((last_refusal, _)) = self.refused else { return 1.0 };
        if now >= self.expiry() {
            *self = Self { refused: self.refused, ..Self::UNKNOWN };
        } else if used > BINDING_SHARE * self.amount {
            let urgency = 1.0 + (now - last_refusal).as_secs_f64() / GROWTH_STEP_SECONDS;
            let growth = 1.0 + GROWTH_PER_SECOND * seconds.min(LONGEST_GROWTH_SECONDS) * urgency;
            self.amount *= growth;
            return growth;
        }
        1.0
    }
}
