//! Time as whole nanoseconds, so that a limiter decides alike in virtual time and behind a socket.

use std::fmt;
use std::ops::{Add, AddAssign, Mul, Sub};
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use super::setting::{Setting, finite_number};

/// A length of time, or an instant counted from the start of a run, in nanoseconds.
///
/// Arithmetic saturates, so [`Time::NEVER`] stays never and differences stop at zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Debug)]
#[debug("{self}")]
pub struct Time(u64);

const NANOS_PER_MILLI: u64 = 1_000_000;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

impl Time {
    pub const ZERO: Self = Self(0);
    pub const MILLISECOND: Self = Self::from_millis(1);
    pub const SECOND: Self = Self::from_secs(1);
    pub const MINUTE: Self = Self::from_secs(60);
    pub const HOUR: Self = Self::from_secs(3600);
    pub const DAY: Self = Self::from_secs(86_400);
    /// The longest time that a setting or a run may have: ten years.
    pub const LONGEST: Self = Self::from_secs(3650 * 86_400);
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(NANOS_PER_MILLI))
    }

    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(NANOS_PER_SECOND))
    }

    /// Rounds to the nearest nanosecond. Negative and NaN give zero; too large gives never.
    pub fn from_secs_f64(seconds: f64) -> Self {
        Self((seconds * 1e9 + 0.5) as u64)
    }

    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    pub const fn as_micros(self) -> u64 {
        self.0 / 1000
    }

    pub fn as_millis_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub const fn ceil_millis(self) -> u64 {
        self.0.div_ceil(NANOS_PER_MILLI)
    }

    pub const fn ceil_secs(self) -> u64 {
        self.0.div_ceil(NANOS_PER_SECOND)
    }

    pub const fn floor_secs(self) -> u64 {
        self.0 / NANOS_PER_SECOND
    }

    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor + 0.5) as u64)
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Time {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl From<Duration> for Time {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        Self::from_nanos(time.0)
    }
}

/// Exact, and read back unchanged: `250ms`, `1.5s`, `2m`, `1h30m`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("0s");
        }
        if *self < Self::SECOND {
            return write!(f, "{}ms", self.as_millis_f64());
        }
        let mut rest = self.0;
        for (unit, name) in [(Self::DAY, "d"), (Self::HOUR, "h"), (Self::MINUTE, "m")] {
            if rest >= unit.0 {
                write!(f, "{}{name}", rest / unit.0)?;
                rest %= unit.0;
            }
        }
        if rest > 0 {
            write!(f, "{}s", Self(rest).as_secs_f64())?;
        }
        Ok(())
    }
}

impl Setting for Time {
    const EXPECTED: &'static str = "a time such as 250ms, 30s, 5m, 2h or 1d";

    fn parse(text: &str) -> Result<Self, String> {
        match finite_number(text) {
            Some(0.0) => return Ok(Self::ZERO),
            Some(number) if number > 0.0 => {
                return Err(format!(
                    "`{text}` has no unit; write {text}s for seconds, or use ms, m, h or d"
                ));
            }
            _ => {}
        }
        let duration = text
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| Self::unreadable(text))?;
        let time = Duration::try_from(duration)
            .map(Self::from)
            .map_err(|_| format!("`{text}` is negative; write a time of zero or more"))?;
        if time > Self::LONGEST {
            return Err(format!("`{text}` is too long; the limit is {}", Self::LONGEST));
        }
        Ok(time)
    }
}

crate::setting!(Time as text, |_| {
    "description": Self::EXPECTED,
    "anyOf": [{ "type": "string" }, { "const": 0 }]
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        for (text, millis) in [
            ("250ms", 250),
            ("1.5s", 1500),
            ("2 min", 120_000),
            ("1h30m", 5_400_000),
            ("1d", 86_400_000),
            ("0", 0),
        ] {
            assert_eq!(text.parse(), Ok(Time::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn names_the_fix_for_a_bad_time() {
        for (text, fix) in
            [("30", "30s"), ("-5s", "negative"), ("NaN", "such as"), ("4000d", "limit")]
        {
            assert!(Time::parse(text).unwrap_err().contains(fix), "{text}");
        }
    }

    #[test]
    fn reads_back_what_it_prints() {
        for nanos in [0, 1, 999_999, 50_000_000, 1_000_000_001, 90_500_000_000, 90_061_000_000_000]
        {
            let time = Time::from_nanos(nanos);
            assert_eq!(time.to_string().parse(), Ok(time));
        }
    }
}
