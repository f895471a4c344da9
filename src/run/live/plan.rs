//! What a live command will send where, and what that may cost. It is worked out offline, so that
//! the user can agree to it first.

use std::sync::Arc;

use throttlelab_core::counter::SlidingWindow;
use throttlelab_core::random::Seed;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Api;

use super::error::Result;
use super::filler::CHARS_PER_TOKEN;
use super::prompt_file::PromptFile;
use super::request::{Prompts, RequestTemplate};
use super::{Address, LiveError, Spend};
use crate::run::warnings::Warning;
use crate::scenario::live::Endpoint;
use crate::scenario::{Scenario, Strategy, Workload};
use crate::workload::Arrivals;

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
    pub fn new(scenario: &'a Scenario, instead: Option<&Endpoint>) -> Result<Self> {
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
        let depths =
            self.scenario.deployments.iter().filter_map(|it| Some(it.rules()?.time_to_empty()));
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

/// Taken for closed loops, so that a scenario without latency still gives a finite figure.
const QUICKEST_REPLY: Time = Time::from_millis(100);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CostEstimate {
    /// With every request sent once and every reply as long as its cap.
    pub without_retries: Spend,
    /// With every retry and resend made, and billed.
    pub at_worst: Spend,
    /// By deployment: the most requests, and charged tokens, that arrive in one minute.
    pub peaks: Vec<(u64, u64)>,
    /// Some replies have no cap, so they may cost more.
    pub uncapped: bool,
    /// Some users send again as soon as they are answered, so they may send more.
    pub closed_loop: bool,
    pub unpriced: bool,
}

impl SendPlan<'_> {
    /// `runs` gives each run's strategy and seed.
    pub fn cost_estimate(&self, runs: &[(&Strategy, u64)]) -> CostEstimate {
        let scenario = self.scenario;
        let mut estimate = CostEstimate {
            peaks: vec![(0, 0); scenario.deployments.len()],
            closed_loop: scenario.workloads.iter().any(|load| load.closed_loops().next().is_some()),
            unpriced: self.addresses.iter().flatten().any(|address| !address.is_priced()),
            ..CostEstimate::default()
        };
        for &(strategy, seed) in runs {
            let once = self.play(seed, &mut estimate);
            estimate.without_retries = estimate.without_retries + once;
            estimate.at_worst =
                estimate.at_worst + once.times(most_attempts(strategy, scenario.deployments.len()));
        }
        estimate
    }

    /// Goes through one run's requests as if each were served at once.
    fn play(&self, seed: u64, estimate: &mut CostEstimate) -> Spend {
        let (deployments, templates) = (&self.scenario.deployments, self.templates(Seed::new(0)));
        let rules: Vec<_> = deployments.iter().map(|deployment| deployment.rules()).collect();
        let minute = SlidingWindow::new(u64::MAX, Time::MINUTE);
        let mut minutes = vec![[minute.clone(), minute]; deployments.len()];
        let (mut arrivals, mut spend) =
            (Arrivals::new(&self.scenario.workloads, seed), Spend::default());
        while arrivals.next_at().is_some() {
            let Some(request) = arrivals.pop() else { continue };
            let (attempt, index) = (&request.shape, request.shape.deployment);
            let usage = templates[request.workload].most_usage(request.id, attempt);
            spend = spend + Spend::of_attempt(usage, &deployments[index].model);
            estimate.uncapped |= attempt.cap.is_none();
            let charge =
                rules[index].map_or(usage.total_tokens(), |rules| rules.charge(attempt).tokens);
            let peaks = &mut estimate.peaks[index];
            let sides = [(&mut peaks.0, 1), (&mut peaks.1, charge)];
            for (minute, (peak, amount)) in minutes[index].iter_mut().zip(sides) {
                minute.advance(request.arrival);
                minute.add(amount);
                *peak = minute.used().max(*peak);
            }
            let takes = deployments[index].latency.timing(attempt, attempt.generated(), 1.0).done;
            arrivals.on_end(request.arrival + takes.max(QUICKEST_REPLY), &request, true);
        }
        spend
    }
}

fn most_attempts(strategy: &Strategy, deployments: usize) -> u64 {
    let calls: u64 = strategy.policy.retry.iter().map(|layer| layer.retries.get() + 1).product();
    let pool = (0..deployments).map(|home| strategy.pool(home).len() as u64).max().unwrap_or(1);
    let resends = strategy.policy.route.as_ref().and_then(|route| route.resends);
    calls * resends.map_or(pool, |resends| pool.min(resends.get() + 1))
}
