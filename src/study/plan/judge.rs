//! Decides whether one trial passes on one rung, so that the search needs to know nothing of load.

use std::collections::HashMap;

use parking_lot::Mutex;
use throttlelab_core::random::Seed;
use throttlelab_mock::service::{Capacity, Fault, FaultKind, Profile};

use super::question::{Question, Solution, Start};
use super::schedule::{LoadSchedule, SETTLING};
use super::search::{Search, Trial, search_seeds, trials};
use super::subject::in_use;
use super::targets::Targets;
use super::trial::{StopRule, TrialResult};
use super::{drift, schedule, trial};
use crate::scenario::Scenario;

/// One of the conditions that an answer must hold in.
#[derive(Clone, Copy, Debug)]
pub(super) struct TrialCondition {
    pub limiter: Option<Profile>,
    pub lost: Option<usize>,
}

/// Short runs that passed: by rung and case, then by seed.
type Passed = HashMap<(u64, usize), HashMap<u64, TrialResult>>;

pub(super) struct Judge<'q, B> {
    question: &'q Question<'q>,
    pub cases: Vec<TrialCondition>,
    pub targets: Targets,
    /// Gives the scenario on each rung.
    build: B,
    passed: Mutex<Passed>,
}

impl<'q, B: Fn(u64) -> Scenario + Sync> Judge<'q, B> {
    pub fn new(question: &'q Question, build: B) -> Self {
        let first = build(0);
        let names_no_limiter = |index: usize| match &first.deployments[index].capacity {
            Capacity::Standard(own) => own.limiter.is_none(),
            _ => false,
        };
        let limiters = if in_use(&first).into_iter().any(names_no_limiter) {
            question.limiters.iter().copied().map(Some).collect()
        } else {
            vec![None]
        };
        let losses = || [None].into_iter().chain(question.losable.iter().copied().map(Some));
        let cases = limiters
            .into_iter()
            .flat_map(|limiter| losses().map(move |lost| TrialCondition { limiter, lost }));
        let targets = Targets::new(&first, question.strategy);
        Self { question, cases: cases.collect(), targets, build, passed: Mutex::default() }
    }

    pub fn search(&self, top: u64, start: Start) -> Option<Solution> {
        let (effort, seed) = (self.question.effort, self.question.scenario.seed);
        let (guess, seeds) = match start {
            Start::Guess(rung) => (rung, search_seeds(seed).collect()),
            Start::After(rung, other) => (rung, other.seeds.clone()),
            Start::Beside(other) => (other.rung, other.seeds.clone()),
        };
        let passes = |rung, trial| self.outcome(rung, trial, StopRule::OnceMissed).miss.is_none();
        let fresh = seeds.iter().copied().fold(Seed::new(seed), Seed::nth).get();
        let mut search = Search::new(passes, top, self.cases.len(), &seeds, effort.scan);
        let (mut rung, mut confirmation) = (search.lowest(guess)?, None);
        if !matches!(start, Start::Beside(_)) {
            let confirmed = search.confirm(rung, fresh, effort.confirming_seeds)?;
            (rung, confirmation) = (confirmed.0, Some(confirmed.1));
        }
        let failure_below = rung.checked_sub(1).and_then(|below| search.failure_at(below));
        Some(Solution { rung, seeds: search.seeds(), failure_below, confirmation })
    }

    /// The outcomes of one seed in every case, in the short run and the long.
    pub fn outcomes(&self, rung: u64, seed: u64) -> Vec<(TrialCondition, TrialResult)> {
        let long = trials(self.cases.len(), &[seed]).into_iter().filter(|trial| trial.long);
        long.map(|trial| (self.cases[trial.case], self.outcome(rung, trial, StopRule::AtTheEnd)))
            .collect()
    }

    /// A long trial is the short one and more.
    pub fn outcome(&self, rung: u64, trial: Trial, stop_rule: StopRule) -> TrialResult {
        let scenario = self.scenario(rung, self.cases[trial.case]);
        let short = self.short_outcome(&scenario, (rung, trial.case), trial.seed, stop_rule);
        let is_lost =
            |outcome: &TrialResult| outcome.miss.is_some() && stop_rule == StopRule::OnceMissed;
        if !trial.long
            || scenario.plan.once
            || is_lost(&short)
            || !drift::is_possible(&scenario, &short.flow)
        {
            return short;
        }
        // "Never" is asked of the load as written, not of a longer one.
        let judges_long = self.targets.hold_for_any_length(&scenario);
        let length = drift::reading_time(&short.flow);
        let mut schedule = LoadSchedule::recurring(scenario.clone(), SETTLING, length);
        schedule.spans.remove(0);
        let long_rule = if judges_long { stop_rule } else { StopRule::AtTheEnd };
        let long = self.run(&schedule, trial.seed, long_rule);
        let filling = drift::filling(&scenario, &long.flow);
        let outcome = if judges_long { short.and(long) } else { short };
        if is_lost(&outcome) || filling.is_empty() {
            return outcome;
        }
        let saturated =
            drift::saturated(scenario, &filling, if judges_long { length } else { SETTLING });
        outcome.and(self.run(&saturated, trial.seed, stop_rule))
    }

    fn short_outcome(
        &self,
        scenario: &Scenario,
        key: (u64, usize),
        seed: u64,
        stop_rule: StopRule,
    ) -> TrialResult {
        if let Some(runs) = self.passed.lock().get(&key) {
            // Only a client's jitter is left to differ, and that would show in the times.
            let mut alike = runs.values().take(2).filter(|_| leaves_nothing_to_chance(scenario));
            let repeats =
                alike.next().zip(alike.next()).filter(|(a, b)| a.flow.timing == b.flow.timing);
            if let Some(known) = runs.get(&seed).or(repeats.map(|pair| pair.0)) {
                return known.clone();
            }
        }
        let schedule = LoadSchedule::as_planned(scenario.clone(), SETTLING);
        let outcome = self.run(&schedule, seed, stop_rule);
        if outcome.miss.is_none() {
            self.passed.lock().entry(key).or_default().insert(seed, outcome.clone());
        }
        outcome
    }

    fn run(&self, schedule: &LoadSchedule, seed: u64, stop_rule: StopRule) -> TrialResult {
        self.question.progress.tick();
        trial::run(schedule, self.question.strategy, &self.targets, seed, stop_rule)
    }

    pub fn scenario(&self, rung: u64, case: TrialCondition) -> Scenario {
        let mut scenario = (self.build)(rung);
        if !scenario.plan.once && self.targets.hold_for_any_length(&scenario) {
            schedule::shorten_if_steady(&mut scenario);
        }
        let limiter = case.limiter.filter(|&limiter| limiter != Profile::default());
        if let Some(other) = limiter.and_then(|limiter| scenario.under_profile(limiter)) {
            scenario = other;
        }
        if let Some(lost) = case.lost {
            let outage = Fault::try_from(drift::fault(FaultKind::ServerError));
            scenario.deployments[lost].faults.push(outage.expect("an outage needs no settings"));
        }
        scenario
    }
}

/// Whether the load and the service are the same whatever the seed.
fn leaves_nothing_to_chance(scenario: &Scenario) -> bool {
    let is_fixed = |index: usize| {
        let deployment = &scenario.deployments[index];
        !deployment.draws_window_phase()
            && deployment.latency.jitter.get() == 0.0
            && deployment.faults.iter().all(|fault| fault.share.is_none())
    };
    scenario.workloads.iter().all(schedule::is_regular)
        && in_use(scenario).into_iter().all(is_fixed)
}

impl Question<'_> {
    pub fn solve(&self, start: Start) -> Option<Solution> {
        self.judge().search(self.ladder.top(), start)
    }

    /// Judges the rungs of its own ladder.
    pub fn judge(&self) -> Judge<'_, impl Fn(u64) -> Scenario + Sync> {
        Judge::new(self, |rung| self.sized(rung))
    }
}
