//! Puts a scenario's load through one strategy at a time, in virtual time or over HTTP.

pub mod engine;
pub mod live;
mod predict;
mod result;
pub mod saved;
mod setup;
pub mod simulated;
pub mod warnings;

pub use predict::Prediction;
pub use result::{LiveRun, RunResults};
pub use setup::{DeploymentInfo, Mode, Setup};
