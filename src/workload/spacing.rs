//! The gaps of an arrival process whose mean rate is one.

use rand::RngExt;
use rand_distr::{Exp1, Gamma};
use throttlelab_core::random::Rng;

use crate::scenario::Spacing;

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
