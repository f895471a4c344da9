//! Finds the lowest rung of a ladder that passes, where a pass at one rung promises nothing about
//! the next: window edges and retry storms make results ragged.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use throttlelab_core::random::Seed;

use super::result::Confirmation;

/// A rung counts only if this many in a row pass, starting with it.
pub(super) const PASSES_IN_A_ROW: u64 = 3;
const SEARCH_SEEDS: u64 = 3;
/// A long trial averages over far more requests, so few are needed.
const LONG_SEEDS: usize = 2;
const REQUESTS_TO_SPEND: f64 = 400_000.0;
const CONFIDENCE: f64 = 0.95;

/// One run: a seed, under one of the conditions that the answer must hold in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Trial {
    pub case: usize,
    pub seed: u64,
    /// Whether it goes on to ask how the load fares over hours.
    pub long: bool,
}

/// The scenario's own seed, and then others drawn from it.
pub(super) fn search_seeds(seed: u64) -> impl Iterator<Item = u64> + Clone {
    let drawn = move |index| Seed::new(seed).of("search").nth(index).get();
    std::iter::once(seed).chain((1..SEARCH_SEEDS).map(drawn))
}

pub(super) fn trials(cases: usize, seeds: &[u64]) -> Vec<Trial> {
    let short = seeds.iter().map(|&seed| (seed, false));
    let long = seeds.iter().take(LONG_SEEDS).map(|&seed| (seed, true));
    let in_each_case = |(seed, long)| (0..cases).map(move |case| Trial { case, seed, long });
    short.chain(long).flat_map(in_each_case).collect()
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    /// Fresh seeds that the answer must pass on.
    pub confirming_seeds: u64,
    /// Rungs below a candidate that are scanned for a lower one.
    pub scan: u64,
}

impl Effort {
    /// Light loads are cheap to run, and vary most from seed to seed, so they get more of both.
    pub fn for_runs_of(requests: f64, seeds: Option<u64>) -> Self {
        let affordable = (REQUESTS_TO_SPEND / requests.max(1.0)) as u64;
        let fewest = if affordable < 1 { 10 } else { 20 };
        Self {
            confirming_seeds: seeds.unwrap_or(affordable.clamp(fewest, 200)),
            scan: affordable.clamp(6, 300),
        }
    }
}

pub(super) struct Search<F> {
    passes: F,
    top: u64,
    cases: usize,
    scan: u64,
    /// What a rung must pass. The latest to fail stands first, as it is the likeliest to fail next.
    trials: Vec<Trial>,
    passed: HashSet<(u64, Trial)>,
    failed: HashMap<u64, Trial>,
}

impl<F: Fn(u64, Trial) -> bool + Sync> Search<F> {
    /// Over rungs 0 to `top`.
    pub fn new(passes: F, top: u64, cases: usize, seeds: &[u64], scan: u64) -> Self {
        let trials = trials(cases, seeds);
        Self { passes, top, cases, scan, trials, passed: HashSet::new(), failed: HashMap::new() }
    }

    /// The seeds that shaped the answer, the hardest first.
    pub fn seeds(&self) -> Vec<u64> {
        let mut seen = HashSet::new();
        self.trials.iter().map(|trial| trial.seed).filter(|&seed| seen.insert(seed)).collect()
    }

    pub fn failure_at(&self, rung: u64) -> Option<Trial> {
        self.failed.get(&rung).copied()
    }

    /// The lowest rung that holds on the search's seeds.
    pub fn lowest(&mut self, guess: u64) -> Option<u64> {
        let (guess, trial) = (guess.min(self.top), self.trials[0]);
        let start = if self.check(guess, trial) { self.descend(guess, trial) } else { guess };
        self.settle(start)
    }

    /// Raises `rung` until it also passes on a whole batch of seeds that no search has seen.
    pub fn confirm(&mut self, mut rung: u64, seed: u64, count: u64) -> Option<(u64, Confirmation)> {
        for round in 1.. {
            let batch = Seed::new(seed).of("confirm").nth(round);
            let seeds: Vec<u64> = (0..count).map(|index| batch.nth(index).get()).collect();
            let fresh = trials(self.cases, &seeds);
            let Some(failure) = self.first_to_fail(rung, &fresh) else {
                // The risks of all rounds add up to 1 - CONFIDENCE, however many it takes.
                let risk = (1.0 - CONFIDENCE) / (round * (round + 1)) as f64;
                let pass_rate = risk.powf(1.0 / count as f64);
                return Some((
                    rung,
                    Confirmation { seeds: count, confidence: CONFIDENCE, pass_rate },
                ));
            };
            self.record_failure(rung, failure);
            rung = self.settle(rung)?;
        }
        None
    }

    /// Climbs from `rung` to one that holds, then scans below it for a lower one.
    fn settle(&mut self, mut rung: u64) -> Option<u64> {
        while let Some((failed, trial)) = self.obstacle(rung) {
            rung = self.ascend(failed, trial)?;
        }
        let mut candidate = rung;
        while candidate > rung.saturating_sub(self.scan) {
            candidate -= 1;
            if self.obstacle(candidate).is_none() {
                rung = candidate;
            }
        }
        Some(rung)
    }

    /// A failure at `rung` or just above it.
    fn obstacle(&mut self, rung: u64) -> Option<(u64, Trial)> {
        let mut rungs = rung..(rung + PASSES_IN_A_ROW).min(self.top + 1);
        let known = rungs.clone().rev().find_map(|rung| Some((rung, self.failure_at(rung)?)));
        known.or_else(|| rungs.find_map(|rung| Some((rung, self.try_all(rung)?))))
    }

    fn try_all(&mut self, rung: u64) -> Option<Trial> {
        let likeliest = self.trials[0];
        if !self.check(rung, likeliest) {
            return Some(likeliest);
        }
        let untried = |trial: &Trial| !self.has_passed(rung, *trial);
        let rest: Vec<Trial> = self.trials.iter().copied().filter(untried).collect();
        let failure = self.first_to_fail(rung, &rest);
        let passed = rest.into_iter().take_while(|&trial| Some(trial) != failure);
        self.passed.extend(passed.map(|trial| (rung, trial)));
        failure.inspect(|&trial| self.record_failure(rung, trial))
    }

    /// Raggedness averages out in a long trial, so its pass stands for the rungs above too.
    fn has_passed(&self, rung: u64, trial: Trial) -> bool {
        self.passed.contains(&(rung, trial))
            || (trial.long
                && self.passed.iter().any(|&(lower, other)| other == trial && lower < rung))
    }

    /// The first in order, so the answer does not depend on the number of threads.
    fn first_to_fail(&self, rung: u64, trials: &[Trial]) -> Option<Trial> {
        let fails = |trial: &&Trial| !(self.passes)(rung, **trial);
        trials.par_iter().by_exponential_blocks().find_first(fails).copied()
    }

    fn record_failure(&mut self, rung: u64, trial: Trial) {
        self.failed.insert(rung, trial);
        self.trials.retain(|&other| other != trial);
        self.trials.insert(0, trial);
    }

    fn check(&mut self, rung: u64, trial: Trial) -> bool {
        if self.failed.contains_key(&rung) {
            return false;
        }
        let passes = self.has_passed(rung, trial) || (self.passes)(rung, trial);
        if passes {
            self.passed.insert((rung, trial));
        } else {
            self.record_failure(rung, trial);
        }
        passes
    }

    /// An edge above the failing `rung`, found with one trial alone.
    fn ascend(&mut self, mut rung: u64, trial: Trial) -> Option<u64> {
        let mut stride = 1 + rung / 128;
        while rung < self.top {
            let next = (rung + stride).min(self.top);
            if self.check(next, trial) {
                return Some(self.bisect(rung, next, trial));
            }
            (rung, stride) = (next, stride * 4);
        }
        None
    }

    /// An edge at or below the passing `rung`.
    fn descend(&mut self, mut rung: u64, trial: Trial) -> u64 {
        let mut stride = 1 + rung / 128;
        while rung > 0 {
            let next = rung.saturating_sub(stride).max(rung / 2);
            if !self.check(next, trial) {
                return self.bisect(next, rung, trial);
            }
            (rung, stride) = (next, stride * 4);
        }
        0
    }

    fn bisect(&mut self, mut failing: u64, mut passing: u64, trial: Trial) -> u64 {
        while passing - failing > 1 {
            let middle = failing.midpoint(passing);
            *(if self.check(middle, trial) { &mut passing } else { &mut failing }) = middle;
        }
        passing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails below 20, passes from 60, and is ragged between.
    fn ragged(pattern: u64) -> impl Fn(u64, Trial) -> bool + Sync + Copy {
        move |rung, trial| {
            let draw = Seed::new(pattern).nth(rung).nth(trial.seed).nth(trial.case as u64).get();
            rung >= 60 || (rung >= 20 && draw % 100 < 40 + rung)
        }
    }

    #[test]
    fn equals_an_exhaustive_scan_on_ragged_results() {
        for pattern in 0..300 {
            let passes = ragged(pattern);
            let all = trials(2, &[0, 1]);
            let holds = |rung| (rung..rung + 3).all(|at| all.iter().all(|&t| passes(at, t)));
            let found = Search::new(passes, 1000, 2, &[0, 1], 50).lowest(pattern % 90);
            assert_eq!(found, (0..).find(|&rung| holds(rung)), "pattern {pattern}");
        }
    }

    #[test]
    fn finds_nothing_where_nothing_passes_and_zero_where_all_does() {
        assert_eq!(Search::new(|_, _| false, 1 << 40, 1, &[1], 9).lowest(5), None);
        assert_eq!(Search::new(|_, _| true, 1 << 40, 1, &[1], 9).lowest(5000), Some(0));
        assert_eq!(Search::new(|rung, _| rung == 7, 7, 1, &[1], 9).lowest(0), Some(7));
    }

    /// A seed needs a rung drawn evenly from 0 to 999, so rung r passes (r + 1) / 1000 of them.
    #[test]
    fn the_stated_pass_rate_is_reached_as_often_as_the_confidence_says() {
        let passes = |rung, trial: Trial| Seed::new(trial.seed).nth(0).get() % 1000 <= rung;
        let overstated = (0..400).filter(|&seed| {
            let seeds: Vec<u64> = search_seeds(seed).collect();
            let mut search = Search::new(passes, 2000, 1, &seeds, 3);
            let rung = search.lowest(500).unwrap();
            let (rung, confirmation) = search.confirm(rung, seed, 20).unwrap();
            assert!(confirmation.pass_rate > 0.6);
            confirmation.pass_rate > (rung + 1) as f64 / 1000.0
        });
        assert!(overstated.count() <= 20);
    }
}
