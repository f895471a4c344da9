//! How long one retry layer waits, with each library's own arithmetic, since that shapes a retry
//! storm.

use rand::RngExt;

use crate::policy::{Backoff, HintHeaders, HintUse, Jitter, LongHint, Misread, RetryLayer};
use crate::random::Rng;
use crate::units::Time;
use crate::wire::RateHeaders;

/// A request's progress through one layer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LayerProgress {
    pub retries: u32,
    /// The last wait in seconds, or the last point on Polly's curve.
    previous: f32,
    pub began: Time,
}

impl LayerProgress {
    pub fn beginning(began: Time) -> Self {
        Self { began, ..Self::default() }
    }
}

/// The wait before the layer's next retry, or `None` if the hint makes it give up.
pub(super) fn wait(
    layer: &RetryLayer,
    progress: &mut LayerProgress,
    headers: &RateHeaders,
    rng: &mut Rng,
) -> Option<Time> {
    let hint = match (read_hint(layer, headers), layer.max_hint) {
        (Some(hint), Some(most)) if hint > most => match layer.long_hint {
            LongHint::Cap => Some(most),
            LongHint::GiveUp => return None,
            LongHint::Backoff => None,
        },
        (hint, _) => hint,
    };
    let wait = match hint {
        None => back_off(layer, progress, rng),
        Some(hint) => hint + layer.hint_spread.scaled(rng.random()),
    };
    let is_floor = hint.is_some() && layer.hint == HintUse::Floor;
    let least = if is_floor { back_off(layer, progress, rng) } else { Time::ZERO };
    Some(wait.max(least).max(layer.min_wait))
}

fn read_hint(layer: &RetryLayer, headers: &RateHeaders) -> Option<Time> {
    let hint = match (layer.misread, layer.hint_headers) {
        (Some(Misread::MsAsSeconds), _) => {
            headers.retry_after_ms.map(|hint| hint * 1000).or(headers.retry_after)
        }
        (Some(Misread::SecondsAsMs), _) => headers.retry_after.map(|hint| hint.scaled(0.001)),
        (None, HintHeaders::Both) => headers.hint(),
        (None, HintHeaders::Seconds) => headers.retry_after,
        (None, HintHeaders::Milliseconds) => headers.retry_after_ms,
    };
    hint.filter(|hint| match layer.hint {
        HintUse::Ignore => false,
        HintUse::ObeyPositive => !hint.is_zero(),
        HintUse::Obey | HintUse::Floor => true,
    })
}

fn back_off(layer: &RetryLayer, progress: &mut LayerProgress, rng: &mut Rng) -> Time {
    let (base, least, most) =
        (layer.base.as_secs_f64(), layer.min_wait.as_secs_f64(), layer.max_wait.as_secs_f64());
    let retry = progress.retries as i32;
    // Bounded, so that a base of zero times a huge power is not NaN.
    let grown = |steps| base * layer.factor.get().powi(steps).min(1e30);
    let uncapped = match layer.backoff {
        Backoff::Immediate => 0.0,
        Backoff::Fixed => base,
        Backoff::Exponential => grown(retry),
        Backoff::ImmediateThenExponential if retry == 0 => 0.0,
        Backoff::ImmediateThenExponential => grown(retry - 1),
    };
    let wait = uncapped.min(most).max(least);
    let draw: f64 = rng.random();
    let between = |low: f64, high: f64| low + (high - low) * draw;
    let seconds = match layer.jitter {
        Jitter::None => wait,
        Jitter::Full => between(least, wait),
        Jitter::Equal => between(wait / 2.0, wait),
        Jitter::Quarter => between(wait * 0.75, wait),
        Jitter::Proportional => between(uncapped * 0.8, uncapped * 1.2).min(most),
        Jitter::Additive => wait + between(0.0, layer.spread.as_secs_f64()),
        Jitter::Decorrelated => {
            let next = between(base, 3.0 * f64::from(progress.previous).max(base)).min(most);
            progress.previous = next as f32;
            next
        }
        // The curve and its constants are Polly's DecorrelatedJitterBackoffV2.
        Jitter::Polly => {
            let t = (f64::from(retry) + draw).min(100.0);
            let point = t.exp2() * (4.0 * t).sqrt().tanh();
            let step = point - f64::from(std::mem::replace(&mut progress.previous, point as f32));
            (step * base / 1.4).min(most)
        }
    };
    Time::from_secs_f64(seconds)
}
