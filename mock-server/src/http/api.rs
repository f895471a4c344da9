//! Turns a model call into an attempt, so that HTTP meets the same service as virtual time does.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use axum::response::IntoResponse;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, Method};
use percent_encoding::percent_decode_str;
use throttlelab_front::key::accepted_key;
use throttlelab_front::{ApiError, Result};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::reply::{DelayedResponse, Delivery, DeploymentLabels, Exchange};
use super::request::{Call, Context, Directions, Unchecked, missing};
use super::response_id::ResponseIds;
use super::route::Route;
use super::script::Act;
use super::{Answer, Arrival, Mock, ScriptedFailure};
use crate::random::Seed;
use crate::service::{Attempt, Outcome, Reply};
use crate::units::Time;
use crate::wire::{Api, RateHeaders};

/// Keys are folded into this many consumers, which bounds a gateway's memory.
const CONSUMERS: u64 = 1 << 16;
const SDK_RETRY: HeaderName = HeaderName::from_static("x-stainless-retry-count");
const FOUNDRY_DEPLOYMENT: HeaderName = HeaderName::from_static("azureml-model-deployment");
const SPILL_TO: HeaderName = HeaderName::from_static("x-ms-spillover-deployment");

pub struct ModelEndpoint {
    pub mock: Mock,
    labels: Vec<DeploymentLabels>,
    api_key: Option<String>,
    any_name: bool,
    tool_calls: Option<u64>,
    started: Instant,
    calls: AtomicU64,
    /// Keeps the ids in replies from repeating between starts.
    id_seed: Seed,
}

impl ModelEndpoint {
    pub fn new(
        mock: Mock,
        api_key: Option<String>,
        any_name: bool,
        tool_calls: Option<u64>,
    ) -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            labels: mock.deployments().iter().map(DeploymentLabels::new).collect(),
            mock,
            api_key,
            any_name,
            tool_calls,
            started: Instant::now(),
            calls: AtomicU64::new(0),
            id_seed: Seed::new(since_epoch.as_nanos() as u64),
        }
    }

    /// Takes the request by value, so that its text is gone before the reply's wait begins.
    pub fn answer(&self, mut head: Parts, body: Bytes) -> DelayedResponse {
        let number = self.calls.fetch_add(1, Ordering::Relaxed);
        let arrived = Instant::now();
        let at = Time::from(arrived - self.started);
        let route = Route::of(&head.uri).filter(|_| head.method == Method::POST);
        let mut parsed = Unchecked::parse(&body);
        let in_path =
            route.and_then(|it| it.deployment).map(|it| percent_decode_str(it).decode_utf8_lossy());
        let name = in_path.or_else(|| parsed.as_mut().ok()?.0.model.take());
        let arrival = self.mock.is_watched().then(|| Arrival {
            id: number,
            at,
            head: &head,
            body: &body,
            deployment: name.as_deref(),
            fingerprint: xxh3_64(&body),
            api: route.map(|route| route.api),
            sdk_retry: text_of(&head.headers, SDK_RETRY).and_then(|count| count.parse().ok()),
        });
        let observed =
            self.mock.observer().zip(arrival).and_then(|(it, arrival)| it.arrived(&arrival));
        let from_script =
            route.filter(|_| observed.is_none()).and_then(|it| self.mock.script().take(it.api));
        let context = Context {
            body: &body,
            ids: ResponseIds(self.id_seed),
            tool_calls: self.tool_calls,
            scripted: match &from_script {
                Some(Act::Reply(reply)) => Some(reply),
                _ => None,
            },
        };
        let (route, call) = match self.read(route, name.as_deref(), &head.headers, parsed, &context)
        {
            Ok(valid) => valid,
            Err(error) => {
                from_script.into_iter().for_each(|act| self.mock.script().put_back(act));
                return self.turn_away(arrival, error);
            }
        };
        let scripted = observed.map(|it| Act::Fail(it, None)).or(from_script);
        let is_scripted = matches!(scripted, Some(Act::Fail(..)));
        let (reply, own_error) = self.reply_to(&call, scripted);
        let (id, attempt) = (self.id_seed.nth(number).get(), &call.attempt);
        let (labels, ids) = (&self.labels, ResponseIds(self.id_seed));
        let exchange = Exchange { id, ids, route, attempt, reply: &reply, labels, arrived };
        let error = own_error.or_else(|| exchange.error());
        if let Some(arrival) = &arrival {
            let answer = Answer {
                status: reply.status(),
                cause: reply.outcome.cause(),
                error_code: error.as_ref().map(|error| error.code),
                served: reply.outcome == Outcome::Served,
                is_scripted,
                retry_after: reply.headers.retry_after,
                retry_after_ms: reply.headers.retry_after_ms,
                done: at + reply.timing.done,
            };
            self.mock.tell_of(arrival, &answer);
        }
        let watcher = self.mock.observer().map(|observer| (observer.clone(), number, self.started));
        let delivery = Delivery::begin(self.mock.clone(), watcher);
        head.headers.clear();
        exchange.respond(call.wanted, error, delivery, head.headers)
    }

    fn read<'a>(
        &self,
        route: Option<Route<'a>>,
        name: Option<&str>,
        headers: &HeaderMap,
        body: Result<Unchecked>,
        context: &Context,
    ) -> Result<(Route<'a>, Call)> {
        let route = route.ok_or_else(ApiError::not_found)?;
        let key = accepted_key(headers, self.api_key.as_deref())?;
        let body = body?;
        let name = name
            .or_else(|| text_of(headers, FOUNDRY_DEPLOYMENT))
            .ok_or_else(|| missing("model"))?;
        let index = self.mock.index_of(name).or(self.any_name.then_some(0));
        let index = index.ok_or_else(ApiError::deployment_not_found)?;
        let directions = Directions::read(headers)?;
        let deployment = &self.mock.deployments()[index];

        if deployment.model.embedding_dimensions.is_some() && route.api != Api::Embeddings {
            return Err(ApiError::operation_not_supported(route.api, &deployment.model_name));
        }
        let mut call = body.into_call(route.api, index, deployment, &directions, context)?;
        call.attempt.spillover = text_of(headers, SPILL_TO).and_then(|to| self.mock.index_of(to));
        call.attempt.consumer =
            (directions.consumer.unwrap_or_else(|| xxh3_64(key)) % CONSUMERS) as usize;
        Ok((route, call))
    }

    /// With the error that a script words itself.
    fn reply_to(&self, call: &Call, scripted: Option<Act>) -> (Reply, Option<ApiError>) {
        if let Some(Act::Fail(failure, error)) = scripted {
            return (self.fail_by_script(&call.attempt, failure), error);
        }
        let reply = on_wall_clock(self.mock.send_prompt(call.attempt, &call.prefixes), &self.mock);
        if let Some(unused) = scripted.filter(|_| reply.outcome != Outcome::Served) {
            self.mock.script().put_back(unused);
        }
        (reply, None)
    }

    fn turn_away(&self, arrival: Option<Arrival>, error: ApiError) -> DelayedResponse {
        self.mock.count_invalid(&error);
        if let Some(arrival) = arrival {
            let (status, error_code) = (error.status, Some(error.code));
            self.mock.tell_of(
                &arrival,
                &Answer { status, error_code, done: arrival.at, ..Answer::default() },
            );
        }
        DelayedResponse::at_once(error.into_response())
    }

    fn fail_by_script(&self, attempt: &Attempt, failure: ScriptedFailure) -> Reply {
        let outcome = match failure.outcome {
            Outcome::ThrottledInStream(cause) if !attempt.stream => Outcome::Throttled(cause),
            Outcome::StreamBroken if attempt.stream => Outcome::StreamBroken,
            Outcome::PromptTooLong { .. } => {
                Outcome::PromptTooLong { limit: attempt.longest_input.saturating_sub(1) }
            }
            failed @ (Outcome::Throttled(_)
            | Outcome::ThrottledInStream(_)
            | Outcome::Rejected { .. }
            | Outcome::ServerError { .. }) => failed,
            _ => Outcome::ServerError { status: 500 },
        };
        let mut headers = RateHeaders::default();
        if let Some(hint) = failure.hint {
            headers.set_both_hints(hint);
        }
        let round_trip = self.mock.deployments()[attempt.deployment].latency.round_trip;
        let after = round_trip.scaled(1.0 / self.mock.speed());
        let reply = Reply::empty(outcome, attempt.deployment, headers, after);
        self.mock.count_scripted(&reply);
        reply
    }
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn on_wall_clock(mut reply: Reply, mock: &Mock) -> Reply {
    let speed = mock.speed();
    if speed != 1.0 {
        reply.headers = reply.headers.sped_up(speed);
        let timing = &mut reply.timing;
        for time in
            [&mut timing.headers, &mut timing.first_token, &mut timing.per_token, &mut timing.done]
        {
            *time = time.scaled(1.0 / speed);
        }
    }
    reply
}
