//! The conditions of a full audit. Between them, every check can fail.

use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;

use super::fault::RetryFault;
use crate::scenario::audit::{AuditSettings, Hint, RefuseAs, RefusedAttempts};

/// Read as seconds it is a wait that can be sat out, and that few programs would choose.
const BRIEF_HINT: Time = Time::from_millis(7);
const SHORT_HINT: Time = Time::from_millis(100);
/// The SDKs obey a hint of up to a minute.
const LONG_HINT: Time = Time::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// Shows which calls the program makes, and that it works.
    NoRefusal,
    OneRefusal,
    EndlessRefusal,
    LongHint,
    NoHint,
    ServerError,
    Oversized,
    BadRequest,
    RealLimit,
}

impl Condition {
    pub const ALL: [Self; 9] = [
        Self::NoRefusal,
        Self::OneRefusal,
        Self::EndlessRefusal,
        Self::LongHint,
        Self::NoHint,
        Self::ServerError,
        Self::Oversized,
        Self::BadRequest,
        Self::RealLimit,
    ];

    /// The faults whose absence it can show.
    pub fn tests(self) -> &'static [RetryFault] {
        use RetryFault::*;
        match self {
            Self::NoRefusal | Self::ServerError => &[],
            Self::OneRefusal => &[LateRetries, Unrecovered],
            Self::EndlessRefusal => &[NestedRetries, TooManyAttempts],
            Self::LongHint => &[EarlyRetries],
            Self::NoHint => &[NoBackoff],
            Self::Oversized => &[OversizedRetries, OversizedWaits],
            Self::BadRequest => &[BadRequestRetries],
            Self::RealLimit => &[LostRequests, UnjitteredRetries, Abandoned],
        }
    }

    /// A program may retry a server error, or a refusal with no hint, by other code than the rest.
    pub(super) fn shows(self, fault: RetryFault) -> bool {
        use RetryFault::{NestedRetries, NoBackoff, TooManyAttempts};
        self.tests().contains(&fault)
            || (self.has_no_hint() && matches!(fault, NoBackoff | NestedRetries | TooManyAttempts))
    }

    pub(super) fn has_no_hint(self) -> bool {
        matches!(self, Self::NoHint | Self::ServerError)
    }

    pub(super) fn refuses_everything(self) -> bool {
        self.refusals().refuse == RefusedAttempts::All
    }

    pub fn hint(self) -> Option<Time> {
        match self {
            Self::OneRefusal => Some(BRIEF_HINT),
            Self::EndlessRefusal => Some(SHORT_HINT),
            Self::LongHint => Some(LONG_HINT),
            // As Azure has answered such a request.
            Self::Oversized => Some(Time::DAY),
            _ => None,
        }
    }

    pub(super) fn refusals(self) -> AuditSettings {
        let refuse = match self {
            Self::NoRefusal | Self::RealLimit => RefusedAttempts::First(0),
            Self::OneRefusal => RefusedAttempts::First(1),
            _ => RefusedAttempts::All,
        };
        let refuse_as = match self {
            Self::ServerError => RefuseAs::ServerError,
            Self::Oversized => RefuseAs::Oversized,
            Self::BadRequest => RefuseAs::BadRequest,
            _ => RefuseAs::Tokens,
        };
        AuditSettings { refuse, refuse_as, hint: Hint(self.hint()), ..AuditSettings::default() }
    }
}
