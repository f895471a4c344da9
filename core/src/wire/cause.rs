//! One status, 429, stands for limits with different remedies, so each refusal is given a cause.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::units::Events;

/// Why an attempt was throttled.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    derive_more::Display,
)]
#[display("{}", self.name())]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The TPM limit.
    Tokens,
    /// The RPM limit or its short window.
    Requests,
    /// One request charged more than the whole TPM. No retry can help.
    Oversized,
    /// A full PTU bucket.
    Utilization,
    /// Azure's shared capacity. More quota does not help.
    Capacity,
    /// The TPM limit, while Azure holds it below the configured one.
    ReducedLimit,
    Unknown,
}

impl Cause {
    pub const ALL: [Self; 7] = {
        use Cause::*;
        [Tokens, Requests, Oversized, Utilization, Capacity, ReducedLimit, Unknown]
    };

    pub const fn name(self) -> &'static str {
        match self {
            Self::Tokens => "tokens",
            Self::Requests => "requests",
            Self::Oversized => "oversized",
            Self::Utilization => "utilization",
            Self::Capacity => "capacity",
            Self::ReducedLimit => "reduced_limit",
            Self::Unknown => "unknown",
        }
    }

    /// The cause as far as Azure's wording tells it: three causes share the token limit's message.
    pub const fn as_worded(self) -> Self {
        match self {
            Self::Oversized | Self::ReducedLimit => Self::Tokens,
            other => other,
        }
    }
}

/// A count for each cause. Serialized as a map that names every cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByCause<N = u64>([N; Cause::ALL.len()]);

impl ByCause {
    /// For saved counts, which are refused past what a run can reach.
    pub fn read_bounded<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        ByCause::<Events>::deserialize(from).map(|counts| Self(counts.0.map(Events::get)))
    }

    pub fn map<N>(self, change: impl Fn(u64) -> N) -> ByCause<N> {
        ByCause(self.0.map(change))
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cause, u64)> + use<> {
        Cause::ALL.into_iter().zip(self.0)
    }

    /// The commonest cause, if anything was throttled.
    pub fn leading(&self) -> Option<Cause> {
        let (cause, count) = self.iter().max_by_key(|&(_, count)| count)?;
        (count > 0).then_some(cause)
    }
}

impl<N> Index<Cause> for ByCause<N> {
    type Output = N;

    fn index(&self, cause: Cause) -> &N {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for ByCause {
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        &mut self.0[cause as usize]
    }
}

impl AddAssign for ByCause {
    fn add_assign(&mut self, other: Self) {
        for (cause, count) in other.iter() {
            self[cause] += count;
        }
    }
}

impl<N: Serialize> Serialize for ByCause<N> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(Cause::ALL.iter().zip(&self.0))
    }
}

impl<'de, N: Deserialize<'de> + Copy + Default> Deserialize<'de> for ByCause<N> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let counts = BTreeMap::<Cause, N>::deserialize(from)?;
        Ok(Self(Cause::ALL.map(|cause| counts.get(&cause).copied().unwrap_or_default())))
    }
}
