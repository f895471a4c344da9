//! Nested retry loops: the innermost goes first, and when it gives up the next one out starts it
//! afresh.

use super::backoff::LayerProgress;
use super::{AttemptDeadlines, Response, backoff};
use crate::counter::SlidingWindow;
use crate::policy::{FailureKind, MOST_LAYERS, RetryBudget, RetryLayer, Timed};
use crate::random::Rng;
use crate::routing::Breaker;
use crate::units::Time;
use crate::wire::RateHeaders;

/// One request's place in each layer, the outermost first.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RetryProgress([LayerProgress; MOST_LAYERS]);

/// What is known when a failure is to be retried or not.
pub(super) struct FailedTry<'a> {
    pub failure: FailureKind,
    pub headers: &'a RateHeaders,
    /// Layers from this one inwards have already given up.
    pub failed_layer: usize,
    /// The last start that could still be on time. Only a layer that stops there reads it.
    pub latest_start: Time,
    pub has_healthy_alternative: bool,
}

impl RetryProgress {
    pub fn beginning(now: Time) -> Self {
        Self([LayerProgress::beginning(now); MOST_LAYERS])
    }

    fn ends(&self, layers: &[RetryLayer], index: usize) -> Time {
        layers[index].give_up_after.map_or(Time::NEVER, |total| self.0[index].began + total)
    }

    pub fn deadlines(&self, layers: &[RetryLayer], now: Time) -> AttemptDeadlines {
        let [headers_by, done_by, silence] = [Time::NEVER; 3];
        let mut deadlines = AttemptDeadlines { headers_by, done_by, silence };
        for (index, layer) in layers.iter().enumerate() {
            let timeout = layer.timeout.unwrap_or(Time::NEVER);
            let by = self.ends(layers, index).min(now + timeout);
            deadlines.headers_by = deadlines.headers_by.min(by);
            match layer.times {
                Timed::Whole => deadlines.done_by = deadlines.done_by.min(by),
                Timed::EachRead => deadlines.silence = deadlines.silence.min(timeout),
                Timed::Headers => {}
            }
        }
        deadlines
    }

    /// The first instant at which a layer runs out of time, and the outermost layer that does.
    pub fn expiry(&self, layers: &[RetryLayer]) -> (Time, usize) {
        let ends = (0..layers.len()).map(|index| (self.ends(layers, index), index));
        ends.min().unwrap_or((Time::NEVER, 0))
    }

    pub fn is_out_of_time(&self, layers: &[RetryLayer], now: Time) -> bool {
        now >= self.expiry(layers).0
    }

    /// When to try again, or `None` when every layer has given up.
    pub fn next_try(
        &mut self,
        now: Time,
        layers: &[RetryLayer],
        guards: &mut RetryGuards,
        failed: &FailedTry,
        rng: &mut Rng,
    ) -> Option<Time> {
        let failure = failed.failure;
        for (index, layer) in layers.iter().enumerate().take(failed.failed_layer).rev() {
            let forced = failed
                .headers
                .should_retry
                .filter(|_| layer.obeys_should_retry && failure != FailureKind::Stream);
            if !forced.unwrap_or(layer.retries_on(failure))
                || u64::from(self.0[index].retries) >= layer.retries.get()
            {
                continue;
            }
            let wait = if layer.reroutes_at_once && failed.has_healthy_alternative {
                Some(Time::ZERO)
            } else {
                backoff::wait(layer, &mut self.0[index], failed.headers, rng)
            };
            let Some(at) = wait.map(|wait| now + wait) else { continue };
            let too_late = at >= self.expiry(&layers[..=index]).0
                || (layer.stop_at_deadline && at > failed.latest_start);
            if too_late || !guards.spend_retry(now, index) {
                continue;
            }
            self.0[index].retries += 1;
            self.0[index + 1..].fill(LayerProgress::beginning(at));
            return Some(at);
        }
        None
    }
}

/// The budgets and breakers that one client's requests share, by layer.
#[derive(Clone, Debug)]
pub(super) struct RetryGuards {
    budgets: Vec<(usize, BudgetCounts)>,
    breakers: Vec<(usize, Breaker)>,
}

#[derive(Clone, Debug)]
struct BudgetCounts {
    budget: RetryBudget,
    requests: SlidingWindow,
    retries: SlidingWindow,
}

impl RetryGuards {
    pub fn new(layers: &[RetryLayer]) -> Self {
        let counts = |budget: RetryBudget| {
            let window = SlidingWindow::new(u64::MAX, budget.per);
            BudgetCounts { budget, requests: window.clone(), retries: window }
        };
        let layers = || layers.iter().enumerate();
        let budgets = layers().filter_map(|(at, layer)| Some((at, counts(layer.budget?))));
        let breakers = layers().filter_map(|(at, layer)| Some((at, Breaker::new(layer.breaker?))));
        Self { budgets: budgets.collect(), breakers: breakers.collect() }
    }

    pub fn on_request(&mut self, now: Time) {
        for (_, counts) in &mut self.budgets {
            counts.requests.advance(now);
            counts.requests.add(1);
        }
    }

    fn spend_retry(&mut self, now: Time, layer: usize) -> bool {
        let Some((_, counts)) = self.budgets.iter_mut().find(|(index, _)| *index == layer) else {
            return true;
        };
        counts.requests.advance(now);
        counts.retries.advance(now);
        // A fifth of ten requests must earn two retries, whatever the last bit says.
        let earned = (counts.requests.used() as f64 * counts.budget.ratio.get() + 1e-9) as u64;
        let affordable = counts.retries.used() < counts.budget.reserve.get() + earned;
        if affordable {
            counts.retries.add(1);
        }
        affordable
    }

    /// The outermost layer whose breaker is open, and until when.
    pub fn open_breaker(&self, now: Time) -> Option<(usize, Time)> {
        let (layer, breaker) = self.breakers.iter().find(|(_, breaker)| breaker.is_open(now))?;
        Some((*layer, breaker.open_until()))
    }

    pub fn on_send(&mut self, now: Time) {
        self.breakers.iter_mut().for_each(|(_, breaker)| breaker.on_call(now));
    }

    pub fn on_end(&mut self, now: Time, response: &Response) {
        for (_, breaker) in &mut self.breakers {
            let failed = matches!(
                FailureKind::of(response.outcome),
                Some(FailureKind::Throttled | FailureKind::ServerError | FailureKind::NoReply)
            );
            breaker.on_result(
                now,
                failed.then_some(response.outcome),
                response.headers.retry_after,
            );
        }
    }
}
