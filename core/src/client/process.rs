//! What one client process remembers across its requests. Processes share nothing but, if the policy
//! says so, a queue.

use super::queue::Queue;
use super::request::RequestInfo;
use super::retry::RetryGuards;
use crate::policy::Policy;
use crate::routing::Member;
use crate::units::Time;

/// The weight of each new reply time in the running figures.
const SMOOTHING: f64 = 1.0 / 32.0;
/// What is left of the slowest reply time after each further reply: half after about 350.
const SLOWEST_FADE: f64 = 0.998;
/// The next slow reply may be this much slower than what is left of the last.
const SLOWEST_MARGIN: f64 = 1.25;

/// The wait for a first token is about as long as writing this many takes.
const OPENING_TOKENS: f64 = 50.0;

/// Processes that send to the same deployments, and count as one consumer of them.
#[derive(Clone, Debug)]
pub struct ClientGroup {
    /// From 1 to [`LARGEST_POOL`](crate::routing::LARGEST_POOL) deployments.
    pub pool: Vec<Member>,
    pub clients: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Process {
    pub queue: usize,
    pub guards: RetryGuards,
    replies: u32,
    mean_reply_seconds: f64,
    mean_deviation: f64,
    mean_output: f64,
    slowest_reply: Time,
}

impl Process {
    pub fn on_served(&mut self, took: Time, output_tokens: u64) {
        self.replies = self.replies.saturating_add(1);
        self.slowest_reply = took.max(self.slowest_reply.scaled(SLOWEST_FADE));
        let weight = SMOOTHING.max(1.0 / f64::from(self.replies));
        let error = took.as_secs_f64() - self.mean_reply_seconds;
        self.mean_reply_seconds += weight * error;
        self.mean_output += weight * (output_tokens as f64 - self.mean_output);
        if self.replies > 1 {
            self.mean_deviation += weight * (error.abs() - self.mean_deviation);
        }
    }

    /// A time within which most replies have come. Zero before the first.
    pub fn reply_time(&self) -> Time {
        Time::from_secs_f64(self.mean_reply_seconds + self.mean_deviation)
    }

    /// How much of the usual reply time a request can take, if its cap is under the usual reply.
    fn share_of_reply(&self, request: &RequestInfo) -> f64 {
        let cap = if request.estimate.cap > 0.0 { request.estimate.cap } else { f64::INFINITY };
        ((cap + OPENING_TOKENS) / (self.mean_output + OPENING_TOKENS)).min(1.0)
    }

    /// The last start from which most replies would still be on time.
    pub fn latest_start(&self, request: &RequestInfo) -> Time {
        request.deadline - self.reply_time().scaled(self.share_of_reply(request))
    }

    /// The last from which even a slow one would, but at least half way through its wait.
    pub fn safe_start(&self, request: &RequestInfo) -> Time {
        let half_way = request.arrival + (self.latest_start(request) - request.arrival).scaled(0.5);
        let slow_reply = self.slowest_reply.scaled(SLOWEST_MARGIN * self.share_of_reply(request));
        half_way.max(request.deadline - slow_reply)
    }
}

/// The processes of each group, and the queues that they send through.
pub(super) fn build(
    policy: &Policy,
    groups: impl IntoIterator<Item = ClientGroup>,
) -> (Vec<Vec<Process>>, Vec<Queue>) {
    let mut queues = Vec::new();
    let mut shared: Vec<(Vec<Member>, usize)> = Vec::new();
    let processes_of = |ClientGroup { pool, clients }| {
        let process = |_| {
            let known = shared.iter().find(|(known, _)| *known == pool).map(|&(_, queue)| queue);
            let queue = known.unwrap_or_else(|| {
                if policy.queue.shared == Some(true) {
                    shared.push((pool.clone(), queues.len()));
                }
                queues.push(Queue::new(policy, &pool));
                queues.len() - 1
            });
            let guards = RetryGuards::new(&policy.retry);
            Process {
                queue,
                guards,
                replies: 0,
                mean_reply_seconds: 0.0,
                mean_deviation: 0.0,
                mean_output: 0.0,
                slowest_reply: Time::ZERO,
            }
        };
        (0..clients).map(process).collect()
    };
    (groups.into_iter().map(processes_of).collect(), queues)
}
