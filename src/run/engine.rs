//! One strategy meeting one scenario's requests, without a clock or a socket.
//!
//! A driver loops: at [`Engine::next_wake`] it calls [`Engine::step`], when an attempt ends it calls
//! [`Engine::on_attempt_end`], and after either it sends all that [`Engine::poll_send`] yields.
//! `now` never moves backwards. The run is over when [`Engine::is_done`], or at [`Engine::cutoff`].

use throttlelab_core::client::{
    AttemptDeadlines, Bounds, ChargeEstimate, ClientGroup, Clients, EndReason, RequestInfo,
    RequestKey, Response, Step,
};
use throttlelab_core::units::Time;
use throttlelab_core::wire::Outcome;
use throttlelab_mock::service::Attempt;

use crate::metrics::{AttemptEnd, AttemptRecord, Fate, Metrics, Recorder, RequestEnd, RunObserver};
use crate::scenario::{Scenario, Strategy};
use crate::workload::{Arrivals, Request};

/// An attempt to send. A request has at most one under way.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub key: RequestKey,
    pub request: u64,
    pub workload: usize,

    /// Addressed to the deployment that the route chose.
    pub attempt: Attempt,
    /// When it should have left.
    pub due: Time,
    pub deadlines: AttemptDeadlines,
}

/// What the metrics need of a request that has not ended.
#[derive(Clone, Copy, Default)]
struct RequestProgress {
    request: Request,
    attempts: u32,
    sent_to: usize,
    answered_by: usize,
    in_flight_since: Option<Time>,
    first_token: Option<Time>,
    output_tokens: u64,
}

pub struct Engine<'a, O = Recorder> {
    scenario: &'a Scenario,
    strategy: &'a Strategy,
    arrivals: Arrivals<'a>,
    clients: Clients,
    pub recorder: O,
    /// By slot. Those that the client has no open request in are stale.
    pending: Vec<RequestProgress>,
    now: Time,
    /// When the event being handled was due.
    due: Time,
    /// With its workload.
    batch_item_shed_at: Option<(usize, Time)>,
}

pub(super) fn recorder_for(scenario: &Scenario) -> Recorder {
    let names = scenario.workloads.iter().map(|workload| workload.name.as_str());
    Recorder::new(names, &scenario.deployments, scenario.length())
}

impl<'a> Engine<'a> {
    pub fn new(scenario: &'a Scenario, strategy: &'a Strategy, seed: u64) -> Self {
        Self::observed(scenario, strategy, seed, recorder_for(scenario))
    }

    /// Like [`Engine::close`], giving the metrics.
    pub fn finish(self, now: Time, on_record: impl FnMut(&AttemptRecord)) -> Metrics {
        self.close(now, on_record).finish()
    }
}

impl<'a, O: RunObserver> Engine<'a, O> {
    pub fn observed(
        scenario: &'a Scenario,
        strategy: &'a Strategy,
        seed: u64,
        recorder: O,
    ) -> Self {
        let groups = scenario.workloads.iter().map(|workload| ClientGroup {
            pool: strategy.pool(workload.deployment),
            clients: workload.settings.clients.get() as usize,
        });
        // A run is bounded by its scenario's own limits, and must shed only what its strategy would.
        let bounds = Bounds { queued: u64::MAX, priorities: usize::MAX };
        Self {
            scenario,
            strategy,
            arrivals: Arrivals::new(&scenario.workloads, seed),
            clients: Clients::new(strategy.policy.clone(), groups, bounds, seed),
            recorder,
            pending: Vec::new(),
            now: Time::ZERO,
            due: Time::ZERO,
            batch_item_shed_at: None,
        }
    }

    /// The next arrival or client timer; [`Time::NEVER`] if there is none.
    pub fn next_wake(&self) -> Time {
        self.arrivals.next_at().unwrap_or(Time::NEVER).min(self.clients.next_wake())
    }

    /// The end of the drain; [`Time::NEVER`] while more arrivals are scheduled.
    pub fn cutoff(&self) -> Time {
        self.arrivals
            .next_at()
            .map_or(self.arrivals.horizon() + self.scenario.drain, |_| Time::NEVER)
    }

    pub fn is_done(&self) -> bool {
        self.open_requests() == 0 && self.arrivals.is_exhausted()
    }

    pub fn open_requests(&self) -> usize {
        self.clients.open_requests().len()
    }

    /// Handles the one event at [`Engine::next_wake`]. Timers go before arrivals of the same instant.
    pub fn step(&mut self, now: Time) {
        (self.now, self.due) = (now, self.next_wake());
        if self.clients.next_wake() == self.due {
            self.clients.wake(now);
        } else if let Some(request) = self.arrivals.pop() {
            self.admit(request);
        }
    }

    fn admit(&mut self, request: Request) {
        let shape = &request.shape;

        let (sent_to, answered_by) = (shape.deployment, shape.deployment);
        let pending = RequestProgress { request, sent_to, answered_by, ..Default::default() };
        if request.abandoned {
            self.recorder.unreached(request.arrival, request.id, shape);
            return self.end_request(pending, Fate::Shed, Time::ZERO);
        }
        // As a job's time runs out its client sheds item after item, all at one instant.
        if self.batch_item_shed_at == Some((request.workload, request.arrival)) {
            self.recorder.unreached(request.arrival, request.id, shape);
        } else {
            self.recorder.arrival(request.arrival, shape);
        }
        let Request { workload: group, client, arrival, deadline, .. } = request;
        let priority = self.scenario.workloads[group].settings.priority.get();
        let estimate = ChargeEstimate::new(shape.prompt_estimate, shape.cap, shape.choices);
        let info = RequestInfo { group, client, arrival, deadline, priority, estimate };
        match self.pending.get_mut(self.clients.arrive(self.now, info).slot()) {
            Some(stale) => *stale = pending,
            None => self.pending.push(pending),
        }
    }

    pub fn poll_send(&mut self) -> Option<Dispatch> {
        while let Some(step) = self.clients.poll() {
            match step {
                Step::Send { key, deployment, deadlines } => {
                    let pending = &mut self.pending[key.slot()];
                    pending.attempts += 1;
                    (pending.sent_to, pending.in_flight_since) = (deployment, Some(self.now));
                    let Request { id: request, workload, shape, .. } = pending.request;
                    let attempt = Attempt { deployment, ..shape };
                    let due = self.due;
                    return Some(Dispatch { key, request, workload, attempt, due, deadlines });
                }
                Step::End { key, reason, queue_wait, .. } => {
                    let pending = self.pending[key.slot()];
                    let fate = match reason {
                        EndReason::Succeeded => Fate::Succeeded,
                        _ if pending.attempts == 0 => Fate::Shed,
                        _ => Fate::Failed,
                    };
                    self.end_request(pending, fate, queue_wait);
                }
            }
        }
        self.recorder.queue_depth(self.now, self.clients.queued());
        None
    }

    /// Takes back an attempt that was never sent. Its request stays open until the run ends.
    pub fn recall(&mut self, key: RequestKey) {
        let pending = &mut self.pending[key.slot()];
        (pending.attempts, pending.in_flight_since) = (pending.attempts - 1, None);
    }

    pub fn on_attempt_end(&mut self, now: Time, key: RequestKey, end: &AttemptEnd) {
        (self.now, self.due) = (now, now);
        self.count_attempt(key, end);
        let response = Response { outcome: end.outcome, headers: &end.headers, usage: end.usage };
        self.clients.on_end(now, key, &response);
    }

    fn count_attempt(&mut self, key: RequestKey, end: &AttemptEnd) {
        let pending = &mut self.pending[key.slot()];
        (pending.answered_by, pending.in_flight_since) = (end.deployment, None);
        (pending.first_token, pending.output_tokens) = (end.first_token, end.usage.output_tokens);
        self.recorder.attempt(self.now, pending.request.workload, &pending.request.shape, end);
    }

    fn end_request(&mut self, pending: RequestProgress, fate: Fate, queue_wait: Time) {
        let RequestProgress { request, attempts, answered_by, first_token, output_tokens, .. } =
            pending;
        let shape = &request.shape;
        let end = RequestEnd {
            workload: request.workload,
            deployment: answered_by,
            fate,
            arrival: request.arrival,
            deadline: request.deadline,
            first_token,
            queue_wait,
            attempts,
            prompt_tokens: shape.prompt_tokens,
            output_requested: shape.output_tokens.saturating_mul(shape.choices),
            output_tokens,
        };
        if fate == Fate::Shed && self.scenario.workloads[request.workload].settings.batch.is_some()
        {
            self.batch_item_shed_at = Some((request.workload, self.now));
        }
        self.recorder.request(self.now, &end);
        if let Some(task) = self.arrivals.on_end(self.now, &request, fate == Fate::Succeeded) {
            self.recorder.task(self.now, &task);
        }
    }

    /// The line for `attempts.jsonl`. Ask before [`Engine::on_attempt_end`], which can end the request.
    pub fn record(&self, now: Time, key: RequestKey, end: &AttemptEnd) -> AttemptRecord<'a> {
        let RequestProgress { request, attempts, sent_to, .. } = &self.pending[key.slot()];
        let (scenario, headers, shape) = (self.scenario, &end.headers, &request.shape);
        let deployment = |index: usize| scenario.deployments[index].name.as_str().into();
        AttemptRecord {
            strategy: self.strategy.name.as_str().into(),
            request: request.id,
            attempt: *attempts,
            workload: scenario.workloads[request.workload].name.as_str().into(),
            deployment: deployment(end.deployment),
            sent_to: (*sent_to != end.deployment).then(|| deployment(*sent_to)),
            scheduled_s: request.arrival.as_secs_f64(),
            sent_s: end.sent.as_secs_f64(),
            first_token_s: end.first_token.map(Time::as_secs_f64),
            done_s: now.as_secs_f64(),
            ending: end.outcome.into(),
            status: end.outcome.status(),
            cause: end.outcome.cause(),
            retry_after_ms: headers.hint().map(Time::ceil_millis),
            remaining_tokens: headers.tokens.remaining,
            remaining_requests: headers.requests.remaining,
            limit_tokens: headers.tokens.limit,
            limit_requests: headers.requests.limit,
            utilization: headers.utilization,
            prompt_tokens: shape.prompt_tokens,
            prompt_estimate: shape.prompt_estimate,
            cached_tokens: shape.cached_tokens,
            max_tokens: shape.cap,
            n: shape.choices,
            output_requested: shape.output_tokens.saturating_mul(shape.choices),
            output_tokens: end.usage.output_tokens,
            usage_estimated: end.is_estimated,
            error_code: None,
            error_message: None,
        }
    }

    /// Counts the attempts under way as unfinished. `bill` may add what each probably cost.
    pub fn abandon_attempts(
        &mut self,
        now: Time,
        mut bill: impl FnMut(&Request, &mut AttemptEnd),
        mut on_record: impl FnMut(&AttemptRecord),
    ) {
        self.now = now.max(self.now);
        for key in self.clients.open_requests().collect::<Vec<_>>() {
            if let RequestProgress { in_flight_since: Some(sent), sent_to, request, .. } =
                self.pending[key.slot()]
            {
                let mut end = AttemptEnd::new(Outcome::Unfinished, sent_to, sent);
                bill(&request, &mut end);
                on_record(&self.record(self.now, key, &end));
                self.count_attempt(key, &end);
            }
        }
    }

    /// Ends the run. Whatever is still open has failed; `on_record` hears of attempts under way.
    pub fn close(mut self, now: Time, on_record: impl FnMut(&AttemptRecord)) -> O {
        self.abandon_attempts(now, |_, _| {}, on_record);
        for key in self.clients.open_requests().collect::<Vec<_>>() {
            let queue_wait = self.clients.queue_wait(self.now, key).unwrap_or_default();
            self.end_request(self.pending[key.slot()], Fate::Unfinished, queue_wait);
        }
        self.recorder.queue_depth(self.now, 0);
        for task in self.arrivals.abandon_tasks(self.now) {
            self.recorder.task(self.now, &task);
        }
        self.recorder
    }
}
