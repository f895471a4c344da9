//! What a probe found, and what it could not tell, so that a guess is never taken for a fact.

use serde::Serialize;
use throttlelab_core::units::{Factor, Time};
use throttlelab_mock::service::{
    Capacity, Counting, DeploymentSettings, Latency, Profile, ProvisionedSettings, Rules,
    StandardRules, StandardSettings,
};

use super::Inconclusive;
use super::fit::best_fits;
use crate::metrics::Observation;

/// Shown as one entry of a scenario's `deployments:` block.
#[derive(Clone, Debug, Serialize, Default)]
pub struct ProbeFinding {
    pub deployment: String,
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standard: Option<StandardSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioned: Option<ProvisionedSettings>,
    pub latency: Option<Latency>,
    /// `None` if it could not be told.
    pub charges_cap: Option<bool>,
    /// The limiter whose headers it sends.
    pub header_generation: Option<Profile>,
    #[serde(skip)]
    pub found: Vec<Fact>,
    #[serde(skip)]
    pub not_told: Vec<Unknown>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    Headers(Profile),
    Provisioned { utilization: f32 },
    Refill(Counting),
    ChargesCap(bool),
    RequestWindow { requests: u64, window: Time },
    BucketDepth(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    Refill,
    ChargesCap,
    RequestWindow,
    RequestLimit,
    AssumedCap,
    CapHiddenByTraffic,
    CapUnderSmallLimit,
    Limits { least_tpm: u64 },
    Windows,
    Ptu,
    BucketDepth,
    ExactPtu { least: u64, most: u64 },
    CapWeight,
    Refusals,
    Latency,
}

impl ProbeFinding {
    /// `best` is not empty; a fact is told only if all of it agrees.
    pub(super) fn new(
        deployment: &DeploymentSettings,
        best: &[Capacity],
        seen: &[Observation],
    ) -> Self {
        let (name, model) = (deployment.name.clone(), deployment.model_name.clone());
        let mut finding =
            Self { deployment: name, model, latency: fit_latency(seen), ..Self::default() };
        let (mut standard, mut sizes) = (Vec::new(), Vec::new());
        for capacity in best {
            let fitted = DeploymentSettings { capacity: capacity.clone(), ..deployment.clone() };
            match fitted.rules() {
                Some(Rules::Standard(rules)) => standard.push(rules),
                Some(Rules::Provisioned(rules)) => sizes.push((rules.ptu, rules.bucket_depth)),
                None => {}
            }
        }
        match &best[0] {
            Capacity::Standard(settings) => {
                // Where a window starts next time is not known.
                finding.standard =
                    Some(StandardSettings { window_phase: None, ..settings.clone() });
                finding.header_generation = settings.limiter;
                finding.describe_standard(&standard, settings.rpm.is_some());
            }
            Capacity::Provisioned(settings) => {
                finding.provisioned = Some(settings.clone());
                let (ptu, depth) = sizes[0];
                let agreed = sizes.iter().all(|size| size.1 == depth);
                finding.tell(agreed, Fact::BucketDepth(depth), Unknown::BucketDepth);
                let range = sizes.iter().fold((ptu, ptu), |r, s| (r.0.min(s.0), r.1.max(s.0)));
                if range.1 - range.0 > ptu / 8 {
                    let (least, most) = range;
                    finding.not_told.push(Unknown::ExactPtu { least, most });
                }
                finding.not_told.push(Unknown::CapWeight);
            }
            Capacity::Gateway(_) | Capacity::Unlimited => {}
        }
        if !seen.iter().any(|seen| seen.refusal().is_some()) {
            finding.not_told.push(Unknown::Refusals);
        }
        if finding.latency.is_none() {
            finding.not_told.push(Unknown::Latency);
        }
        finding
    }

    fn describe_standard(&mut self, fits: &[StandardRules], knows_rpm: bool) {
        let best = fits[0];
        let agree = |same: &dyn Fn(&StandardRules) -> bool| fits.iter().all(same);

        let agreed = agree(&|fit| fit.token_counting == best.token_counting);
        self.tell(agreed, Fact::Refill(best.token_counting), Unknown::Refill);

        let agreed = agree(&|fit| fit.charges_cap == best.charges_cap);
        self.charges_cap = agreed.then_some(best.charges_cap);
        self.tell(agreed, Fact::ChargesCap(best.charges_cap), Unknown::ChargesCap);
        let window =
            Fact::RequestWindow { requests: best.requests_per_window, window: best.rpm_window };
        let agreed = knows_rpm && agree(&|fit| fit.rpm_window == best.rpm_window);
        let unknown = if knows_rpm { Unknown::RequestWindow } else { Unknown::RequestLimit };
        self.tell(agreed, window, unknown);
        if best.charges_cap {
            self.not_told.push(Unknown::AssumedCap);
        }
    }

    fn tell(&mut self, agreed: bool, fact: Fact, question: Unknown) {
        if agreed { self.found.push(fact) } else { self.not_told.push(question) }
    }
}

/// Only the name and the model of `deployment` are used.
pub fn conclude(
    deployment: &DeploymentSettings,
    mut observations: Vec<Observation>,
) -> Result<ProbeFinding, Inconclusive> {
    observations.sort_by_key(|observation| observation.end.sent);
    let best = best_fits(deployment, &observations)?;
    Ok(ProbeFinding::new(deployment, &best, &observations))
}

/// `None` if replies have output but none was streamed, so that the wait cannot be divided up.
fn fit_latency(seen: &[Observation]) -> Option<Latency> {
    let refusals = seen.iter().filter(|seen| seen.refusal().is_some());
    let served = seen.iter().filter(|seen| seen.refusal().is_none());
    let wait = |seen: &Observation| {
        seen.first_token().or((seen.attempt.output_tokens == 0).then_some(seen.took()))
    };
    let first = median(served.clone().filter_map(wait))?;
    let round_trip = refusals.map(|seen| seen.took()).min().unwrap_or_default().min(first);
    let per_token =
        median(served.filter(|seen| seen.attempt.output_tokens >= 8).filter_map(|seen| {
            let visible = seen.attempt.output_tokens.saturating_sub(seen.attempt.reasoning_tokens);
            Some((seen.took() - seen.first_token()?).scaled(1.0 / visible.max(1) as f64))
        }));
    let speed = per_token.filter(|time| !time.is_zero()).map(|time| 1.0 / time.as_secs_f64());
    let whole_millis = |time: Time| Time::from_millis(time.as_millis_f64().round() as u64);
    Some(Latency {
        round_trip: whole_millis(round_trip),
        first_token: whole_millis(first - round_trip),
        tokens_per_second: speed.map(|speed| Factor::clamped(speed.round().max(1.0))),
        ..Latency::NONE
    })
}

fn median(times: impl Iterator<Item = Time>) -> Option<Time> {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times.get(times.len() / 2).copied()
}
