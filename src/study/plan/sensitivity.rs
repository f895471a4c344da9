//! Some of Azure and of the load is not known, so the buyer is shown how far each moves the answer.

use rayon::prelude::*;
use throttlelab_core::units::Time;
use throttlelab_mock::service::Capacity;

use super::ladder::CapacityKind;
use super::layout;
use super::question::{Question, Solution};
use super::result::{SizeAnswer, SizePoint};
use super::trial::Outcome;
use crate::scenario::Scenario;
use crate::trace::Burstiness;

const OTHER_DEPTHS: [Time; 3] = [Time::from_secs(10), Time::MINUTE, Time::from_secs(300)];
const CURVE_POINTS: u64 = 7;
/// In standard deviations: the burstiness that is planned for, and the top of its range.
pub(super) const LIKELY_BURSTS: f64 = 1.0;
const CAUTIOUS_BURSTS: f64 = 3.0;

/// The formula's point, and points from below it to above the recommendation, in the hardest check.
pub(super) fn curve(
    question: &Question,
    smallest: Solution,
    recommended: u64,
) -> (Option<SizePoint>, Vec<SizePoint>) {
    let mean = question.demand.mean();
    let is_ptu = question.ladder.billing == CapacityKind::Provisioned;
    let formula =
        question.ladder.rung_for(if is_ptu { mean.ptu_minutes } else { mean.served_tokens });
    let low = (formula.min(smallest.rung) * 3 / 4).min(smallest.rung.saturating_sub(3));
    let high = (recommended + 2 + recommended / 10).min(question.ladder.top());
    let spaced = (0..CURVE_POINTS).map(|step| low + (high - low) * step / (CURVE_POINTS - 1));
    let mut rungs: Vec<u64> = spaced.chain([formula, smallest.rung, recommended]).collect();
    rungs.sort_unstable();
    rungs.dedup();
    let point = |&rung: &u64| {
        let is_near = rung.abs_diff(smallest.rung) <= 1 + smallest.rung / 50;
        let judge = if is_near { question } else { &question.rough() };
        let Outcome { on_time, miss, .. } = judge.outcome(&question.sized(rung), smallest.hardest);
        // The search stops within a hair of the edge, so a size just below it may pass too.
        let is_within_a_hair = smallest.rung.saturating_sub(rung) <= smallest.rung / 200;
        SizePoint {
            size: question.size(rung),
            on_time,
            meets_targets: rung >= smallest.rung || (is_within_a_hair && miss.is_none()),
        }
    };
    let points: Vec<SizePoint> = rungs.par_iter().map(point).collect();
    (rungs.binary_search(&formula).ok().map(|at| points[at]), without_unsettled(points))
}

/// A size is run only until it has missed, so one that misses early can look better than a larger
/// one that collapsed later. Such a figure is not what the size would settle at.
fn without_unsettled(mut points: Vec<SizePoint>) -> Vec<SizePoint> {
    const NOISE: f64 = 0.02;
    let mut least_above = f64::INFINITY;
    points.reverse();
    points.retain(|point| {
        least_above = least_above.min(point.on_time);
        point.meets_targets || point.on_time <= least_above + NOISE
    });
    points.reverse();
    points
}

pub(super) fn by_strategy(question: &Question, first: Option<Solution>) -> Vec<SizeAnswer> {
    let answer = |(strategy, name): (usize, String)| {
        let mut other = question.rough();
        other.strategy = strategy;
        let guess = first.map_or(question.guess(), |first| first.rung);
        let solution =
            if strategy == 0 { first } else { other.solve(guess, first.map(|it| it.hardest)) };
        other.answer(name, solution)
    };
    Vec::from_iter(question.scenario.strategy_names())
        .into_par_iter()
        .enumerate()
        .map(answer)
        .collect()
}

pub(super) fn by_limiter(question: &Question, solution: Solution) -> Vec<SizeAnswer> {
    let answer = |&limiter| {
        let mut alone = question.rough();
        alone.limiters = vec![limiter];
        let own = if solution.hardest.limiter == Some(limiter) {
            Some(solution)
        } else {
            alone.solve_near(solution)
        };
        alone.answer(limiter, own.map(|own| Solution { rung: own.rung.min(solution.rung), ..own }))
    };
    let is_open =
        solution.hardest.limiter.is_some() && question.ladder.billing == CapacityKind::Standard;
    question.limiters.par_iter().filter(|_| is_open).map(answer).collect()
}

pub(super) fn by_bucket_depth(question: &Question, solution: Solution) -> Vec<SizeAnswer> {
    let first = &question.scenario.deployments[question.ladder.members[0].deployment];
    let Capacity::Provisioned(own) = &first.capacity else { return Vec::new() };
    let mut depths = [&OTHER_DEPTHS[..], &[own.bucket_depth]].concat();
    depths.sort_unstable();
    depths.dedup();
    let answer = |&depth: &Time| {
        if depth == own.bucket_depth {
            return question.answer(format!("{depth} (as planned)"), Some(solution));
        }
        let mut other = question.rough();
        other.ladder.change_ptu_settings(|settings| settings.bucket_depth = depth);
        other.answer(depth, other.solve_near(solution))
    };
    depths.par_iter().map(answer).collect()
}

/// Sets the burstiness of every trace of totals that has none: evenly spaced for no `deviations`,
/// else as its own variation suggests. Returns the first one's.
pub(super) fn set_burstiness(
    scenario: &mut Scenario,
    deviations: Option<f64>,
) -> Option<Burstiness> {
    // An hour that is run by itself must hold the burst for which it was chosen.
    let (is_pinned, mut first) = (layout::is_long(scenario), None);
    for trace in scenario.workloads.iter_mut().filter_map(|workload| workload.trace.as_mut()) {
        if let Some(estimate) = trace.estimated_burstiness(deviations.unwrap_or(0.0)) {
            let burstiness = deviations.map_or(Burstiness::Even, |_| estimate);
            *trace = trace.with_burstiness(burstiness);
            first = first.or(Some(burstiness));
        }
        if is_pinned {
            *trace = trace.pinned();
        }
    }
    first
}

/// `original` still has its burstiness unset.
pub(super) fn by_burstiness(
    question: &Question,
    solution: Solution,
    original: &Scenario,
) -> Vec<SizeAnswer> {
    let answer = |deviations: Option<f64>| {
        let mut other = question.rough().but(|scenario| {
            for workload in &mut scenario.workloads {
                let unset = original.workloads.iter().find(|unset| unset.name == workload.name);
                workload.trace = unset.and_then(|unset| unset.trace.clone());
            }
        });
        let name = set_burstiness(&mut other.scenario, deviations)?;
        Some(match deviations {
            Some(LIKELY_BURSTS) => question.answer(format!("{name} (as planned)"), Some(solution)),
            _ => other.answer(name, other.solve_near(solution)),
        })
    };
    [None, Some(LIKELY_BURSTS), Some(CAUTIOUS_BURSTS)].into_par_iter().filter_map(answer).collect()
}
