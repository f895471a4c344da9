//! Virtual time: the clock jumps from event to event, so that a day of load takes seconds.

use std::fs::File;
use std::io;

use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;
use slab::Slab;
use throttlelab_core::client::{AttemptDeadlines, RequestKey};
use throttlelab_core::timers::Timers;
use throttlelab_core::units::{Time, grouped};
use throttlelab_core::wire::RateHeaders;
use throttlelab_mock::service::{Outcome, Reply, Service, SettingsError, Timing};

use super::engine::{Dispatch, Engine, recorder_for};
use crate::metrics::{AttemptEnd, AttemptRecord, Metrics, RecordWriter, Recorder, RunObserver};
use crate::scenario::{Scenario, Strategy, memory};

const MOST_OPEN_REQUESTS: usize = (memory::LIMIT / memory::OPEN_REQUEST) as usize;
/// Runs that take no more than their thread's share of this go side by side. Larger ones take turns.
const SHARED_BYTES: f64 = 1e9;
static LARGE_RUN: Mutex<()> = Mutex::new(());

pub type Result<T, E = SimulationError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("more than {} requests were open at once after {at}, which is the limit; lower the load, or bound the queue with `capacity` or `shed_late`", grouped(MOST_OPEN_REQUESTS as u64))]
    TooManyOpen { at: Time },
    #[error("cannot write the attempt records: {0}")]
    Records(#[from] io::Error),
}

pub type RecordSink<'a> = &'a mut dyn FnMut(&AttemptRecord) -> io::Result<()>;

pub fn simulate(scenario: &Scenario, strategy: &Strategy, seed: u64) -> Result<Metrics> {
    Simulation::new(scenario, strategy, seed)?.run(None)
}

/// Strategies run in parallel, or in turn when they share a file of records.
pub fn simulate_all(
    scenario: &Scenario,
    records: Option<File>,
    on_run: impl Fn() + Sync,
) -> Result<IndexMap<String, Metrics>> {
    let run = |strategy: &Strategy, records: Option<RecordSink>| {
        let metrics = Simulation::new(scenario, strategy, scenario.seed)?.run(records)?;
        on_run();
        Ok((strategy.name.clone(), metrics))
    };
    let runs: Result<Vec<_>> = match records.map(RecordWriter::new) {
        None => scenario.strategies.par_iter().map(|strategy| run(strategy, None)).collect(),
        Some(mut writer) => {
            let recorded = |strategy| run(strategy, Some(&mut |record| writer.write(record)));
            let runs = scenario.strategies.iter().map(recorded).collect::<Result<_, _>>()?;
            Ok(writer.flush().map(|()| runs)?)
        }
    };
    Ok(runs?.into_iter().collect())
}

pub struct Simulation<'a, O = Recorder> {
    pub engine: Engine<'a, O>,
    pub service: Service,
    /// The keys of `ends`, by when they end. Refusals are many and brief, so they have
    /// a heap of their own, which stays tiny.
    replies: Timers,
    refusals: Timers,
    /// Of attempts under way.
    ends: Slab<(RequestKey, AttemptEnd)>,
    now: Time,
    reads_only_hints: bool,
    /// How many open requests make this a large run or, once it has its turn, too large.
    most_open: usize,
    turn: Option<MutexGuard<'static, ()>>,
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario, strategy: &'a Strategy, seed: u64) -> Result<Self> {
        Self::observed(scenario, strategy, seed, recorder_for(scenario))
    }

    pub fn run(mut self, mut records: Option<RecordSink>) -> Result<Metrics> {
        self.run_until(Time::NEVER, &mut records)?;
        let mut written = Ok(());
        let metrics = self.engine.finish(self.now, |record| {
            if let (Some(write), Ok(())) = (&mut records, &written) {
                written = write(record);
            }
        });
        Ok(written.map(|()| metrics)?)
    }
}

impl<'a, O: RunObserver> Simulation<'a, O> {
    pub fn observed(
        scenario: &'a Scenario,
        strategy: &'a Strategy,
        seed: u64,
        observer: O,
    ) -> Result<Self> {
        let spare = SHARED_BYTES / rayon::current_num_threads() as f64
            - memory::of_clients(scenario, strategy);
        Ok(Self {
            turn: (spare < 0.0).then(|| LARGE_RUN.lock()),
            most_open: MOST_OPEN_REQUESTS.min((spare / memory::OPEN_REQUEST) as usize),
            engine: Engine::observed(scenario, strategy, seed, observer),
            service: Service::new(&scenario.deployments, seed)?,
            replies: Timers::default(),
            refusals: Timers::default(),
            ends: Slab::new(),
            now: Time::ZERO,
            reads_only_hints: strategy.policy.only_retries(),
        })
    }

    /// When the last event was.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Handles every event before `until`, and says whether the run is over.
    pub fn run_until(&mut self, until: Time, records: &mut Option<RecordSink>) -> Result<bool> {
        if self.reads_only_hints && records.is_none() {
            self.service.omit_allowances();
        }
        while !self.engine.is_done() {
            let reply_at = self.replies.next_at().min(self.refusals.next_at());
            let next = reply_at.min(self.engine.next_wake());
            if next > self.engine.cutoff() {
                self.now = self.now.max(self.engine.cutoff());
                break;
            }
            if next >= until {
                return Ok(false);
            }
            self.now = next;
            // A reply goes before anything else of the same instant, as its sender was there first.
            if let Some(slot) = self.replies.pop_at(next).or_else(|| self.refusals.pop_at(next)) {
                let (key, end) = &self.ends[slot];
                if let Some(write) = records {
                    write(&self.engine.record(next, *key, end))?;
                }
                self.engine.on_attempt_end(next, *key, end);
                self.ends.remove(slot);
            } else if self.engine.open_requests() < self.most_open {
                self.engine.step(next);
            } else if self.most_open < MOST_OPEN_REQUESTS {
                self.turn.get_or_insert_with(|| LARGE_RUN.lock());
                self.most_open = MOST_OPEN_REQUESTS;
            } else {
                return Err(SimulationError::TooManyOpen { at: next });
            }
            while let Some(dispatch) = self.engine.poll_send() {
                self.send(&dispatch);
            }
        }
        Ok(true)
    }

    fn send(&mut self, dispatch: &Dispatch) {
        let (now, recorder) = (self.now, &mut self.engine.recorder);
        let reply =
            self.service.send_observed(now, &dispatch.attempt, |visit| recorder.visit(now, visit));
        let slot = self.ends.insert((dispatch.key, as_sent(now, &reply)));
        let done = apply_deadlines(&mut self.ends[slot].1, dispatch.deadlines, &reply.timing);
        let timers =
            if reply.outcome.cause().is_some() { &mut self.refusals } else { &mut self.replies };
        timers.push(done, slot);
    }
}

/// How the attempt ends for a sender who waits for all of it.
fn as_sent(sent: Time, reply: &Reply) -> AttemptEnd {
    let Reply { outcome, headers, deployment, usage, charge, .. } = *reply;
    let first_token = (outcome == Outcome::Served).then(|| sent + reply.timing.first_token);
    let spilled = reply.spill.is_some();
    AttemptEnd {
        is_estimated: false,
        outcome,
        headers,
        deployment,
        spilled,
        sent,
        first_token,
        usage,
        charge,
    }
}

/// Cuts the attempt short where a time limit does, and says when it ends. That refunds nothing.
fn apply_deadlines(end: &mut AttemptEnd, deadlines: AttemptDeadlines, timing: &Timing) -> Time {
    let sent = end.sent;
    let done_by =
        deadlines.done_by.min(sent + timing.silent_for(deadlines.silence).unwrap_or(Time::NEVER));
    if sent + timing.headers > deadlines.headers_by {
        (end.outcome, end.first_token) = (Outcome::TimedOut { status: None }, None);
        end.headers = RateHeaders::default();
        deadlines.headers_by.max(sent)
    } else if sent + timing.done > done_by {
        (end.outcome, end.first_token) = (Outcome::TimedOut { status: end.outcome.status() }, None);
        done_by.max(sent)
    } else {
        sent + timing.done
    }
}
