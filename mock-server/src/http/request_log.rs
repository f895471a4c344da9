//! The latest calls with their bodies, for a test to assert on. It holds no header, and so no key.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Answer, Arrival};
use crate::wire::{Api, Cause};

const MOST_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct LoggedRequest {
    /// On the wall clock, from the server's start.
    pub at_s: f64,
    pub path: String,
    pub api: Option<Api>,
    /// As the call named it.
    pub deployment: Option<String>,
    /// How often OpenAI's SDK says that it has sent this before.
    pub retry_count: Option<u64>,
    pub status: u16,
    pub cause: Option<Cause>,
    pub hint_s: Option<f64>,
    /// `None` if it is not JSON.
    pub body: Option<Box<RawValue>>,
}

impl LoggedRequest {
    pub(super) fn new(arrival: &Arrival, answer: &Answer) -> Self {
        Self {
            at_s: arrival.at.as_secs_f64(),
            path: arrival.head.uri.path().to_owned(),
            api: arrival.api,
            deployment: arrival.deployment.map(str::to_owned),
            retry_count: arrival.sdk_retry,
            status: answer.status,
            cause: answer.cause,
            hint_s: answer.retry_after_ms.or(answer.retry_after).map(|hint| hint.as_secs_f64()),
            body: serde_json::from_slice(arrival.body).ok(),
        }
    }

    fn bytes(&self) -> usize {
        self.path.len()
            + self.deployment.as_ref().map_or(0, String::len)
            + self.body.as_ref().map_or(0, |it| it.get().len())
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RequestLog {
    /// Oldest first.
    pub requests: VecDeque<LoggedRequest>,
    /// Earlier ones, which no longer fit.
    pub dropped: u64,
    #[serde(skip)]
    bytes: usize,
}

impl RequestLog {
    pub(super) fn add(&mut self, request: LoggedRequest, most: usize) {
        self.bytes += request.bytes();
        self.requests.push_back(request);
        while (self.requests.len() > most || self.bytes > MOST_BYTES)
            && let Some(oldest) = self.requests.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.dropped += 1;
        }
    }
}
