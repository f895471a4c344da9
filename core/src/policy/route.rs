//! Which deployment a client sends to.

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use crate::routing::{BreakerSettings, PoolSettings};
use crate::units::{Count, Setting, Tpm};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoutePick {
    /// The best priority first, taking turns by weight within it.
    #[default]
    #[serde(alias = "priority")]
    Failover,
    /// Turns by weight, whatever the priority.
    Weighted,
    /// The one whose last reply showed the largest share of its limit left.
    Headroom,
    /// Like failover, but PTU first, and a deployment that refuses is left alone for its hint.
    Spillover,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteSettings {
    #[serde(default)]
    pub pick: RoutePick,
    /// Used by the workloads whose deployment is in it. Default: every deployment of the
    /// workload's model, its own first.
    pub pool: Option<PoolSettings>,
    /// How many other deployments are tried at once after a failure. Default: all.
    pub resends: Option<Count<0, 63>>,
    /// One for each deployment. While all are open, requests fail as with HTTP 503.
    pub breaker: Option<BreakerSettings>,
    /// Prompt and completion tokens a minute for each workload. Past it, they fail as with 429.
    pub consumer_tpm: Option<Tpm>,
}

/// The name of a pick, or a map.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct RouteSetting(pub RouteSettings);

impl Setting for RouteSetting {
    const EXPECTED: &'static str = "failover, weighted, headroom, spillover, or a map of settings";

    fn parse(text: &str) -> Result<Self, String> {
        let pick = RoutePick::deserialize(text.into_deserializer())
            .map_err(|error: serde::de::value::Error| error.to_string())?;
        Ok(Self(RouteSettings { pick, ..Default::default() }))
    }

    fn from_map<'de, D: Deserializer<'de>>(map: D) -> Result<Self, D::Error> {
        RouteSettings::deserialize(map).map(Self)
    }
}

crate::setting!(RouteSetting, any_of [RoutePick, RouteSettings]);
