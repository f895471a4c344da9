//! One strategy's metrics beside the limits that it ran against, to tell which of them mattered.
//! Most runs draw 429s of several kinds, and most are side effects.

use indexmap::IndexMap;
use throttlelab_core::units::{Rpm, Time};
use throttlelab_core::wire::{ByCause, Cause};
use throttlelab_mock::service::FaultKind;

use crate::metrics::{
    Billing, Bin, DeploymentMetrics, LimiterBin, Metrics, PEAK_SPANS, Peak, Tally, ratio,
};
use crate::run::warnings::Warning;
use crate::run::{DeploymentInfo, Mode, Setup};

pub struct StrategyRun<'a> {
    pub name: &'a str,
    /// Its place in the scenario. The first is taken to be the one in use.
    pub index: usize,
    pub metrics: &'a Metrics,
    pub total: Tally,
    pub deployments: Vec<DeploymentRun<'a>>,
}

/// One deployment in one strategy's run.
pub struct DeploymentRun<'a> {
    pub index: usize,
    pub info: &'a DeploymentInfo,
    pub metrics: &'a DeploymentMetrics,
    pub limiter: LimiterBin,
    /// Of the run.
    length: Time,
}

impl<'a> StrategyRun<'a> {
    pub fn all(setup: &'a Setup, strategies: &'a IndexMap<String, Metrics>) -> Vec<Self> {
        let run = |(index, (name, metrics)): (usize, (&'a String, &'a Metrics))| {
            let deployments =
                setup.deployments.iter().zip(metrics.deployments.values()).enumerate();
            let deployments = deployments.map(|(index, (info, own))| {
                let limiter = metrics.timeline.limiter_total(index);
                let length = metrics.timeline.width * metrics.timeline.bins.len() as u64;
                DeploymentRun { index, info, metrics: own, limiter, length }
            });
            let deployments = deployments.collect();
            Self { name, index, metrics, total: metrics.total(), deployments }
        };
        strategies.iter().enumerate().map(run).collect()
    }

    pub fn bins(&self) -> &'a [Bin] {
        &self.metrics.timeline.bins
    }

    pub fn width(&self) -> Time {
        self.metrics.timeline.width.max(Time::MILLISECOND)
    }

    /// Requests that failed, were shed or came late.
    pub fn lost(&self) -> u64 {
        self.total.counts.requests.saturating_sub(self.total.on_time())
    }

    /// By any limiter, whether or not the client saw it.
    pub fn refused(&self) -> u64 {
        self.deployments.iter().map(|deployment| deployment.refused_by().total()).sum()
    }

    pub fn refused_by(&self, cause: Cause) -> u64 {
        self.deployments.iter().map(|deployment| deployment.refused_by()[cause]).sum()
    }

    /// Server errors that reached the client, without a gateway's own.
    pub fn backend_errors(&self) -> u64 {
        let backends = self.deployments.iter().filter(|own| own.metrics.billing != Billing::Free);
        backends.map(|own| own.metrics.tally.counts.server_errors).sum()
    }

    /// Whether refusals were more than a side effect of an outage.
    pub fn was_throttled(&self) -> bool {
        self.refused() as f64 > self.backend_errors() as f64 * MINOR_SHARE
    }

    /// Refusals that a gateway or spillover kept from the client.
    pub fn hidden_refusals(&self) -> u64 {
        self.refused().saturating_sub(self.total.throttled_by.total())
    }

    /// From the start of the first bin that passes to the end of the last.
    pub fn span_of(&self, passes: impl Fn(usize, &Bin) -> bool) -> Option<(Time, Time)> {
        let mut passing = self
            .bins()
            .iter()
            .enumerate()
            .filter(|(index, bin)| passes(*index, bin))
            .map(|it| it.0 as u64);
        let first = passing.next()?;
        Some((self.width() * first, self.width() * (passing.next_back().unwrap_or(first) + 1)))
    }

    pub fn is_flawless(&self) -> bool {
        self.lost() == 0 && self.refused() == 0
    }

    /// The scenario's warnings of requests that get HTTP 400, if any did.
    pub fn rejections<'s>(&self, setup: &'s Setup) -> impl Iterator<Item = &'s Warning> + use<'s> {
        let had_any = self.total.counts.client_errors > 0;
        setup.warnings.iter().filter(move |warning| had_any && warning.is_rejection())
    }

    /// The 503s that each gateway sent for want of a closed breaker. Only a simulation can tell.
    pub fn open_breakers(&self, setup: &Setup) -> impl Iterator<Item = (&'a str, u64)> {
        let gateways = self.deployments.iter().filter(|own| own.metrics.billing == Billing::Free);
        let errors =
            gateways.map(|own| (own.info.name.as_str(), own.metrics.tally.counts.server_errors));
        errors.filter(|&(_, errors)| errors > 0 && setup.mode == Mode::Simulated)
    }

    /// Whether any deployment failed, even where a gateway hid that or answered for it.
    pub fn had_outage(&self, setup: &Setup) -> bool {
        let of_breakers: u64 = self.open_breakers(setup).map(|(_, errors)| errors).sum();
        self.total.counts.server_errors > of_breakers
            || (of_breakers > 0
                && self.deployments.iter().any(|own| own.has_fault(FaultKind::ServerError)))
    }

    pub fn queues(&self) -> bool {
        self.bins().iter().any(|bin| bin.queue_depth > 0)
    }

    /// For each bin, the tokens of the minute that ends with it; for wider bins, of a mean minute.
    pub fn a_minute(&self, deployment: usize, tokens: fn(&LimiterBin) -> u64) -> Vec<f64> {
        let in_bin = |bin: &Bin| bin.limiters.get(deployment).map_or(0, tokens) as f64;
        let bins_a_minute = 60.0 / self.width().as_secs_f64();
        let window = (bins_a_minute as usize).max(1);
        let mut sum = 0.0;
        let slide = |(index, bin): (usize, &Bin)| {
            let leaving = index.checked_sub(window).map_or(0.0, |old| in_bin(&self.bins()[old]));
            sum += in_bin(bin) - leaving;
            sum * bins_a_minute.min(1.0)
        };
        self.bins().iter().enumerate().map(slide).collect()
    }

    /// What the busiest minute's new requests would be charged.
    pub fn peak_demand(&self, deployment: &DeploymentRun) -> f64 {
        let by_bin = self.a_minute(deployment.index, |limiter| limiter.offered_charge);
        let binned = by_bin.into_iter().fold(0.0, f64::max);
        if self.width() <= Time::from_secs(10) {
            return binned;
        }
        // Wide bins hide the peak. It is known exactly in real tokens, which convert at the mean rate.
        let tally = &deployment.metrics.tally;
        let charge_rate = ratio(deployment.limiter.charged_tokens, tally.billed.total_tokens());
        binned.max(deployment.metrics.peaks[2].tokens as f64 * charge_rate.unwrap_or(0.0))
    }

    /// Less than a minute of load is not scaled up. An agent's steps can outlast the stages.
    pub fn mean_demand(&self, deployment: &DeploymentRun) -> f64 {
        let last = self.bins().iter().rposition(|bin| bin.offered > 0).unwrap_or(0);
        let length = self.metrics.length.max(self.width() * last as u64).max(Time::MINUTE);
        let mean = deployment.limiter.offered_charge as f64 * 60.0 / length.as_secs_f64();
        mean.min(self.peak_demand(deployment))
    }
}

impl DeploymentRun<'_> {
    pub fn has_fault(&self, kind: FaultKind) -> bool {
        self.info.faults.iter().any(|fault| fault.kind == kind && fault.at < self.length)
    }

    /// A limiter's own count has what spillover hid; a client's has what a gateway refused.
    pub fn refused_by(&self) -> ByCause {
        let own = self.limiter.refused_by;
        if own.total() > 0 { own } else { self.metrics.tally.throttled_by }
    }

    /// TPM or a PTU deployment's drain a minute: the scenario's, or else what the headers said.
    pub fn token_limit(&self) -> Option<u64> {
        let reserved = self.info.provisioned.map(|rules| rules.drain_per_minute);
        let configured = self.info.standard.map(|rules| rules.tpm).or(reserved);
        configured.or(self.limiter.token_limit).filter(|&limit| limit > 0)
    }

    /// The requests that it admits within `span`, for spans up to a minute.
    pub fn requests_allowed(&self, span: Time) -> Option<u64> {
        let rules = self.info.standard.filter(|rules| rules.rpm < Rpm::MAX)?;
        let windows = span.as_nanos().div_ceil(rules.rpm_window.as_nanos().max(1));
        Some(rules.requests_per_window.saturating_mul(windows).min(rules.rpm))
    }

    /// The share of its charge that was for `max_tokens` that no reply used.
    pub fn unused_cap_share(&self) -> f64 {
        let counts = &self.metrics.tally.counts;
        ratio(counts.unused_cap_tokens, counts.charged_tokens).unwrap_or(0.0)
    }
}

/// The run to diagnose: the first, or if that went perfectly, the one that went worst.
pub fn troubled<'a, 'r>(runs: &'a [StrategyRun<'r>]) -> Option<&'a StrategyRun<'r>> {
    let first = runs.first()?;
    let worst = runs.iter().max_by_key(|run| (run.lost(), run.refused()));
    if first.is_flawless() { worst.filter(|run| !run.is_flawless()) } else { Some(first) }
}

/// With the advice, this many fit on the first page.
const MOST_LIMITS: usize = 3;

/// A limit with less than this share of the refusals and server errors is a side effect, and is left out.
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
    let notable = ((run.refused() + run.backend_errors()) as f64 * MINOR_SHARE).max(1.0);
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
        let limit = deployment.token_limit().map_or(f64::INFINITY, |limit| limit as f64);
        let over_tokens = || self.run.peak_demand(deployment) > limit;
        match self.cause {
            Cause::Tokens => deployment.info.provisioned.is_none() && over_tokens(),
            Cause::Utilization => deployment.info.provisioned.is_some() && over_tokens(),
            Cause::Requests => deployment
                .requests_allowed(Time::MINUTE)
                .is_some_and(|allowed| deployment.metrics.peaks[2].requests > allowed),
            _ => false,
        }
    }

    /// When it refused attempts; or if it refused none, when the load was above it.
    pub fn span(&self) -> Option<(Time, Time)> {
        let (run, index) = (self.run, self.deployment.index);
        let refusing = |bin: &Bin| match self.deployment.limiter.refused_by.total() {
            0 => bin.throttled_by[self.cause] > 0,
            _ => bin.limiters.get(index).is_some_and(|it| it.refused_by[self.cause] > 0),
        };
        if self.refused > 0 {
            return run.span_of(|_, bin| refusing(bin));
        }
        let (asked, limit) =
            (run.a_minute(index, |limiter| limiter.offered_charge), self.deployment.token_limit()?);
        run.span_of(|place, _| asked[place] > limit as f64)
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
        self.deployment.has_fault(FaultKind::OtherTraffic)
    }
}
