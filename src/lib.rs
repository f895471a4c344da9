//! Load testing, capacity planning and retry testing for Azure OpenAI rate limits.
//!
//! This library exists for the `throttlelab` binary, its tests and its benchmarks, and makes no
//! promise of a stable API. To start a mock server from Rust, use `throttlelab-mock`.

pub mod cli;
pub mod metrics;
pub mod report;
pub mod run;
pub mod scenario;
pub mod store;
pub mod study;
pub mod trace;
pub mod workload;
