//! The deployments that may stand in for each other, as a scenario lists them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::units::{Count, Setting};

/// A set of members fits in one machine word. API Management's own limit is 30.
pub const LARGEST_POOL: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MemberSettings {
    /// Lower goes first. Default 1.
    pub priority: Count<1, 1000>,
    /// Its share among members of one priority. Default 1.
    pub weight: Count<1, 1_000_000_000>,
}

/// Deployments by name: a list in order of priority, or a map to each one's priority and weight.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct PoolSettings(IndexMap<String, MemberSettings>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub deployment: usize,
    pub priority: u64,
    pub weight: u64,
}

impl Member {
    /// The pool of a deployment that nothing stands in for.
    pub fn alone(deployment: usize) -> Vec<Self> {
        vec![Self { deployment, priority: 1, weight: 1 }]
    }
}

impl PoolSettings {
    fn checked(members: IndexMap<String, MemberSettings>) -> Result<Self, String> {
        match members.len() {
            1..=LARGEST_POOL => Ok(Self(members)),
            count => {
                Err(format!("a pool needs 1 to {LARGEST_POOL} deployments, and this has {count}"))
            }
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn members<E>(
        &self,
        index_of: impl Fn(&str) -> Result<usize, E>,
    ) -> Result<Vec<Member>, E> {
        self.0
            .iter()
            .map(|(name, member)| {
                Ok(Member {
                    deployment: index_of(name)?,
                    priority: member.priority.get(),
                    weight: member.weight.get(),
                })
            })
            .collect()
    }
}

impl Setting for PoolSettings {
    const EXPECTED: &'static str = "a list of deployments such as [east, west], or a map such as { east: { weight: 3 }, west: {} }";

    fn from_map<'de, D: Deserializer<'de>>(map: D) -> Result<Self, D::Error> {
        Self::checked(IndexMap::deserialize(map)?).map_err(D::Error::custom)
    }

    fn from_list<'de, D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        let ranked = Vec::<String>::deserialize(list)?.into_iter().zip(1..).map(|(name, rank)| {
            (name, MemberSettings { priority: Count::clamped(rank), ..MemberSettings::default() })
        });
        Self::checked(ranked.collect()).map_err(D::Error::custom)
    }
}

crate::setting!(PoolSettings, any_of [Vec<String>, IndexMap<String, MemberSettings>]);
