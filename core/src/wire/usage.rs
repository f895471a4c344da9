//! What is billed. It is a type of its own so that it is never mixed up with a limiter's charge.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Billed tokens, as a reply's `usage` reports them. A limiter's charge is a separate estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Includes the cached tokens.
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    /// Over all choices; includes the reasoning tokens.
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
}

impl Usage {
    pub const fn total_tokens(self) -> u64 {
        self.prompt_tokens.saturating_add(self.output_tokens)
    }

    pub const fn uncached_tokens(self) -> u64 {
        self.prompt_tokens.saturating_sub(self.cached_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}
