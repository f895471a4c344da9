//! Which waiting request goes first: the one that takes least of the limit that binds, unless its
//! size has had too few turns.

use super::arrival_rates::{ArrivalRates, CompetingLoad};
use super::model::Charging;
use super::shares::{Load, Shares};
use super::size_class::{CLASSES, class_of};
use crate::client::RequestInfo;
use crate::units::Time;
use crate::wire::Usage;

/// What an output token costs PTU, in prompt tokens. No reply says, and models range from 4 to 8.
const OUTPUT_WEIGHT: f32 = 6.0;
/// Each new reply weighs at least this much in what is expected of its size.
const SMOOTHING: f32 = 1.0 / 32.0;

/// A request's place among those of its priority.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// Lower goes first. One that is owed a turn has 0.
    pub rank: u64,

    is_counted: bool,
    tier: u16,
    charge: f32,
}

impl Standing {
    pub const LAST: u64 = u64::MAX;

    pub fn at(rank: u64) -> Self {
        Self { rank, ..Self::default() }
    }
}

/// What replies to prompts of one size have used, on average.
#[derive(Clone, Copy, Debug, Default)]
struct UsualReply {
    seen: f32,
    output_tokens: f32,
    cached_share: f32,
}

impl UsualReply {
    fn learn(&mut self, usage: Usage) {
        self.seen += 1.0;
        let weight = SMOOTHING.max(1.0 / self.seen);
        let cached_share = usage.cached_tokens as f32 / usage.prompt_tokens.max(1) as f32;
        self.output_tokens += weight * (usage.output_tokens as f32 - self.output_tokens);
        self.cached_share += weight * (cached_share.min(1.0) - self.cached_share);
    }
}

#[derive(Clone, Debug)]
pub struct Ranking {
    arrivals: ArrivalRates,
    /// By the tiers of `arrivals`.
    shares: Vec<Shares>,
    /// By size, and last for all sizes.
    replies: [UsualReply; CLASSES + 1],
}

impl Default for Ranking {
    fn default() -> Self {
        let replies = [UsualReply::default(); CLASSES + 1];
        Self { arrivals: ArrivalRates::default(), shares: Vec::new(), replies }
    }
}

fn load(request: &RequestInfo, standing: &Standing) -> Load {
    Load { requests: 1.0, prompt: request.estimate.prompt, charge: standing.charge.into() }
}

impl Ranking {
    fn expected_charge(&self, request: &RequestInfo, charging: Charging) -> f32 {
        if !charging.is_by_usage {
            return request.estimate.charge(charging.counts_cap) as f32;
        }
        let alike = self.replies[class_of(request.estimate.prompt)];
        let usual = if alike.seen > 0.0 { alike } else { self.replies[CLASSES] };
        request.estimate.prompt as f32 * (1.0 - usual.cached_share)
            + OUTPUT_WEIGHT * usual.output_tokens
    }

    /// `slack` is how long it can wait. At most `priorities` are told apart.
    pub fn arrive(
        &mut self,
        now: Time,
        request: &RequestInfo,
        slack: Time,
        priorities: usize,
        charging: Charging,
    ) -> Standing {
        let tier =
            self.arrivals.tier_for(now, request.priority, priorities.clamp(1, u16::MAX.into()));
        if tier == self.shares.len() {
            self.shares.reserve_exact(1);
            self.shares.push(Shares::default());
        }
        let charge = self.expected_charge(request, charging);
        // A small request takes a whole one of the request limit, which may be the larger share.
        let rank = 1 + f64::from(charge).max(charging.tokens_a_request) as u64;
        let mut standing = Standing { rank, tier: tier as u16, charge, ..Standing::default() };
        if self.shares[tier].offer(now, load(request, &standing), charging) {
            standing.rank = 0;
            self.count(request, &mut standing, true);
        }
        self.arrivals.record(now, tier, request.estimate, rank, slack);
        standing
    }

    /// Counts a request as served, or as not served after all.
    pub fn count(&mut self, request: &RequestInfo, standing: &mut Standing, is_served: bool) {
        if std::mem::replace(&mut standing.is_counted, is_served) != is_served {
            let sign = if is_served { 1.0 } else { -1.0 };
            self.shares[usize::from(standing.tier)].serve(
                request.arrival,
                load(request, standing),
                sign,
            );
        }
    }

    pub fn on_served(&mut self, request: &RequestInfo, usage: Usage) {
        for size in [class_of(request.estimate.prompt), CLASSES] {
            self.replies[size].learn(usage);
        }
    }

    pub fn competing(&self, now: Time, standing: &Standing, counts_cap: bool) -> CompetingLoad {
        // One that was put last for being nearly late holds back no more than its size would.
        let rank =
            if standing.rank == Standing::LAST { standing.charge as u64 } else { standing.rank };
        self.arrivals.competing(now, standing.tier.into(), rank, counts_cap)
    }
}
