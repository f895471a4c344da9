//! How fast requests of each size and priority arrive, so that room can be kept for those that gain
//! most.

use super::size_class::{CLASSES, class_of};
use crate::client::ChargeEstimate;
use crate::units::Time;

/// Rates are averaged over these shares of the time that a request can wait. The lower one counts,
/// so a short burst holds nothing back for long, and neither does one that has ended.
const SPANS: [f64; 2] = [0.125, 0.5];

/// A better priority gets room for this much more than its rate, since a minute varies.
const PRIORITY_MARGIN: f64 = 1.25;
/// A rate is flushed to zero below this, before it becomes subnormal, which is slow.
const NEGLIGIBLE_RATE: f64 = 1e-9;
/// A limit is for a minute, so a better priority's steady rate is averaged over one.
const STEADY_SECONDS: f64 = 60.0;

/// The expected requests that have a better claim on the limit than a given one.
#[derive(Clone, Copy, Debug)]
pub struct CompetingLoad {
    /// Their charge.
    pub per_second: f64,
    /// How long each can wait.
    pub slack: Time,
}

impl CompetingLoad {
    pub const NONE: Self = Self { per_second: 0.0, slack: Time::NEVER };

    pub fn shared_by(self, deployments: usize) -> Self {
        Self { per_second: self.per_second / deployments as f64, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ArrivalRates {
    tiers: Vec<PriorityRates>,
}

/// The requests of one priority.
#[derive(Clone, Debug)]
struct PriorityRates {
    priority: u64,
    slack: Time,
    updated: Time,
    /// For each class of rank that has been seen, in order: fading tokens a second, by span.
    rates: Vec<(usize, [ChargeEstimate; SPANS.len()])>,
    /// Of all sizes, over a minute.
    steady_rate: ChargeEstimate,
}

impl PriorityRates {
    fn span_seconds(&self, share: f64) -> f64 {
        share * self.slack.clamp(Time::SECOND, Time::MINUTE).as_secs_f64()
    }

    fn steady_rate(&self, now: Time) -> ChargeEstimate {
        self.steady_rate * (-(now - self.updated).as_secs_f64() / STEADY_SECONDS).exp()
    }

    fn fade(&self, now: Time, share: f64) -> f64 {
        (-(now - self.updated).as_secs_f64() / self.span_seconds(share)).exp()
    }
}

impl ArrivalRates {
    /// Past `most` priorities, a new one counts as the nearest.
    pub fn tier_for(&mut self, now: Time, priority: u64, most: usize) -> usize {
        if self.tiers.len() < most && self.tiers.iter().all(|tier| tier.priority != priority) {
            // A run may have a million clients, and most see one priority.
            self.tiers.reserve_exact(1);
            self.tiers.push(PriorityRates {
                priority,
                slack: Time::ZERO,
                updated: now,
                steady_rate: ChargeEstimate::default(),
                rates: Vec::new(),
            });
        }
        (0..self.tiers.len())
            .min_by_key(|&index| self.tiers[index].priority.abs_diff(priority))
            .unwrap_or(0)
    }

    pub fn record(
        &mut self,
        now: Time,
        tier: usize,
        estimate: ChargeEstimate,
        rank: u64,
        slack: Time,
    ) {
        let tier = &mut self.tiers[tier];
        if tier.steady_rate == ChargeEstimate::default() {
            tier.slack = slack;
        }
        let class = class_of(rank as f64);
        let place = tier.rates.partition_point(|&(seen, _)| seen < class);
        if tier.rates.get(place).is_none_or(|&(seen, _)| seen != class) {
            tier.rates.insert(place, (class, Default::default()));
        }
        for (span, share) in SPANS.into_iter().enumerate() {
            let (fade, seconds) = (tier.fade(now, share), tier.span_seconds(share));
            for rate in tier.rates.iter_mut().map(|(_, rates)| &mut rates[span]) {
                *rate = *rate * if rate.prompt < NEGLIGIBLE_RATE { 0.0 } else { fade };
            }
            let rate = &mut tier.rates[place].1[span];
            *rate = *rate + estimate * (1.0 / seconds);
        }
        tier.steady_rate = tier.steady_rate(now) + estimate * (1.0 / STEADY_SECONDS);
        (tier.updated, tier.slack) = (now, slack);
    }

    /// Requests of a better priority, and those of the same whose rank is about half of this or less.
    pub fn competing(&self, now: Time, tier: usize, rank: u64, counts_cap: bool) -> CompetingLoad {
        let mut competing = CompetingLoad::NONE;
        let priority = self.tiers[tier].priority;
        for tier in self.tiers.iter().filter(|tier| tier.priority <= priority) {
            let rates = |classes: usize| {
                SPANS.into_iter().enumerate().map(move |(span, share)| {
                    let below = tier.rates.iter().take_while(|&&(class, _)| class < classes);
                    below.map(|(_, rates)| rates[span].charge(counts_cap)).sum::<f64>()
                        * tier.fade(now, share)
                })
            };
            let (per_second, slack) = if tier.priority < priority {
                // A better priority is provided for generously, and is not expected to wait.
                let steady = tier.steady_rate(now).charge(counts_cap);
                (PRIORITY_MARGIN * rates(CLASSES).fold(steady, f64::max), Time::ZERO)
            } else {
                let smaller = class_of(rank as f64).saturating_sub(1);
                (rates(smaller).fold(f64::INFINITY, f64::min), tier.slack)
            };
            competing = CompetingLoad {
                per_second: competing.per_second + per_second,
                slack: competing.slack.min(slack),
            };
        }
        competing
    }
}
