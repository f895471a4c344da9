//! Learns a deployment's limiter from its replies, so that only what will be admitted is sent.
//! `docs/adaptive.md` states the method.

mod arrival_rates;
mod cost;
mod limit;
mod model;
mod refill;
mod slow_start;
mod tracker;

pub(super) use arrival_rates::{ArrivalRates, CompetingLoad};
pub(super) use model::LimiterModel;
