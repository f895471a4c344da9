//! What in a valid scenario is likely to surprise, found by looking at its requests without sending.

use serde::{Deserialize, Serialize};
use throttlelab_core::counter::SlidingSum;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::service::{Attempt, Capacity, DeploymentSettings, Rules};

use crate::metrics::ratio;
use crate::scenario::{Scenario, Workload};
use crate::workload::Arrivals;

/// Enough to judge by, and quick however long the run.
const SAMPLE: usize = 50_000;
/// A cap is far above the output when this much of the charge is for tokens never generated.
const WASTEFUL_SHARE: f64 = 0.5;
/// Or this much, when the cap is also several times the longest output.
const NOTICEABLE_SHARE: f64 = 0.1;

/// A `share` is of the workload's requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Warning {
    Trace { workload: String, message: String },
    Oversized { workload: String, share: f64, largest_charge: u64, tpm: u64 },
    PromptTooLong { workload: String, share: f64, limit: u64, model: String },
    UnusedCap { workload: String, cap: u64, largest_output: u64, unused_share: f64 },
    SlowReplies { workload: String, share: f64 },
    ShortDrain { workload: String, deadline: Time, drain: Time },
    Overload { deployment: String, cause: Cause, per_minute: u64, limit: u64 },
    Burst { deployment: String, requests: u64, window: Time, admitted: u64 },
    UnmodelledWeights { deployment: String, model: String },
    PtuNotSold { deployment: String, ptu: u64, least: u64, step: u64 },
    RepeatedPrompts { workload: String, prompts: u64 },
    AdjustedForResponses { workload: String },
    HeldByCeiling { strategy: String, attempts: u64 },
    Text { text: String },
}

#[derive(Clone, Debug, Default)]
struct WorkloadSample {
    requests: u64,
    charged: u64,
    unused_cap: u64,
    /// What the limiter keeps: on PTU, the charge after its correction.
    kept: u64,
    oversized: u64,
    largest_charge: u64,
    too_long: u64,
    too_slow: u64,
    largest_output: u64,
}

pub fn find(scenario: &Scenario) -> Vec<Warning> {
    let rules: Vec<Option<Rules>> =
        scenario.deployments.iter().map(DeploymentSettings::rules).collect();
    let mut samples = vec![WorkloadSample::default(); scenario.workloads.len()];
    // By deployment: the arrivals in its request window, and the most there have been.
    let mut windows = vec![(SlidingSum::<u64>::default(), 0); rules.len()];
    let mut arrivals = Arrivals::new(&scenario.workloads, scenario.seed);
    for _ in 0..SAMPLE {
        if arrivals.next_at().is_none() {
            break;
        }
        let Some(request) = arrivals.pop().filter(|request| !request.abandoned) else { continue };
        let target = request.shape.deployment;
        let (deployment, allowed) =
            (&scenario.deployments[target], request.deadline - request.arrival);
        samples[request.workload].add(&request.shape, allowed, deployment, rules[target]);
        if let Some(Rules::Standard(standard)) = &rules[target] {
            let (window, most) = &mut windows[target];
            window.period = standard.rpm_window;
            window.advance(request.arrival);
            window.add(request.arrival, 1);
            *most = window.total().max(*most);
        }
    }

    let mut warnings = Vec::new();
    for (workload, sample) in scenario.workloads.iter().zip(&samples) {
        warnings.extend(about_trace(workload));
        warnings.extend(about_workload(scenario, workload, sample));
    }
    for (index, deployment) in scenario.deployments.iter().enumerate() {
        let own = scenario.workloads.iter().zip(&samples).filter(|it| it.0.deployment == index);
        warnings.extend(about_deployment(deployment, own.collect(), windows[index].1));
    }
    warnings
}

impl WorkloadSample {
    fn add(
        &mut self,
        shape: &Attempt,
        deadline: Time,
        deployment: &DeploymentSettings,
        rules: Option<Rules>,
    ) {
        self.requests += 1;
        self.largest_output = self.largest_output.max(shape.generated());
        self.too_long +=
            u64::from(deployment.prompt_limit().is_some_and(|limit| shape.longest_input > limit));
        let Some(rules) = rules else { return };
        self.too_slow +=
            u64::from(deployment.latency.timing(shape, shape.generated(), 1.0).done > deadline);
        let charge = rules.charge(shape);
        self.charged += charge.tokens;
        self.unused_cap += charge.unused_cap;
        self.largest_charge = self.largest_charge.max(charge.tokens);
        match rules {
            Rules::Standard(standard) if charge.tokens > standard.tpm => self.oversized += 1,
            Rules::Standard(_) => self.kept += charge.tokens,
            Rules::Provisioned(provisioned) => {
                self.kept += provisioned.cost(shape.usage_after(shape.generated()))
            }
        }
    }
}

pub fn about_trace(workload: &Workload) -> impl Iterator<Item = Warning> {
    let messages = workload.trace.iter().flat_map(|trace| trace.warnings().to_vec());
    messages.map(|message| Warning::Trace { workload: workload.name.clone(), message })
}

fn about_workload(scenario: &Scenario, of: &Workload, sample: &WorkloadSample) -> Vec<Warning> {
    let (deployment, settings, name) =
        (&scenario.deployments[of.deployment], &of.settings, || of.name.clone());
    let share = |count| ratio(count, sample.requests).filter(|_| count > 0);
    let mut warnings = Vec::new();
    if let Some((share, rules)) = share(sample.oversized).zip(deployment.rules()) {
        let (largest_charge, tpm) = (sample.largest_charge, rules.token_limit());
        warnings.push(Warning::Oversized { workload: name(), share, largest_charge, tpm });
    }
    if let Some((share, limit)) = share(sample.too_long).zip(deployment.prompt_limit()) {
        let model = deployment.model_name.clone();
        warnings.push(Warning::PromptTooLong { workload: name(), share, limit, model });
    }
    let (unused_share, largest_output) =
        (sample.unused_cap as f64 / sample.charged.max(1) as f64, sample.largest_output);
    if let Some(cap) = settings.max_tokens.map(|cap| cap.get())
        && (unused_share > WASTEFUL_SHARE
            || (unused_share > NOTICEABLE_SHARE && cap >= 4 * largest_output))
    {
        warnings.push(Warning::UnusedCap { workload: name(), cap, largest_output, unused_share });
    }
    warnings.extend(
        share(sample.too_slow).map(|share| Warning::SlowReplies { workload: name(), share }),
    );
    let (deadline, drain) = (settings.deadline, scenario.drain);
    if deadline > drain && settings.batch.is_none() {
        warnings.push(Warning::ShortDrain { workload: name(), deadline, drain });
    }
    warnings
}

fn about_deployment(
    deployment: &DeploymentSettings,
    workloads: Vec<(&Workload, &WorkloadSample)>,
    most_in_window: u64,
) -> Vec<Warning> {
    let Some(rules) = deployment.rules() else { return Vec::new() };
    let (mut warnings, name) = (Vec::new(), || deployment.name.clone());
    let open_loop =
        || workloads.iter().filter(|it| !it.0.depends_on_replies() && it.1.requests > 0);
    let begins = open_loop().map(|(workload, _)| workload.settings.start).min().unwrap_or_default();
    let span = open_loop().map(|(workload, _)| workload.ends()).max().unwrap_or_default() - begins;
    // A limit is for a minute, so less than a minute of load is not scaled up.
    let minutes = (span.as_secs_f64() / 60.0).max(1.0);
    let requests =
        open_loop().map(|(workload, _)| workload.expected_requests()).sum::<f64>() / minutes;
    let tokens =
        open_loop().map(|(of, it)| of.expected_requests() * it.kept as f64 / it.requests as f64);
    let tokens = tokens.sum::<f64>() / minutes;
    let overload = |mean: f64, limit: u64, cause| {
        let (deployment, per_minute) = (name(), mean.round() as u64);
        (per_minute > limit).then_some(Warning::Overload { deployment, cause, per_minute, limit })
    };
    warnings.extend(overload(tokens, rules.token_limit(), Cause::Tokens));
    if let Rules::Standard(standard) = rules {
        warnings.extend(overload(requests, standard.rpm, Cause::Requests));
        let (window, admitted) = (standard.rpm_window, standard.requests_per_window);
        if most_in_window > admitted && requests <= standard.rpm as f64 {
            let requests = most_in_window;
            warnings.push(Warning::Burst { deployment: name(), requests, window, admitted });
        }
    }
    if matches!(rules, Rules::Provisioned(provisioned) if provisioned.cached_weight > 0.0) {
        let model = deployment.model_name.clone();
        warnings.push(Warning::UnmodelledWeights { deployment: name(), model });
    }
    if let Capacity::Provisioned(provisioned) = &deployment.capacity
        && let (ptu, Some((least, step))) =
            (provisioned.ptu.get(), deployment.model.ptu_sizes(provisioned.kind))
        && ptu.checked_sub(least).is_none_or(|above| above % step != 0)
    {
        warnings.push(Warning::PtuNotSold { deployment: name(), ptu, least, step });
    }
    warnings
}
