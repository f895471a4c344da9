//! What a server has counted since it started or was reset.

use indexmap::IndexMap;
use serde::Serialize;

use crate::service::{Fault, Gauge, Outcome};
use crate::wire::{ByCause, Usage};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stats {
    /// On the service's clock, which runs `speed` times faster than the wall's.
    pub elapsed_s: f64,
    pub speed: f64,
    /// As clients saw it: one count an attempt, whatever spillover and gateways did with it.
    #[serde(flatten)]
    pub total: Counters,
    /// Turned away before any deployment: a bad key, URL or body.
    pub invalid: u64,
    /// The `code` of the latest such error.
    pub last_invalid: Option<&'static str>,
    /// Clients that left before the end of a reply.
    pub disconnects: u64,
    pub in_flight: u64,
    pub deployments: IndexMap<String, DeploymentStats>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DeploymentStats {
    pub model: String,
    /// A Standard profile's name, or `provisioned`, `gateway` or `unlimited`.
    pub limiter: &'static str,
    #[serde(flatten)]
    pub counters: Counters,
    pub level: Gauge,
    /// Those in effect.
    pub faults: Vec<Fault>,
}

/// Each attempt is counted on arrival, as one of `served`, `throttled` and `failed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counters {
    pub attempts: u64,
    pub served: u64,
    pub throttled: u64,
    pub throttled_by: ByCause,
    /// Server errors, broken streams and requests past a hard limit.
    pub failed: u64,
    /// Passed on to another deployment by spillover.
    pub spilled: u64,
    pub charged_tokens: u64,
    pub usage: Usage,
}

impl Counters {
    pub(super) fn count(&mut self, outcome: Outcome, charged_tokens: u64) {
        self.attempts += 1;
        self.charged_tokens = self.charged_tokens.saturating_add(charged_tokens);
        match outcome.cause() {
            Some(cause) => {
                self.throttled += 1;
                self.throttled_by[cause] += 1;
            }
            None if outcome == Outcome::Served => self.served += 1,
            None => self.failed += 1,
        }
    }
}
