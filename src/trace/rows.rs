//! A trace may have fifty million rows, so each is held in as few bytes as it can be.

use throttlelab_core::random::Seed;
use throttlelab_core::units::Time;

/// One request, in 24 bytes. Once the trace is assembled, `at` counts from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RecordedRequest {
    pub at: Instant,
    pub prompt: u32,
    pub output: u32,
    /// Zero where there is none.
    pub cap: u32,
    /// One more than the cached tokens; zero where they are not known.
    pub cached_plus_one: u32,
}

/// The totals of one interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct IntervalTotals {
    pub at: Instant,
    pub requests: u64,
    pub prompt: u64,
    pub output: u64,
    pub cached: Option<u64>,
}

#[derive(Debug)]
pub(super) enum Rows {
    Requests(Vec<RecordedRequest>),
    Totals { intervals: Vec<IntervalTotals>, length: Time },
}

impl Rows {
    pub fn requests(&self) -> u64 {
        match self {
            Self::Requests(requests) => requests.len() as u64,
            Self::Totals { intervals, .. } => intervals.iter().map(|at| at.requests).sum(),
        }
    }

    pub fn fingerprint(&self) -> u64 {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let of_request = |it: &RecordedRequest| {
            [it.at as u64, pair(it.prompt, it.output), pair(it.cap, it.cached_plus_one)]
        };
        let of_totals = |it: &IntervalTotals| {
            [it.at as u64, it.requests, it.prompt, it.output, it.cached.unwrap_or(0)]
        };
        let hash = match self {
            Self::Requests(rows) => rows.iter().flat_map(of_request).fold(Seed::new(0), Seed::nth),
            Self::Totals { intervals, length } => {
                intervals.iter().flat_map(of_totals).fold(Seed::new(length.as_nanos()), Seed::nth)
            }
        };
        hash.get()
    }
}

/// Nanoseconds from any fixed origin.
pub(super) type Instant = i64;
