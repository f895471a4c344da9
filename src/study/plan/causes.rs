//! Why a size fails, which the commonest refusal alone does not tell.

use throttlelab_core::wire::Cause;
use throttlelab_mock::service::{Capacity, Rpm};

use super::judge::{Judge, TrialCondition};
use super::question::{Question, Solution, Start};
use super::result::Binding;
use super::search::{Trial, search_seeds};
use super::trial::{StopRule, TrialResult};
use super::{Blocker, Obstacle, SizeAnswer};

/// What goes wrong on the rung below the solution.
pub(super) fn binding(question: &Question, solution: &Solution) -> Option<Binding> {
    let (trial, rung) = (solution.failure_below?, solution.rung - 1);
    let judge = question.judge();
    let outcome = judge.outcome(rung, trial, StopRule::AtTheEnd);
    let (case, miss) = (judge.cases[trial.case], outcome.miss?);
    let cause = match outcome.flow.refused.leading() {
        Some(Cause::Tokens | Cause::Requests) => Some(tighter_limit(question, solution, trial)),
        other => other,
    };
    let (size, lost, found) = (question.size(rung), lost(question, case), Some(miss.found));
    Some(Binding {
        cause,
        limiter: case.limiter,
        target: miss.target,
        size,
        lost,
        found,
        text: None,
    })
}

/// Retries for one limit trip the other too, so the commonest refusal does not tell. RPM binds if
/// lifting it would allow a clearly smaller size.
fn tighter_limit(question: &Question, solution: &Solution, trial: Trial) -> Cause {
    let unlimited_rpm = Judge::new(question, |rung| {
        let mut scenario = question.sized(rung);
        for member in question.ladder.deployments() {
            if let Capacity::Standard(settings) = &mut scenario.deployments[member].capacity {
                settings.rpm = Some(Rpm::clamped(Rpm::MAX));
            }
        }
        scenario
    });
    let smaller = solution.rung - 1 - solution.rung / 25;
    match unlimited_rpm.outcome(smaller, Trial { long: true, ..trial }, StopRule::OnceMissed).miss {
        None => Cause::Requests,
        Some(_) => Cause::Tokens,
    }
}

fn lost(question: &Question, case: TrialCondition) -> Option<String> {
    Some(question.scenario.deployments[case.lost?].name.clone())
}

pub(super) fn why_no_size(question: &Question) -> Obstacle {
    let top = question.ladder.top();
    let unbounded = Question { ladder: question.ladder.unbounded(), ..question.clone() };
    if unbounded.ladder.top() > top
        && let Some(needed) = unbounded.solve(Start::Guess(top))
    {
        return Obstacle::Quota { needed: unbounded.size(needed.rung), room: question.size(top) };
    }
    let judge = unbounded.judge();
    let failure = search_seeds(question.scenario.seed)
        .flat_map(|seed| judge.outcomes(unbounded.ladder.top(), seed))
        .find_map(|(case, outcome)| Some((case, outcome.miss.clone()?, outcome)));
    failure.map_or(Obstacle::LoadVaries, |(case, miss, outcome)| Obstacle::NotCapacity {
        lost: lost(question, case),
        miss,
        blocker: blocker(&outcome),
    })
}

/// What still goes wrong when the sized deployments refuse nothing.
fn blocker(TrialResult { counts, flow, .. }: &TrialResult) -> Blocker {
    if counts.client_errors > 0 {
        Blocker::LongPrompts
    } else if counts.server_errors > 0 {
        Blocker::ServerErrors
    } else if flow.refused.leading().is_some() {
        Blocker::OtherRefusals
    } else if flow.outlasting > 0 {
        Blocker::SlowGeneration((flow.outlasting as f64 / flow.requests.max(1) as f64).min(1.0))
    } else {
        Blocker::RepliesOrClient
    }
}

impl Question<'_> {
    /// The size, or why there is none.
    pub fn answer(&self, name: impl ToString, solution: Option<&Solution>) -> SizeAnswer {
        SizeAnswer {
            name: name.to_string(),
            size: solution.map(|solution| self.size(solution.rung)),
            reason: solution.is_none().then(|| why_no_size(self)),
        }
    }
}
