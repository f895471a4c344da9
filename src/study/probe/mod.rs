//! Finds out which limiter a deployment has: a short experiment, then the simulator's settings
//! that would have given the same replies.

mod experiment;
mod finding;
mod fit;
pub mod live;
mod quick;
#[cfg(test)]
mod tests;

pub use finding::{Fact, ProbeFinding, Unknown};
pub use fit::Inconclusive;
