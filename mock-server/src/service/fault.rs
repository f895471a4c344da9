//! Things that go wrong on a deployment for a span of time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Count, Factor, Rate, Share, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// Shared-capacity 429s. Takes `share`, `hint` and `delay`.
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
    /// Someone else uses the deployment, evenly and without retries. Needs `rate` and `tokens`.
    OtherTraffic,
}

/// A fault as users write it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
            FaultKind::BrokenStream | FaultKind::MissingHeaders | FaultKind::UnknownHeaders => {
                (&[], &["share"])
            }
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
    pub fn delayed(mut self, by: Time) -> Self {
        self.0.at += by;
        self
    }
}
