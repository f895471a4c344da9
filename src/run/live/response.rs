//! How an attempt ended, and what it was billed. Replies can lack a usage figure or carry a false
//! one, and Azure bills work that the client never received.

use std::time::Instant;

use throttlelab_core::units::Time;
use throttlelab_core::wire::reply::ReplyReader;
use throttlelab_core::wire::{Outcome, RateHeaders, Usage};
use throttlelab_mock::service::Attempt;

use super::echo::ServerText;
use crate::metrics::AttemptEnd;

/// No tokenizer counts a prompt as less than this part of our own figure.
const LEAST_PROMPT_SHARE: u64 = 4;
/// Nor does one put this much of a reply's JSON into an average token.
const MOST_BYTES_A_TOKEN: u64 = 16;

#[derive(Clone, Debug)]
pub struct LiveResponse {
    pub outcome: Outcome,
    /// This machine has run out of file descriptors, so nothing was sent.
    pub out_of_sockets: bool,
    pub rates: RateHeaders,

    pub sent: Instant,
    pub first_token: Option<Instant>,
    pub done: Instant,
    pub bill: Bill,
    pub content_events: u64,
    /// An HTTP 200 from something other than the API, such as a sign-in page.
    pub is_foreign: bool,
    /// What went wrong, in the server's or the system's words.
    pub detail: ServerText,
}

impl LiveResponse {
    /// A reasoning model that spends its whole cap thinking may answer 400, after being admitted.
    pub fn ran_out_of_cap(&self) -> bool {
        self.outcome.status() == Some(400)
            && self.detail.inspect(|text| text.contains("Could not finish the message"))
    }

    /// Whether sending the same again is bound to fail.
    pub fn is_client_error(&self) -> bool {
        self.is_foreign
            || (matches!(self.outcome, Outcome::Rejected { .. }) && !self.ran_out_of_cap())
    }

    /// With times counted from `started`, and no charge.
    pub fn end(&self, attempt: &Attempt, started: Instant) -> AttemptEnd {
        let time = |instant: Instant| Time::from(instant - started);
        let is_served = self.outcome == Outcome::Served;
        AttemptEnd {
            headers: self.rates,
            spilled: self.rates.spilled,
            first_token: is_served.then(|| time(self.first_token.unwrap_or(self.done))),
            usage: self.bill.usage,
            is_estimated: self.bill.is_estimated,
            ..AttemptEnd::new(self.outcome, attempt.deployment, time(self.sent))
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bill {
    pub usage: Usage,
    pub is_estimated: bool,
    /// Our own figure, below which a cap takes no bill.
    pub prompt_sent: u64,
}

impl Bill {
    /// `sent` has our own figure for the prompt.
    pub fn of(sent: &Attempt, response: &LiveResponse, reader: &ReplyReader) -> Self {
        let least_output = (reader.content_events / 2)
            .max(reader.content_bytes / MOST_BYTES_A_TOKEN)
            .max(sent.generated().min(1));
        let is_believable = |usage: &Usage| {
            usage.prompt_tokens >= (sent.prompt_tokens / LEAST_PROMPT_SHARE).max(1)
                && usage.cached_tokens <= usage.prompt_tokens
                && usage.output_tokens >= least_output
        };
        if let Some(usage) = reader.usage.filter(is_believable) {
            return Self { usage, is_estimated: false, prompt_sent: sent.prompt_tokens };
        }
        let generated = match response.outcome {
            _ if response.content_events > 0 => {
                response.content_events.div_ceil(sent.choices) + sent.reasoning_tokens
            }
            _ if response.is_foreign => return Self::default(),
            _ if response.ran_out_of_cap() => sent.cap.unwrap_or(0),
            Outcome::Served => sent.generated(),
            Outcome::StreamBroken
            | Outcome::TimedOut { .. }
            | Outcome::Dropped
            | Outcome::Unfinished
            | Outcome::Rejected { status: 408 }
            | Outcome::ServerError { status: 504 } => return Self::unseen(sent),
            // The filter runs on a prompt that has been processed.
            _ if response.detail.inspect(|text| text.contains("content_filter")) => 0,
            _ => return Self::default(),
        };
        Self::estimated(sent, generated.min(sent.cap.unwrap_or(u64::MAX)))
    }

    fn estimated(sent: &Attempt, generated: u64) -> Self {
        Self {
            usage: sent.usage_after(generated),
            is_estimated: true,
            prompt_sent: sent.prompt_tokens,
        }
    }

    /// For a reply that never came. A stream ends when its reader leaves, but other work goes on.
    pub fn unseen(sent: &Attempt) -> Self {
        Self::estimated(sent, if sent.stream { 0 } else { sent.generated() })
    }
}
