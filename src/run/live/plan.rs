//! What a live command will send where. Everything that can be checked offline is checked here.

use std::sync::Arc;

use throttlelab_core::random::Seed;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Api;
use throttlelab_mock::service::Rules;

use super::filler::CHARS_PER_TOKEN;
use super::prompt_file::PromptFile;
use super::request::{Prompts, RequestTemplate};
use super::{Address, LiveError};
use crate::run::warnings::Warning;
use crate::scenario::live::Endpoint;
use crate::scenario::{Scenario, Workload};

pub struct SendPlan<'a> {
    pub scenario: &'a Scenario,
    /// By deployment index; `None` for those that nothing is sent to.
    pub addresses: Vec<Option<Address>>,
    /// Each deployment and API in use, and whether it is streamed.
    pub(super) uses: Vec<(usize, Api, bool)>,
    /// By workload.
    files: Vec<Option<Arc<PromptFile>>>,
}

impl<'a> SendPlan<'a> {
    /// `instead` is `--endpoint`.
    pub fn new(scenario: &'a Scenario, instead: Option<&Endpoint>) -> Result<Self, LiveError> {
        let mut addresses = vec![None; scenario.deployments.len()];
        let (mut uses, mut files) = (Vec::new(), Vec::new());
        for workload in &scenario.workloads {
            let settings = &workload.settings;
            let routed =
                scenario.strategies.iter().flat_map(|strategy| strategy.pool(workload.deployment));
            for index in routed.map(|member| member.deployment) {
                if addresses[index].is_none() {
                    addresses[index] = Some(Address::of(scenario, index, instead)?);
                }
                match uses.iter_mut().find(|(to, api, _)| (*to, *api) == (index, settings.api)) {
                    Some((_, _, streamed)) => *streamed |= settings.stream,
                    None => uses.push((index, settings.api, settings.stream)),
                }
            }
            let failed = |why| LiveError::Input(format!("workload `{}`: {why}", workload.name));
            check(workload, scenario).map_err(str::to_owned).map_err(failed)?;
            let path = settings.prompts.as_ref().map(|path| scenario.folder.join(path));
            let file = path.map(|path| PromptFile::read(&path, settings.api)).transpose();
            files.push(file.map_err(failed)?.map(Arc::new));
        }
        Ok(Self { scenario, addresses, uses, files })
    }

    /// By workload. Runs with different `novelty` share no prompt; shards share only prefixes.
    pub(super) fn templates(&self, prompt_seed: Seed) -> Vec<RequestTemplate> {
        let template = |(workload, file): (&Workload, &Option<Arc<PromptFile>>)| {
            let (settings, shared_seed) = (&workload.settings, prompt_seed.of(&workload.name));
            let synthetic = Prompts::Synthetic {
                chars_per_token: settings.chars_per_token.get(),
                seed: shared_seed.nth(workload.shard.index),
                shared_seed,
            };
            let prompts = file.clone().map_or(synthetic, Prompts::File);
            RequestTemplate { api: settings.api, inputs: settings.inputs.get(), prompts }
        };
        self.scenario.workloads.iter().zip(&self.files).map(template).collect()
    }

    /// Long enough for every limiter to forget a run, unless the scenario says otherwise.
    pub fn cool_down(&self) -> Time {
        let depths = self.scenario.deployments.iter().filter_map(|deployment| {
            deployment.rules().map(|rules| match rules {
                Rules::Standard(rules) => rules.bucket_depth.max(rules.rpm_window),
                Rules::Provisioned(rules) => rules.bucket_depth,
            })
        });
        // A bucket may have been overdrawn by its last request.
        let clears = depths.fold(Time::MINUTE, Time::max).scaled(13.0 / 12.0);
        self.scenario.safety.cool_down.unwrap_or(clears)
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.scenario.workloads.iter().zip(&self.files).filter_map(|(workload, file)| {
            let lines = file.as_ref()?.count();
            let needed = workload.expected_requests() * workload.settings.inputs.get() as f64;
            let repeats = needed > lines as f64
                || workload.closed_loops().next().is_some()
                || self.scenario.strategies.len() > 1;
            repeats.then(|| Warning::RepeatedPrompts {
                workload: workload.name.clone(),
                prompts: lines,
            })
        })
    }
}

fn check(workload: &Workload, scenario: &Scenario) -> Result<(), &'static str> {
    let (settings, safety) = (&workload.settings, &scenario.safety);
    if settings.prompts.is_none() && !CHARS_PER_TOKEN.contains(&settings.chars_per_token.get()) {
        return Err(
            "synthetic prompts need a `chars_per_token` from 1 to 12; change it, or give `prompts`",
        );
    }
    // A trace may have caps of its own, which are checked as they are sent.
    let capped = settings.max_tokens.is_some() || settings.api == Api::Embeddings;
    if safety.caps_spend() && !capped && workload.trace.is_none() {
        return Err(
            "a cap on tokens or cost cannot be kept while replies may be any length; add `max_tokens`",
        );
    }
    Ok(())
}
