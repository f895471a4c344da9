//! People write a share as `25%` or as `0.25`, and both must mean the same.

use super::setting::{Setting, finite_number};

/// A part of a whole, from 0 to 1. Written `25%` or `0.25`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, derive_more::Display)]
// Rounding hides binary noise such as 7.000000000000001%.
#[display("{}%", (_0 * 1e12).round() / 1e10)]
pub struct Share(f64);

impl Share {
    pub const NONE: Self = Self(0.0);
    pub const ALL: Self = Self(1.0);

    pub const fn clamped(fraction: f64) -> Self {
        Self(fraction.clamp(0.0, 1.0))
    }

    pub const fn get(self) -> f64 {
        self.0
    }
}

impl Setting for Share {
    const EXPECTED: &'static str = "a share from 0% to 100%, such as 25% or 0.25";

    fn parse(text: &str) -> Result<Self, String> {
        let fraction = match text.strip_suffix('%') {
            Some(percent) => finite_number(percent).map(|percent| percent / 100.0),
            None => finite_number(text),
        };
        fraction
            .filter(|fraction| (0.0..=1.0).contains(fraction))
            .map(Self)
            .ok_or_else(|| Self::unreadable(text))
    }
}

crate::setting!(Share as text, |_| {
    "description": Self::EXPECTED,
    "anyOf": [{ "type": "string", "pattern": "%$" }, { "type": "number", "minimum": 0, "maximum": 1 }]
});
