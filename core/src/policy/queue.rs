//! A queue as users write it. Each limit is optional, so that a preset can supply the rest.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::units::{Count, Rpm, Share, Time, Tpm};

type Concurrency = Count<1, 10_000_000>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The earliest arrival first.
    #[default]
    Fifo,
    /// The latest arrival first.
    Lifo,
    /// The nearest deadline first.
    Deadline,
    /// By workload priority, then the smallest estimate first.
    Size,
    /// By workload priority, then the earliest arrival first.
    Priority,
}

/// A concurrency limit that grows by one for each round of successes and shrinks on a 429.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Aimd {
    pub start: Concurrency,
    pub min: Concurrency,
    pub max: Concurrency,
    /// The share of the limit that is left after a 429.
    pub keep: Share,
}

impl Default for Aimd {
    fn default() -> Self {
        let [start, min, max] = [10, 1, 1000].map(Count::clamped);
        Self { start, min, max, keep: Share::clamped(0.5) }
    }
}

macro_rules! queue_settings {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)+) => {
        /// Limits hold for each client, or with `shared` for all together. Retries queue too.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct QueueSettings {
            $($(#[$doc])* pub $field: Option<$type>,)+
        }

        impl QueueSettings {
            pub(super) fn over(self, base: Self) -> Self {
                Self { $($field: self.$field.or(base.$field),)+ }
            }
        }
    };
}

queue_settings! {
    /// Attempts in flight at once.
    concurrency: Concurrency,
    aimd: Aimd,
    /// Pace attempts to this many a minute.
    rpm: Rpm,
    /// Pace estimated tokens, `(prompt + max_tokens) × n`, to this many a minute.
    tpm: Tpm,
    /// Whether that estimate includes `max_tokens`. Default true.
    count_cap: bool,
    /// How much unused pace may be saved up and sent at once. Default 0s.
    burst: Time,
    /// Hold what the `x-ratelimit-remaining-*` headers say would be refused.
    follow_headers: bool,
    /// After a 429, hold every request until its hint has passed.
    pause: bool,
    /// Learn the limiter from replies and spend it on the requests that can gain most.
    adaptive: bool,
    /// Requests that may wait. Past it, the one that would be served last is shed.
    capacity: Count<0, 1_000_000_000>,
    order: Order,
    /// Shed a request that has waited this long.
    max_wait: Time,
    /// Shed a request once recent replies show that it can no longer be on time.
    shed_late: bool,
    /// One queue in front of all the clients and workloads that use a deployment or pool.
    shared: bool,
}

impl QueueSettings {
    pub(super) fn check(&self) -> Result<(), Problem> {
        match self.aimd {
            Some(aimd) if aimd.min > aimd.max => Err(Problem::at(
                &["aimd", "min"],
                format!("`min` ({}) is above `max` ({}); swap them", aimd.min, aimd.max),
            )),
            _ => Ok(()),
        }
    }
}
