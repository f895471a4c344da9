//! What the simulator would have answered to a live run's attempts, under each profile.

use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;
use throttlelab_mock::service::{Capacity, DeploymentSettings, Profile, Service};

use crate::metrics::Observation;

const WINDOW_STARTS: u64 = 12;
/// Not a whole number of seconds, so that short windows get different starts too.
const WINDOW_STEP: Time = Time::from_millis(5083);

/// One strategy's attempts, replayed through the simulator at the times they were sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    pub strategy: String,
    /// Those that were served or throttled.
    pub attempts: u64,
    pub throttled: u64,
    pub limiters: Vec<Predicted>,
}

/// The counts differ where a fixed window's start is not known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predicted {
    /// A profile's name, or `provisioned`.
    pub limiter: String,
    pub least_throttled: u64,
    pub most_throttled: u64,
    /// The share of attempts that it serves or throttles as happened, at the best start.
    pub agreement: f64,
}

/// `None` if nothing was answered, or the scenario gives no limits. `sent` is in order of sending.
pub fn predict(
    strategy: &str,
    deployments: &[DeploymentSettings],
    sent: &[Observation],
) -> Option<Prediction> {
    let answered = || sent.iter().filter(|sent| sent.is_answered());
    let has = |test: fn(&Capacity) -> bool| {
        deployments.iter().any(|deployment| test(&deployment.capacity))
    };
    let profiles = if has(Capacity::is_standard) {
        Profile::ALL.map(Some).to_vec()
    } else if has(Capacity::is_provisioned) {
        vec![None]
    } else {
        return None;
    };
    let attempts = answered().count() as u64;
    let limiters = profiles.into_iter().filter_map(|profile| {
        let variants = variants(deployments, profile);
        let replays: Vec<_> = variants.iter().filter_map(|variant| replay(variant, sent)).collect();
        let throttled = || replays.iter().map(|replay| replay.throttled);
        Some(Predicted {
            limiter: profile.map_or("provisioned", Profile::name).to_owned(),
            least_throttled: throttled().min()?,
            most_throttled: throttled().max()?,
            agreement: replays.iter().map(|replay| replay.agreed).max()? as f64 / attempts as f64,
        })
    });
    (attempts > 0).then(|| Prediction {
        strategy: strategy.to_owned(),
        attempts,
        throttled: answered().filter(|sent| sent.refusal().is_some()).count() as u64,
        limiters: limiters.collect(),
    })
}

/// The deployments under `profile`, once for each start of a fixed window that is not given.
fn variants(
    deployments: &[DeploymentSettings],
    profile: Option<Profile>,
) -> Vec<Vec<DeploymentSettings>> {
    let variant = |start: Option<Time>| {
        let mut deployments = deployments.to_vec();
        for deployment in &mut deployments {
            deployment.faults.clear();
            if let Capacity::Standard(standard) = &mut deployment.capacity {
                // A window that the scenario gives describes the limiter that it names.
                let own = profile == Some(standard.limiter.unwrap_or_default());
                standard.rpm_window = standard.rpm_window.filter(|_| own);
                (standard.limiter, standard.window_phase) =
                    (profile, standard.window_phase.or(start));
            }
        }
        deployments
    };
    let draws_phase = variant(None).iter().any(DeploymentSettings::draws_window_phase);
    let starts = if draws_phase { WINDOW_STARTS } else { 1 };
    (0..starts).map(|step| variant(Some(WINDOW_STEP * step))).collect()
}

#[derive(Default)]
struct Agreement {
    throttled: u64,
    agreed: u64,
}

fn replay(deployments: &[DeploymentSettings], sent: &[Observation]) -> Option<Agreement> {
    let (mut service, mut replay) = (Service::new(deployments, 0).ok()?, Agreement::default());
    for seen in sent {
        let throttled = service.send(seen.end.sent, &seen.attempt).outcome.cause().is_some();
        replay.throttled += u64::from(seen.is_answered() && throttled);
        replay.agreed += u64::from(seen.is_answered() && throttled == seen.refusal().is_some());
    }
    Some(replay)
}
