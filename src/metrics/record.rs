//! `attempts.jsonl`: one line for each attempt, in the order in which they ended.

use std::borrow::Cow;
use std::io;
use std::io::{BufWriter, Write};

use serde::{Deserialize, Serialize};
use throttlelab_core::wire::{Cause, Outcome};

/// Times are seconds from the start of the strategy's run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptRecord<'a> {
    #[serde(borrow)]
    pub strategy: Cow<'a, str>,
    pub request: u64,
    pub attempt: u32,
    #[serde(borrow)]
    pub workload: Cow<'a, str>,
    /// The one that answered.
    #[serde(borrow)]
    pub deployment: Cow<'a, str>,
    /// The one it was sent to, where spillover or a gateway passed it on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_to: Option<Cow<'a, str>>,
    /// The request's arrival.
    pub scheduled_s: f64,
    pub sent_s: f64,
    pub first_token_s: Option<f64>,
    pub done_s: f64,
    pub ending: RecordedEnding,
    pub status: Option<u16>,
    pub cause: Option<Cause>,
    pub retry_after_ms: Option<u64>,
    pub remaining_tokens: Option<i64>,
    pub remaining_requests: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_requests: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub utilization: Option<f32>,
    pub prompt_tokens: u64,
    pub prompt_estimate: u64,
    pub cached_tokens: u64,
    pub max_tokens: Option<u64>,
    pub n: u64,
    /// What the scenario asked for, over all choices.
    #[serde(default)]
    pub output_requested: u64,
    /// Billed, over all choices.
    pub output_tokens: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub usage_estimated: bool,
    /// Live only: the server's code for an error, and its message at the first of each kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
}

/// An [`Outcome`] as records name it, beside its status and cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordedEnding {
    Served,
    Throttled,
    HttpError,
    Broken,
    TimedOut,
    Unreachable,
    Unfinished,
}

impl From<Outcome> for RecordedEnding {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Served => Self::Served,
            Outcome::StreamBroken => Self::Broken,
            Outcome::TimedOut { .. } => Self::TimedOut,
            Outcome::Unreachable | Outcome::Dropped => Self::Unreachable,
            Outcome::Unfinished => Self::Unfinished,
            _ if outcome.cause().is_some() => Self::Throttled,
            _ => Self::HttpError,
        }
    }
}

impl AttemptRecord<'_> {
    pub fn outcome(&self) -> Outcome {
        match (self.ending, self.status) {
            (RecordedEnding::Served, _) => Outcome::Served,
            (RecordedEnding::TimedOut, status) => Outcome::TimedOut { status },
            (RecordedEnding::Unfinished, _) => Outcome::Unfinished,
            (_, Some(status)) => Outcome::of_failure(status, self.cause),
            (_, None) => Outcome::Unreachable,
        }
    }
}

pub struct RecordWriter<W: Write>(BufWriter<W>);

impl<W: Write> RecordWriter<W> {
    pub fn new(to: W) -> Self {
        Self(BufWriter::with_capacity(1 << 16, to))
    }

    pub fn write(&mut self, record: &AttemptRecord) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, record)?;
        self.0.write_all(b"\n")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
