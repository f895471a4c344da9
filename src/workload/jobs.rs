//! Work whose next request waits for a reply: an agent's dependent calls, and a batch job's
//! workers.

use throttlelab_core::random::Rng;
use throttlelab_core::units::Time;

use super::shapes::Shapes;
use super::{Continuation, Request};
use crate::metrics::TaskEnd;
use crate::scenario::{AgentSettings, BatchSettings};

pub(super) struct Task {
    /// The step under way, or the last one while the agent thinks.
    pub current: Request,
    /// What waits for the whole task.
    pub continuation: Continuation,
    began: Time,
    deadline: Time,
    call_deadline: Time,
    think: Time,
    steps_left: u64,
    tokens: u64,
    /// Its own, so that its steps are the same however tasks interleave.
    rng: Rng,
}

impl Task {
    pub fn new(settings: &AgentSettings, first: Request, key: usize, rng: Rng) -> Self {
        let deadline = first.arrival + settings.deadline;
        Self {
            current: Request {
                continuation: Continuation::Task(key),
                deadline: first.deadline.min(deadline),
                ..first
            },
            continuation: first.continuation,
            began: first.arrival,
            deadline,
            call_deadline: first.deadline - first.arrival,
            think: settings.think,
            steps_left: settings.steps.get(),
            tokens: 0,
            rng,
        }
    }

    /// When the next step starts, or how the task ended.
    pub fn after_step(
        &mut self,
        now: Time,
        step: &Request,
        succeeded: bool,
    ) -> Result<Time, TaskEnd> {
        if succeeded {
            self.tokens += step.shape.usage_after(step.shape.generated()).total_tokens();
            self.steps_left -= 1;
        }
        if succeeded && self.steps_left > 0 && now + self.think < self.deadline {
            return Ok(now + self.think);
        }
        Err(self.end(now, self.steps_left == 0 && now <= self.deadline))
    }

    pub fn next_step(&mut self, now: Time, shapes: &Shapes) -> Request {
        self.current = Request {
            arrival: now,
            deadline: self.deadline.min(now + self.call_deadline),
            shape: shapes.follow_up(&self.current.shape, &mut self.rng),
            ..self.current
        };
        self.current
    }

    pub fn end(&self, now: Time, completed: bool) -> TaskEnd {
        let Self { tokens, began, .. } = *self;
        TaskEnd { workload: self.current.workload, completed, took: now - began, tokens }
    }
}

pub(super) struct BatchJob {
    settings: BatchSettings,
    items_left: u64,
    items_per_request: u64,
    next_start: Time,
    /// Workers that wait for their turn. Only the first of them is on the schedule.
    idle: u64,
}

impl BatchJob {
    pub fn new(settings: BatchSettings, items_per_request: u64) -> Self {
        let (items_left, idle) = (settings.items.get(), settings.workers.get());
        Self { settings, items_left, items_per_request, next_start: Time::ZERO, idle }
    }

    pub fn finish_by(&self) -> Time {
        self.settings.finish_by
    }

    /// The earliest that its `rate` lets another request start; `None` when no work is left.
    pub fn next_start(&self) -> Option<Time> {
        (self.items_left > 0).then_some(self.next_start.min(self.finish_by()))
    }

    /// Frees a worker, and says whether it is the only idle one.
    pub fn release_worker(&mut self) -> bool {
        self.idle += 1;
        self.idle == 1
    }

    /// Occupies a worker, and says whether another is idle.
    pub fn engage_worker(&mut self) -> bool {
        self.idle -= 1;
        self.idle > 0
    }

    /// The number of items in the next request.
    pub fn take(&mut self, now: Time) -> u64 {
        let items = self.items_left.min(self.items_per_request);
        self.items_left -= items;
        if let Some(rate) = self.settings.rate {
            self.next_start = now + Time::from_secs_f64(1.0 / rate.per_second());
        }
        items
    }
}
