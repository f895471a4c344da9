//! A real reply does not say what it was charged or which backend served it, so the scenario must.

use std::time::Instant;

use throttlelab_mock::catalog::Model;
use throttlelab_mock::service::{Attempt, Capacity, DeploymentSettings, Rules};

use super::response::{Bill, LiveResponse};
use crate::metrics::{AttemptEnd, Billing, Metrics};

struct DeploymentFacts {
    rules: Option<Rules>,
    /// Itself, where the scenario names no target.
    spills_to: usize,
    /// Of a gateway.
    backend_model: Option<Model>,
}

pub struct Accounting {
    /// By deployment.
    facts: Vec<DeploymentFacts>,
    started: Instant,
}

impl Accounting {
    pub fn new(deployments: &[DeploymentSettings], started: Instant) -> Self {
        let facts = deployments.iter().enumerate().map(|(index, deployment)| {
            let target = match &deployment.capacity {
                Capacity::Provisioned(provisioned) => provisioned.spillover.as_ref(),
                _ => None,
            };
            let spills_to = deployments.iter().position(|other| Some(&other.name) == target);
            let is_gateway = deployment.capacity.is_gateway();
            let backend_model = is_gateway.then(|| deployment.model.clone());
            let (rules, spills_to) = (deployment.rules(), spills_to.unwrap_or(index));
            DeploymentFacts { rules, spills_to, backend_model }
        });
        Self { facts: facts.collect(), started }
    }

    /// `attempt` is as it was really sent.
    pub fn attempt_end(&self, attempt: &Attempt, response: &LiveResponse) -> AttemptEnd {
        let mut end = response.end(attempt, self.started);
        if response.rates.spilled {
            end.deployment = self.facts[attempt.deployment].spills_to;
        }
        end.estimate_charge(attempt, self.facts[end.deployment].rules);
        end
    }

    /// For an attempt that was still under way when the run ended.
    pub fn bill_unfinished(&self, attempt: &Attempt, end: &mut AttemptEnd) {
        Bill { usage: end.usage, is_estimated: end.is_estimated, .. } = Bill::unseen(attempt);
        end.estimate_charge(attempt, self.facts[end.deployment].rules);
    }

    /// A real gateway does not say which backend answered, so its tokens are priced as Standard.
    pub fn bill_gateways(&self, metrics: &mut Metrics) {
        for (deployment, facts) in metrics.deployments.values_mut().zip(&self.facts) {
            if let Some(model) = &facts.backend_model {
                deployment.billing = Billing::ByToken(Box::new(model.clone()));
            }
        }
    }
}
