//! The simulated service: limiters, latency, faults, spillover and gateways.
//!
//! [`Service::send`] decides an attempt's whole future at the instant it is sent. The caller owns
//! the clock, and `now` must never move backwards.

mod deployment;
mod exchange;
mod fault;
mod gateway;
mod latency;
mod profile;
mod provisioned;
mod settings;
mod standard;
mod standard_rules;

use deployment::Deployment;
pub use exchange::{Attempt, Charge, Gauge, Reply, Spill, Timing, Visit};
pub use fault::{Fault, FaultKind, FaultSettings};
use gateway::Gateway;
pub use gateway::GatewaySettings;
pub use latency::{Latency, LatencySetting};
pub use profile::Profile;
pub use provisioned::{ProvisionedRules, ProvisionedSettings, Ptu};
pub use settings::{
    Capacity, DEFAULT_REPLY_TOKENS, DeploymentSettings, HardLimits, Rules, SettingsError,
};
pub use standard_rules::{CountedRefusals, Counting, StandardRules, StandardSettings};

use crate::random::Seed;
use crate::units::Time;
pub use crate::units::{Rpm, Tpm};
pub use crate::wire::Outcome;

#[derive(Clone, Debug)]
pub struct Service {
    backends: Backends,
    /// By deployment index.
    gateways: Vec<Option<Gateway>>,
}

#[derive(Clone, Debug)]
struct Backends {
    deployments: Vec<Deployment>,
    spillover: Vec<Spillover>,
}

/// A deployment's part in spillover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spillover {
    Gives { to: Option<usize> },
    Takes,
    Neither,
}

impl Service {
    pub fn new(settings: &[DeploymentSettings], seed: u64) -> Result<Self, SettingsError> {
        let mut backends = Backends { deployments: Vec::new(), spillover: Vec::new() };
        let mut gateways = Vec::new();
        for (index, deployment) in settings.iter().enumerate() {
            backends.deployments.push(Deployment::new(index, deployment, Seed::new(seed)));
            backends.spillover.push(spillover_of(deployment, settings)?);
            gateways.push(gateway_of(index, settings)?);
        }
        let mut service = Self { backends, gateways };
        for (index, deployment) in settings.iter().enumerate() {
            for &fault in &deployment.faults {
                service.start_fault(Time::ZERO, index, fault);
            }
        }
        Ok(service)
    }

    /// For a caller that reads only hints, which is then answered sooner. A gateway reads more.
    pub fn omit_allowances(&mut self) {
        if self.gateways.iter().all(Option::is_none) {
            self.backends.deployments.iter_mut().for_each(Deployment::omit_allowances);
        }
    }

    pub fn send(&mut self, now: Time, attempt: &Attempt) -> Reply {
        self.send_observed(now, attempt, |_| {})
    }

    /// Like [`Service::send`], telling `observe` of each deployment that the attempt reaches.
    pub fn send_observed(
        &mut self,
        now: Time,
        attempt: &Attempt,
        mut observe: impl FnMut(Visit),
    ) -> Reply {
        let mut send_to = |deployment| self.backends.send(now, deployment, attempt, &mut observe);
        match &mut self.gateways[attempt.deployment] {
            Some(gateway) => gateway.forward(now, attempt, send_to),
            None => send_to(attempt.deployment),
        }
    }

    pub fn gauge(&mut self, now: Time, deployment: usize) -> Gauge {
        let deployment = &mut self.backends.deployments[deployment];
        deployment.advance(now);
        deployment.gauge()
    }

    /// The Standard limiter that a deployment has now, which a fault can change.
    pub fn limiter(&mut self, now: Time, deployment: usize) -> Option<Profile> {
        let deployment = &mut self.backends.deployments[deployment];
        deployment.advance(now);
        deployment.profile()
    }

    /// Where a deployment's faults strike: a gateway's strike every deployment in its pool.
    fn struck(&self, deployment: usize) -> Vec<usize> {
        self.gateways[deployment].as_ref().map_or(vec![deployment], Gateway::pool)
    }

    /// Starts a fault whose `at` counts from `now`.
    pub fn start_fault(&mut self, now: Time, deployment: usize, fault: Fault) {
        for index in self.struck(deployment) {
            self.backends.deployments[index].start_fault(now, fault);
        }
    }

    /// Keeps each limiter's last minute, for where a fault may be started at any moment.
    pub(crate) fn prepare_for_limiter_changes(&mut self) {
        self.backends.deployments.iter_mut().for_each(Deployment::prepare_for_limiter_change);
    }

    /// Ends every fault of a deployment, and drops those that have yet to start.
    pub fn end_faults(&mut self, now: Time, deployment: usize) {
        for index in self.struck(deployment) {
            self.backends.deployments[index].end_faults(now);
        }
    }

    /// The most faults that any one deployment has, active or yet to start.
    pub fn most_unfinished_faults(&self, now: Time) -> usize {
        let deployments = self.backends.deployments.iter();
        deployments.map(|deployment| deployment.incidents.unfinished(now)).max().unwrap_or(0)
    }

    pub fn active_faults(&self, now: Time, deployment: usize) -> impl Iterator<Item = &Fault> {
        self.backends.deployments[deployment].incidents.active(now)
    }
}

impl Backends {
    fn send(
        &mut self,
        now: Time,
        to: usize,
        attempt: &Attempt,
        observe: &mut impl FnMut(Visit),
    ) -> Reply {
        let reply = self.visit(now, to, attempt, observe);
        let status = reply.status();
        let spills = matches!(status, 429 | 500 | 503)
            || matches!(reply.outcome, Outcome::PromptTooLong { .. });
        match self.spill_target(to, attempt) {
            Some(target) if spills => {
                let mut spilled = self.visit(now, target, attempt, observe);
                (spilled.spill, spilled.headers.spilled) = (Some(Spill { from: to, status }), true);
                spilled
            }
            _ => reply,
        }
    }

    fn spill_target(&self, from: usize, attempt: &Attempt) -> Option<usize> {
        let Spillover::Gives { to } = self.spillover[from] else { return None };
        to.or(attempt.spillover)
            .filter(|&target| self.spillover.get(target) == Some(&Spillover::Takes))
    }

    fn visit(
        &mut self,
        now: Time,
        index: usize,
        attempt: &Attempt,
        observe: &mut impl FnMut(Visit),
    ) -> Reply {
        let deployment = &mut self.deployments[index];
        let reply = deployment.answer(now, attempt);
        let Reply { outcome, charge, .. } = reply;
        observe(Visit { deployment: index, outcome, charge, gauge: deployment.gauge() });
        reply
    }
}

fn index_of(
    target: &str,
    from: &DeploymentSettings,
    all: &[DeploymentSettings],
) -> Result<usize, SettingsError> {
    all.iter().position(|deployment| deployment.name == target).ok_or_else(|| {
        SettingsError::UnknownTarget { deployment: from.name.clone(), target: target.to_owned() }
    })
}

fn spillover_of(
    settings: &DeploymentSettings,
    all: &[DeploymentSettings],
) -> Result<Spillover, SettingsError> {
    let provisioned = match &settings.capacity {
        Capacity::Provisioned(provisioned) => provisioned,
        Capacity::Standard(_) => return Ok(Spillover::Takes),
        Capacity::Gateway(_) | Capacity::Unlimited => return Ok(Spillover::Neither),
    };
    let deployment = settings.name.clone();
    if settings.rules().is_none() {
        return Err(SettingsError::NoPtuFigures { deployment, model: settings.model_name.clone() });
    }
    let Some(target) = &provisioned.spillover else { return Ok(Spillover::Gives { to: None }) };
    let index = index_of(target, settings, all)?;
    match all[index].capacity {
        Capacity::Standard(_) => Ok(Spillover::Gives { to: Some(index) }),
        _ => Err(SettingsError::SpilloverNotStandard { deployment, target: target.clone() }),
    }
}

fn gateway_of(index: usize, all: &[DeploymentSettings]) -> Result<Option<Gateway>, SettingsError> {
    let settings = &all[index];
    let Capacity::Gateway(gateway) = &settings.capacity else { return Ok(None) };
    let members = gateway.pool.members(|target| {
        let backend = index_of(target, settings, all)?;
        match all[backend].capacity {
            Capacity::Gateway(_) => Err(SettingsError::NestedGateway {
                deployment: settings.name.clone(),
                target: target.to_owned(),
            }),
            _ => Ok(backend),
        }
    })?;
    Ok(Some(Gateway::new(index, gateway, &members, settings.latency.round_trip)))
}
