//! How much load a fixed size carries, since a buyer must know when it will be outgrown.

use throttlelab_core::units::Count;

use super::judge::Judge;
use super::ladder::size_of;
use super::question::{Question, Solution, Start};
use super::result::Headroom;
use super::survey::Survey;
use super::trial::StopRule;
use crate::scenario::{Scenario, Stage, Workload};

/// Loads are tried in steps of 1%.
const STEP: f64 = 1.01;
const LIGHTEST: f64 = 0.001;
const HEAVIEST: f64 = 10_000.0;
/// A heavier load than this in one run takes too long to search over.
const MOST_REQUESTS: f64 = 2e6;

/// `scenario` has the size installed. If that is a `solution`, lighter loads are not tried.
pub(super) fn find(
    question: &Question,
    scenario: &Scenario,
    survey: &Survey,
    solution: Option<&Solution>,
) -> Headroom {
    let known_to_pass = solution.is_some();
    let steps_to = |factor: f64| factor.log(STEP).round() as i32;
    let heaviest = steps_to((MOST_REQUESTS / survey.requests_in_a_run).clamp(2.0, HEAVIEST));
    let lightest = if known_to_pass { 1 } else { steps_to(LIGHTEST) };
    // The search finds the lowest rung, so rung 0 is the heaviest load.
    let factor = |rung: u64| STEP.powi(heaviest - rung as i32);
    let top = (heaviest - lightest) as u64;
    let size = size_of(&scenario.deployments, &question.ladder.deployments());
    let by_averages = size.amount() as f64 / survey.average_need(question.ladder.billing).max(1e-9);
    let likely = if known_to_pass { 1.0 } else { by_averages.clamp(LIGHTEST, HEAVIEST) };
    let guess = (heaviest - steps_to(likely)).max(0) as u64;

    let mut question = question.clone();
    question.effort.scan = question.effort.scan.min(6);
    let judge = Judge::new(&question, |rung| {
        let mut scaled = scenario.clone();
        scaled.workloads.iter_mut().for_each(|workload| scale(workload, factor(rung)));
        scaled
    });
    let start = solution.map_or(Start::Guess(guess), |solution| Start::After(guess, solution));
    let solution = judge.search(top, start);
    let load_factor = match &solution {
        Some(solution) => factor(solution.rung),
        None => f64::from(u8::from(known_to_pass)),
    };
    let miss = match &solution {
        Some(solution) => solution
            .failure_below
            .and_then(|trial| judge.outcome(solution.rung - 1, trial, StopRule::OnceMissed).miss),
        None => {
            judge.outcomes(top, scenario.seed).into_iter().find_map(|(_, outcome)| outcome.miss)
        }
    };
    let unnamed = || judge.targets.texts().swap_remove(0);
    Headroom {
        size,
        load_factor,
        requests_per_minute: survey.load.requests_per_minute * load_factor,
        limited_by: miss.map(|miss| miss.target).or_else(|| solution.is_none().then(unnamed)),
    }
}

fn scale(workload: &mut Workload, factor: f64) {
    workload.trace = workload.trace.as_ref().map(|trace| trace.scaled(factor));
    if let Some(batch) = &mut workload.settings.batch {
        batch.items = scaled(batch.items, factor);
    }
    workload.settings.stages.iter_mut().for_each(|stage| scale_stage(stage, factor));
}

fn scale_stage(stage: &mut Stage, factor: f64) {
    match stage {
        Stage::Steady { rate, .. } => *rate = rate.scaled(factor),
        Stage::Ramp { from: a, to: b, .. } | Stage::Periodic { low: a, high: b, .. } => {
            (*a, *b) = (a.scaled(factor), b.scaled(factor));
        }
        Stage::Burst { requests, .. } => *requests = scaled(*requests, factor),
        Stage::Concurrent { users, .. } => *users = scaled(*users, factor),
        Stage::Repeat { stages, .. } => {
            stages.iter_mut().for_each(|stage| scale_stage(stage, factor))
        }
        Stage::Pause(_) => {}
    }
}

/// Rounded up, so that a factor that passes never overstates what was run.
fn scaled<const MOST: u64>(count: Count<1, MOST>, factor: f64) -> Count<1, MOST> {
    Count::clamped((count.get() as f64 * factor - 1e-9).ceil() as u64)
}
