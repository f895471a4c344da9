//! What bounds a live command, since it spends money and may share a deployment with real users.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use throttlelab_core::units::{Count, Factor, Time};

pub type SafetyLimit = Count<1, 1_000_000_000_000_000>;

/// Bounds on a live command, over all its strategies and seeds. Virtual time ignores them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SafetySettings {
    /// Stop before sending more requests than this, retries included.
    pub max_requests: Option<SafetyLimit>,
    /// Stop before more tokens than this could be billed.
    pub max_total_tokens: Option<SafetyLimit>,
    /// Stop before more US dollars than this could be billed, at Standard prices.
    pub max_cost: Option<Factor>,
    /// Hold sends back so that no minute carries more prompt and `max_tokens` than this.
    pub max_tpm: Option<SafetyLimit>,
    /// Hold sends back so that no minute carries more requests than this, retries included.
    pub max_rpm: Option<SafetyLimit>,
    /// Stop when a reply reports fewer remaining tokens than this.
    pub min_remaining_tokens: Option<SafetyLimit>,
    /// Stop at this many throttled attempts.
    pub max_throttled: Option<SafetyLimit>,
    /// Stop at this many spillovers.
    pub max_spillovers: Option<SafetyLimit>,
    /// Stop at this many client errors with no success between them. Default: 50.
    pub max_client_errors: Option<SafetyLimit>,
    /// The pause between strategies. Default: as long as the limiters take to clear.
    pub cool_down: Option<Time>,
}

impl SafetySettings {
    pub fn caps_spend(&self) -> bool {
        self.max_total_tokens.is_some() || self.max_cost.is_some()
    }
}
