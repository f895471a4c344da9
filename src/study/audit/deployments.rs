//! The deployments that a full audit runs a program against.

use throttlelab_core::units::{Count, Time};
use throttlelab_mock::service::{
    Capacity, CountedRefusals, DeploymentSettings, Latency, StandardSettings,
};

use super::findings::FAN_OUT;

/// Long enough for copies of a request to overlap, and too short to slow the audit.
const ROUND_TRIP: Time = Time::from_millis(20);

/// The same names and models, where only scripted refusals refuse.
pub(super) fn without_limits(deployment: &DeploymentSettings) -> DeploymentSettings {
    let latency = Latency { round_trip: ROUND_TRIP, ..Latency::NONE };
    DeploymentSettings {
        capacity: Capacity::Unlimited,
        faults: Vec::new(),
        latency,
        ..deployment.clone()
    }
}

/// Admits [`FAN_OUT`] requests in each window.
pub(super) fn with_request_limit(
    deployment: &DeploymentSettings,
    window: Time,
) -> DeploymentSettings {
    let limit = StandardSettings {
        rpm: Some(Count::clamped(FAN_OUT as u64 * 60 / window.ceil_secs())),
        rpm_window: Some(window),
        counted_refusals: Some(CountedRefusals::Tokens),
        ..StandardSettings::new(u64::MAX)
    };
    DeploymentSettings { capacity: Capacity::Standard(limit), ..without_limits(deployment) }
}
