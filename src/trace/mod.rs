//! Recorded traffic: request traces, gateway logs and totals per interval.
//!
//! A file is read once into a compact recording, which every run then replays lazily.

mod assemble;
mod collect;
mod columns;
mod error;
mod playback;
mod replay;
mod rows;
mod settings;
mod source;
#[cfg(test)]
mod tests;
mod value;

pub use error::TraceError;
pub use playback::Trace;
pub use replay::{Replay, TraceRow};
pub use settings::{Burstiness, Names, TraceSettings};
