//! What `compare` found, kept whole so that its report can be made again without a run.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use throttlelab_mock::service::Profile;

use super::{Interval, Setup};
use crate::metrics::{Mean, Metrics, Summary};
use crate::scenario::Check;

/// The figures that strategies are compared on. Each is null where it has no samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures<T> {
    pub on_time: Option<T>,
    pub throttled: Option<T>,
    pub amplification: Option<T>,
    pub latency_p50_ms: Option<T>,
    pub latency_p95_ms: Option<T>,
    pub prompt_tokens_served: Option<T>,
    pub cost_usd: Option<T>,
}

/// One strategy under one variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    pub summary: Summary<Mean>,
    pub intervals: Measures<Interval>,
    /// This strategy minus the first, seed by seed.
    pub versus_first: Measures<Interval>,
    /// This strategy's `on_time` minus the leader's, seed by seed.
    pub versus_leader: Option<Interval>,
}

/// One point of a sweep, under one limiter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// The swept settings, as `path=value`.
    pub settings: Vec<String>,
    /// The profile used where the scenario names no limiter; null if it names them all.
    pub limiter: Option<Profile>,
    pub strategies: IndexMap<String, Compared>,
    /// The strategy with the highest mean `on_time`.
    pub leader: String,
    /// Those that are not clearly behind it.
    pub tied: Vec<String>,
}

pub fn variant_label(settings: &[String], limiter: Option<Profile>) -> String {
    let limiter = limiter.map(Profile::name);
    settings.iter().map(String::as_str).chain(limiter).collect::<Vec<_>>().join(", ")
}

impl Variant {
    /// Such as `tpm=200K, observed-2026`. Empty when there is nothing to tell it apart by.
    pub fn label(&self) -> String {
        variant_label(&self.settings, self.limiter)
    }

    /// The leader, if it is clearly ahead of every other strategy.
    pub fn winner(&self) -> Option<&str> {
        (self.tied.is_empty() && self.strategies.len() > 1).then_some(&self.leader)
    }

    /// The leader and those tied with it.
    pub fn best(&self) -> impl Iterator<Item = &str> {
        [&self.leader].into_iter().chain(&self.tied).map(String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub setup: Setup,
    /// Seeds count up from the scenario's.
    pub seeds: u64,
    /// Never empty. The first is the scenario as written, at the first point of any sweep.
    pub variants: Vec<Variant>,
    /// The first variant on the first seed, for charts over time.
    pub first_run: IndexMap<String, Metrics>,
    /// Judged on each variant's summaries.
    pub checks: Vec<Check>,
    /// Why a live comparison did not complete or cannot be trusted.
    #[serde(default)]
    pub problem: Option<String>,
}

impl Comparison {
    pub fn passed(&self) -> bool {
        self.problem.is_none() && self.checks.iter().all(|check| check.passed)
    }

    /// The variants of each point of the sweep.
    pub fn points(&self) -> impl Iterator<Item = &[Variant]> {
        self.variants.chunk_by(|a, b| a.settings == b.settings)
    }
}
