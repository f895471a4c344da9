//! Real responses write rate-limit headers in several spellings and units, and this reads them all.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::{Allowance, RateHeaders};
use crate::units::{Setting, Time};

/// A reply's headers as pairs of a lower-case name and a value, such as `&http::HeaderMap`.
pub trait Headers<'a>: Copy {
    fn pairs(self) -> impl Iterator<Item = (&'a str, &'a [u8])>;
}

impl<'a, H, N, V> Headers<'a> for H
where
    H: Copy + IntoIterator<Item = (&'a N, &'a V)>,
    N: AsRef<str> + 'a,
    V: AsRef<[u8]> + 'a,
{
    fn pairs(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.into_iter().map(|(name, value)| (name.as_ref(), value.as_ref()))
    }
}

/// The first header of that name, if it is text.
pub fn header<'a>(headers: impl Headers<'a>, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.pairs().find(|pair| pair.0 == name)?.1).ok()
}

impl RateHeaders {
    /// `now` dates a `retry-after` that is given as a date, if the reply has no `date` of its own.
    pub fn read<'a>(headers: impl Headers<'a>, now: impl FnOnce() -> Timestamp) -> Self {
        let mut read = Self::default();
        let (mut token_reset, mut request_reset, mut retry_date) = (None, None, None);
        let (mut tokens_unknown, mut requests_unknown) = (false, false);
        for (name, value) in headers.pairs() {
            if !name.starts_with(['x', 'r', 'a']) {
                continue;
            }
            // A gateway may repeat a header, joined by commas.
            let whole = str::from_utf8(value).unwrap_or_default();
            let text = whole.split(',').next().unwrap_or_default().trim();
            match name {
                "x-ratelimit-limit-tokens" => {
                    (read.tokens.limit, tokens_unknown) = (text.parse().ok(), text == "-1")
                }
                "x-ratelimit-limit-requests" => {
                    (read.requests.limit, requests_unknown) = (text.parse().ok(), text == "-1")
                }
                "x-ratelimit-remaining-tokens" => read.tokens.remaining = remainder(text),
                "x-ratelimit-remaining-requests" => read.requests.remaining = remainder(text),
                "x-ratelimit-reset-tokens" | "x-rate-limit-reset-tokens" => {
                    token_reset = Some(text);
                }
                "x-ratelimit-reset-requests" | "x-rate-limit-reset-requests" => {
                    request_reset = Some(text);
                }
                "x-ratelimit-renewalperiod-tokens" => read.tokens.renewal_period = seconds(text),
                "x-ratelimit-renewalperiod-requests" => {
                    read.requests.renewal_period = seconds(text);
                }
                "retry-after" => (read.retry_after, retry_date) = (seconds(text), Some(whole)),
                "retry-after-ms" => read.retry_after_ms = milliseconds(text),
                "x-ms-retry-after-ms" => {
                    read.retry_after_ms = read.retry_after_ms.or(milliseconds(text));
                }
                "azure-openai-deployment-utilization" => {
                    let percent = amount(text.trim_end_matches('%'));
                    read.utilization = percent.map(|percent| (percent / 100.0) as f32);
                }
                "x-ms-spillover-from-deployment" => read.spilled = true,
                "x-should-retry" => read.should_retry = text.to_ascii_lowercase().parse().ok(),
                _ => {}
            }
        }
        if let (None, Some(date)) = (read.retry_after, retry_date) {
            read.retry_after = wait_until(date, header(headers, "date"), now);
        }
        // Beside a limit of -1, the reset of 0 is as unknown as the rest.
        if let Some(text) = token_reset.filter(|_| !tokens_unknown) {
            read.tokens.reset = reset(text, &read.tokens);
        }
        if let Some(text) = request_reset.filter(|_| !requests_unknown) {
            read.requests.reset = reset(text, &read.requests);
        }
        read
    }
}

fn amount(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

pub(super) fn seconds(text: &str) -> Option<Time> {
    amount(text).map(|seconds| Time::from_secs_f64(seconds).min(Time::LONGEST))
}

pub(super) fn milliseconds(text: &str) -> Option<Time> {
    amount(text).map(|millis| Time::from_secs_f64(millis / 1e3).min(Time::LONGEST))
}

/// -1 means unknown; any other negative number is a real overdraft.
fn remainder(text: &str) -> Option<i64> {
    text.parse().ok().filter(|&left| left != -1)
}

fn wait_until(date: &str, sent: Option<&str>, now: impl FnOnce() -> Timestamp) -> Option<Time> {
    let parse = |text| DateTimeParser::new().parse_timestamp(text).ok();
    // The server's own clock is free of any skew with ours.
    let wait = parse(date)?.duration_since(sent.and_then(parse).unwrap_or_else(now));
    Some(Time::from_secs_f64(wait.as_secs_f64()).min(Time::LONGEST))
}

/// OpenAI writes a duration such as `6m0s`. Azure writes a bare number: seconds, except that its
/// 2026 limiter sent milliseconds for a time. That limiter's reset is the time to refill what is
/// used, so the unit is the one that comes closer to it.
fn reset(text: &str, allowance: &Allowance) -> Option<Time> {
    let Some(as_seconds) = seconds(text) else { return Time::parse(text).ok() };
    let Allowance {
        limit: Some(limit @ 1..), remaining: Some(left), renewal_period: Some(_), ..
    } = *allowance
    else {
        return Some(as_seconds);
    };
    let refill = 60.0 * (limit as f64 - left as f64) / limit as f64;
    let distance = |time: Time| (time.as_secs_f64() - refill).abs();
    // Seconds are rounded, so they may be off by one.
    milliseconds(text)
        .filter(|&as_millis| distance(as_seconds) > distance(as_millis).max(1.0))
        .or(Some(as_seconds))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn read(lines: &[(&'static str, &str)]) -> RateHeaders {
        let headers: BTreeMap<_, _> = lines.iter().copied().collect();
        RateHeaders::read(&headers, || "2026-01-01T00:00:00Z".parse().unwrap())
    }

    #[test]
    fn a_hint_may_be_milliseconds_seconds_or_a_date() {
        let date = "Thu, 01 Jan 2026 00:00:30 GMT";
        for (lines, millis) in [
            (&[("retry-after-ms", "250"), ("retry-after", "1")][..], Some(250)),
            (&[("x-ms-retry-after-ms", "12")], Some(12)),
            (&[("retry-after", "1.5")], Some(1500)),
            (&[("retry-after", "7, 7")], Some(7000)),
            (&[("retry-after", date)], Some(30_000)),
            (&[("retry-after", date), ("date", "Thu, 01 Jan 2026 00:00:20 GMT")], Some(10_000)),
            (&[("retry-after", date), ("date", "Thu, 01 Jan 2026 00:01:00 GMT")], Some(0)),
            (&[("retry-after", "-1")], None),
            (&[("retry-after", "NaN"), ("retry-after-ms", "soon")], None),
        ] {
            assert_eq!(read(lines).hint(), millis.map(Time::from_millis), "{lines:?}");
        }
    }

    #[test]
    fn minus_one_is_unknown_and_other_negatives_are_overdrafts() {
        let unknown = read(&[
            ("x-ratelimit-limit-tokens", "-1"),
            ("x-ratelimit-remaining-tokens", "-1"),
            ("x-ratelimit-reset-tokens", "0"),
        ]);
        assert_eq!(unknown, RateHeaders::default());
        let overdrawn = read(&[("x-ratelimit-remaining-tokens", "-27689")]);
        assert_eq!(overdrawn.tokens.remaining, Some(-27_689));
    }

    #[test]
    fn a_reset_is_read_in_its_own_unit() {
        for (limit, remaining, text, millis) in [
            ("333000", "-27689", "64", 64_000),
            ("1500000", "745399", "30", 30_000),
            ("100000", "99986", "8", 8),
            ("100000", "99986", "0", 0),
            ("100000", "50000", "30000", 30_000),
            ("100000", "50000", "6m0s", 360_000),
            ("100000", "50000", "1.182s", 1182),
        ] {
            let headers = read(&[
                ("x-ratelimit-reset-tokens", text),
                ("x-ratelimit-limit-tokens", limit),
                ("x-ratelimit-remaining-tokens", remaining),
                ("x-ratelimit-renewalperiod-tokens", "60"),
            ]);
            assert_eq!(headers.tokens.reset, Some(Time::from_millis(millis)), "{text}");
        }
        let old = read(&[("x-rate-limit-reset-tokens", "86400")]);
        assert_eq!(old.tokens.reset, Some(Time::DAY));
    }

    #[test]
    fn utilization_is_a_percentage() {
        let headers = read(&[("azure-openai-deployment-utilization", "112.5%")]);
        assert_eq!(headers.utilization, Some(1.125));
    }
}
