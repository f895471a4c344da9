//! A latency model from timed replies.

use throttlelab_core::units::{Factor, Time};
use throttlelab_mock::service::Latency;

use crate::metrics::Observation;

/// `None` if replies have output but none was streamed, so that the wait cannot be divided up.
pub fn fit(seen: &[Observation]) -> Option<Latency> {
    let refusals = seen.iter().filter(|seen| seen.refusal().is_some());
    let served = seen.iter().filter(|seen| seen.refusal().is_none());
    let wait = |seen: &Observation| {
        seen.first_token().or((seen.attempt.output_tokens == 0).then_some(seen.took()))
    };
    let first = median(served.clone().filter_map(wait))?;
    let round_trip = refusals.map(|seen| seen.took()).min().unwrap_or_default().min(first);
    let per_token =
        median(served.filter(|seen| seen.attempt.output_tokens >= 8).filter_map(|seen| {
            let visible = seen.attempt.output_tokens.saturating_sub(seen.attempt.reasoning_tokens);
            Some((seen.took() - seen.first_token()?).scaled(1.0 / visible.max(1) as f64))
        }));
    let speed = per_token.filter(|time| !time.is_zero()).map(|time| 1.0 / time.as_secs_f64());
    let whole_millis = |time: Time| Time::from_millis(time.as_millis_f64().round() as u64);
    Some(Latency {
        round_trip: whole_millis(round_trip),
        first_token: whole_millis(first - round_trip),
        tokens_per_second: speed.map(|speed| Factor::clamped(speed.round().max(1.0))),
        ..Latency::NONE
    })
}

fn median(times: impl Iterator<Item = Time>) -> Option<Time> {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times.get(times.len() / 2).copied()
}
