//! Randomness keyed by seed and purpose, so that one use never disturbs another.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A named generator: `StdRng` may change between releases of rand.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// A seed, narrowed step by step: `Seed::new(1).of("chat").of("sizes").nth(3).rng()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed(u64);

impl Seed {
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn of(self, purpose: &str) -> Self {
        Self(xxh3_64_with_seed(purpose.as_bytes(), self.0))
    }

    pub fn nth(self, index: u64) -> Self {
        Self(xxh3_64_with_seed(&index.to_le_bytes(), self.0))
    }

    pub const fn get(self) -> u64 {
        self.0
    }

    pub fn rng(self) -> Rng {
        Rng::seed_from_u64(self.0)
    }
}
