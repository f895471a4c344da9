//! Colours that stay apart for colour-blind readers, from Okabe and Ito's and Paul Tol's palettes.

use plotters::style::RGBColor;
use throttlelab_core::wire::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("#{rgb:06X}")]
pub struct Ink {
    rgb: u32,
    pub dashed: bool,
}

/// Red, grey and black are kept for what is no strategy.
const STRATEGIES: [u32; 12] = [
    0x0072B2, 0xE69F00, 0x009E73, 0xCC79A7, 0x56B4E9, 0x332288, 0x999933, 0x882255, 0x44AA99,
    0xAA4499, 0x117733, 0x8C5A2B,
];

impl Ink {
    pub const TEXT: Self = Self::solid(0x1B2430);
    pub const MUTED: Self = Self::solid(0x566170);
    pub const GRID: Self = Self::solid(0xE3E7EC);
    pub const ADMITTED: Self = Self::solid(0xB4C0CD);
    pub const REFUSED: Self = Self::solid(0xB2182B);
    pub const LIMIT: Self = Self { dashed: true, ..Self::REFUSED };

    const fn solid(rgb: u32) -> Self {
        Self { rgb, dashed: false }
    }

    /// By its place in the scenario. Past six, hues come close, so lines are dashed as well.
    pub fn strategy(index: usize) -> Self {
        let index = index % STRATEGIES.len();
        Self { rgb: STRATEGIES[index], dashed: index >= STRATEGIES.len() / 2 }
    }

    pub fn cause(cause: Cause) -> Self {
        Self::solid(match cause {
            Cause::Tokens => Self::REFUSED.rgb,
            Cause::Utilization => 0xE4602F,
            Cause::Requests => 0xF4A582,
            Cause::Oversized => Self::TEXT.rgb,
            Cause::Capacity => 0x8073AC,
            Cause::ReducedLimit => 0xDDCC77,
            Cause::Unknown => 0x999999,
        })
    }

    pub(super) fn colour(self) -> RGBColor {
        let [_, red, green, blue] = self.rgb.to_be_bytes();
        RGBColor(red, green, blue)
    }
}
