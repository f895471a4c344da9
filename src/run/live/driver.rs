//! Drives the engine by the real clock, and sends on schedule however slowly replies come.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Outcome;
use tokio::task::{JoinSet, LocalSet};

use super::accounting::Accounting;
use super::exchange::Timeouts;
use super::request::RequestTemplate;
use super::response::LiveResponse;
use super::session::{Connections, Permit, TICK, prompt_seed};
use super::{SendPlan, Session, Spend, Stop};
use crate::metrics::{AttemptEnd, AttemptRecord, ErrorLog, Metrics, RecordWriter};
use crate::run::engine::{Dispatch, Engine};
use crate::scenario::Strategy;
use crate::store::RECORDS_FILE;
use crate::workload::Request;

/// For replies in flight after an interrupt or a failure. A guard's stop waits out the drain.
const BRIEF_DRAIN: Time = Time::from_secs(5);
/// Events handled between looks at the sockets.
const BATCH: usize = 64;
/// This far behind, the load is no longer the scenario's and is piling up in memory.
const LONGEST_LAG: Time = Time::from_secs(30);

pub struct LiveProgress<'a> {
    pub elapsed: Time,
    pub sent: u64,
    pub in_flight: usize,
    pub metrics: &'a Metrics,
}

pub struct RunOutput {
    pub metrics: Metrics,
    pub stop: Option<Stop>,
    /// Attempts that a ceiling held back.
    pub held: u64,
}

impl Session {
    /// Waits for `start`, which is the run's time zero.
    pub fn run(
        &mut self,
        plan: &SendPlan,
        (strategy, seed): (&Strategy, u64),
        start: Timestamp,
        (records, errors): (&mut RecordWriter<File>, &mut ErrorLog),
        on_progress: &mut dyn FnMut(&LiveProgress),
    ) -> Result<RunOutput, Stop> {
        let engine = Engine::new(plan.scenario, strategy, seed);
        let wait = Duration::try_from(start.duration_since(Timestamp::now())).unwrap_or_default();
        let started = Instant::now() + wait;
        self.wait_until(started)?;
        let run = Driver {
            connections: &mut self.connections,
            engine,
            accounting: Accounting::new(&plan.scenario.deployments, started),
            templates: plan.templates(prompt_seed(start)).into_iter().map(Rc::new).collect(),
            records,
            errors,
            on_progress,
            started,
            drain: plan.scenario.drain,
            now: Time::ZERO,
            in_flight: JoinSet::new(),
            waiting: VecDeque::new(),
            held_until: None,
            stop: None,
            sent: 0,
            held: 0,
        };
        Ok(LocalSet::new().block_on(&self.runtime, run.go()))
    }
}

/// An attempt that the engine has let go.
struct PendingSend {
    dispatch: Dispatch,
    timeouts: Timeouts,
    was_held: bool,
}

struct FinishedSend {
    dispatch: Dispatch,
    set_aside: Spend,
    response: LiveResponse,
}

struct Driver<'a> {
    connections: &'a mut Connections,
    engine: Engine<'a>,
    accounting: Accounting,
    /// By workload.
    templates: Vec<Rc<RequestTemplate>>,
    records: &'a mut RecordWriter<File>,
    errors: &'a mut ErrorLog,
    /// Called ten times a second.
    on_progress: &'a mut dyn FnMut(&LiveProgress),
    started: Instant,
    drain: Time,
    now: Time,
    in_flight: JoinSet<FinishedSend>,
    /// Not empty only while a ceiling holds its first, or after a stop.
    waiting: VecDeque<PendingSend>,
    held_until: Option<Time>,
    /// With the time until which replies are still awaited.
    stop: Option<(Stop, Time)>,
    sent: u64,
    held: u64,
}

impl Driver<'_> {
    async fn go(mut self) -> RunOutput {
        let mut next_tick = Time::ZERO;
        loop {
            while let Some(finished) = self.in_flight.try_join_next() {
                self.on_response(finished.expect("sending does not panic"));
            }
            self.now = self.now.max(self.started.elapsed().into());
            if self.now >= next_tick {
                next_tick = self.now + TICK.into();
                self.tick();
            }
            self.step();
            let (next, ends) = match self.stop {
                Some(_) if self.in_flight.is_empty() => break,
                Some((_, until)) => (Time::NEVER, until.min(self.engine.cutoff())),
                None => {
                    let released = self.held_until.unwrap_or(Time::NEVER);
                    (self.engine.next_wake().min(released), self.engine.cutoff())
                }
            };
            if self.engine.is_done() || self.now >= ends {
                break;
            }
            if next <= self.now {
                tokio::task::yield_now().await;
                continue;
            }
            let wake = self.started + Duration::from(next.min(ends).min(next_tick));
            tokio::select! { biased;
                Some(finished) = self.in_flight.join_next() => {
                    self.on_response(finished.expect("sending does not panic"));
                }
                () = self.connections.alarm.wait_until(wake) => {}
            }
        }
        self.finish()
    }

    fn tick(&mut self) {
        if self.connections.is_interrupted() {
            self.halt(Stop::Interrupted);
        }
        let metrics = self.engine.recorder.metrics();
        let Self { now: elapsed, sent, .. } = *self;
        let progress = LiveProgress { elapsed, sent, in_flight: self.in_flight.len(), metrics };
        (self.on_progress)(&progress);
        if let Err(error) = self.records.flush() {
            self.halt(unwritten(error));
        }
    }

    fn halt(&mut self, stop: Stop) {
        let until =
            self.now + if matches!(stop, Stop::Guarded(_)) { self.drain } else { BRIEF_DRAIN };
        let (_, earlier) = self.stop.get_or_insert((stop, until));
        *earlier = until.min(*earlier);
    }

    /// Handles what has come due.
    fn step(&mut self) {
        // After a stop the schedule is left behind on purpose.
        if self.stop.is_none() && self.now - self.engine.next_wake() > LONGEST_LAG {
            self.halt(Stop::Failed(format!("the generator fell {LONGEST_LAG} behind schedule")));
        }
        self.send_waiting();
        for _ in 0..BATCH {
            if self.stop.is_some() || self.engine.next_wake() > self.now {
                break;
            }
            self.engine.step(self.now);
            self.take_dispatches();
        }
    }

    fn take_dispatches(&mut self) {
        while let Some(dispatch) = self.engine.poll_send() {
            let left = |limit: Time| (limit - self.now).min(Time::DAY).into();
            let limits = dispatch.deadlines;
            let timeouts = Timeouts {
                headers: left(limits.headers_by),
                whole: left(limits.done_by),
                silence: limits.silence.min(Time::DAY).into(),
            };
            let was_held = self.held_until.is_some();
            self.waiting.push_back(PendingSend { dispatch, timeouts, was_held });
            self.send_waiting();
        }
    }

    fn send_waiting(&mut self) {
        if self.stop.is_some() || self.held_until.is_some_and(|until| until > self.now) {
            return;
        }
        self.held_until = None;
        while let Some(next) = self.waiting.front_mut() {
            let PendingSend { mut dispatch, timeouts, was_held } = *next;
            let template = Rc::clone(&self.templates[dispatch.workload]);
            let now = Instant::now();
            let set_aside =
                match self.connections.clear(now, &template, dispatch.request, &dispatch.attempt) {
                    Ok(Permit::Go(most)) => most,
                    Ok(Permit::Wait(wait)) => {
                        next.was_held = true;
                        self.held_until = Some(self.now + wait.into());
                        return;
                    }
                    Err(stop) => return self.halt(stop),
                };
            self.waiting.pop_front();
            if was_held {
                // A ceiling's delay is not the generator's.
                dispatch.due = self.now;
                self.held += 1;
            }
            self.sent += 1;
            let target = Rc::clone(self.connections.target(dispatch.attempt.deployment));
            // Boxed, since spawning would otherwise copy its kilobytes several times over.
            self.in_flight.spawn_local(Box::pin(async move {
                let response =
                    target.send(&template, dispatch.request, &dispatch.attempt, timeouts).await;
                FinishedSend { dispatch, set_aside, response }
            }));
        }
    }

    fn on_response(&mut self, FinishedSend { dispatch, set_aside, response }: FinishedSend) {
        self.now = self.now.max((response.done - self.started).into());
        if let Err(stop) =
            self.connections.settle(dispatch.attempt.deployment, set_aside, &response)
        {
            self.halt(stop);
        }
        if response.out_of_sockets {
            return self.engine.recall(dispatch.key);
        }
        let template = &self.templates[dispatch.workload];
        let sent = template.as_sent(dispatch.request, &dispatch.attempt);
        let end = self.accounting.attempt_end(&sent, &response);
        self.engine.recorder.generator_lag(end.sent - dispatch.due);
        self.engine.recorder.visit_from_headers(&end);
        let mut record = self.engine.record(self.now, dispatch.key, &end);
        record.prompt_estimate = sent.prompt_estimate;
        if end.outcome != Outcome::Served {
            let target = self.connections.target(dispatch.attempt.deployment);
            // A refusal's cause is its kind already.
            let code = end.outcome.cause().is_none().then(|| response.detail.code()).flatten();
            record.error_code = code.map(|code| target.quote(&code, ""));
            let message = || target.quote(&response.detail, &template.own_text(dispatch.request));
            record.error_message = self.errors.add(&record, message);
        }
        if let Err(error) = self.records.write(&record) {
            self.halt(unwritten(error));
        }
        self.engine.on_attempt_end(self.now, dispatch.key, &end);
        self.take_dispatches();
    }

    fn finish(mut self) -> RunOutput {
        self.held += self.waiting.iter().filter(|pending| pending.was_held).count() as u64;
        self.waiting.iter().for_each(|pending| self.engine.recall(pending.dispatch.key));
        let mut written = Ok(());
        let bill = |request: &Request, end: &mut AttemptEnd| {
            let sent = self.templates[request.workload].as_sent(request.id, &request.shape);
            self.accounting.bill_unfinished(&sent, end);
        };
        self.engine.abandon_attempts(self.now, bill, |record: &AttemptRecord| {
            if written.is_ok() {
                written = self.records.write(record);
            }
        });
        let mut metrics = self.engine.finish(self.now, |_| {});
        let written = written.and_then(|()| self.records.flush());
        let stop = self.stop.map(|(stop, _)| stop);
        if stop.is_some() {
            metrics.length = metrics.length.min(self.now);
        }
        self.accounting.bill_gateways(&mut metrics);
        let stop = stop.or(written.err().map(unwritten));
        RunOutput { metrics, stop, held: self.held }
    }
}

fn unwritten(error: io::Error) -> Stop {
    Stop::Failed(format!("{RECORDS_FILE} cannot be written: {error}"))
}
