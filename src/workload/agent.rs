//! A task of dependent calls with a growing, cached context.

use throttlelab_core::random::Rng;
use throttlelab_core::units::Time;

use super::shapes::Shapes;
use super::{Continuation, Request};
use crate::metrics::TaskEnd;
use crate::scenario::AgentSettings;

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
        TaskEnd {
            workload: self.current.workload,
            completed,
            took: now - self.began,
            tokens: self.tokens,
        }
    }
}
