//! The service's decision, as the bytes that Azure would send and when it would send them.

#[macro_use]
mod text;

mod chat;
mod delivery;
mod embeddings;
mod responses;

use std::sync::Arc;
use std::time::SystemTime;

use axum::body::Body;
use chat::ChatWriter;
use delivery::{Completion, CompletionWriter, StreamEnd};
pub use delivery::{DelayedResponse, Delivery};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use responses::ResponsesWriter;
use throttlelab_front::{ApiError, JSON, headers, response};
use tokio::time::Instant;

use super::output::Output;
use super::request::Wanted;
use super::response_id::{History, ResponseIds};
use super::route::Route;
use crate::http::refusal::{REGION, Refusal, RefusedBy};
use crate::service::{Attempt, Capacity, DeploymentSettings, Outcome, Profile, Reply};
use crate::wire::Api;

const EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream; charset=utf-8");

/// What a deployment says about itself, worked out once.
pub struct DeploymentLabels {
    name: String,
    model: String,
    name_header: HeaderValue,
    /// As a JSON string, with its quotes.
    model_json: Arc<str>,
    refused_by: RefusedBy,
}

impl DeploymentLabels {
    pub fn new(settings: &DeploymentSettings) -> Self {
        Self {
            name: settings.name.clone(),
            model: settings.model_name.clone(),
            name_header: HeaderValue::try_from(settings.name.escape_default().to_string())
                .expect("escaped text is visible ASCII"),
            model_json: serde_json::Value::from(&*settings.model_name).to_string().into(),
            refused_by: match &settings.capacity {
                Capacity::Standard(standard) => {
                    RefusedBy::Standard(standard.limiter.unwrap_or_default())
                }
                Capacity::Gateway(_) => RefusedBy::Gateway,
                _ => RefusedBy::Standard(Profile::default()),
            },
        }
    }
}

/// A call and the service's reply to it, whose times are on the wall clock.
pub struct Exchange<'a> {
    pub id: u64,
    pub ids: ResponseIds,
    pub route: Route<'a>,
    pub attempt: &'a Attempt,
    pub reply: &'a Reply,
    pub labels: &'a [DeploymentLabels],
    pub arrived: Instant,
}

impl Exchange<'_> {
    fn labels(&self) -> &DeploymentLabels {
        &self.labels[self.reply.deployment]
    }

    pub fn error(&self) -> Option<ApiError> {
        let labels = self.labels();
        let refusal = |cause| Refusal {
            cause,
            refused_by: self.reply.limiter.map_or(labels.refused_by, RefusedBy::Standard),
            model: &labels.model,
            deployment: &labels.name,
            api: self.route.api,
            api_version: self.route.api_version,
            retry_after: self.reply.headers.retry_after,
        };
        Some(match self.reply.outcome {
            Outcome::Served | Outcome::StreamBroken => return None,
            Outcome::Throttled(cause) => refusal(cause).error(),
            Outcome::ThrottledInStream(cause) => refusal(cause).error_in_stream(),
            Outcome::PromptTooLong { limit } => {
                ApiError::prompt_too_long(self.route.api, limit, self.attempt.longest_input)
            }
            Outcome::InputsTooLong { limit } => {
                ApiError::inputs_too_long(limit, self.attempt.prompt_tokens)
            }
            Outcome::CapTooLarge { limit } => {
                ApiError::cap_too_large(self.route.api, limit, self.attempt.cap.unwrap_or(0))
            }
            _ => ApiError::server_error(self.reply.status()),
        })
    }

    /// `headers` is an empty map whose memory is reused.
    pub fn respond(
        &self,
        wanted: Wanted,
        error: Option<ApiError>,
        delivery: Delivery,
        mut headers: HeaderMap,
    ) -> DelayedResponse {
        let status = self.reply.status();
        let (body, delivery) = match (wanted, error) {
            (_, Some(error)) if status != 200 => (error.write(&mut headers), Some(delivery)),
            (Wanted::Vectors { seeds, dimensions, encoding }, _) => {
                let model = &self.labels().model_json;
                let body = embeddings::body(seeds, dimensions, encoding, model, self.reply.usage);
                (body, Some(delivery))
            }
            (Wanted::Text { output, choices, include_usage, history }, error) => {
                let completion = self.completion(output, choices);
                match self.route.api {
                    Api::Responses => {
                        let with_reply = |it: History| History {
                            tokens: it.tokens + completion.visible_tokens,
                            ..it
                        };
                        let id = self.ids.write(self.id, history.map(with_reply));
                        self.text(ResponsesWriter::new(completion, id), error, delivery)
                    }
                    api => {
                        self.text(ChatWriter::new(completion, api, include_usage), error, delivery)
                    }
                }
            }
        };
        headers.insert(CONTENT_TYPE, if delivery.is_some() { JSON } else { EVENT_STREAM });
        self.write_headers(&mut headers);
        let response = response(status, headers, body);
        DelayedResponse::after(self.arrived, self.reply.timing.headers, response, delivery)
    }

    fn completion(&self, output: Output, choices: u64) -> Completion {
        let usage = self.reply.usage;
        Completion {
            id: self.id,
            created: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            model_json: self.labels().model_json.clone(),
            output,
            visible_tokens: (usage.output_tokens - usage.reasoning_tokens) / self.attempt.choices,
            choices,
            is_cut: self.attempt.was_cut_at(usage.output_tokens),
            usage,
        }
    }

    /// A stream takes the delivery with it.
    fn text(
        &self,
        events: impl CompletionWriter,
        error: Option<ApiError>,
        delivery: Delivery,
    ) -> (Body, Option<Delivery>) {
        if !self.attempt.stream {
            return (events.whole().into(), Some(delivery));
        }
        let ending = match error {
            Some(error) => StreamEnd::Refused(Box::new(error)),
            None if self.reply.outcome == Outcome::StreamBroken => StreamEnd::Broken,
            None => StreamEnd::Complete,
        };
        let body = delivery::paced(events, ending, self.arrived, self.reply.timing, delivery);
        (body, None)
    }

    fn write_headers(&self, map: &mut HeaderMap) {
        macro_rules! set {
            ($name:literal, $value:expr) => {
                map.insert(const { HeaderName::from_static($name) }, $value)
            };
        }
        let reply = self.reply;
        headers::write(&reply.headers, map);
        if reply.headers_read_minus_one {
            headers::write_unknown(map);
        }
        let mut request_id = String::with_capacity(36);
        let twelve_digits = 100_000_000_000 + self.id % 900_000_000_000;
        append!(&mut request_id, "00000000-0000-4000-8000-", twelve_digits);
        set!("apim-request-id", request_id.try_into().expect("digits and dashes"));
        set!("x-ms-region", const { HeaderValue::from_static(REGION) });
        set!("x-ms-deployment-name", self.labels().name_header.clone());
        if reply.headers.tokens.renewal_period.is_some() {
            set!("x-ratelimit-key", self.labels().name_header.clone());
            set!("x-ratelimit-abusepenalty-active", const { HeaderValue::from_static("False") });
        }
        if let Some(spill) = reply.spill {
            set!("x-ms-spillover-from-deployment", self.labels[spill.from].name_header.clone());
            set!("x-ms-spillover-error", spill.status.into());
        }
    }
}
