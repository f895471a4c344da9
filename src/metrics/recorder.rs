//! Counts events as they happen, so that a run's memory does not grow with its requests.

use indexmap::IndexMap;
use throttlelab_core::units::{Time, is_default};
use throttlelab_core::wire::{Allowance, RateHeaders};
use throttlelab_mock::catalog::Tiers;
use throttlelab_mock::service::{Attempt, DeploymentSettings, Gauge, Outcome, Rules, Visit};

use super::event::{AttemptEnd, RequestEnd, TaskEnd};
use super::timeline::PeakFinder;
use super::{Billing, DeploymentMetrics, Metrics, Tally, Timeline};

/// Hears what happens in a run, as it happens.
pub trait RunObserver {
    fn arrival(&mut self, at: Time, shape: &Attempt);
    /// A batch item that the job had not reached when its time ran out, at `closed`.
    fn unreached(&mut self, closed: Time, _request: u64, shape: &Attempt) {
        self.arrival(closed, shape);
    }
    fn queue_depth(&mut self, now: Time, depth: u64);
    /// What a simulated limiter did.
    fn visit(&mut self, now: Time, visit: Visit);
    fn attempt(&mut self, now: Time, workload: usize, shape: &Attempt, end: &AttemptEnd);
    fn request(&mut self, now: Time, end: &RequestEnd);
    fn task(&mut self, now: Time, end: &TaskEnd);
}

/// The deployments that some events have concerned. While there is only one, a single record serves
/// for it and for the whole, which halves the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum DeploymentsSeen {
    None,
    One(usize),
    Several,
}

impl DeploymentsSeen {
    /// Returns the former sole deployment when `deployment` is the second.
    fn add(&mut self, deployment: usize) -> Option<usize> {
        match *self {
            Self::None => *self = Self::One(deployment),
            Self::One(sole) if sole != deployment => {
                *self = Self::Several;
                return Some(sole);
            }
            Self::One(_) | Self::Several => {}
        }
        None
    }
}

pub struct Recorder {
    metrics: Metrics,
    /// By deployment. Most models have no tiers.
    rules: Vec<Option<Rules>>,
    tiers: Vec<Option<Tiers>>,
    /// By workload.
    answered_by: Vec<DeploymentsSeen>,
    peaks_by_deployment: Vec<PeakFinder>,
    addressed_to: DeploymentsSeen,
    overall_peaks: PeakFinder,
    /// The depth of the queues, and since when.
    queued: (u64, Time),
}

impl Recorder {
    pub fn new<'a>(
        workloads: impl Iterator<Item = &'a str>,
        deployments: &[DeploymentSettings],
        length: Time,
    ) -> Self {
        let workloads: IndexMap<_, _> =
            workloads.map(|name| (name.to_owned(), Tally::default())).collect();
        let entry = |own: &DeploymentSettings| {
            (
                own.name.clone(),
                DeploymentMetrics { billing: Billing::of(own), ..Default::default() },
            )
        };
        let by_name = deployments.iter().map(entry).collect();
        Self {
            answered_by: vec![DeploymentsSeen::None; workloads.len()],
            metrics: Metrics {
                length,
                workloads,
                deployments: by_name,
                timeline: Timeline::new(length, deployments.len()),
                ..Metrics::default()
            },
            rules: deployments.iter().map(DeploymentSettings::rules).collect(),
            tiers: deployments
                .iter()
                .map(|own| Some(own.model.tiers()).filter(|it| !is_default(it)))
                .collect(),
            addressed_to: DeploymentsSeen::None,
            overall_peaks: PeakFinder::new(),
            peaks_by_deployment: vec![PeakFinder::new(); deployments.len()],
            queued: (0, Time::ZERO),
        }
    }

    /// What has been measured so far, without the deployments' tallies and the peaks.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub fn finish(mut self) -> Metrics {
        for workload in 0..self.answered_by.len() {
            if let DeploymentsSeen::One(sole) = self.answered_by[workload] {
                self.credit(workload, sole);
            }
        }
        for (deployment, finder) in
            self.metrics.deployments.values_mut().zip(&self.peaks_by_deployment)
        {
            deployment.peaks = finder.peaks;
        }
        self.metrics.peaks = match self.addressed_to {
            DeploymentsSeen::One(sole) => self.peaks_by_deployment[sole].peaks,
            DeploymentsSeen::None | DeploymentsSeen::Several => self.overall_peaks.peaks,
        };
        self.metrics
    }

    /// Adds all of a workload's requests and attempts so far to a deployment.
    fn credit(&mut self, workload: usize, deployment: usize) {
        let mut tally = self.metrics.workloads[workload].clone();
        (tally.tasks_failed, tally.task_tokens_wasted, tally.task_time) = Default::default();
        self.metrics.deployments[deployment].tally.merge(&tally);
    }

    fn tally(&mut self, workload: usize, deployment: usize, add: impl Fn(&mut Tally)) {
        if let Some(former) = self.answered_by[workload].add(deployment) {
            self.credit(workload, former);
        }
        if self.answered_by[workload] == DeploymentsSeen::Several {
            add(&mut self.metrics.deployments[deployment].tally);
        }
        add(&mut self.metrics.workloads[workload]);
    }

    fn offer(&mut self, at: Time, shape: &Attempt) {
        let bin = self.metrics.timeline.bin(at);
        bin.offered += 1;
        bin.offered_tokens += shape.usage_after(shape.generated()).total_tokens();
        if let Some(rules) = &self.rules[shape.deployment] {
            bin.limiter(shape.deployment).offered_charge += rules.charge(shape).settled;
        }
    }

    pub fn generator_lag(&mut self, lag: Time) {
        self.metrics.generator_lag.record(lag);
    }

    /// What a real limiter did, as far as a reply's headers tell.
    pub fn visit_from_headers(&mut self, end: &AttemptEnd) {
        let level = |Allowance { limit, remaining, .. }| {
            Some(1.0 - remaining? as f32 / limit.filter(|&limit| limit > 0)? as f32)
        };
        let bin = self.metrics.timeline.bin(end.sent).limiter(end.deployment);
        match end.outcome.cause() {
            Some(cause) => bin.refused_by[cause] += 1,
            None => bin.admitted += u64::from(end.outcome.was_admitted()),
        }
        bin.charged_tokens += end.charge.settled;
        let RateHeaders { tokens, requests, utilization, .. } = end.headers;
        bin.see(utilization.or(level(tokens)), level(requests), tokens.limit);
    }
}

impl RunObserver for Recorder {
    fn arrival(&mut self, at: Time, shape: &Attempt) {
        let tokens = shape.usage_after(shape.generated()).total_tokens();
        if let Some(former) = self.addressed_to.add(shape.deployment) {
            self.overall_peaks = self.peaks_by_deployment[former].clone();
        }
        if self.addressed_to == DeploymentsSeen::Several {
            self.overall_peaks.record(at, tokens);
        }
        self.peaks_by_deployment[shape.deployment].record(at, tokens);
        self.offer(at, shape);
    }

    /// It was due at some time before that, so such items are spread evenly over the job.
    fn unreached(&mut self, closed: Time, request: u64, shape: &Attempt) {
        const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
        self.offer(closed.scaled((request as f64 * GOLDEN_RATIO).fract()), shape);
    }

    fn queue_depth(&mut self, now: Time, depth: u64) {
        let (before, since) = self.queued;
        if depth != before {
            self.metrics.timeline.queued(since, now, before);
            self.metrics.timeline.queued(now, now, depth);
            self.queued = (depth, now);
        }
    }

    fn visit(&mut self, now: Time, visit: Visit) {
        let bin = self.metrics.timeline.bin(now).limiter(visit.deployment);
        match visit.outcome.cause() {
            Some(cause) => bin.refused_by[cause] += 1,
            None => {
                bin.admitted += u64::from(!matches!(visit.outcome, Outcome::ServerError { .. }))
            }
        }
        bin.charged_tokens += visit.charge.settled;
        let Gauge { tokens, requests, token_limit } = visit.gauge;
        bin.see(Some(tokens as f32), Some(requests as f32), Some(token_limit));
    }

    fn attempt(&mut self, now: Time, workload: usize, shape: &Attempt, end: &AttemptEnd) {
        self.tally(workload, end.deployment, |tally| tally.add_attempt(now, shape, end));
        if let Some(tiers) = &self.tiers[end.deployment] {
            self.metrics.deployments[end.deployment].surcharged += tiers.surcharged(end.usage);
        }
        let bin = self.metrics.timeline.bin(end.sent);
        bin.attempts += 1;
        bin.served += u64::from(end.outcome == Outcome::Served);
        if let Some(cause) = end.outcome.cause() {
            bin.throttled_by[cause] += 1;
        }
    }

    fn request(&mut self, now: Time, end: &RequestEnd) {
        self.tally(end.workload, end.deployment, |tally| tally.add_request(now, end));
        if end.is_on_time(now) {
            self.metrics.timeline.bin(end.arrival).on_time += 1;
        }
    }

    fn task(&mut self, _: Time, end: &TaskEnd) {
        self.metrics.workloads[end.workload].add_task(end);
    }
}
