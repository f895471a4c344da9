//! What crosses the wire, as typed values, so that virtual time needs no HTTP to say the same.

mod cause;
pub mod charge;
mod headers;
mod outcome;
pub mod prompt;
mod read;
mod read_cause;
pub mod reply;
pub mod request;
pub mod sse;

pub use cause::{ByCause, Cause};
pub use headers::{Allowance, RateHeaders};
pub use outcome::{Outcome, Usage};
pub use read::header;
pub use read_cause::{Evidence, limit_named_in, signals_oversized};
pub use request::Api;

/// Request header with the reply length that a load generator wants from the mock, for one choice
/// and with reasoning included.
pub const OUTPUT_TOKENS_HEADER: &str = "x-throttlelab-output-tokens";
/// Request header with how many of those tokens are hidden reasoning.
pub const REASONING_TOKENS_HEADER: &str = "x-throttlelab-reasoning-tokens";
/// Request header with the prompt's real token count, which the mock otherwise estimates.
pub const PROMPT_TOKENS_HEADER: &str = "x-throttlelab-prompt-tokens";
/// Request header with how many prompt tokens count as cached, in place of the mock's own cache.
pub const CACHED_TOKENS_HEADER: &str = "x-throttlelab-cached-tokens";
/// Request header with the number of a gateway's consumer, who is otherwise known by its key.
pub const CONSUMER_HEADER: &str = "x-throttlelab-consumer";
