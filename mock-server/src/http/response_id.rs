//! A response's id carries what a later turn must know of it, so the mock need store nothing.

use throttlelab_front::{ApiError, Result};

use crate::random::Seed;

/// What a conversation has come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Without tools and instructions, which each turn sends again.
    pub tokens: u64,
    pub tool_calls: u64,
}

/// Ids are checked with a server's own seed, so that it knows no other server's.
#[derive(Clone, Copy)]
pub struct ResponseIds(pub Seed);

impl ResponseIds {
    /// A response that is not stored has no `history`, and cannot be followed.
    pub fn write(self, id: u64, history: Option<History>) -> String {
        let Some(History { tokens, tool_calls }) = history else {
            return format!("resp_{id:016x}");
        };
        let (tokens, tool_calls) = (tokens.min(u32::MAX.into()), tool_calls.min(u16::MAX.into()));
        let check = self.0.nth(id).nth(tokens).nth(tool_calls).get() as u32;
        format!("resp_{id:016x}{tokens:08x}{tool_calls:04x}{check:08x}")
    }

    pub fn read(self, text: &str) -> Result<History> {
        let number =
            |from, to| u64::from_str_radix(text.strip_prefix("resp_")?.get(from..to)?, 16).ok();
        let known = || {
            let history = History { tokens: number(16, 24)?, tool_calls: number(24, 28)? };
            (self.write(number(0, 16)?, Some(history)) == text).then_some(history)
        };
        known().ok_or_else(|| {
            let message = format!("Previous response with id '{text:.100}' not found.");
            ApiError::invalid("previous_response_not_found", "previous_response_id", message)
        })
    }
}
