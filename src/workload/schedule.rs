//! Stages to arrival times.
//!
//! A process of rate one is laid along the integral of the rate, so a fraction of a request left
//! at the end of a stage carries into the next.

use rand::RngExt;
use rand_distr::{Exp1, Gamma};
use throttlelab_core::random::{Rng, Seed};
use throttlelab_core::units::Time;

use crate::scenario::{Spacing, Stage, WorkloadSettings};

/// A stage excludes its end, and rounding must not pull an arrival at the end inside it.
const ROUNDING: f64 = 1e-12;

/// One request, or the start of a closed loop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub at: Time,
    /// Counts the stages played, repeats included.
    pub stage: u64,
    pub group: Option<UserGroup>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct UserGroup {
    pub users: u32,
    pub think: Time,
    pub leaves: Time,
}

/// A list of stages being played.
struct StageList<'a> {
    stages: &'a [Stage],
    position: usize,
    rounds_left: u64,
}

pub(super) struct Schedule<'a> {
    lists: Vec<StageList<'a>>,
    stage: Option<&'a Stage>,
    stage_number: u64,
    stage_start: Time,
    /// What the stage expects in all, and how far along that the next arrival lies.
    expected: f64,
    next_arrival: f64,
    /// Slots that this stage has yielded, and where in it the last one fell, from 0 to 1.
    yielded: u64,
    last_place: f64,
    gaps: Gaps,
}

impl<'a> Schedule<'a> {
    pub fn new(settings: &'a WorkloadSettings, seed: Seed) -> Self {
        let mut gaps = Gaps::new(settings.arrivals, seed.rng());
        let lists = vec![StageList { stages: &settings.stages, position: 0, rounds_left: 0 }];
        let mut schedule = Self {
            lists,
            stage: None,
            stage_number: 0,
            stage_start: settings.start,
            expected: 0.0,
            next_arrival: gaps.first(),
            yielded: 0,
            last_place: 0.0,
            gaps,
        };
        schedule.start_next_stage();
        schedule
    }

    fn start_next_stage(&mut self) {
        self.stage_start += self.stage.map_or(Time::ZERO, Stage::length);
        self.next_arrival = (self.next_arrival - self.expected).max(0.0);
        self.stage = self.next_stage();
        self.expected =
            self.stage.map_or(0.0, |stage| stage.expected_by(stage.length().as_secs_f64()));
        self.stage_number += 1;
        (self.yielded, self.last_place) = (0, 0.0);
    }

    fn next_stage(&mut self) -> Option<&'a Stage> {
        loop {
            let list = self.lists.last_mut()?;
            list.position += 1;
            match list.stages.get(list.position - 1) {
                Some(Stage::Repeat { times, stages }) => {
                    self.lists.push(StageList { stages, position: 0, rounds_left: times.get() - 1 })
                }
                Some(stage) => return Some(stage),
                None if list.rounds_left > 0 => {
                    (list.position, list.rounds_left) = (0, list.rounds_left - 1)
                }
                None => _ = self.lists.pop(),
            }
        }
    }

    /// The next slot's offset into `stage`, if it has one left.
    fn next_in(&mut self, stage: &Stage) -> Option<(Time, Option<UserGroup>)> {
        match *stage {
            Stage::Burst { requests, within } => (self.yielded < requests.get()).then(|| {
                self.last_place =
                    self.gaps.place_in_burst(self.last_place, self.yielded, requests.get());
                (within.scaled(self.last_place), None)
            }),
            Stage::Concurrent { users, think, lasts } => {
                let (users, leaves) = (users.get() as u32, self.stage_start + lasts);
                (self.yielded == 0)
                    .then_some((Time::ZERO, Some(UserGroup { users, think, leaves })))
            }
            _ => (self.next_arrival < self.expected * (1.0 - ROUNDING)).then(|| {
                let length = stage.length().as_secs_f64();
                let seconds = time_of(stage, self.next_arrival, self.last_place * length, length);
                self.last_place = seconds / length;
                self.next_arrival += self.gaps.next();
                (Time::from_secs_f64(seconds).min(stage.length()), None)
            }),
        }
    }
}

impl Iterator for Schedule<'_> {
    type Item = Slot;

    fn next(&mut self) -> Option<Slot> {
        loop {
            if let Some((offset, group)) = self.next_in(self.stage?) {
                self.yielded += 1;
                let at = self.stage_start + offset;
                return Some(Slot { at, stage: self.stage_number, group });
            }
            self.start_next_stage();
        }
    }
}

/// The second at which `stage` expects `arrivals`. It is known to lie from `earliest` to `latest`.
fn time_of(stage: &Stage, arrivals: f64, mut earliest: f64, mut latest: f64) -> f64 {
    if let Stage::Steady { rate, .. } = stage {
        return arrivals / rate.per_second();
    }
    // Newton's method, with bisection wherever a step would leave the bracket.
    let mut guess = earliest;
    for _ in 0..100 {
        let excess = stage.expected_by(guess) - arrivals;
        if excess == 0.0 {
            break;
        }
        *(if excess < 0.0 { &mut earliest } else { &mut latest }) = guess;
        let newton = guess - excess / stage.rate_at(guess);
        let next =
            if (earliest..=latest).contains(&newton) { newton } else { earliest.midpoint(latest) };
        let settled = (next - guess).abs() < 1e-9 + guess * 1e-14;
        guess = next;
        if settled {
            break;
        }
    }
    guess
}

pub(super) struct Gaps {
    spacing: Spacing,
    rng: Rng,
}

impl Gaps {
    pub fn new(spacing: Spacing, rng: Rng) -> Self {
        Self { spacing, rng }
    }

    /// The wait for the first arrival, as if the process had always been running. Starting a
    /// clumped process at a fresh gap would add arrivals.
    pub fn first(&mut self) -> f64 {
        match self.spacing {
            Spacing::Even => 0.0,
            Spacing::Poisson => self.next(),
            Spacing::Gamma { burstiness } => {
                self.gamma(1.0 / burstiness.get() + 1.0, burstiness.get())
                    * self.rng.random::<f64>()
            }
        }
    }

    pub fn next(&mut self) -> f64 {
        match self.spacing {
            Spacing::Even => 1.0,
            Spacing::Poisson => self.rng.sample(Exp1),
            Spacing::Gamma { burstiness } => self.gamma(1.0 / burstiness.get(), burstiness.get()),
        }
    }

    fn gamma(&mut self, shape: f64, scale: f64) -> f64 {
        self.rng.sample(Gamma::new(shape, scale).expect("burstiness is above zero"))
    }

    /// Where in a burst, from 0 to 1, request `index` of `count` falls, given where the last did.
    pub fn place_in_burst(&mut self, last: f64, index: u64, count: u64) -> f64 {
        match self.spacing {
            Spacing::Even => index as f64 / count as f64,
            // The least of the uniform draws that remain.
            _ => {
                last + (1.0 - last)
                    * (1.0 - self.rng.random::<f64>().powf(1.0 / (count - index) as f64))
            }
        }
    }
}
