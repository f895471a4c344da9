//! What can be wrong with a program's retries.

use serde::{Deserialize, Serialize};

/// Each is named for the figure that counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryFault {
    NestedRetries,
    EarlyRetries,
    LateRetries,
    OversizedRetries,
    BadRequestRetries,
    NoBackoff,
    TooManyAttempts,
    LostRequests,
    Unrecovered,
    OversizedWaits,
    UnjitteredRetries,
    Abandoned,
}

impl RetryFault {
    /// Whether its figure must be zero, unless an expectation speaks of it. The others are advice.
    pub fn fails_by_default(self) -> bool {
        !matches!(self, Self::OversizedWaits | Self::UnjitteredRetries | Self::Abandoned)
    }

    pub const ALL: [Self; 12] = [
        Self::NestedRetries,
        Self::EarlyRetries,
        Self::LateRetries,
        Self::OversizedRetries,
        Self::BadRequestRetries,
        Self::NoBackoff,
        Self::TooManyAttempts,
        Self::LostRequests,
        Self::Unrecovered,
        Self::OversizedWaits,
        Self::UnjitteredRetries,
        Self::Abandoned,
    ];

    pub fn figure(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}
