//! The deployments that may stand in for each other, and the limit that keeps one consumer from
//! using them all.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::counter::SettlingBucket;
use crate::units::{Count, Setting, Time};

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
        let member = |(name, own): (&String, &MemberSettings)| {
            let (priority, weight) = (own.priority.get(), own.weight.get());
            Ok(Member { deployment: index_of(name)?, priority, weight })
        };
        self.0.iter().map(member).collect()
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

/// A token allowance for each consumer, like `llm-token-limit` on API Management's v2 tiers.
///
/// It counts tokens really used, so calls in flight together can overshoot it.
#[derive(Clone, Debug)]
pub struct ConsumerLimits {
    tpm: u64,
    meters: BTreeMap<usize, SettlingBucket>,
}

impl ConsumerLimits {
    pub fn new(tpm: u64) -> Self {
        Self { tpm, meters: BTreeMap::new() }
    }

    fn meter(&mut self, consumer: usize) -> &mut SettlingBucket {
        self.meters.entry(consumer).or_insert_with(|| SettlingBucket::new(self.tpm, Time::MINUTE))
    }

    /// How long the consumer must wait, if its allowance is spent.
    pub fn refusal(&mut self, now: Time, consumer: usize) -> Option<Time> {
        let meter = self.meter(consumer);
        meter.advance(now);
        meter.bucket.wait_for(1)
    }

    /// Counts `tokens` against the consumer from `at` on.
    pub fn spend(&mut self, at: Time, consumer: usize, tokens: u64) {
        self.meter(consumer).correct(at, 0, tokens);
    }

    /// Returns tokens spent on a call that was then refused.
    pub fn refund(&mut self, at: Time, consumer: usize, tokens: u64) {
        self.meter(consumer).correct(at, tokens, 0);
    }
}
