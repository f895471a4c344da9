//! One of several processes that send a scenario's load between them, with no coordinator.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const MOST_SHARDS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{index}/{of}")]
pub struct Shard {
    /// From 0.
    pub index: u64,
    pub of: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, of: 1 };

    /// Whether the request or user with this turn is this shard's. Clients take turns too, and
    /// each one's requests are spread over all the shards, as its limits are.
    pub fn has(self, turn: u64, clients: u64) -> bool {
        self.of == 1 || (turn / clients + turn % clients) % self.of == self.index
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/');
        let shard = numbers.and_then(|(index, of)| {
            Some(Self { index: index.parse().ok()?, of: of.parse().ok()? })
        });
        let form =
            format!("write I/N, with I from 0 to N-1 and N up to {MOST_SHARDS}, such as 0/4");
        shard.filter(|shard| shard.index < shard.of && shard.of <= MOST_SHARDS).ok_or(form)
    }
}
