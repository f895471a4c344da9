//! A program that gives up at its first call never makes its second. So that later calls meet the
//! conditions too, it is run again with the earlier ones let through.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::identity::Identity;
use super::traffic::SeenAttempt;

/// Each costs six more runs.
pub const MOST_LATER_STEPS: usize = 3;

/// A program's kinds of call, in the order in which it first makes them.
pub struct Steps(IndexMap<u64, SeenAttempt>);

/// The calls that come before the one under test.
#[derive(Clone, Debug, Default)]
pub struct EarlierSteps {
    pub count: usize,
    prompts: HashSet<u64>,
    /// For a prompt with a random word in it. The step under test has another shape.
    shapes: HashSet<u64>,
}

impl EarlierSteps {
    pub fn include(&self, call: &Identity) -> bool {
        self.prompts.contains(&kind(call)) || self.shapes.contains(&call.shape)
    }
}

fn kind(call: &Identity) -> u64 {
    call.unnumbered ^ call.target ^ call.settings
}

impl Steps {
    pub fn of(usual: &[SeenAttempt]) -> Self {
        let mut steps = IndexMap::new();
        for &seen in usual {
            steps.entry(kind(&seen.identity)).or_insert(seen);
        }
        Self(steps)
    }

    /// The places of those that none of `refused` is. The first step is always reached.
    pub fn unreached<'a>(&self, refused: impl Iterator<Item = &'a SeenAttempt>) -> Vec<usize> {
        let reached: HashSet<u64> = refused.map(|seen| kind(&seen.identity)).collect();
        self.0
            .keys()
            .enumerate()
            .skip(1)
            .filter(|(_, kind)| !reached.contains(kind))
            .map(|it| it.0)
            .collect()
    }

    /// Of a long row of calls that look alike, as from one loop, the last stands for the rest.
    pub fn worth_testing(&self, unreached: &[usize]) -> Vec<usize> {
        let sender = |place: usize| {
            let seen = &self.0[place];
            (seen.identity.target, seen.identity.settings, seen.api, seen.framework)
        };
        let is_new = |&place: &usize| (0..place).all(|earlier| sender(earlier) != sender(place));
        let chosen = unreached.iter().filter(|place| {
            unreached.len() <= MOST_LATER_STEPS || is_new(place) || Some(*place) == unreached.last()
        });
        chosen.copied().take(MOST_LATER_STEPS).collect()
    }

    pub fn before(&self, place: usize) -> EarlierSteps {
        let earlier = || self.0.values().take(place).map(|seen| &seen.identity);
        let shapes =
            earlier().map(|it| it.shape).filter(|&shape| shape != self.0[place].identity.shape);
        EarlierSteps {
            count: place,
            prompts: earlier().map(kind).collect(),
            shapes: shapes.collect(),
        }
    }
}
