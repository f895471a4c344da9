//! One sizing question: a load, a strategy, a ladder, and the conditions the answer must hold in.

use throttlelab_mock::service::Profile;

use super::ladder::{Ladder, size_of};
use super::result::Confirmation;
use super::search::{Effort, Trial};
use super::{AtomicU64, Ordering, Size};
use crate::scenario::Scenario;

#[derive(Clone, Copy, Debug, Default)]
pub struct PlanOptions {
    /// Find the most load that the present size carries, in place of a size.
    pub max_load: bool,
    /// Find each strategy's size and nothing more.
    pub size_only: bool,
    /// The scenario was made from flags, so advice names flags.
    pub from_flags: bool,
    pub size_is_placeholder: bool,
}

/// Tells a listener, after every simulated run, how many of how many parts are done.
pub struct PlanProgress<'a> {
    pub listener: &'a (dyn Fn(u64, u64) + Sync),
    pub done: AtomicU64,
    pub parts: u64,
}

impl PlanProgress<'_> {
    pub fn tick(&self) {
        (self.listener)(self.done.load(Ordering::Relaxed), self.parts);
    }

    pub fn part<T>(&self, result: T) -> T {
        self.done.fetch_add(1, Ordering::Relaxed);
        result
    }
}

#[derive(Clone)]
pub(super) struct Question<'a> {
    pub scenario: Scenario,
    pub strategy: usize,
    pub ladder: Ladder,
    /// Where the scenario names no limiter, the answer holds under each of these.
    pub limiters: Vec<Profile>,
    /// The answer holds with any one of these deployments down.
    pub losable: Vec<usize>,
    pub effort: Effort,
    pub progress: &'a PlanProgress<'a>,
}

#[derive(Clone, Debug)]
pub(super) struct Solution {
    pub rung: u64,
    /// The seeds that shaped it, the hardest first.
    pub seeds: Vec<u64>,
    /// A run that fails on the rung below.
    pub failure_below: Option<Trial>,
    pub confirmation: Option<Confirmation>,
}

/// Where a search starts, and how far it goes.
#[derive(Clone, Copy)]
pub(super) enum Start<'s> {
    /// From a guess, to an answer confirmed on fresh seeds.
    Guess(u64),
    /// From the answer to a like question, on that answer's seeds, so that the two compare.
    Beside(&'s Solution),
    /// From a guess, on another answer's seeds, and then confirmed on seeds that neither has seen.
    After(u64, &'s Solution),
}

impl<'a> Question<'a> {
    pub fn sized(&self, rung: u64) -> Scenario {
        let mut scenario = self.scenario.clone();
        self.ladder.install(rung, &mut scenario.deployments);
        scenario
    }

    pub fn size(&self, rung: u64) -> Size {
        size_of(&self.sized(rung).deployments, &self.ladder.deployments())
    }

    /// The same question about a changed scenario.
    pub fn but(&self, change: impl FnOnce(&mut Scenario)) -> Self {
        let mut other = self.clone();
        change(&mut other.scenario);
        other
    }
}
