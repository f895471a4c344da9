//! The most that arrived in any 1, 10 and 60 seconds, which are the spans that limiters count over.

use std::ops::{Add, Sub};

use throttlelab_core::counter::SlidingSum;
use throttlelab_core::units::Time;

use super::figure::figures;

pub const PEAK_SPANS: [Time; 3] = [Time::SECOND, Time::from_secs(10), Time::MINUTE];

figures! {
    /// The two maxima may come from different moments.
    #[derive(Copy)]
    Peak<N> {
        requests: N => Level,
        /// Prompt and output.
        tokens: N => Level,
    }
}

impl Add for Peak {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            tokens: self.tokens.wrapping_add(other.tokens),
        }
    }
}

impl Sub for Peak {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            requests: self.requests - other.requests,
            tokens: self.tokens.wrapping_sub(other.tokens),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct PeakFinder {
    recent: [SlidingSum<Peak>; 3],
    pub peaks: [Peak; 3],
}

impl PeakFinder {
    pub fn new() -> Self {
        Self { recent: PEAK_SPANS.map(SlidingSum::new), peaks: Default::default() }
    }

    pub fn record(&mut self, at: Time, tokens: u64) {
        for (recent, peak) in self.recent.iter_mut().zip(&mut self.peaks) {
            recent.advance(at);
            recent.add(at, Peak { requests: 1, tokens });
            let now = recent.total();
            *peak = Peak {
                requests: peak.requests.max(now.requests),
                tokens: peak.tokens.max(now.tokens),
            };
        }
    }
}
