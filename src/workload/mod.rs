//! Stages, traces, users, batch jobs and agents as one lazy stream of requests.
//!
//! Sizes and open-loop arrival times come from generators keyed by seed, workload and stage, so
//! every strategy meets the same requests.

mod jobs;
mod request;
mod schedule;
mod shapes;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use jobs::{BatchJob, Task};
pub use request::Request;
use request::{Continuation, User};
use schedule::{Schedule, Slot, UserGroup};
use shapes::Shapes;
use slab::Slab;
use throttlelab_core::random::Seed;
use throttlelab_core::units::Time;
use throttlelab_mock::service::Attempt;

use crate::metrics::TaskEnd;
use crate::scenario::Workload;
use crate::trace::{Replay, TraceRow};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Scheduled,
    BatchCloses,
    Resumed(Continuation),
}

enum ArrivalSource<'a> {
    Stages { schedule: Schedule<'a>, next: Option<Slot> },
    Trace { rows: Box<Replay>, next: Option<TraceRow> },
    Batch(BatchJob),
}

struct Stream<'a> {
    workload: &'a Workload,
    source: ArrivalSource<'a>,
    shapes: Shapes<'a>,
    started: u64,
    /// Open-loop arrivals so far, which every shard counts alike.
    scheduled: u64,
}

/// Every workload's requests, merged in time order.
#[derive(Default)]
pub struct Arrivals<'a> {
    streams: Vec<Stream<'a>>,
    /// Ties go by workload, so their order does not depend on the strategy.
    due: BinaryHeap<Reverse<(Time, usize, Due)>>,
    tasks: Slab<Task>,
    next_id: u64,
    /// The latest time at which a request has arrived, or a waiting user or worker could start one.
    horizon: Time,
}

impl<'a> Arrivals<'a> {
    pub fn new(workloads: &'a [Workload], seed: u64) -> Self {
        let mut arrivals = Self::default();
        for (index, workload) in workloads.iter().enumerate() {
            let (settings, seed) =
                (&workload.settings, Seed::new(seed).of("workload").of(&workload.name));
            let source = match (&workload.trace, settings.batch) {
                (Some(trace), _) => ArrivalSource::Trace {
                    rows: Box::new(trace.replay(seed.of("trace"))),
                    next: None,
                },
                (_, Some(batch)) => {
                    arrivals.due.extend([
                        Reverse((settings.start, index, Due::Resumed(Continuation::Worker))),
                        Reverse((batch.finish_by, index, Due::BatchCloses)),
                    ]);
                    ArrivalSource::Batch(BatchJob::new(batch, settings.inputs.get()))
                }
                _ => ArrivalSource::Stages {
                    schedule: Schedule::new(settings, seed.of("arrivals")),
                    next: None,
                },
            };
            let shapes = Shapes::new(workload, index, seed.of("sizes"));
            arrivals.streams.push(Stream { workload, source, shapes, started: 0, scheduled: 0 });
            arrivals.schedule_next(index);
        }
        arrivals
    }

    /// When [`Arrivals::pop`] next has work. `None` while only replies can bring more.
    pub fn next_at(&self) -> Option<Time> {
        self.due.peek().map(|next| next.0.0)
    }

    /// Whether no request is due to come. A finished batch job does not wait for its deadline.
    pub fn is_exhausted(&self) -> bool {
        self.due.iter().all(|Reverse((_, index, _))| {
            matches!(&self.streams[*index].source, ArrivalSource::Batch(job) if job.next_start().is_none())
        })
    }

    /// The last arrival, as far as is known. Final once [`Arrivals::next_at`] is `None`.
    pub fn horizon(&self) -> Time {
        self.horizon
    }

    /// Takes what is due next. That may be bookkeeping, with no request.
    pub fn pop(&mut self) -> Option<Request> {
        let Reverse((now, index, due)) = self.due.pop()?;
        let mut request = match due {
            Due::Scheduled => self.take_scheduled(now, index)?,
            Due::BatchCloses | Due::Resumed(Continuation::Worker) => {
                self.take_batch_items(now, index, due)?
            }
            Due::Resumed(Continuation::Task(key)) => {
                self.tasks[key].next_step(now, &self.streams[index].shapes)
            }
            Due::Resumed(continuation) => {
                let shape = self.streams[index].shapes.draw();
                self.begin(now, index, shape, continuation)
            }
        };
        request.id = self.next_id;
        self.next_id += 1;
        self.horizon = self.horizon.max(now);
        Some(request)
    }

    /// Lets whatever waited for `request` go on. Returns the task that it ended, if any.
    pub fn on_end(&mut self, now: Time, request: &Request, succeeded: bool) -> Option<TaskEnd> {
        let (continuation, ended) = match request.continuation {
            Continuation::Task(key) => match self.tasks[key].after_step(now, request, succeeded) {
                Ok(next_at) => {
                    let due = Due::Resumed(request.continuation);
                    self.due.push(Reverse((next_at, request.workload, due)));
                    return None;
                }
                Err(end) => (self.tasks.remove(key).continuation, Some(end)),
            },
            continuation => (continuation, None),
        };
        // A request that fails in next to no time must not bring the next at once, for ever.
        let took_time = succeeded && now > request.arrival;
        let earliest = if took_time { now } else { request.arrival + Time::MILLISECOND };
        let resumes = match continuation {
            Continuation::User(user) => {
                Some(earliest.max(now + user.think)).filter(|&at| at < user.leaves)
            }
            Continuation::Worker => match &mut self.streams[request.workload].source {
                ArrivalSource::Batch(job) => job.release_worker().then_some(now),
                _ => None,
            },
            Continuation::Nothing | Continuation::Task(_) => None,
        };
        self.due
            .extend(resumes.map(|at| Reverse((at, request.workload, Due::Resumed(continuation)))));
        ended
    }

    /// Ends the tasks that are between steps when a run stops.
    pub fn abandon_tasks(&mut self, now: Time) -> impl Iterator<Item = TaskEnd> {
        self.tasks.drain().map(move |task| task.end(now, false))
    }

    fn schedule_next(&mut self, index: usize) {
        let stream = &mut self.streams[index];
        let at = match &mut stream.source {
            ArrivalSource::Stages { schedule, next } => {
                *next = schedule.next();
                next.map(|slot| slot.at)
            }
            ArrivalSource::Trace { rows, next } => {
                *next = rows.next();
                next.map(|row| stream.workload.settings.start + row.at)
            }
            ArrivalSource::Batch(_) => None,
        };
        self.due.extend(at.map(|at| Reverse((at, index, Due::Scheduled))));
    }

    fn take_scheduled(&mut self, now: Time, index: usize) -> Option<Request> {
        let stream = &mut self.streams[index];
        let (shard, settings) = (stream.workload.shard, &stream.workload.settings);
        let is_ours = |turn| shard.has(turn, settings.clients.get());
        let shape = match stream.source {
            ArrivalSource::Trace { next: Some(row), .. } => Some(stream.shapes.of_row(row)),
            ArrivalSource::Stages { next: Some(slot), .. } => {
                stream.shapes.enter_stage(slot.stage);
                match slot.group {
                    None => Some(stream.shapes.draw()),
                    Some(UserGroup { users, think, leaves }) => {
                        for number in (0..users).filter(|&number| is_ours(number.into())) {
                            let user = Continuation::User(User { number, think, leaves });
                            self.due.push(Reverse((now, index, Due::Resumed(user))));
                        }
                        self.horizon = self.horizon.max(leaves);
                        None
                    }
                }
            }
            _ => None,
        };
        self.schedule_next(index);
        let (shape, stream) = (shape?, &mut self.streams[index]);
        stream.scheduled += 1;
        if is_ours(stream.scheduled - 1) {
            return Some(self.begin(now, index, shape, Continuation::Nothing));
        }
        // Another shard sends it, but it takes its turn, its id and its draws here too.
        stream.started += 1;
        if settings.agent.is_some() {
            stream.shapes.fork();
        }
        (self.next_id, self.horizon) = (self.next_id + 1, self.horizon.max(now));
        None
    }

    fn take_batch_items(&mut self, now: Time, index: usize, due: Due) -> Option<Request> {
        let stream = &mut self.streams[index];
        let ArrivalSource::Batch(job) = &mut stream.source else { return None };
        let (finish_by, closing) = (job.finish_by(), due == Due::BatchCloses);
        let opens = job.next_start()?;
        if !closing && opens > now {
            self.due.push(Reverse((opens, index, due)));
            return None;
        }
        let shape = stream.shapes.draw_inputs(job.take(now));
        if closing || job.engage_worker() {
            self.due.push(Reverse((now, index, due)));
        }
        let continuation = if closing { Continuation::Nothing } else { Continuation::Worker };
        let request = self.begin(now, index, shape, continuation);
        Some(Request { deadline: finish_by, abandoned: closing, ..request })
    }

    /// A new request, or the first step of a new task.
    fn begin(
        &mut self,
        now: Time,
        index: usize,
        shape: Attempt,
        continuation: Continuation,
    ) -> Request {
        let stream = &mut self.streams[index];
        let settings = &stream.workload.settings;
        let turn = match continuation {
            Continuation::User(user) => user.number.into(),
            _ => stream.started,
        };
        stream.started += 1;
        let client = (turn % settings.clients.get()) as usize;
        let request = Request {
            id: 0,
            workload: index,
            client,
            arrival: now,
            deadline: now + settings.deadline,
            shape,
            abandoned: false,
            continuation,
        };
        let Some(agent) = &settings.agent else { return request };
        let entry = self.tasks.vacant_entry();
        let task = Task::new(agent, request, entry.key(), stream.shapes.fork());
        entry.insert(task).current
    }
}
