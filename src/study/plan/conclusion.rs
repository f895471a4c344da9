//! What a plan's figures mean for the buyer, as data, so that scripts can read it as people do.

use std::cmp::Reverse;

use serde::Serialize;

use super::reasons::{Note, Obstacle};
use super::result::{
    BatchAdvice, CapAnswer, Change, Doubt, DoubtKind, Move, Offer, OfferKind, Plan, Present,
    QuotaShortfall, SizePoint,
};
use super::size::Size;

/// A lower cap is worth advising when it cuts no more than this share of replies.
const TOLERABLE_CUT: f64 = 0.01;
/// A size must be below this share of another to be worth a change. Less may be chance.
const CLEARLY_SMALLER: f64 = 0.97;
/// And a paced job's below this share, since pacing is for jobs that run far faster than they need.
const FAR_SMALLER: f64 = 0.7;

#[derive(Clone, Debug)]
pub struct Conclusion<'a> {
    pub status: PlanStatus,
    pub findings: Vec<PlanFinding<'a>>,
    pub advice: Vec<PlanAdvice<'a>>,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanStatus {
    /// There is no present size to judge.
    Sized,
    EnoughCapacity,
    /// The present size meets the targets today, and not with the headroom.
    LittleHeadroom,
    MoreCapacityNeeded,
    MoreQuotaNeeded,
    CapacityWillNotHelp,
    /// With `--max-load`.
    TooLittleCapacity,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PlanFinding<'a> {
    Doubt { deployment: &'a str, doubt: Doubt },
    ShortSample { spread: f64 },
    Question { note: &'a Note },
    NoSize { deployment: &'a str, obstacle: &'a Obstacle },
    RunsOut { month: Option<u64>, quota_month: Option<u64> },
    Targets { targets: &'a [String], smallest: Option<Size> },
}

/// Spare quota costs nothing, so the advice for it is `Keep`, and `Shrink` only for PTU.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PlanAdvice<'a> {
    PaceBatch(&'a BatchAdvice),
    UseBatchApi(&'a BatchAdvice),
    RequestQuota(&'a QuotaShortfall),
    MoveQuota { moves: &'a [Move] },
    AskFor { size: Size },
    Raise { size: Size, changes: &'a [Change] },
    Shrink { size: Size },
    Keep { size: Size },
    CheaperOffer { offer: OfferKind, size: Size, monthly_cost: f64 },
    SwitchStrategy { strategy: &'a str, size: Size },
    LowerMaxTokens { max_tokens: u64, size: Size, cut_share: f64 },
}

fn status(
    size: Option<Size>,
    present: Option<Present>,
    shortfalls: &[QuotaShortfall],
) -> PlanStatus {
    match (size, present) {
        (None, _) => PlanStatus::CapacityWillNotHelp,
        (_, Some(Present { has_headroom: true, .. })) => PlanStatus::EnoughCapacity,
        _ if !shortfalls.is_empty() => PlanStatus::MoreQuotaNeeded,
        (_, None) => PlanStatus::Sized,
        (_, Some(Present { meets_targets: true, .. })) => PlanStatus::LittleHeadroom,
        _ => PlanStatus::MoreCapacityNeeded,
    }
}

impl Plan {
    /// Whether a size within the quotas, or with `--max-load` some load, meets the targets.
    pub fn passed(&self) -> bool {
        let is_sized = match &self.estate {
            Some(estate) => estate.parts.iter().all(|part| part.size.is_some()),
            None => self.recommended.is_some(),
        };
        (is_sized && !self.smallest_is_over_quota)
            || (self.by_strategy.is_empty()
                && self.headroom.as_ref().is_some_and(|it| it.load_factor > 0.0))
    }

    /// The size that the lists `by_…` compare with. Format 1 had only the one.
    pub fn smallest_size(&self) -> Option<Size> {
        Some(self.smallest.as_ref().or(self.recommended.as_ref())?.size)
    }

    /// The way of paying that the recommendation is for.
    pub fn own_offer(&self) -> Option<&Offer> {
        let size = self.recommended.as_ref()?.size;
        let is_own = |offer: &&Offer| {
            !matches!(offer.kind, OfferKind::HourlyPtu | OfferKind::YearlyPtu)
                && offer.size.is_some_and(|own| (own.ptu, own.tpm) == (size.ptu, size.tpm))
        };
        self.costs.as_ref()?.options.iter().find(is_own)
    }

    pub fn bill(&self) -> Option<f64> {
        self.monthly_cost.or_else(|| self.own_offer()?.monthly_cost)
    }

    /// USD a month. Standard is billed by the token, so its bill is known only where all is served.
    pub fn cost_at(&self, point: &SizePoint) -> Option<f64> {
        let offer = self.own_offer()?;
        match offer.kind {
            OfferKind::Standard => offer.monthly_cost.filter(|_| point.meets_targets),
            OfferKind::ReservedPtu => {
                Some(offer.monthly_cost? * point.size.ptu? as f64 / offer.size?.ptu? as f64)
            }
            OfferKind::HourlyPtu | OfferKind::YearlyPtu | OfferKind::PtuWithSpillover => None,
        }
    }

    pub fn conclusion(&self) -> Conclusion<'_> {
        let size = self.recommended.as_ref().map(|it| it.size);
        let by_amount = self.current.zip(size).map(|(now, needed)| now.amount() >= needed.amount());
        let present = self.present.or(by_amount.map(|it| Present {
            meets_targets: it,
            has_headroom: it,
            monthly_cost: None,
        }));
        let parts = self.estate.iter().flat_map(|estate| &estate.parts);
        let status = match &self.headroom {
            Some(room) if self.by_strategy.is_empty() && room.load_factor >= 1.0 => {
                PlanStatus::EnoughCapacity
            }
            Some(_) if self.by_strategy.is_empty() => PlanStatus::TooLittleCapacity,
            _ => (parts.map(|it| status(it.size, it.present, &self.quota_shortfalls)).max())
                .unwrap_or(status(size, present, &self.quota_shortfalls)),
        };
        Conclusion { status, findings: self.findings(), advice: self.advice(present) }
    }

    fn largest_doubt(&self) -> Option<PlanFinding<'_>> {
        let parts = self.estate.iter().flat_map(|it| &it.parts);
        let doubts = parts.map(|it| (&it.deployment, it.doubt, it.monthly_cost));
        let known = doubts.chain([(&self.deployment, self.doubt, None)]).filter_map(
            |(name, doubt, cost)| {
                // A wide range matters little in a deployment that carries little.
                let width = 1.0 - doubt?.low.amount() as f64 / doubt?.high.amount() as f64;
                Some((name, doubt?, width * cost.unwrap_or(1.0)))
            },
        );
        let (deployment, doubt, _) = known.max_by(|a, b| a.2.total_cmp(&b.2))?;
        Some(PlanFinding::Doubt { deployment, doubt })
    }

    fn findings(&self) -> Vec<PlanFinding<'_>> {
        let own = self.by_strategy.first().map(|first| (&self.deployment, &first.reason));
        let parts = self
            .estate
            .iter()
            .flat_map(|it| &it.parts)
            .map(|part| (&part.deployment, &part.reason));
        let no_size = own.into_iter().chain(parts).filter_map(|(deployment, why)| {
            Some(PlanFinding::NoSize { deployment, obstacle: why.as_ref()? })
        });
        let doubt_is = |kind| self.doubt.is_some_and(|doubt| doubt.kind == kind);
        let pressing = self.notes.iter().filter(|it| it.is_pressing());
        let asked = self.question.iter().filter(|_| !doubt_is(DoubtKind::MaxTokensUnknown));
        let rest = [
            self.spread_of_peaks
                .filter(|_| !doubt_is(DoubtKind::ShortSample))
                .map(|spread| PlanFinding::ShortSample { spread }),
            (!self.growth.is_empty()).then_some(PlanFinding::RunsOut {
                month: self.runs_out_month,
                quota_month: self.quota_runs_out_month,
            }),
            Some(PlanFinding::Targets {
                targets: &self.targets,
                smallest: self.smallest.as_ref().map(|it| it.size),
            }),
        ];
        no_size
            .chain(self.largest_doubt())
            .chain(asked.chain(pressing).map(|note| PlanFinding::Question { note }))
            .chain(rest.into_iter().flatten())
            .collect()
    }

    fn advice(&self, present: Option<Present>) -> Vec<PlanAdvice<'_>> {
        let below = |share: f64| {
            move |size: &Size| {
                self.smallest_size()
                    .is_none_or(|own| (size.amount() as f64) < own.amount() as f64 * share)
            }
        };
        let far_smaller = below(FAR_SMALLER * (1.0 + self.headroom_share));
        let paced = self.batch.iter().filter(|job| job.size.as_ref().is_some_and(far_smaller));
        let mut advice = Vec::from_iter(paced.map(PlanAdvice::PaceBatch));
        advice.extend(
            self.batch
                .iter()
                .filter(|job| job.batch_api_cost.is_some())
                .map(PlanAdvice::UseBatchApi),
        );
        let is_roomy = present.is_some_and(|it| it.has_headroom);
        advice.extend(
            self.quota_shortfalls.iter().filter(|_| !is_roomy).map(PlanAdvice::RequestQuota),
        );
        advice.extend(
            (!self.moves.is_empty() && !is_roomy)
                .then_some(PlanAdvice::MoveQuota { moves: &self.moves }),
        );
        advice.extend(self.recommended.as_ref().map(|it| it.size).map(|size| match present {
            None => PlanAdvice::AskFor { size },
            _ if !is_roomy => PlanAdvice::Raise { size, changes: &self.changes },
            _ if size.ptu.is_some() && !self.changes.is_empty() => PlanAdvice::Shrink { size },
            _ => PlanAdvice::Keep { size },
        }));
        let offers = self.costs.iter().flat_map(|costs| &costs.options);
        let saves = |cost: &f64| self.bill().is_none_or(|bill| *cost < bill * CLEARLY_SMALLER);
        // Whoever needs PTU for a few hours should hear of renting them, or of spilling over, even if Standard costs less.
        let wants_ptu = self.smallest_size().is_some_and(|size| size.ptu.is_some());
        let keeps_ptu = |it: &Offer| {
            it.kind == OfferKind::HourlyPtu || (it.tied && it.kind == OfferKind::PtuWithSpillover)
        };
        let offers = offers.filter(|it| it.cheapest || (wants_ptu && keeps_ptu(it)));
        advice.extend(offers.filter_map(|it| {
            Some(PlanAdvice::CheaperOffer {
                offer: it.kind,
                size: it.size?,
                monthly_cost: it.monthly_cost.filter(saves)?,
            })
        }));
        let others = self
            .by_strategy
            .iter()
            .skip(1)
            .filter_map(|it| Some((it.size.filter(below(CLEARLY_SMALLER))?, &it.name)));
        advice.extend(
            others
                .min_by_key(|(size, _)| size.amount())
                .map(|(size, strategy)| PlanAdvice::SwitchStrategy { strategy, size }),
        );
        let caps = self.by_max_tokens.iter().filter(|cap| cap.cut_share <= TOLERABLE_CUT);
        let caps = caps.filter_map(|cap| Some((cap.size.filter(below(CLEARLY_SMALLER))?, cap)));
        advice.extend(caps.min_by_key(|(size, cap)| (size.amount(), Reverse(cap.max_tokens))).map(
            |(size, &CapAnswer { max_tokens, cut_share, .. })| PlanAdvice::LowerMaxTokens {
                max_tokens,
                size,
                cut_share,
            },
        ));
        advice
    }
}
