//! All of a command's runs share connections and safeguards, so that a cap holds over them all.

use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use throttlelab_core::random::Seed;
use throttlelab_core::wire::Api;
use throttlelab_core::wire::charge::with_cap;
use throttlelab_mock::service::Attempt;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet};

use super::alarm::Alarm;
use super::ceiling::Ceiling;
use super::error::Result;
use super::exchange::Timeouts;
use super::guard::SpendGuard;
use super::request::RequestTemplate;
use super::response::LiveResponse;
use super::sender::Sender;
use super::{Address, LiveError, SendPlan, Spend, Stop, preflight};
use crate::scenario::SafetySettings;

/// How soon an interrupt is noticed, and records reach their file.
pub(super) const TICK: Duration = Duration::from_millis(100);

/// The least wait for a reply outside a run.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Session {
    pub(super) runtime: Runtime,
    pub(super) connections: Connections,
}

/// What a run needs while the runtime drives it.
pub(super) struct Connections {
    /// By deployment index.
    targets: Vec<Option<Rc<Sender>>>,
    pub guard: SpendGuard,
    ceiling: Ceiling,
    pub alarm: Alarm,
    opened: Instant,
    interrupted: watch::Receiver<bool>,
}

/// Whether an attempt may leave now.
pub(super) enum Permit {
    /// With what was set aside for it.
    Go(Spend),
    Wait(Duration),
}

impl Connections {
    pub fn target(&self, deployment: usize) -> &Rc<Sender> {
        self.targets[deployment].as_ref().expect("the plan covers every deployment that is sent to")
    }

    pub fn is_interrupted(&self) -> bool {
        *self.interrupted.borrow()
    }

    /// Every attempt passes here before it is sent.
    pub fn clear(
        &mut self,
        now: Instant,
        template: &RequestTemplate,
        id: u64,
        attempt: &Attempt,
    ) -> Result<Permit, Stop> {
        let target = self.target(attempt.deployment);
        let most =
            Spend::of_attempt(template.most_usage(id, attempt), &target.address.deployment.model);
        self.guard.check(most, attempt.cap.is_some()).map_err(Stop::Guarded)?;
        let sent = template.as_sent(id, attempt);
        let asked =
            with_cap(sent.prompt_estimate, sent.cap.unwrap_or(sent.output_tokens), sent.choices);
        // A limiter may assume a cap where there is none.
        let assumed =
            target.standard.filter(|_| sent.cap.is_none()).map(|rules| rules.charge(&sent).tokens);
        let tokens = asked.max(assumed.unwrap_or(0));
        let wait = self.ceiling.admit((now - self.opened).into(), tokens).map_err(Stop::Guarded)?;
        if let Some(wait) = wait {
            return Ok(Permit::Wait(wait.into()));
        }
        self.guard.committed = self.guard.committed + most;
        Ok(Permit::Go(most))
    }

    pub fn settle(
        &mut self,
        deployment: usize,
        most: Spend,
        response: &LiveResponse,
    ) -> Result<(), Stop> {
        let target = Rc::clone(self.target(deployment));
        self.guard.settle(most, response, &target.address.deployment.model)
    }

    async fn wait_until(&mut self, at: Instant) -> Result<(), Stop> {
        while !self.is_interrupted() {
            let now = Instant::now();
            if now >= at {
                return Ok(());
            }
            self.alarm.wait_until(at.min(now + TICK)).await;
        }
        Err(Stop::Interrupted)
    }
}

impl Session {
    /// Signs in, but sends nothing to a deployment. Sending stops once `interrupted` is set.
    pub fn open(
        addresses: &[Option<Address>],
        safety: &SafetySettings,
        interrupted: watch::Receiver<bool>,
    ) -> Result<Self> {
        let failed = |error| LiveError::Run(format!("cannot start the live driver: {error}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(failed)?;
        let open = |address| runtime.block_on(Sender::open(address)).map(Rc::new);
        let targets = addresses.iter().cloned().map(|address| address.map(open).transpose());
        let connections = Connections {
            targets: targets.collect::<Result<_, _>>()?,
            guard: SpendGuard::new(safety.clone()),
            ceiling: Ceiling::new(safety),
            alarm: Alarm::start().map_err(failed)?,
            opened: Instant::now(),
            interrupted,
        };
        Ok(Self { runtime, connections })
    }

    /// Sending stops before it could pass this.
    pub fn hold_to(&mut self, agreed: Option<Spend>) {
        self.connections.guard.agreed = agreed;
    }

    /// What has been billed, at most.
    pub fn spent(&self) -> Spend {
        self.connections.guard.committed
    }

    pub fn opened(&self) -> Instant {
        self.connections.opened
    }

    /// Tokens are refreshed meanwhile.
    pub fn wait_until(&mut self, at: Instant) -> Result<(), Stop> {
        self.runtime.block_on(self.connections.wait_until(at))
    }

    /// Sends the plan's test requests, one after another.
    pub fn preflight(&mut self, plan: &SendPlan) -> Result<()> {
        let (templates, patience) = (
            plan.templates(prompt_seed(Timestamp::now())),
            PATIENCE.max(plan.scenario.drain.into()),
        );
        plan.test_requests.iter().try_for_each(|(workload, attempt)| {
            let (template, id) = (&templates[*workload], templates[*workload].spare_request());
            self.send_alone(template, attempt, id..id + 1, patience).map(drop)
        })
    }

    /// Sends `copies` synthetic requests at once, and waits for them all.
    pub fn send_copies(
        &mut self,
        api: Api,
        attempt: &Attempt,
        copies: u64,
    ) -> Result<Vec<LiveResponse>> {
        let template = RequestTemplate::synthetic(api, prompt_seed(Timestamp::now()));
        self.send_alone(&template, attempt, 0..copies, PATIENCE)
    }

    /// Outside any run. Fails on a reply that every request would get.
    fn send_alone(
        &mut self,
        template: &RequestTemplate,
        attempt: &Attempt,
        ids: Range<u64>,
        patience: Duration,
    ) -> Result<Vec<LiveResponse>> {
        let (connections, attempt) = (&mut self.connections, *attempt);
        let (target, prompt) =
            (Rc::clone(connections.target(attempt.deployment)), template.own_text(ids.start));
        let timeouts = Timeouts { headers: patience, whole: patience, silence: patience };
        LocalSet::new().block_on(&self.runtime, async {
            let mut in_flight = JoinSet::new();
            for id in ids {
                let most = loop {
                    match connections.clear(Instant::now(), template, id, &attempt)? {
                        Permit::Go(most) => break most,
                        Permit::Wait(wait) => connections.wait_until(Instant::now() + wait).await?,
                    }
                };
                let (target, template) = (Rc::clone(&target), template.clone());
                in_flight.spawn_local(async move {
                    (most, target.send(&template, id, &attempt, timeouts).await)
                });
            }
            let mut responses = Vec::new();
            while !in_flight.is_empty() {
                tokio::select! {
                    Some(finished) = in_flight.join_next() => {
                        let (most, response) = finished.expect("sending does not panic");
                        preflight::judge(&target, template.api, &prompt, &response)?;
                        connections.settle(attempt.deployment, most, &response)?;
                        responses.push(response);
                    }
                    waited = connections.wait_until(Instant::now() + TICK) => waited?,
                }
            }
            Ok(responses)
        })
    }
}

/// A seed for prompts that no run at another time has sent.
pub(super) fn prompt_seed(time: Timestamp) -> Seed {
    Seed::new(time.as_nanosecond() as u64)
}
