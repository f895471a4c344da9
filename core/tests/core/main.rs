//! The client and the router through their public API, on a clock that the test moves.

mod client;
mod routing;

use serde::de::DeserializeOwned;
use serde_json::Value;
use throttlelab_core::units::Time;

const fn ms(millis: u64) -> Time {
    Time::from_millis(millis)
}

const fn s(seconds: u64) -> Time {
    Time::from_secs(seconds)
}

fn read<T: DeserializeOwned>(settings: Value) -> T {
    serde_json::from_value(settings).unwrap()
}
