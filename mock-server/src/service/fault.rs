//! Retries are only as good as they are in an incident, so a scenario can schedule one.

use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::profile::Profile;
use crate::random::Rng;
use crate::units::{Count, Factor, Rate, Share, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// Shared-capacity 429s. Takes `share`, `hint` and `delay`.
    #[default]
    Capacity,
    /// The token limit falls. Needs `to`.
    ReducedLimit,
    /// Takes `share`, `status` and `delay`.
    ServerError,
    /// Takes `share`, `factor` and `delay`.
    Slow,
    /// A stream closes halfway. Takes `share`.
    BrokenStream,
    /// A stream falls silent halfway and closes after `delay`. Takes `share` and `delay`.
    StalledStream,
    /// A stream starts with HTTP 200 and then refuses. Takes `share` and `hint`.
    StreamRefusal,
    /// No rate-limit headers and no hint. Takes `share`.
    MissingHeaders,
    /// The token limit and remainder read -1, with no hint. Takes `share`.
    UnknownHeaders,
    /// `retry-after-ms` holds a number of seconds, and `retry-after` is missing. Takes `share`.
    SecondsInRetryAfterMs,
    /// A Standard deployment changes to another limiter. Needs `limiter`.
    LimiterChange,
    /// Someone else uses the deployment, evenly and without retries. Needs `rate` and `tokens`.
    OtherTraffic,
}

/// A fault as users write it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FaultSettings {
    pub kind: FaultKind,
    /// When it starts. Default: at once.
    #[serde(default)]
    pub at: Time,
    /// How long it lasts. Default: to the end.
    #[serde(rename = "for")]
    pub lasts: Option<Time>,
    /// The share of attempts that it strikes. Default: all.
    pub share: Option<Share>,
    /// The wait that a refusal asks for. Default: no hint.
    pub hint: Option<Time>,
    /// Extra time before the reply, or the length of a stall (default 10m).
    pub delay: Option<Time>,
    /// The share of the limit that is left.
    pub to: Option<Share>,
    /// 500 or 503 (the default).
    pub status: Option<Count<500, 599>>,
    /// How many times slower the model is. Default: 5, or 1 with a `delay`.
    pub factor: Option<Factor>,
    /// The other traffic's requests.
    pub rate: Option<Rate>,
    /// What each of those requests is charged.
    pub tokens: Option<Count<1, 100_000_000>>,
    /// The limiter to change to.
    pub limiter: Option<Profile>,
}

/// A checked fault.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::Deref)]
#[serde(try_from = "FaultSettings")]
#[schemars(with = "FaultSettings")]
pub struct Fault(FaultSettings);

/// Each request of other traffic is simulated, so its rate bounds the work.
const BUSIEST_NEIGHBOUR_PER_SECOND: f64 = 10_000.0;

impl TryFrom<FaultSettings> for Fault {
    type Error = String;

    fn try_from(fault: FaultSettings) -> Result<Self, String> {
        let (needs, takes): (&[&str], &[&str]) = match fault.kind {
            FaultKind::Capacity => (&[], &["share", "hint", "delay"]),
            FaultKind::ReducedLimit => (&["to"], &[]),
            FaultKind::ServerError => (&[], &["share", "status", "delay"]),
            FaultKind::Slow => (&[], &["share", "factor", "delay"]),
            FaultKind::StalledStream => (&[], &["share", "delay"]),
            FaultKind::StreamRefusal => (&[], &["share", "hint"]),
            FaultKind::BrokenStream
            | FaultKind::MissingHeaders
            | FaultKind::UnknownHeaders
            | FaultKind::SecondsInRetryAfterMs => (&[], &["share"]),
            FaultKind::LimiterChange => (&["limiter"], &[]),
            FaultKind::OtherTraffic => (&["rate", "tokens"], &[]),
        };
        for (key, given) in [
            ("share", fault.share.is_some()),
            ("hint", fault.hint.is_some()),
            ("delay", fault.delay.is_some()),
            ("to", fault.to.is_some()),
            ("status", fault.status.is_some()),
            ("factor", fault.factor.is_some()),
            ("rate", fault.rate.is_some()),
            ("tokens", fault.tokens.is_some()),
            ("limiter", fault.limiter.is_some()),
        ] {
            if needs.contains(&key) && !given {
                return Err(format!("this kind of fault needs `{key}`; add it"));
            }
            if given && !needs.contains(&key) && !takes.contains(&key) {
                return Err(format!(
                    "`{key}` does nothing in this kind of fault, which takes: {}",
                    [needs, takes].concat().join(", ")
                ));
            }
        }
        if fault.lasts == Some(Time::ZERO) {
            return Err("`for` is zero; give a length, or leave it out to last to the end".into());
        }
        if fault.to == Some(Share::NONE) {
            return Err("`to` is 0%; for an outage use `kind: server_error`".into());
        }
        if let Some(rate) = fault.rate.filter(|rate| {
            rate.per_second() == 0.0 || rate.per_second() > BUSIEST_NEIGHBOUR_PER_SECOND
        }) {
            return Err(format!(
                "`rate` is {rate}; it must be above zero and at most {BUSIEST_NEIGHBOUR_PER_SECOND}/s"
            ));
        }
        Ok(Self(fault))
    }
}

impl Fault {
    pub fn ends(&self) -> Time {
        self.0.at + self.0.lasts.unwrap_or(Time::NEVER)
    }

    pub fn is_active(&self, now: Time) -> bool {
        (self.0.at..self.ends()).contains(&now)
    }

    /// The same fault, starting `by` later.
    /// What is left of it from `now` on.
    pub fn skipping(mut self, now: Time) -> Option<Self> {
        let (ends, at) = (self.ends(), self.at.max(now));
        (self.0.at, self.0.lasts) = (at, self.lasts.map(|_| ends - at));
        (ends > at).then_some(self)
    }

    pub fn delayed(mut self, by: Time) -> Self {
        self.0.at += by;
        self
    }
}

/// Something that a fault does between attempts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Background {
    LimitShare(f64),
    /// `None`: back to the deployment's own.
    Limiter(Option<Profile>),
    OtherRequest {
        tokens: u64,
    },
}

#[derive(Clone, Debug)]
struct Incident {
    fault: Fault,
    background_done: u64,
}

impl Incident {
    fn next_background(&self) -> Option<Time> {
        let settings = *self.fault;
        match (settings.kind, settings.rate) {
            (FaultKind::ReducedLimit | FaultKind::LimiterChange, _) => {
                [settings.at, self.fault.ends()].get(self.background_done as usize).copied()
            }
            (FaultKind::OtherTraffic, Some(rate)) => {
                let at = settings.at
                    + Time::from_secs_f64(self.background_done as f64 / rate.per_second());
                self.fault.is_active(at).then_some(at)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Incidents {
    all: Vec<Incident>,
    rng: Rng,
}

impl Incidents {
    pub fn new(rng: Rng) -> Self {
        Self { all: Vec::new(), rng }
    }

    /// Adds a fault and forgets those that have run their course.
    pub fn add(&mut self, now: Time, fault: Fault) {
        self.all
            .retain(|incident| incident.fault.ends() > now || incident.next_background().is_some());
        self.all.push(Incident { fault, background_done: 0 });
    }

    pub fn clear(&mut self) {
        self.all.clear();
    }

    pub fn unfinished(&self, now: Time) -> usize {
        self.all.iter().filter(|incident| incident.fault.ends() > now).count()
    }

    pub fn active(&self, now: Time) -> impl Iterator<Item = &Fault> {
        self.all.iter().map(|incident| &incident.fault).filter(move |fault| fault.is_active(now))
    }

    /// The earliest background event due by `now`, taken off the schedule.
    pub fn take_background(&mut self, now: Time) -> Option<(Time, Background)> {
        let due = self.all.iter_mut().filter_map(|it| Some((it.next_background()?, it)));
        let (at, incident) = due.min_by_key(|&(at, _)| at).filter(|&(at, _)| at <= now)?;
        incident.background_done += 1;
        let event = match (incident.fault.kind, incident.fault.tokens) {
            (_, Some(tokens)) => Background::OtherRequest { tokens: tokens.get() },
            (FaultKind::LimiterChange, _) => {
                let changes = self.active(at).filter(|fault| fault.limiter.is_some());
                Background::Limiter(changes.max_by_key(|fault| fault.at).and_then(|it| it.limiter))
            }
            _ => Background::LimitShare(
                self.active(at).filter_map(|fault| fault.to).map(Share::get).fold(1.0, f64::min),
            ),
        };
        Some((at, event))
    }

    /// The first active fault of these kinds that strikes this attempt.
    #[inline]
    pub fn strike(&mut self, now: Time, kinds: &[FaultKind]) -> Option<FaultSettings> {
        // This is asked five times an attempt, and most deployments have no faults.
        if self.all.is_empty() { None } else { self.first_to_strike(now, kinds) }
    }

    #[cold]
    fn first_to_strike(&mut self, now: Time, kinds: &[FaultKind]) -> Option<FaultSettings> {
        let rng = &mut self.rng;
        let mut strikes = |share: Option<Share>| rng.random_bool(share.unwrap_or(Share::ALL).get());
        let mut active = self.all.iter().map(|it| &it.fault).filter(|fault| fault.is_active(now));
        active.find(|fault| kinds.contains(&fault.kind) && strikes(fault.share)).map(|it| **it)
    }
}
