//! What the mock has seen of a program.

use std::collections::HashMap;

use throttlelab_core::units::Time;
use throttlelab_core::wire::{Api, Cause};
use throttlelab_mock::http::Answer;

use super::framework::Framework;
use super::identity::Identity;

/// Bounds memory when a program retries without end.
pub const MOST_ATTEMPTS: usize = 1_000_000;

/// One attempt, from the server's side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SeenAttempt {
    pub id: u64,
    pub at: Time,
    pub identity: Identity,
    pub api: Api,
    pub framework: Option<Framework>,
    /// By which OpenAI's SDKs number their own retries, from 0.
    pub sdk_retry: Option<u64>,

    /// For a client that left, not served, without hints, and done when it left.
    pub answer: Answer,
    pub client_left: bool,
}

impl SeenAttempt {
    /// The shortest wait that either header asks for.
    pub fn hint(&self) -> Option<Time> {
        self.answer.retry_after_ms.or(self.answer.retry_after)
    }

    /// When a retry stops being early. Timers in clients may fire a little ahead of time.
    pub fn earliest_retry(&self) -> Time {
        let hint = self.hint().unwrap_or_default();
        let slack = hint.scaled(0.1).clamp(Time::from_millis(2), Time::from_millis(20));
        self.answer.done + (hint - slack)
    }

    pub fn is_oversized(&self) -> bool {
        self.answer.cause == Some(Cause::Oversized)
    }

    /// A 4xx that the same request will always get.
    pub fn is_bad_request(&self) -> bool {
        matches!(self.answer.status, 400..429) && !matches!(self.answer.status, 408 | 409)
    }

    /// A failure that a retry could cure.
    pub fn is_curable(&self) -> bool {
        !self.answer.served && !self.is_oversized() && !self.is_bad_request()
    }

    pub fn is_sdk_retry(&self) -> bool {
        self.sdk_retry > Some(0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// In order of arrival.
    pub attempts: Vec<SeenAttempt>,
    /// By target.
    pub deployments: HashMap<u64, String>,
    /// The first that was asked for, with its method.
    pub unknown_route: Option<String>,
}
