//! Numbers with stated limits, so that a setting is checked as it is read. People write a share as
//! `25%` or as `0.25`, and both must mean the same.

use serde::Serialize;

use super::setting::{Setting, finite_number};

/// A whole number from `MIN` to `MAX`. Written `150000`, `150_000`, `150K` or `1.5M`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, derive_more::Display)]
#[serde(transparent)]
pub struct Count<const MIN: u64, const MAX: u64>(u64);

/// A saved count of requests or attempts. No run reaches the bound, and sums of them cannot overflow.
pub type Events = Count<0, { 1 << 48 }>;
pub type Tpm = Count<1, 1_000_000_000_000>;
pub type Rpm = Count<1, 100_000_000_000>;

impl<const MIN: u64, const MAX: u64> Count<MIN, MAX> {
    pub const MAX: u64 = MAX;

    pub const fn clamped(number: u64) -> Self {
        let number = if number < MIN { MIN } else { number };
        Self(if number > MAX { MAX } else { number })
    }

    pub const fn get(self) -> u64 {
        self.0
    }
}

/// The smallest value allowed.
impl<const MIN: u64, const MAX: u64> Default for Count<MIN, MAX> {
    fn default() -> Self {
        Self(MIN)
    }
}

impl<const MIN: u64, const MAX: u64> Setting for Count<MIN, MAX> {
    const EXPECTED: &'static str = "a whole number";

    fn parse(text: &str) -> Result<Self, String> {
        // Scaling through the exponent keeps 1.1K exact.
        let plain = match (text.strip_suffix(['k', 'K']), text.strip_suffix('M')) {
            (Some(thousands), _) => format!("{}e3", thousands.trim_end()),
            (_, Some(millions)) => format!("{}e6", millions.trim_end()),
            _ => text.to_owned(),
        };
        let advice = if text.contains(',') { "; leave out the commas" } else { "" };
        match finite_number(&plain).filter(|number| (MIN as f64..=MAX as f64).contains(number)) {
            Some(number) if number.fract() == 0.0 => Ok(Self(number as u64)),
            _ => Err(format!(
                "`{text}` is not a whole number from {} to {}{advice}",
                grouped(MIN),
                grouped(MAX)
            )),
        }
    }
}

crate::setting!(Count<MIN: u64, MAX: u64>, |_| { "anyOf": [
    { "type": "integer", "minimum": MIN, "maximum": MAX },
    { "type": "string", "pattern": "^[0-9_.]+ ?[kKM]?$" }
] });

/// A number from a millionth to a billion; with `ZERO_TOO`, from zero.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(transparent)]
pub struct Factor<const ZERO_TOO: bool = false>(f64);

impl<const ZERO_TOO: bool> Factor<ZERO_TOO> {
    const LOWEST: f64 = if ZERO_TOO { 0.0 } else { 1e-6 };
    const HIGHEST: f64 = 1e9;

    pub const fn clamped(number: f64) -> Self {
        Self(number.clamp(Self::LOWEST, Self::HIGHEST))
    }

    pub const fn get(self) -> f64 {
        self.0
    }
}

/// Zero where that is allowed, else one.
impl<const ZERO_TOO: bool> Default for Factor<ZERO_TOO> {
    fn default() -> Self {
        Self(if ZERO_TOO { 0.0 } else { 1.0 })
    }
}

impl<const ZERO_TOO: bool> Setting for Factor<ZERO_TOO> {
    const EXPECTED: &'static str =
        if ZERO_TOO { "a number of zero or more" } else { "a number above zero" };

    fn parse(text: &str) -> Result<Self, String> {
        let (least, most) = (Self::LOWEST, Self::HIGHEST);
        let error = || format!("`{text}` is not a number from {least} to {}", grouped(most as u64));
        finite_number(text).filter(|it| (least..=most).contains(it)).map(Self).ok_or_else(error)
    }
}

crate::setting!(Factor<ZERO_TOO: bool>, |_| {
    "type": "number", "minimum": Self::LOWEST, "maximum": Self::HIGHEST
});

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// `from - taken`, which may be negative.
pub(crate) fn difference(from: u64, taken: u64) -> i64 {
    i64::try_from(i128::from(from) - i128::from(taken)).unwrap_or(i64::MIN)
}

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
        let fraction = fraction.filter(|fraction| (0.0..=1.0).contains(fraction));
        fraction.map(Self).ok_or_else(|| Self::unreadable(text))
    }
}

crate::setting!(Share as text, |_| {
    "description": Self::EXPECTED,
    "anyOf": [{ "type": "string", "pattern": "%$" }, { "type": "number", "minimum": 0, "maximum": 1 }]
});

#[cfg(test)]
mod tests {
    use super::*;

    type Quota = Count<1, 10_000_000_000>;

    #[test]
    fn reads_counts_as_the_portal_writes_them() {
        for (text, number) in [
            ("150K", 150_000),
            ("1.1k", 1100),
            ("1.5M", 1_500_000),
            ("150_000", 150_000),
            ("1e10", 10_000_000_000),
        ] {
            assert_eq!(Quota::parse(text).map(Quota::get), Ok(number));
        }
    }

    #[test]
    fn a_bad_count_is_shown_with_its_range() {
        for text in ["0", "-5", "1.5", ".nan", "10000000001", "150,000"] {
            let error = Quota::parse(text).unwrap_err();
            assert!(error.contains(text) && error.contains("1 to 10,000,000,000"), "{error}");
        }
    }
}
