//! Learns a deployment's limiter from its replies, so that only what will be admitted is sent.
//!
//! `ranking` and `shares` put the queue in order. `model` says when its first request may go, from a
//! `tracker` for each limit. `arrival_rates` holds a large request back while smaller ones, or better
//! priorities, are expected before the limit refills.

mod arrival_rates;
mod cost;
mod learned;
mod limit;
mod model;
mod ranking;
mod refill;
mod shares;
mod size_class;
mod slow_start;
mod tracker;

pub(super) use arrival_rates::CompetingLoad;
pub use learned::{Learned, LearnedLimit};
pub(super) use model::LimiterModel;
pub(super) use ranking::{Ranking, Standing};
