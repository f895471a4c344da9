//! A model call from its arrival to its end. It is counted and recorded when it is dropped, so that
//! happens exactly once, even if its caller leaves.

use std::sync::Arc;

use http::HeaderMap;
use jiff::Timestamp;
use throttlelab_core::client::Response;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Outcome;
use xxhash_rust::xxh3::xxh3_64;

use crate::attempt::Attempt;
use crate::call::Call;
use crate::counts::Ending;
use crate::directory::{Deployment, Destination, Seen};
use crate::record::{AttemptRecord, RequestRecord};
use crate::shaper::Turn;
use crate::state::ProxyState;
use crate::terms::Terms;

/// The weight of each new stream in how long streams take.
const SMOOTHING: f64 = 1.0 / 8.0;

pub struct Request {
    pub proxy: Arc<ProxyState>,
    pub destination: Arc<Destination>,
    pub call: Call,
    pub arrival: Time,
    pub attempts: u32,
    /// The one under way.
    pub attempt: Option<Attempt>,
    pub turn: Option<Turn>,
    pub ending: Ending,
    /// With the hash of the body.
    record: Option<Box<(RequestRecord, u64)>>,
}

/// To the microsecond.
fn millis(time: Time) -> f64 {
    time.as_micros() as f64 / 1e3
}

fn name_if_real(deployment: &Deployment) -> Option<String> {
    deployment.seen.lock().is_real.then(|| deployment.name.clone())
}

impl Request {
    pub fn arrive(
        proxy: Arc<ProxyState>,
        destination: Arc<Destination>,
        call: Call,
        terms: Terms,
        (headers, body): (&HeaderMap, &[u8]),
    ) -> Self {
        let arrival = proxy.now();
        let record = proxy.recorder.as_ref().map(|recorder| {
            let body = xxh3_64(body) ^ xxh3_64(destination.home.name.as_bytes());
            let record = RequestRecord {
                timestamp: Timestamp::now(),
                deployment: None,
                api: call.api,
                ending: Ending::Cancelled,
                is_retry: recorder.is_retry(arrival, headers, body),
                prompt_estimate: call.prompt_estimate,
                prompt_tokens: call.prompt_estimate,
                is_estimated: true,
                cached_tokens: None,
                output_tokens: None,
                max_tokens: call.cap,
                n: call.choices,
                stream: call.stream,
                priority: terms.priority,
                deadline_ms: millis(terms.deadline),
                latency_ms: 0.0,
                attempts: Vec::new(),
            };
            Box::new((record, body))
        });
        {
            let counts = &mut destination.home.seen.lock().counts;
            (counts.requests, counts.queued) = (counts.requests + 1, counts.queued + 1);
        }
        let ending = Ending::Cancelled;
        Self {
            proxy,
            destination,
            call,
            arrival,
            attempts: 0,
            attempt: None,
            turn: None,
            ending,
            record,
        }
    }

    pub fn begin_attempt(&mut self, to: Arc<Deployment>) -> &mut Attempt {
        let counts = &mut self.destination.home.seen.lock().counts;
        (counts.queued, counts.in_flight) = (counts.queued - 1, counts.in_flight + 1);
        self.attempts += 1;
        self.attempt.insert(Attempt::new(to, self.proxy.now()))
    }

    /// The attempt under way is the last, whatever becomes of it.
    pub fn commit(&self) {
        let (Some(turn), Some(attempt)) = (&self.turn, &self.attempt) else { return };
        turn.shaper.with(|clients, now| {
            clients.commit(turn.key);
            if attempt.status == Some(200) {
                clients.on_headers(now, turn.key, &attempt.rates);
            }
        });
        attempt.to.seen.lock().is_real |= attempt.status == Some(200);
    }

    /// The client then says whether there is to be another.
    pub fn end_attempt(&mut self, outcome: Outcome) {
        let Some(attempt) = self.attempt.take() else { return };
        let (usage, headers) = (attempt.usage(&self.call, outcome), &attempt.rates);
        if let Some(turn) = self.turn.as_ref().filter(|_| outcome != Outcome::Unfinished) {
            turn.shaper.with(|clients, now| {
                if attempt.is_final(outcome) {
                    clients.commit(turn.key);
                }
                clients.on_end(now, turn.key, &Response { outcome, headers, usage });
            });
        }
        {
            let mut seen = attempt.to.seen.lock();
            seen.counts.count_attempt(outcome, usage);
            seen.is_real |= !matches!(outcome.status(), Some(300..=399 | 401 | 403 | 404));
            if headers.tokens.remaining.is_some() || headers.utilization.is_some() {
                seen.headers = *headers;
            }
        }
        {
            let Seen { counts, streaming_time, .. } = &mut *self.destination.home.seen.lock();
            (counts.queued, counts.in_flight) = (counts.queued + 1, counts.in_flight - 1);
            if let Some(first_token) = attempt.first_token.filter(|_| outcome == Outcome::Served) {
                *streaming_time = streaming_time.scaled(1.0 - SMOOTHING)
                    + (self.proxy.now() - first_token).scaled(SMOOTHING);
            }
        }
        self.record_attempt(attempt, outcome);
    }

    fn record_attempt(&mut self, attempt: Attempt, outcome: Outcome) {
        let Some((record, _)) = self.record.as_deref_mut() else { return };
        let since_arrival = |time: Time| millis(time - self.arrival);
        let (stated, events) = (attempt.reader.usage, attempt.reader.content_events);
        record.prompt_tokens = stated.map_or(record.prompt_estimate, |usage| usage.prompt_tokens);
        record.is_estimated = stated.is_none();
        record.cached_tokens = stated.map(|usage| usage.cached_tokens.min(usage.prompt_tokens));
        let counted = (events > 0 && outcome == Outcome::Served).then_some(events);
        record.output_tokens = stated.map(|usage| usage.output_tokens).or(counted);
        record.attempts.push(AttemptRecord {
            deployment: name_if_real(&attempt.to),
            model: attempt.model,
            sent_ms: since_arrival(attempt.sent),
            first_token_ms: attempt.first_token.map(since_arrival),
            done_ms: since_arrival(self.proxy.now()),
            status: outcome.status(),
            cause: outcome.cause(),
            spilled: attempt.rates.spilled,
            headers: (&attempt.rates).into(),
        });
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.end_attempt(Outcome::Unfinished);
        {
            let counts = &mut self.destination.home.seen.lock().counts;
            counts.queued -= 1;
            *counts.ended(self.ending) += 1;
        }
        if let (Some(recorder), Some(record)) = (&self.proxy.recorder, self.record.take()) {
            let (now, (record, body)) = (self.proxy.now(), *record);
            let (deployment, latency_ms) =
                (name_if_real(&self.destination.home), millis(now - self.arrival));
            recorder.add(
                now,
                RequestRecord { deployment, ending: self.ending, latency_ms, ..record },
                body,
            );
        }
    }
}
