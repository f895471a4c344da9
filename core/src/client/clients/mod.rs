//! Owns every open request, so that each ends exactly once however it is queued and retried.

mod queries;
mod waiting;

use std::collections::VecDeque;

use slab::Slab;

use super::adaptive::Standing;
use super::process;
use super::process::{ClientGroup, Process};
use super::queue::{Admission, MemberSet, Queue};
use super::request::{EndReason, RequestInfo, RequestKey, Response, Step};
use super::retry::{FailedTry, RetryProgress};
use crate::policy::{FailureKind, Policy};
use crate::random::{Rng, Seed};
use crate::routing::ConsumerLimits;
use crate::timers::Timers;
use crate::units::Time;
use crate::wire::{Outcome, RateHeaders, Usage};

/// What callers can make the client hold, whatever the policy says.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Requests in all queues together. Past it, the one that would be served last is shed.
    pub queued: u64,
    /// Priorities whose arrival rate a queue tracks. A further one counts as the nearest of them.
    pub priorities: usize,
}

impl Default for Bounds {
    /// Tens of megabytes at most.
    fn default() -> Self {
        Self { queued: 100_000, priorities: 16 }
    }
}

/// A timer counts only while its request is in the state that set it, and is due at that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RequestState {
    Queued { expires: Time },
    InFlight { headers_read: bool, committed: bool },
    BackingOff { until: Time },
}

#[derive(Clone, Copy, Debug)]
struct OpenRequest {
    info: RequestInfo,
    standing: Standing,
    serial: u64,
    queue: usize,
    state: RequestState,
    retries: RetryProgress,
    /// Members that have failed it since its last retry.
    tried: MemberSet,
    /// Where its latest attempt went, and that backend's number for the attempt.
    member: usize,
    attempt: usize,
    /// When it last joined the queue or was sent.
    since: Time,
    queue_wait: Time,
}

/// Every client process that follows one policy.
pub struct Clients {
    policy: Policy,
    /// The policy neither queues nor routes, as no SDK does, so nothing need be asked before a send.
    sends_at_once: bool,
    bounds: Bounds,
    /// By group, then client.
    processes: Vec<Vec<Process>>,
    queues: Vec<Queue>,
    consumers: Option<ConsumerLimits>,
    open: Slab<OpenRequest>,
    arrived: u64,
    /// Slots, by when they retry and by when they stop waiting; and queues, by when to look again.
    retries: Timers,
    expiries: Timers,
    wake_ups: Timers,
    steps: VecDeque<Step>,
    queued: u64,
    rng: Rng,
}

impl Clients {
    pub fn new(
        policy: Policy,
        groups: impl IntoIterator<Item = ClientGroup>,
        bounds: Bounds,
        seed: u64,
    ) -> Self {
        let (processes, queues) = process::build(&policy, groups);
        let consumer_tpm = policy.route.as_ref().and_then(|route| route.consumer_tpm);
        Self {
            sends_at_once: policy.only_retries() && queues.iter().all(|it| it.backends.len() == 1),
            policy,
            bounds,
            processes,
            queues,
            consumers: consumer_tpm.map(|tpm| ConsumerLimits::new(tpm.get())),
            open: Slab::new(),
            arrived: 0,
            retries: Timers::default(),
            expiries: Timers::default(),
            wake_ups: Timers::default(),
            steps: VecDeque::new(),
            queued: 0,
            rng: Seed::new(seed).of("jitter").rng(),
        }
    }

    #[inline]
    pub fn poll(&mut self) -> Option<Step> {
        self.steps.pop_front()
    }

    /// [`Time::NEVER`] when no timer is set.
    #[inline]
    pub fn next_wake(&self) -> Time {
        self.retries.next_at().min(self.wake_ups.next_at()).min(self.expiries.next_at())
    }

    pub fn arrive(&mut self, now: Time, info: RequestInfo) -> RequestKey {
        let process = &mut self.processes[info.group][info.client];
        process.guards.on_request(now);
        let queue = &mut self.queues[process.queue];
        // It is told at once, and no room is kept for its like.
        let is_oversized = !self.sends_at_once && queue.is_oversized(now, info.estimate);
        let standing = if is_oversized || self.sends_at_once {
            Standing::default()
        } else {
            let slack = process.latest_start(&info) - info.arrival;
            queue.rank(now, &info, slack, self.bounds.priorities)
        };
        self.arrived += 1;
        let slot = self.open.insert(OpenRequest {
            info,
            standing,
            serial: self.arrived,
            queue: process.queue,
            state: RequestState::BackingOff { until: Time::NEVER },
            retries: RetryProgress::beginning(now),
            tried: 0,
            member: 0,
            attempt: 0,
            since: now,
            queue_wait: Time::ZERO,
        });
        match is_oversized {
            true => self.end(slot, EndReason::Oversized, None),
            false => self.submit(now, slot),
        }
        RequestKey { slot, serial: self.arrived }
    }

    /// Fires the earliest timer, if it is due.
    pub fn wake(&mut self, now: Time) {
        let due = self.next_wake();
        if due > now {
            return;
        }
        let is_in = |open: &Slab<OpenRequest>, slot, state| {
            open.get(slot).is_some_and(|it| it.state == state)
        };
        if let Some(slot) = self.retries.pop_at(due) {
            if is_in(&self.open, slot, RequestState::BackingOff { until: due }) {
                self.submit(now, slot);
            }
        } else if let Some(queue) = self.wake_ups.pop_at(due) {
            if self.queues[queue].wake_at == due {
                self.queues[queue].wake_at = Time::NEVER;
                self.serve_queue(now, queue);
            }
        } else if let Some(slot) = self.expiries.pop_at(due)
            && is_in(&self.open, slot, RequestState::Queued { expires: due })
        {
            self.expire(now, slot);
        }
    }

    /// Learns from the headers of an HTTP 200 whose body is still to come.
    pub fn on_headers(&mut self, now: Time, key: RequestKey, headers: &RateHeaders) {
        let Some(RequestState::InFlight { committed, .. }) = self.state(key) else { return };
        self.open[key.slot].state = RequestState::InFlight { headers_read: true, committed };
        let OpenRequest { queue, member, attempt, .. } = self.open[key.slot];
        self.queues[queue].router.on_headers(now, member, headers);
        if let Some(model) = &mut self.queues[queue].backends[member].model {
            model.on_headers(now, attempt, headers);
        }
        self.serve_queue(now, queue);
    }

    /// Some of this attempt's reply has gone to the caller, so it is the request's last.
    pub fn commit(&mut self, key: RequestKey) {
        if let Some(RequestState::InFlight { headers_read, .. }) = self.state(key) {
            self.open[key.slot].state = RequestState::InFlight { headers_read, committed: true };
        }
    }

    /// The attempt in flight has ended.
    pub fn on_end(&mut self, now: Time, key: RequestKey, response: &Response) {
        let Some(RequestState::InFlight { headers_read, committed }) = self.state(key) else {
            return;
        };
        let (slot, outcome) = (key.slot, response.outcome);
        let is_oversized = self.release(now, slot, response);
        let request = &mut self.open[slot];
        let (index, group) = (request.queue, request.info.group);
        let (process, queue) =
            (&mut self.processes[group][request.info.client], &mut self.queues[index]);
        process.guards.on_end(now, response);
        // Headers that were read before are old by now.
        let news = if headers_read { &RateHeaders::default() } else { response.headers };
        let worth_resending = !self.sends_at_once
            && (queue.router.on_end(now, request.member, outcome, news)
                || outcome.cause().is_some());
        match &mut self.consumers {
            Some(limits) if outcome.status() == Some(200) => {
                limits.spend(now, group, response.usage.output_tokens)
            }
            Some(limits) => limits.refund(now, group, request.info.estimate.prompt as u64),
            None => {}
        }
        request.tried |= 1 << request.member;
        let route = self.policy.route.as_ref();
        let resends = route.map_or(0, |route| route.resends.map_or(u64::MAX, |most| most.get()));
        match FailureKind::of(outcome) {
            None => {
                process.on_served(now - request.since, response.usage.output_tokens);
                if let Some(ranking) = &mut queue.ranking {
                    ranking.on_served(&request.info, response.usage);
                }
                self.end(slot, EndReason::Succeeded, None);
            }
            Some(_) if committed => self.end(slot, EndReason::Failed, None),
            Some(_)
                if worth_resending
                    && u64::from(request.tried.count_ones()) <= resends
                    && queue.has_other(now, request.tried)
                    && !request.retries.is_out_of_time(&self.policy.retry, now) =>
            {
                self.submit(now, slot)
            }
            Some(_) if is_oversized => self.end(slot, EndReason::Oversized, None),
            Some(failure) => {
                let headers = response.headers;
                if !self.retry(now, slot, failure, headers, self.policy.retry.len()) {
                    self.end(slot, EndReason::Failed, headers.hint().map(|hint| now + hint));
                }
            }
        }
        if !self.sends_at_once {
            self.serve_queue(now, index);
        }
    }

    /// Ends a request whose caller has gone. The driver drops any attempt in flight, which stays charged.
    pub fn cancel(&mut self, now: Time, key: RequestKey) {
        let Some(state) = self.state(key) else { return };
        match state {
            RequestState::Queued { .. } => self.leave_queue(now, key.slot),
            RequestState::InFlight { .. } => {
                let (outcome, headers) = (Outcome::Unfinished, &RateHeaders::default());
                self.release(
                    now,
                    key.slot,
                    &Response { outcome, headers, usage: Usage::default() },
                );
            }
            RequestState::BackingOff { .. } => {}
        }
        let queue = self.open[key.slot].queue;
        self.end(key.slot, EndReason::Cancelled, None);
        self.serve_queue(now, queue);
    }

    fn state(&self, key: RequestKey) -> Option<RequestState> {
        Some(self.open.get(key.slot).filter(|request| request.serial == key.serial)?.state)
    }

    fn process(&self, slot: usize) -> &Process {
        let info = &self.open[slot].info;
        &self.processes[info.group][info.client]
    }

    /// Frees what an attempt held, and says whether the response shows it to be oversized.
    fn release(&mut self, now: Time, slot: usize, response: &Response) -> bool {
        if self.sends_at_once {
            return false;
        }
        let OpenRequest { queue, member, attempt, since, .. } = self.open[slot];
        self.queues[queue].pacer.on_end(now, &self.policy.queue, since, response.outcome);
        self.queues[queue].backends[member].on_end(now, attempt, response)
    }

    fn count_as_served(&mut self, slot: usize, is_served: bool) {
        let request = &mut self.open[slot];
        if let Some(ranking) = &mut self.queues[request.queue].ranking {
            ranking.count(&request.info, &mut request.standing, is_served);
        }
    }

    fn end(&mut self, slot: usize, reason: EndReason, retry_at: Option<Time>) {
        self.count_as_served(slot, reason == EndReason::Succeeded);
        let OpenRequest { serial, queue_wait, .. } = self.open.remove(slot);
        let key = RequestKey { slot, serial };
        self.steps.push_back(Step::End { key, reason, retry_at, queue_wait });
    }

    /// Ends a request that its queue cannot serve. There is room again when the queue next moves.
    fn shed(&mut self, now: Time, slot: usize, reason: EndReason) {
        let retry_at = match self.queues[self.open[slot].queue].wake_at {
            Time::NEVER => Some(now + self.process(slot).reply_time()).filter(|&at| at > now),
            wake_at => Some(wake_at.max(now)),
        };
        self.end(slot, reason, retry_at);
    }

    /// Offers a failure to the layers outside `failed_layer`, and says whether one will retry.
    fn retry(
        &mut self,
        now: Time,
        slot: usize,
        failure: FailureKind,
        headers: &RateHeaders,
        failed_layer: usize,
    ) -> bool {
        let request = &mut self.open[slot];
        let process = &mut self.processes[request.info.group][request.info.client];
        let tried = std::mem::take(&mut request.tried);
        let minds_deadline = self.policy.retry.iter().any(|layer| layer.stop_at_deadline);
        let failed = FailedTry {
            failure,
            headers,
            failed_layer,
            latest_start: if minds_deadline {
                process.latest_start(&request.info)
            } else {
                Time::NEVER
            },
            has_healthy_alternative: tried != 0
                && !self.sends_at_once
                && self.queues[request.queue].has_other(now, tried),
        };
        let (layers, guards) = (&self.policy.retry, &mut process.guards);
        let next = request.retries.next_try(now, layers, guards, &failed, &mut self.rng);
        if let Some(until) = next {
            request.state = RequestState::BackingOff { until };
            self.retries.push(until, slot);
        }
        next.is_some()
    }

    /// An open breaker fails a call as HTTP 503 would, with no attempt made.
    fn break_off(&mut self, now: Time, slot: usize, failed_layer: usize, closes_at: Option<Time>) {
        if !self.retry(now, slot, FailureKind::ServerError, &RateHeaders::default(), failed_layer) {
            self.end(slot, EndReason::BreakerOpen, closes_at.map(|at| at.max(now)));
        }
    }

    /// Sends a request now if nothing waits ahead of it and it is admitted, or else queues it.
    fn submit(&mut self, now: Time, slot: usize) {
        let OpenRequest { info, queue, since, .. } = &mut self.open[slot];
        let index = *queue;
        if let Some((layer, closes_at)) =
            self.processes[info.group][info.client].guards.open_breaker(now)
        {
            return self.break_off(now, slot, layer, Some(closes_at));
        }
        *since = now;
        if self.sends_at_once {
            return self.act(now, slot, Admission::Send { member: 0 });
        }
        let first = self.queues[index].waiting.first_key_value();
        if first.is_none_or(|(&first, _)| self.position(slot) < first)
            && let Some(admission) = self.admit(now, slot)
        {
            return self.act(now, slot, admission);
        }

        let position = self.position(slot);
        self.queues[index].waiting.insert(position, slot);
        self.queued += 1;
        self.book_expiry(now, slot);
        let waiting = &self.queues[index].waiting;
        let is_full =
            self.policy.queue.capacity.is_some_and(|most| waiting.len() as u64 > most.get());
        if (is_full || self.queued > self.bounds.queued)
            && let Some((_, &last)) = waiting.last_key_value()
        {
            self.leave_queue(now, last);
            self.shed(now, last, EndReason::QueueFull);
        }
    }

    /// `None` if it must wait, in which case the queue's wake-up is booked.
    fn admit(&mut self, now: Time, slot: usize) -> Option<Admission> {
        let open_breaker = self.process(slot).guards.open_breaker(now);
        let request = &self.open[slot];
        let barred = match open_breaker {
            Some((layer, closes_at)) => Some(Admission::BreakerOpen { layer, closes_at }),
            None => (self.consumers.as_mut())
                .and_then(|limits| limits.refusal(now, request.info.group))
                .map(|wait| Admission::ConsumerLimit { wait }),
        };
        let queue = &mut self.queues[request.queue];
        let admission = queue.admit(
            now,
            &self.policy,
            (&request.info, &request.standing),
            request.tried,
            barred,
        );
        if let Err(at) = admission
            && at < queue.wake_at
        {
            queue.wake_at = at;
            self.wake_ups.push(at, request.queue);
        }
        admission.ok()
    }

    fn act(&mut self, now: Time, slot: usize, admission: Admission) {
        let request = &mut self.open[slot];
        let (queue, all_layers) = (&mut self.queues[request.queue], self.policy.retry.len());
        let RequestInfo { group, client, estimate, .. } = request.info;
        let member = match admission {
            Admission::Send { member } => member,
            Admission::Oversized => return self.end(slot, EndReason::Oversized, None),
            Admission::NoRoute => {
                let closes_at = queue.router.reopens_at();
                return self.break_off(now, slot, all_layers, closes_at);
            }
            Admission::BreakerOpen { layer, closes_at } => {
                return self.break_off(now, slot, layer, Some(closes_at));
            }
            Admission::ConsumerLimit { wait } => {
                let mut headers = RateHeaders::default();
                headers.set_retry_after(wait);
                if !self.retry(now, slot, FailureKind::Throttled, &headers, all_layers) {
                    self.end(slot, EndReason::ConsumerLimit, Some(now + wait));
                }
                return;
            }
        };
        if let Some(limits) = &mut self.consumers {
            limits.spend(now, group, estimate.prompt as u64);
        }
        self.processes[group][client].guards.on_send(now);
        if !self.sends_at_once {
            queue.pacer.on_send(now, &self.policy.queue, estimate);
            let model = queue.backends[member].model.as_mut();
            request.attempt = model.map_or(0, |model| model.on_send(now, estimate));
        }
        (request.member, request.since) = (member, now);
        request.state = RequestState::InFlight { headers_read: false, committed: false };
        self.steps.push_back(Step::Send {
            key: RequestKey { slot, serial: request.serial },
            deployment: queue.router.deployment(member),
            deadlines: request.retries.deadlines(&self.policy.retry, now),
        });
        self.count_as_served(slot, true);
    }
}
