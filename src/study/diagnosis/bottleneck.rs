//! Which limits mattered in a run. Most runs draw 429s of several kinds, and most are side effects.

use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::service::FaultKind;

use super::{DeploymentRun, StrategyRun};
use crate::metrics::{PEAK_SPANS, Peak};

/// With the advice, this many fit on the first page.
const MOST_LIMITS: usize = 3;

/// A limit with less than this share of the refusals is a side effect, and is left out.
const MINOR_SHARE: f64 = 0.05;

/// Less of the charge than this is not worth the risk of a tighter cap.
const NOTABLE_UNUSED_CAP: f64 = 0.2;

/// A limit that a run came up against.
pub struct Bottleneck<'r, 'a> {
    pub run: &'r StrategyRun<'a>,
    pub deployment: &'r DeploymentRun<'a>,
    pub cause: Cause,
    /// Zero where the client held requests back and so drew no 429.
    pub refused: u64,
}

/// The limits that mattered, the one that refused most first.
pub fn bottlenecks<'r, 'a>(run: &'r StrategyRun<'a>) -> Vec<Bottleneck<'r, 'a>> {
    let held_back = run.lost() > 0 && run.queues();
    let notable = (run.refused() as f64 * MINOR_SHARE).max(1.0);
    let mut limits = Vec::new();
    for deployment in &run.deployments {
        for (cause, refused) in deployment.refused_by().iter() {
            let limit = Bottleneck { run, deployment, cause, refused };
            if refused as f64 >= notable || (held_back && limit.is_overloaded()) {
                limits.push(limit);
            }
        }
    }
    limits.sort_by_key(|limit| std::cmp::Reverse(limit.refused));
    limits.truncate(MOST_LIMITS);
    limits
}

impl Bottleneck<'_, '_> {
    /// Whether some minute's new requests alone were more than the limit allows.
    pub fn is_overloaded(&self) -> bool {
        let deployment = self.deployment;
        let over_tokens = || {
            deployment
                .token_limit()
                .is_some_and(|limit| self.run.peak_demand(deployment) > limit as f64)
        };
        match self.cause {
            Cause::Tokens => deployment.info.provisioned.is_none() && over_tokens(),
            Cause::Utilization => deployment.info.provisioned.is_some() && over_tokens(),
            Cause::Requests => deployment
                .requests_allowed(Time::MINUTE)
                .is_some_and(|allowed| deployment.metrics.peaks[2].requests > allowed),
            _ => false,
        }
    }

    /// Whether new requests alone would never have filled this request limit.
    pub fn is_filled_by_retries(&self) -> bool {
        let fits = |(span, peak): (Time, Peak)| {
            self.deployment.requests_allowed(span).is_some_and(|allowed| peak.requests <= allowed)
        };
        // Peaks count the requests that name a deployment, not those that are routed to it.
        self.cause == Cause::Requests
            && self.run.deployments.len() == 1
            && !self.is_shared()
            && self.run.total.amplification() > Some(1.0)
            && PEAK_SPANS.into_iter().zip(self.deployment.metrics.peaks).all(fits)
    }

    /// Whether unused `max_tokens` is a good part of what filled the limit.
    pub fn wastes_cap(&self) -> bool {
        matches!(self.cause, Cause::Tokens | Cause::Utilization | Cause::ReducedLimit)
            && self.deployment.unused_cap_share() >= NOTABLE_UNUSED_CAP
    }

    pub fn is_shared(&self) -> bool {
        let mut faults = self.deployment.info.faults.iter();
        faults.any(|fault| fault.kind == FaultKind::OtherTraffic)
    }
}
