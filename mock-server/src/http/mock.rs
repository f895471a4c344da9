//! The service takes `now` and is not shared, so this gives it a real clock and a lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use throttlelab_front::ApiError;

use super::cache::{Prefixes, PromptCache};
use super::stats::{Counters, DeploymentStats, Stats};
use super::{Answer, Arrival, LoggedRequest, Observer, RequestLog, Script};
use crate::service::{
    Attempt, Capacity, DeploymentSettings, Fault, Outcome, Reply, Service, SettingsError,
};
use crate::units::Time;

const MOST_FAULTS: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error("a deployment can have {MOST_FAULTS} faults at once; end them, or reset")]
pub struct TooManyFaults;

/// A handle on a running server's service. Clones share it.
#[derive(Clone)]
pub struct Mock(Arc<Shared>);

struct Shared {
    deployments: Vec<DeploymentSettings>,
    untouched: Service,
    speed: f64,
    state: Mutex<State>,
    in_flight: AtomicU64,
    script: Script,
    watch: Watch,
}

/// Who is told of each call.
#[derive(Clone, Default)]
pub(super) struct Watch {
    pub observer: Option<Arc<dyn Observer>>,
    /// How many calls the log holds, if there is one.
    pub most_logged: Option<usize>,
}

/// All that a reset forgets.
struct State {
    began: Instant,
    service: Service,
    cache: PromptCache,
    total: Counters,
    by_deployment: Vec<Counters>,
    invalid: u64,
    last_invalid: Option<&'static str>,
    disconnects: u64,
    log: RequestLog,
}

impl State {
    fn new(service: Service, deployments: usize) -> Self {
        Self {
            service,
            cache: PromptCache::new(),
            total: Counters::default(),
            by_deployment: vec![Counters::default(); deployments],
            invalid: 0,
            last_invalid: None,
            disconnects: 0,
            log: RequestLog::default(),
            began: Instant::now(),
        }
    }

    /// Counts what the client gets. `reached` is whether the service counted the deployment it named.
    fn count_reply(&mut self, named: usize, reached: bool, reply: &Reply) {
        if !reached {
            self.by_deployment[named].count(reply.outcome, 0);
        }
        self.by_deployment[reply.deployment].usage += reply.usage;
        self.total.count(reply.outcome, reply.charge.tokens);
        self.total.usage += reply.usage;
        if let Some(spill) = reply.spill {
            self.by_deployment[spill.from].spilled += 1;
            self.total.spilled += 1;
        }
    }
}

impl Mock {
    pub(super) fn new(
        deployments: Vec<DeploymentSettings>,
        seed: u64,
        speed: f64,
        watch: Watch,
    ) -> Result<Self, SettingsError> {
        let mut untouched = Service::new(&deployments, seed)?;
        untouched.prepare_for_limiter_changes();
        let state = Mutex::new(State::new(untouched.clone(), deployments.len()));
        let (in_flight, script) = Default::default();
        Ok(Self(Arc::new(Shared {
            deployments,
            untouched,
            speed,
            state,
            in_flight,
            script,
            watch,
        })))
    }

    /// The clock is read under the lock, so the service never sees it move backwards.
    fn state_now(&self) -> (MutexGuard<'_, State>, Time) {
        let state = self.0.state.lock();
        let now = Time::from(state.began.elapsed()).scaled(self.0.speed);
        (state, now)
    }

    pub fn deployments(&self) -> &[DeploymentSettings] {
        &self.0.deployments
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.deployments().iter().position(|deployment| deployment.name == name)
    }

    pub fn speed(&self) -> f64 {
        self.0.speed
    }

    pub fn script(&self) -> &Script {
        &self.0.script
    }

    /// `None` unless the server was told to [log them](super::Server::log_requests).
    pub fn requests(&self) -> Option<RequestLog> {
        self.0.watch.most_logged.map(|_| self.0.state.lock().log.clone())
    }

    pub(super) fn observer(&self) -> Option<&Arc<dyn Observer>> {
        self.0.watch.observer.as_ref()
    }

    pub(super) fn is_watched(&self) -> bool {
        self.observer().is_some() || self.0.watch.most_logged.is_some()
    }

    pub(super) fn tell_of(&self, arrival: &Arrival, answer: &Answer) {
        if let Some(observer) = self.observer() {
            observer.answered(arrival.id, answer);
        }
        if let Some(most) = self.0.watch.most_logged {
            let request = LoggedRequest::new(arrival, answer);
            self.0.state.lock().log.add(request, most);
        }
    }

    /// Empties every limiter, counter, log and cache, and the script. Starts the clock and the timed faults again.
    pub fn reset(&self) {
        *self.0.state.lock() = State::new(self.0.untouched.clone(), self.deployments().len());
        self.script().clear();
        self.observer().inspect(|observer| observer.reset());
    }

    /// Sends an attempt without a socket. It is charged and counted like any other.
    pub fn send(&self, attempt: &Attempt) -> Reply {
        self.send_prompt(*attempt, &Prefixes::default())
    }

    pub(super) fn send_prompt(&self, mut attempt: Attempt, prefixes: &Prefixes) -> Reply {
        let (mut state, now) = self.state_now();
        let State { service, cache, by_deployment, .. } = &mut *state;
        attempt.cached_tokens = attempt.cached_tokens.max(cache.cached_tokens(now, prefixes));
        let mut reached = false;
        let reply = service.send_observed(now, &attempt, |visit| {
            reached |= visit.deployment == attempt.deployment;
            by_deployment[visit.deployment].count(visit.outcome, visit.charge.tokens);
        });
        if reply.outcome == Outcome::Served {
            cache.remember(now, prefixes);
        }
        state.count_reply(attempt.deployment, reached, &reply);
        reply
    }

    pub(super) fn count_scripted(&self, reply: &Reply) {
        self.0.state.lock().count_reply(reply.deployment, false, reply);
    }

    pub(super) fn count_invalid(&self, error: &ApiError) {
        let mut state = self.0.state.lock();
        (state.invalid, state.last_invalid) = (state.invalid + 1, Some(error.code));
    }

    pub(super) fn reply_began(&self) {
        self.0.in_flight.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn reply_ended(&self, delivered: bool) {
        if !delivered {
            self.0.state.lock().disconnects += 1;
        }
        self.0.in_flight.fetch_sub(1, Ordering::Relaxed);
    }

    pub(super) fn in_flight(&self) -> u64 {
        self.0.in_flight.load(Ordering::Relaxed)
    }

    /// "All" leaves gateways out, which would pass a fault on to their pools a second time.
    fn one_or_all(&self, deployment: Option<usize>) -> impl Iterator<Item = usize> {
        let is_gateway = |index: usize| self.deployments()[index].capacity.is_gateway();
        (0..self.deployments().len())
            .filter(move |&index| deployment.map_or(!is_gateway(index), |one| one == index))
    }

    /// Starts a fault on one deployment, or on all. Its `at` counts from now.
    pub fn start_fault(
        &self,
        deployment: Option<usize>,
        fault: Fault,
    ) -> Result<(), TooManyFaults> {
        let (mut state, now) = self.state_now();
        if state.service.most_unfinished_faults(now) >= MOST_FAULTS {
            return Err(TooManyFaults);
        }
        self.one_or_all(deployment).for_each(|index| state.service.start_fault(now, index, fault));
        Ok(())
    }

    pub fn end_faults(&self, deployment: Option<usize>) {
        let (mut state, now) = self.state_now();
        self.one_or_all(deployment).for_each(|index| state.service.end_faults(now, index));
    }

    pub fn stats(&self) -> Stats {
        let (mut state, now) = self.state_now();
        let deployments = self.deployments().iter().enumerate().map(|(index, settings)| {
            let stats = DeploymentStats {
                model: settings.model_name.clone(),
                limiter: match &settings.capacity {
                    Capacity::Standard(_) => {
                        state.service.limiter(now, index).unwrap_or_default().name()
                    }
                    Capacity::Provisioned(_) => "provisioned",
                    Capacity::Gateway(_) => "gateway",
                    Capacity::Unlimited => "unlimited",
                },
                counters: state.by_deployment[index],
                level: state.service.gauge(now, index),
                faults: state.service.active_faults(now, index).copied().collect(),
            };
            (settings.name.clone(), stats)
        });
        Stats {
            deployments: deployments.collect(),
            elapsed_s: now.as_secs_f64(),
            speed: self.speed(),
            total: state.total,
            invalid: state.invalid,
            last_invalid: state.last_invalid,
            disconnects: state.disconnects,
            in_flight: self.in_flight(),
        }
    }

    /// Works off simulated other traffic as it comes, so that hours of it never fall on one request.
    pub(super) async fn keep_current(self) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let (mut state, now) = self.state_now();
            self.one_or_all(None).for_each(|index| _ = state.service.gauge(now, index));
        }
    }
}
