//! The hook through which a program watches, and may script, what clients send.

use crate::service::Outcome;
use crate::units::Time;
use crate::wire::{Api, Cause};

/// Called on the server's threads, so each method should return quickly.
///
/// Times are on the wall clock, from the server's start. Neither speed nor a reset changes them.
pub trait Observer: Send + Sync {
    /// A model call has been read. Returning a failure sends it in place of the service's reply,
    /// and charges nothing. An invalid call gets its own error all the same.
    fn arrived(&self, _arrival: &Arrival) -> Option<ScriptedFailure> {
        None
    }

    /// Its reply is decided, though it may not be due yet.
    fn answered(&self, _id: u64, _answer: &Answer) {}

    /// Its client left before the end of the reply.
    fn disconnected(&self, _id: u64, _at: Time) {}

    /// The server was reset.
    fn reset(&self) {}

    /// What `GET /audit` answers.
    fn findings(&self) -> Option<serde_json::Value> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub id: u64,
    pub at: Time,
    pub head: &'a http::request::Parts,
    pub body: &'a [u8],
    /// As the call names it.
    pub deployment: Option<&'a str>,
    /// A hash of the body.
    pub fingerprint: u64,
    /// `None` for a URL that Azure does not have.
    pub api: Option<Api>,
    /// From `x-stainless-retry-count`, by which OpenAI's SDKs number their own retries from 0.
    pub sdk_retry: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub struct Answer {
    pub status: u16,
    /// Set for a 429, and for a refusal inside a stream.
    pub cause: Option<Cause>,
    /// The `code` of the error, if it is one.
    pub error_code: Option<&'static str>,
    pub served: bool,
    /// A script failed it, and no limiter or fault.
    pub is_scripted: bool,
    pub retry_after: Option<Time>,
    pub retry_after_ms: Option<Time>,
    /// When the last of the reply is due to be sent.
    pub done: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScriptedFailure {
    /// A refusal or an error. One that needs a stream is a plain 429 or 500 on other requests.
    /// A prompt that is too long is said to be so by one token.
    pub outcome: Outcome,
    /// Sent as it is, in both hint headers.
    pub hint: Option<Time>,
}
