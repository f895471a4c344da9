//! A rate keeps its unit, so that `600/min` is printed back as it was written.

use std::fmt;

use super::Time;
use super::setting::{Setting, finite_number};

/// Events per unit of time, remembered as written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    count: f64,
    per: Time,
}

const HIGHEST_PER_SECOND: f64 = 1e8;

impl Rate {
    pub fn new(count: f64, per: Time) -> Self {
        Self { count, per }
    }

    pub fn per_second(self) -> f64 {
        self.count / self.per.as_secs_f64()
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::new(self.count * factor, self.per)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = self.count;
        match self.per {
            Time::SECOND => write!(f, "{count}/s"),
            Time::MINUTE => write!(f, "{count}/min"),
            Time::HOUR => write!(f, "{count}/h"),
            per => write!(f, "{count}/{per}"),
        }
    }
}

impl Setting for Rate {
    const EXPECTED: &'static str = "a rate such as 10/s, 600/min or 5000/h";

    fn parse(text: &str) -> Result<Self, String> {
        let unreadable = || Self::unreadable(text);
        let Some((count, unit)) = text.split_once('/') else {
            return Err(match finite_number(text) {
                Some(number) if number >= 0.0 => {
                    format!("`{text}` has no unit; write {text}/s or {text}/min")
                }
                _ => unreadable(),
            });
        };
        let count = finite_number(count).ok_or_else(unreadable)?;
        let unit = unit.trim();
        let one = if unit.starts_with(char::is_alphabetic) { "1" } else { "" };
        let per = Time::parse(&format!("{one}{unit}"));
        let rate = Self::new(count, per.ok().filter(|per| !per.is_zero()).ok_or_else(unreadable)?);
        if count < 0.0 {
            Err(format!("`{text}` is negative; write a rate of zero or more"))
        } else if rate.per_second() > HIGHEST_PER_SECOND {
            Err(format!("`{text}` is too high; the limit is {HIGHEST_PER_SECOND}/s"))
        } else {
            Ok(rate)
        }
    }
}

crate::setting!(Rate as text, |_| { "description": Self::EXPECTED, "type": "string", "pattern": "/" });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_any_unit_of_time() {
        for text in ["10/s", "600/min", "600 / m", "36_000/hour", "100/10s", "864000/day"] {
            assert_eq!(Rate::parse(text).unwrap().per_second(), 10.0, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_finite_rate() {
        for text in ["10", "NaN/s", "inf/s", "-1/s", "1/0s", "1/", "1e30/s"] {
            assert!(Rate::parse(text).unwrap_err().contains(text), "{text}");
        }
    }
}
