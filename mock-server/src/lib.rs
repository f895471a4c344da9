//! Azure OpenAI's throttling, as far as documentation and public recordings reveal it.
//!
//! [`catalog`] and [`service`] take `now` as an argument and do no I/O, so the same rules run in
//! virtual time and behind a socket. [`http`] is that socket, and shows how a test starts one.

pub mod catalog;
pub mod http;
pub mod service;

// Settings and replies are made of these, so a test needs no second dependency.
pub use throttlelab_core::{counter, random, routing, units, wire};
