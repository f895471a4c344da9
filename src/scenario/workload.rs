//! A workload as written. A setting that would do nothing is refused, since it would mislead.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use throttlelab_core::problem::Problem;
use throttlelab_core::units::{Count, Factor, Rate, Share, Time, is_default};
use throttlelab_core::wire::Api;
use throttlelab_mock::catalog::Model;

use super::shard::Shard;
use super::sizes::TokenSize;
use super::stage;
use super::stage::{Spacing, Stage};
use crate::trace::{Trace, TraceSettings};

/// A workload has one of `stages`, `trace` and `batch`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkloadSettings {
    /// Default: the first.
    pub deployment: Option<String>,
    #[serde(default)]
    pub api: Api,
    #[serde(default)]
    pub stream: bool,
    /// Independent processes that take requests in turn, each with its own strategy state.
    #[serde(default)]
    pub clients: Count<1, 1_000_000>,
    /// How far into the run it begins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: Time,
    #[serde(default)]
    pub arrivals: Spacing,
    /// Played one after another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
    pub trace: Option<TraceSettings>,
    pub batch: Option<BatchSettings>,
    /// Makes each arrival a task of dependent calls.
    pub agent: Option<AgentSettings>,
    /// Tool schemas included; for embeddings, of one input. Default 1,000.
    pub prompt_tokens: Option<TokenSize>,
    /// The visible tokens that one choice would have if nothing cut it. Default 200.
    pub output_tokens: Option<TokenSize>,
    /// Hidden tokens generated before the output. They count against the cap.
    pub reasoning_tokens: Option<TokenSize>,
    /// The cap on each choice. A trace's own column wins. Default: none is sent.
    pub max_tokens: Option<Count<1, 100_000_000>>,
    /// The share of each prompt that is served from the cache, if that is at least 1,024 tokens.
    #[serde(default, alias = "cached", skip_serializing_if = "is_default")]
    pub cached_share: Share,
    /// Choices in each reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub n: Count<1, 128>,
    /// Inputs in each embeddings request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Count<1, 2048>,
    /// Azure estimates a prompt as its characters over four, so this scales the Standard charge.
    /// Default: 4, or what a proxy's recording shows.
    #[serde(default = "four_characters")]
    pub chars_per_token: Factor,
    /// A request is on time if it succeeds within this long of its arrival.
    #[serde(default = "one_minute")]
    pub deadline: Time,
    /// In a shared queue ordered by priority, lower goes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: Count<1, 1000>,
    /// A JSON Lines file of prompts for `--live` to send in place of synthetic ones.
    pub prompts: Option<PathBuf>,
}

/// A job with a fixed amount of work. What it has not started by `finish_by` is shed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchSettings {
    /// Embeddings inputs, or requests for the other APIs.
    pub items: Count<1, 1_000_000_000>,
    /// The deadline of every item, counted from the start of the run.
    pub finish_by: Time,
    /// Requests under way at once.
    #[serde(default = "eight_workers")]
    pub workers: Count<1, 1_000_000>,
    /// The job starts requests no faster than this.
    pub rate: Option<Rate>,
}

/// Each step's prompt is the last one, which is cached, plus its output and `growth`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub steps: Count<1, 10_000>,
    /// The deadline of the whole task. It stops at its first failed step, or once it is late.
    pub deadline: Time,
    /// Tokens that each step adds besides the model's output, such as a tool's result.
    pub growth: Option<TokenSize>,
    /// Time between steps.
    #[serde(default)]
    pub think: Time,
}

fn four_characters() -> Factor {
    Factor::clamped(4.0)
}

fn one_minute() -> Time {
    Time::MINUTE
}

fn eight_workers() -> Count<1, 1_000_000> {
    Count::clamped(8)
}

impl WorkloadSettings {
    pub(super) fn fill_defaults(&mut self) {
        if self.trace.is_none() {
            self.prompt_tokens.get_or_insert(TokenSize::fixed(1000));
            if self.api != Api::Embeddings {
                self.output_tokens.get_or_insert(TokenSize::fixed(200));
            }
        }
    }

    fn check(&self) -> Result<(), Problem> {
        let sources = [!self.stages.is_empty(), self.trace.is_some(), self.batch.is_some()];
        match sources.iter().filter(|&&given| given).count() {
            0 => {
                let message = "this workload sends nothing; give it `stages`, `trace` or `batch`";
                return Err(Problem::at(&[], message));
            }
            1 => stage::check_all(&self.stages)?,
            _ => {
                let message = "`stages`, `trace` and `batch` exclude each other; put each in a workload of its own";
                return Err(Problem::at(&[], message));
            }
        }
        let (traced, embeds) = (self.trace.is_some(), self.api == Api::Embeddings);
        let from_trace = "the trace gives each request's size; remove this";
        let no_output = "embeddings generate nothing; remove this";
        let zero = "this is zero; give a value above zero";
        let clumping = match self.arrivals {
            Spacing::Gamma { burstiness } => burstiness.get(),
            Spacing::Poisson | Spacing::Even => 1.0,
        };
        let has_output = self.output_tokens.as_ref().is_some_and(|it| *it != TokenSize::fixed(0));
        let task_deadline = self.agent.as_ref().map(|agent| agent.deadline);
        let batch_rate = self.batch.and_then(|batch| batch.rate);
        let faults: [(&[&str], bool, &str); _] = [
            (&["prompt_tokens"], traced && self.prompt_tokens.is_some(), from_trace),
            (&["output_tokens"], traced && self.output_tokens.is_some(), from_trace),
            (&["prompt_tokens"], self.prompt_tokens == Some(TokenSize::fixed(0)), zero),
            (&["output_tokens"], embeds && has_output, no_output),
            (&["reasoning_tokens"], embeds && self.reasoning_tokens.is_some(), no_output),
            (&["max_tokens"], embeds && self.max_tokens.is_some(), no_output),
            (&["stream"], embeds && self.stream, no_output),
            (&["agent"], embeds && self.agent.is_some(), no_output),
            (
                &["agent"],
                self.batch.is_some() && self.agent.is_some(),
                "a batch job cannot be an agent; use a `burst` stage to start many tasks",
            ),
            (
                &["n"],
                self.n.get() > 1 && matches!(self.api, Api::Embeddings | Api::Responses),
                "only chat and completions take `n`; remove this",
            ),
            (
                &["inputs"],
                self.inputs.get() > 1 && !embeds,
                "only embeddings take several inputs; add `api: embeddings`",
            ),
            (&["deadline"], self.deadline.is_zero(), zero),
            (
                &["chars_per_token"],
                !(0.1..=20.0).contains(&self.chars_per_token.get()),
                "this must be from 0.1 to 20; English prose has about 4",
            ),
            (
                &["arrivals", "gamma", "burstiness"],
                !(0.001..=10_000.0).contains(&clumping),
                "this must be from 0.001 to 10,000; Poisson is 1",
            ),
            (&["agent", "deadline"], task_deadline == Some(Time::ZERO), zero),
            (
                &["batch", "finish_by"],
                self.batch.is_some_and(|batch| batch.finish_by <= self.start),
                "this counts from the start of the run, so it must be later than the workload's `start`",
            ),
            (&["batch", "rate"], batch_rate.map(Rate::per_second) == Some(0.0), zero),
        ];
        let fault = faults.into_iter().find(|&(_, applies, _)| applies);
        fault.map_or(Ok(()), |(path, _, message)| Err(Problem::at(path, message)))
    }
}

/// A checked workload.
#[derive(Clone, Debug)]
pub struct Workload {
    pub name: String,
    /// Index into the scenario's deployments.
    pub deployment: usize,
    pub settings: WorkloadSettings,
    pub trace: Option<Trace>,
    /// In tokens: where its model stops a reply that has no cap.
    pub longest_reply: Option<u64>,
    /// The part of its arrivals and users that this process sends.
    pub shard: Shard,
}

impl Workload {
    pub(super) fn new(
        name: String,
        (deployment, model): (usize, &Model),
        mut settings: WorkloadSettings,
        folder: &Path,
    ) -> Result<Self, Problem> {
        settings.check()?;
        let trace = settings.trace.as_ref().map(|trace| Trace::load(trace, folder)).transpose();
        let trace = trace.map_err(|error| Problem::at(&["trace"], error.to_string()))?;
        let recorded = trace.as_ref().and_then(|trace| trace.reading().chars_per_token);
        if let Some(recorded) = recorded.filter(|_| settings.chars_per_token == four_characters()) {
            settings.chars_per_token = Factor::clamped(recorded);
        }
        let longest_reply = model.max_output_tokens.map(Count::get);
        let workload =
            Self { name, deployment, settings, trace, longest_reply, shard: Shard::WHOLE };
        if workload.ends() > Time::LONGEST {
            let message =
                format!("this workload lasts longer than {}, the limit; shorten it", Time::LONGEST);
            return Err(Problem::at(&[], message));
        }
        Ok(workload)
    }

    /// When its schedule ends, counted from the start of the run.
    pub fn ends(&self) -> Time {
        let settings = &self.settings;
        match (&self.trace, settings.batch) {
            (Some(trace), _) => settings.start + trace.span(),
            (_, Some(batch)) => batch.finish_by,
            _ => settings.start + stage::total_length(&settings.stages),
        }
    }

    /// Closed-loop users count once each, since their pace depends on the replies.
    pub fn expected_requests(&self) -> f64 {
        let settings = &self.settings;
        let arrivals = match (&self.trace, settings.batch) {
            (Some(trace), _) => trace.requests() as f64,
            (_, Some(batch)) => batch.items.get().div_ceil(settings.inputs.get()) as f64,
            _ => settings.stages.iter().map(Stage::expected_requests).sum(),
        };
        arrivals * settings.agent.as_ref().map_or(1.0, |agent| agent.steps.get() as f64)
    }

    /// The most requests that are sure to arrive in one instant.
    pub fn most_at_once(&self) -> f64 {
        let stages = self.settings.stages.iter().flat_map(Stage::walk);
        stages.map(Stage::most_at_once).max().unwrap_or(0) as f64
    }

    /// The users and think time of each closed-loop stage, and its length over all repeats.
    pub fn closed_loops(&self) -> impl Iterator<Item = (u64, Time, Time)> {
        self.settings.stages.iter().flat_map(Stage::closed_loops)
    }

    /// Whether replies decide when its requests arrive.
    pub fn depends_on_replies(&self) -> bool {
        self.settings.batch.is_some()
            || self.settings.agent.is_some()
            || self.closed_loops().next().is_some()
    }
}
