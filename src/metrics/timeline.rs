//! Counts over time in bounded memory: bins that widen as a run grows, and the most that arrived in
//! the spans that limiters count over.

use serde::{Deserialize, Serialize};
use throttlelab_core::counter::SlidingSum;
use throttlelab_core::units::{Events, Time, is_default};
use throttlelab_core::wire::{ByCause, Cause};

use super::figure::figures;

pub const MOST_BINS: usize = 600;
/// A bin has an entry for each deployment, so with many deployments bins start wider.
const USUAL_LIMITER_BINS: usize = 12_000;
/// In milliseconds. Each divides the next, and a minute or an hour where it is shorter, so bins
/// do not beat against a limiter's windows. After the last, widths double.
const WIDTHS: [u64; 15] = [
    250, 500, 1000, 2000, 10_000, 20_000, 60_000, 120_000, 600_000, 1_200_000, 3_600_000,
    7_200_000, 21_600_000, 43_200_000, 86_400_000,
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub width: Time,
    /// Bin k starts at `k × width`.
    pub bins: Vec<Bin>,
}

/// Requests count where they arrived, and attempts where they were sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bin {
    #[serde(deserialize_with = "events")]
    pub offered: u64,
    /// Prompt and output.
    pub offered_tokens: u64,
    #[serde(deserialize_with = "events")]
    pub on_time: u64,
    #[serde(deserialize_with = "events")]
    pub attempts: u64,
    #[serde(deserialize_with = "events")]
    pub served: u64,
    #[serde(deserialize_with = "ByCause::read_bounded", skip_serializing_if = "is_default")]
    pub throttled_by: ByCause,
    /// The most requests that waited in queues at once.
    #[serde(deserialize_with = "events")]
    pub queue_depth: u64,
    /// By deployment index; shorter where the last ones saw nothing.
    pub limiters: Vec<LimiterBin>,
}

/// What one deployment's limiter saw, including refusals that spillover or a gateway hid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimiterBin {
    /// What the first attempts of the workloads that name it would be charged.
    #[serde(skip_serializing_if = "is_default")]
    pub offered_charge: u64,
    #[serde(deserialize_with = "events", skip_serializing_if = "is_default")]
    pub admitted: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub charged_tokens: u64,
    #[serde(deserialize_with = "ByCause::read_bounded", skip_serializing_if = "is_default")]
    pub refused_by: ByCause,
    /// The highest seen, where 1 is full. `None` when nothing was sent or no header told.
    #[serde(skip_serializing_if = "is_default")]
    pub token_level: Option<f32>,
    #[serde(skip_serializing_if = "is_default")]
    pub request_level: Option<f32>,
    /// The lowest tokens a minute seen.
    #[serde(skip_serializing_if = "is_default")]
    pub token_limit: Option<u64>,
}

pub fn deepest_queue(bins: &[Bin]) -> u64 {
    bins.iter().map(|bin| bin.queue_depth).max().unwrap_or(0)
}

fn events<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    Events::deserialize(from).map(Events::get)
}

fn either<T>(a: Option<T>, b: Option<T>, choose: impl Fn(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(choose)
}

impl LimiterBin {
    pub fn merge(&mut self, other: &Self) {
        self.offered_charge += other.offered_charge;
        self.admitted += other.admitted;
        self.charged_tokens += other.charged_tokens;
        self.refused_by += other.refused_by;
        self.see(other.token_level, other.request_level, other.token_limit);
    }

    pub(super) fn see(
        &mut self,
        token_level: Option<f32>,
        request_level: Option<f32>,
        token_limit: Option<u64>,
    ) {
        self.token_level = either(self.token_level, token_level, f32::max);
        self.request_level = either(self.request_level, request_level, f32::max);
        self.token_limit = either(self.token_limit, token_limit, u64::min);
    }
}

impl Bin {
    /// By any limiter, whether or not the client saw it.
    pub fn refused_by(&self, cause: Cause) -> u64 {
        self.throttled_by[cause].max(self.limiters.iter().map(|it| it.refused_by[cause]).sum())
    }

    pub(super) fn limiter(&mut self, deployment: usize) -> &mut LimiterBin {
        if deployment >= self.limiters.len() {
            self.limiters.resize(deployment + 1, LimiterBin::default());
        }
        &mut self.limiters[deployment]
    }

    /// Adds the counts. Queue depths are the caller's, as they add across shards but not over time.
    fn add_counts(&mut self, other: &Self) {
        self.offered += other.offered;
        self.offered_tokens += other.offered_tokens;
        self.on_time += other.on_time;
        self.attempts += other.attempts;
        self.served += other.served;
        self.throttled_by += other.throttled_by;
        for (deployment, theirs) in other.limiters.iter().enumerate() {
            self.limiter(deployment).merge(theirs);
        }
    }
}

impl Default for Timeline {
    fn default() -> Self {
        Self { width: Time::from_millis(WIDTHS[0]), bins: Vec::new() }
    }
}

impl Timeline {
    /// For a load that lasts about `length`.
    pub(super) fn new(length: Time, deployments: usize) -> Self {
        let mut timeline = Self::default();
        let bins = (USUAL_LIMITER_BINS / deployments.max(1)).max(1);
        while bins < MOST_BINS && timeline.index(length) > bins {
            timeline.widen();
        }
        timeline
    }

    fn index(&self, at: Time) -> usize {
        (at.as_nanos() / self.width.as_nanos().max(1)) as usize
    }

    pub(super) fn bin(&mut self, at: Time) -> &mut Bin {
        let mut index = self.index(at);
        if index >= self.bins.len() {
            while index >= MOST_BINS {
                self.widen();
                index = self.index(at);
            }
            self.bins.resize(self.bins.len().max(index + 1), Bin::default());
        }
        &mut self.bins[index]
    }

    /// Notes that queues held `depth` requests from `since` to `until`.
    pub(super) fn queued(&mut self, since: Time, until: Time, depth: u64) {
        self.bin(until);
        let span = self.index(since)..=self.index(until);
        self.bins[span].iter_mut().for_each(|bin| bin.queue_depth = bin.queue_depth.max(depth));
    }

    /// Goes to the next width.
    pub fn widen(&mut self) {
        let mut widths = WIDTHS.into_iter().map(Time::from_millis);
        let wider = widths.find(|&width| width > self.width).unwrap_or(self.width * 2);
        let join = |bins: &[Bin]| {
            let mut joined = Bin { queue_depth: deepest_queue(bins), ..Bin::default() };
            bins.iter().for_each(|bin| joined.add_counts(bin));
            joined
        };
        self.bins = self.bins.chunks(self.index(wider).max(1)).map(join).collect();
        self.width = wider;
    }

    /// Widens until bins are at least `width` wide, so that timelines can be set side by side.
    pub fn widen_to(&mut self, width: Time) {
        while self.width < width {
            self.widen();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let mut other = other.clone();
        other.widen_to(self.width);
        self.widen_to(other.width);
        self.bins.resize(self.bins.len().max(other.bins.len()), Bin::default());
        for (ours, theirs) in self.bins.iter_mut().zip(&other.bins) {
            ours.add_counts(theirs);
            ours.queue_depth += theirs.queue_depth;
        }
    }

    pub fn deepest_queue(&self) -> u64 {
        deepest_queue(&self.bins)
    }

    /// One deployment's limiter over the whole run.
    pub fn limiter_total(&self, deployment: usize) -> LimiterBin {
        let mut total = LimiterBin::default();
        self.bins
            .iter()
            .filter_map(|bin| bin.limiters.get(deployment))
            .for_each(|bin| total.merge(bin));
        total
    }
}

pub const PEAK_SPANS: [Time; 3] = [Time::SECOND, Time::from_secs(10), Time::MINUTE];

figures! {
    /// The two maxima may come from different moments.
    #[derive(Copy, derive_more::Add, derive_more::Sub)]
    Peak<N> {
        requests: N => Level,
        /// Prompt and output.
        tokens: N => Level,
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
            recent.add(at, Peak { requests: 1, tokens });
            // What has expired matters only if there could be a new peak, which is seldom.
            if recent.total().requests <= peak.requests && recent.total().tokens <= peak.tokens {
                continue;
            }
            recent.advance(at);
            let now = recent.total();
            *peak = Peak {
                requests: peak.requests.max(now.requests),
                tokens: peak.tokens.max(now.tokens),
            };
        }
    }
}
