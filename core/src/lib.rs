//! The rules that the simulator, the mock and real traffic must agree on, written once.
//!
//! Nothing here does I/O or reads a clock: each state machine takes `now` as an argument.

pub mod client;
pub mod counter;
pub mod policy;
pub mod problem;
pub mod random;
pub mod routing;
pub mod timers;
pub mod units;
pub mod wire;
