//! Runs the experiment on real deployments within a shared budget, or fits a live run's records.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Map, json};
use throttlelab_core::units::Time;
use throttlelab_core::wire::{Api, Outcome, Usage};
use throttlelab_mock::service::Attempt;

use super::experiment::{Allowed, Link, experiment};
use super::finding::{ProbeFinding, conclude};
use super::fit::Inconclusive;
use super::quick;
use crate::metrics::Observation;
use crate::run::live::{Address, LiveError, Session};
use crate::run::saved::{RecordedDeployment, attempts_sent};
use crate::scenario::live::Endpoint;
use crate::scenario::{SafetyLimit, SafetySettings, Scenario, Source};
use crate::store::SavedError;

/// The budget for each deployment, where no cap is given.
const REQUESTS: u64 = 1500;
const TOKENS: u64 = 200_000;

/// A deployment's name, and what was found or why nothing was.
pub type Probed<'a> = (&'a str, Result<ProbeFinding, Inconclusive>);

/// By deployment: where to send for those `named`, or if none is, for all that can be reached.
pub fn addresses(
    scenario: &Scenario,
    named: &[usize],
    instead: Option<&Endpoint>,
) -> Result<Vec<Option<Address>>, LiveError> {
    let all = instead.is_some() || scenario.live.iter().all(Option::is_none);
    let address = |index: usize| {
        let is_usual = named.is_empty() && (all || scenario.live[index].is_some());
        (is_usual || named.contains(&index))
            .then(|| Address::of(scenario, index, instead))
            .transpose()
    };
    (0..scenario.deployments.len()).map(address).collect()
}

pub fn set_default_budget(
    safety: &mut SafetySettings,
    addresses: &[Option<Address>],
    is_quick: bool,
) {
    let count = addresses.iter().flatten().count() as u64;
    let (requests, tokens) =
        if is_quick { (quick::MOST_REQUESTS, quick::MOST_TOKENS) } else { (REQUESTS, TOKENS) };
    safety.max_requests.get_or_insert(SafetyLimit::clamped(requests * count));
    safety.max_total_tokens.get_or_insert(SafetyLimit::clamped(tokens * count));
}

pub fn probe<'a>(
    session: &mut Session,
    scenario: &'a Scenario,
    addresses: &[Option<Address>],
    is_quick: bool,
    announce: impl Fn(&str),
) -> Result<Vec<Probed<'a>>, LiveError> {
    let (count, safety) = (addresses.iter().flatten().count() as u64, &scenario.safety);
    let chosen =
        scenario.deployments.iter().enumerate().filter(|(index, _)| addresses[*index].is_some());
    let mut probed = Vec::new();
    for ((index, deployment), turn) in chosen.zip(1..) {
        announce(&deployment.name);
        let used = scenario.workloads.iter().find(|workload| workload.deployment == index);
        let usual = deployment.model.embedding_dimensions.map_or(Api::Chat, |_| Api::Embeddings);
        let api = used.map_or(usual, |workload| workload.settings.api);
        // Each deployment gets an equal part, with whatever those before it left.
        let part = |cap: Option<SafetyLimit>| cap.map_or(0, SafetyLimit::get) / count * turn;
        let until =
            Allowed { requests: part(safety.max_requests), tokens: part(safety.max_total_tokens) };
        let link = &mut HttpLink { session, deployment: index, api, until };
        let found = match is_quick {
            true => quick::quick(link, deployment, api)?,
            false => experiment(link, deployment, api)?.and_then(|seen| conclude(deployment, seen)),
        };
        probed.push((deployment.name.as_str(), found));
    }
    Ok(probed)
}

pub fn fit_saved<'a>(
    scenario: &'a Scenario,
    named: &[usize],
    folders: &[PathBuf],
) -> Result<Vec<Probed<'a>>, SavedError> {
    let strategies = attempts_sent(folders, &scenario.deployments)?;
    let probed = scenario.deployments.iter().enumerate().filter_map(|(index, deployment)| {
        let is_own = |seen: &Observation| {
            seen.attempt.deployment == index && seen.is_answered() && !seen.end.spilled
        };
        // Each strategy's clock starts anew, so the one that sent the most is fitted alone.
        let seen =
            strategies.values().map(|sent| Vec::from_iter(sent.iter().copied().filter(is_own)));
        let seen = seen.max_by_key(Vec::len).filter(|seen| !seen.is_empty())?;
        (named.is_empty() || named.contains(&index))
            .then(|| (deployment.name.as_str(), conclude(deployment, seen)))
    });
    some_of(probed.collect())
}

/// The deployments of a recording, with the models that their replies name.
pub fn scenario_of(recorded: &IndexMap<String, RecordedDeployment>) -> Source {
    let deployment =
        |it: &RecordedDeployment| json!({ "model": it.model.as_deref().unwrap_or("unknown") });
    let deployments: Map<_, _> =
        recorded.iter().map(|(name, it)| (name.clone(), deployment(it))).collect();
    Source::from_flags("recording", &json!({ "deployments": deployments }))
}

pub fn fit_recorded<'a>(
    scenario: &'a Scenario,
    named: &[usize],
    mut recorded: IndexMap<String, RecordedDeployment>,
) -> Result<Vec<Probed<'a>>, SavedError> {
    let wanted = scenario
        .deployments
        .iter()
        .enumerate()
        .filter(|(index, _)| named.is_empty() || named.contains(index));
    let probed = wanted.filter_map(|(index, deployment)| {
        let remote = scenario.live[index].as_ref().and_then(|live| live.deployment.as_ref());
        let own = recorded
            .shift_remove(&deployment.name)
            .or_else(|| recorded.shift_remove(remote?.expose()))?;
        Some((deployment.name.as_str(), conclude(deployment, own.seen)))
    });
    some_of(probed.collect())
}

fn some_of(probed: Vec<Probed>) -> Result<Vec<Probed>, SavedError> {
    let nothing = || {
        SavedError::Unsuitable("these records hold no reply from the deployment to probe".into())
    };
    Some(probed).filter(|probed| !probed.is_empty()).ok_or_else(nothing)
}

struct HttpLink<'a> {
    session: &'a mut Session,
    deployment: usize,
    api: Api,
    /// The session's spend at which this deployment's part is used up.
    until: Allowed,
}

impl Link for HttpLink<'_> {
    type Error = LiveError;

    fn now(&self) -> Time {
        self.session.opened().elapsed().into()
    }

    fn wait_until(&mut self, at: Time) -> Result<(), LiveError> {
        Ok(self.session.wait_until(self.session.opened() + Duration::from(at))?)
    }

    fn send(&mut self, attempt: Attempt, copies: u64) -> Result<Vec<Observation>, LiveError> {
        let (attempt, opened) =
            (Attempt { deployment: self.deployment, ..attempt }, self.session.opened());
        let mut responses = self.session.send_copies(self.api, &attempt, copies)?;
        if responses.iter().any(|response| response.rates.spilled) {
            let advice = "the deployment spilled over, which hides its own limit; turn spillover off to probe it";
            return Err(LiveError::Run(advice.into()));
        }
        responses.retain(|it| {
            it.outcome == Outcome::Served || it.outcome.cause().is_some() || it.ran_out_of_cap()
        });
        let observations = responses.iter().map(|response| {
            let end = response.end(&attempt, opened);
            let Usage { output_tokens, reasoning_tokens, .. } = end.usage;
            let attempt = Attempt { output_tokens, reasoning_tokens, ..attempt };
            Observation { attempt, end, done: (response.done - opened).into() }
        });
        Ok(observations.collect())
    }

    fn allowed(&self) -> Allowed {
        let spent = self.session.spent();
        Allowed {
            requests: self.until.requests.saturating_sub(spent.requests),
            tokens: self.until.tokens.saturating_sub(spent.tokens),
        }
    }
}
