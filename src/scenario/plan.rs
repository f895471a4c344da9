//! The `plan:` block: what `plan` needs to know besides the load and the targets.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use throttlelab_core::units::Count;
use throttlelab_mock::service::Tpm;

use crate::trace::Names;

/// A month has at most 744 hours.
pub type ActiveHours = Count<1, 744>;
pub type ConfirmingSeeds = Count<1, 10_000>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PlanSettings {
    /// What to size: a deployment, a gateway's pool, or a list to size together. Default: the
    /// first workload's deployment.
    pub deployment: Option<Names>,
    /// The load happens once, on idle deployments. Default: it repeats without a break.
    pub once: bool,
    /// A pool must meet the targets with any one deployment down.
    pub survive_loss: bool,
    /// The application really sends no `max_tokens`, so `plan` need not ask for it.
    pub sends_no_cap: bool,
    /// Hours a month for which the load runs. Default 730, the whole month.
    pub active_hours: Option<ActiveHours>,
    /// Fresh seeds that the answer must pass on. Default: more for a lighter load.
    pub seeds: Option<ConfirmingSeeds>,
    /// TPM that several deployments draw on, such as a region's quota for one model.
    pub quotas: IndexMap<String, Quota>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    pub tpm: Tpm,
    pub deployments: Names,
}
