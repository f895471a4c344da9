//! One send to a deployment. Its reply is held for as long as it could still be retried.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::{Bytes, BytesMut};
use http::header::CONTENT_TYPE;
use http::response::Parts;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use jiff::Timestamp;
use memchr::memmem;
use throttlelab_core::client::AttemptDeadlines;
use throttlelab_core::units::Time;
use throttlelab_core::wire::reply::{BodyEnd, ReplyReader};
use throttlelab_core::wire::sse::Decoder;
use throttlelab_core::wire::{
    Api, Cause, Evidence, Outcome, RateHeaders, Usage, limit_named_in, sse,
};
use tokio::time::timeout_at;

use crate::call::{Call, is_deployment_name};
use crate::directory::Deployment;
use crate::refusal;
use crate::resource::pass_on;
use crate::state::ProxyState;

/// A longer reply is passed on as it comes.
const MOST_HELD: usize = 1 << 20;
/// A refusal inside a stream comes at once. A model that is silent for longer is thinking.
const LONGEST_OPENING: Time = Time::from_secs(2);
const LONGEST_ERROR: usize = 64 << 10;

pub struct Reply {
    pub head: Parts,
    pub held: Bytes,
    /// `None` if the body was read to its end.
    pub rest: Option<reqwest::Body>,
}

/// What came of a send.
pub enum Sent {
    /// With what the caller is to get, if there is no further attempt.
    Ended(Outcome, Response),
    /// It must be passed on before its end is known.
    Begun(Reply),
}

pub struct Attempt {
    pub to: Arc<Deployment>,
    pub sent: Time,
    pub first_token: Option<Time>,
    pub status: Option<u16>,
    pub rates: RateHeaders,

    /// As the reply names it, if a recording wants it.
    pub model: Option<String>,
    named_limit: Option<Cause>,
    /// For a stream, while it can be decoded.
    decoder: Option<Decoder>,
    pub reader: ReplyReader,
}

impl Attempt {
    pub fn new(to: Arc<Deployment>, sent: Time) -> Self {
        Self {
            to,
            sent,
            first_token: None,
            status: None,
            rates: RateHeaders::default(),

            model: None,
            named_limit: None,
            decoder: None,
            reader: ReplyReader::default(),
        }
    }

    pub async fn send(
        &mut self,
        proxy: &ProxyState,
        request: reqwest::Request,
        call: &Call,
        deadlines: AttemptDeadlines,
    ) -> Sent {
        let without_reply = |outcome| Sent::Ended(outcome, refusal::no_reply(outcome));
        let response = match until(
            proxy,
            deadlines.headers_by,
            self.to.resource.client.execute(request),
        )
        .await
        {
            Some(Ok(response)) => response,
            Some(Err(error)) => {
                let (outcome, response) = refusal::failed_to_send(&error);
                return Sent::Ended(outcome, response);
            }
            None => return without_reply(Outcome::TimedOut { status: None }),
        };
        let (head, body) = http::Response::from(response).into_parts();
        self.read_head(&head);
        if self.to.resource.must_withhold(head.status) {
            return without_reply(Outcome::Rejected { status: head.status.as_u16() });
        }
        let mut reply = Reply { head, held: Bytes::new(), rest: Some(body) };
        let held = self.hold(proxy, &mut reply, deadlines).await;
        self.note_response_id(proxy, call, &reply.held);
        match held {
            Ok(()) if reply.rest.is_some() && !self.has_failed() => Sent::Begun(reply),
            Ok(()) => {
                Sent::Ended(self.outcome(call, &reply.held), pass_on(reply.head, reply.held.into()))
            }
            // A status stands, whatever becomes of its body.
            Err(_) if self.status != Some(200) => without_reply(self.outcome(call, &reply.held)),
            Err(outcome) => without_reply(outcome),
        }
    }

    fn note_response_id(&self, proxy: &ProxyState, call: &Call, reply: &[u8]) {
        if call.api == Api::Responses
            && proxy.directory.resources.len() > 1
            && let Some(id) = text_under(reply, r#""id""#)
            && let Some(resource) = proxy.directory.place_of(&self.to.resource)
        {
            proxy.response_homes.add(proxy.now(), id, resource);
        }
    }

    fn read_head(&mut self, head: &Parts) {
        self.status = Some(head.status.as_u16());
        self.rates = RateHeaders::read(&head.headers, Timestamp::now);

        let is_stream =
            head.headers.get(CONTENT_TYPE).is_some_and(|kind| sse::is_stream(kind.as_bytes()));
        self.decoder = (is_stream && head.status == 200).then(Decoder::default);
        if is_stream || head.status != 200 {
            self.named_limit = limit_named_in(&head.headers);
        }
    }

    /// Reads a whole reply, or a stream until it shows that it was admitted.
    async fn hold(
        &mut self,
        proxy: &ProxyState,
        reply: &mut Reply,
        deadlines: AttemptDeadlines,
    ) -> Result<(), Outcome> {
        let is_stream = self.decoder.is_some();
        let holds_until = match (is_stream, proxy.retries_streams) {
            (true, true) => proxy.now() + LONGEST_OPENING,
            (true, false) => return Ok(()),
            (false, _) => Time::NEVER,
        };
        while let Some(rest) = &mut reply.rest
            && reply.held.len() < MOST_HELD
            && (!self.reader.is_past_opening || self.has_failed())
        {
            let gives_up = deadlines.done_by.min(proxy.now() + deadlines.silence);
            let frame = match until(proxy, gives_up.min(holds_until), rest.frame()).await {
                None if gives_up <= holds_until => {
                    return Err(Outcome::TimedOut { status: self.status });
                }
                None => break,
                Some(Some(Err(_))) if !self.has_failed() => return Err(Outcome::StreamBroken),
                Some(frame) => frame.and_then(Result::ok),
            };
            if frame.is_none() || rest.is_end_stream() {
                reply.rest = None;
            }
            let Some(Ok(data)) = frame.map(|frame| frame.into_data()) else { continue };
            self.read(proxy, &data);
            append(&mut reply.held, data);
        }
        Ok(())
    }

    /// Takes note of a piece of the reply.
    pub fn read(&mut self, proxy: &ProxyState, data: &[u8]) {
        if proxy.recorder.is_some() && self.model.is_none() && self.status == Some(200) {
            self.model = text_under(data, r#""model""#)
                .filter(|it| is_deployment_name(it))
                .map(str::to_owned);
        }
        let Some(decoder) = &mut self.decoder else { return };
        if decoder.feed(data, |event| self.reader.event(event)).is_err() {
            self.decoder = None;
        }
        if self.first_token.is_none() && self.reader.content_events > 0 {
            self.first_token = Some(proxy.now());
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.reader.end, BodyEnd::Error(_))
    }

    /// Whether the stream has told of an error that is no refusal, which would only come again.
    pub fn is_final(&self, outcome: Outcome) -> bool {
        outcome == Outcome::StreamBroken && self.has_failed()
    }

    /// For a reply that has ended. `whole` is its body, if that was held and is no stream.
    pub fn outcome(&mut self, call: &Call, whole: &[u8]) -> Outcome {
        let status = self.status.unwrap_or(200);
        let is_stream = self.decoder.is_some();
        if let Some(decoder) = &mut self.decoder {
            _ = decoder.finish(|event| self.reader.event(event));
            self.reader.end_of_stream();
        } else if status == 200 && !whole.is_empty() {
            self.reader = ReplyReader::of_whole(whole);
        }
        let text = match &self.reader.end {
            BodyEnd::Error(text) => text.into(),
            _ if status >= 300 => String::from_utf8_lossy(&whole[..whole.len().min(LONGEST_ERROR)]),
            _ if is_stream && !self.reader.is_past_opening => return Outcome::StreamBroken,
            // What the caller makes of a reply that is strange to us is for the caller to say.
            BodyEnd::Incomplete if self.reader.content_events > 0 => return Outcome::StreamBroken,
            _ => return Outcome::Served,
        };
        let evidence = Evidence {
            status: self.status,
            named_limit: self.named_limit,
            rates: &self.rates,
            text: &text,
            configured_tpm: None,
            least_charge: Some(call.prompt_estimate),
        };
        Outcome::of_failure(status, evidence.cause())
    }

    /// What the reply says was used. A stream that does not say has about a token to each event.
    pub fn usage(&self, call: &Call, outcome: Outcome) -> Usage {
        let prompt_tokens = if outcome.was_admitted() { call.prompt_estimate } else { 0 };
        let counted =
            Usage { prompt_tokens, output_tokens: self.reader.content_events, ..Usage::default() };
        self.reader.usage.unwrap_or(counted)
    }
}

/// `None` if `at` comes first.
async fn until<T>(proxy: &ProxyState, at: Time, work: impl Future<Output = T>) -> Option<T> {
    match at {
        Time::NEVER => Some(work.await),
        _ => timeout_at(proxy.started + Duration::from(at), work).await.ok(),
    }
}

fn append(held: &mut Bytes, data: Bytes) {
    if held.is_empty() {
        *held = data;
    } else {
        let mut joined = BytesMut::from(std::mem::take(held));
        joined.extend_from_slice(&data);
        *held = joined.freeze();
    }
}

/// The first text in some JSON that stands under this key, which is given with its quotes.
fn text_under<'a>(json: &'a [u8], key: &str) -> Option<&'a str> {
    memmem::find_iter(json, key.as_bytes()).find_map(|at| {
        let value = json[at + key.len()..].trim_ascii_start().strip_prefix(b":")?;
        let value = value.trim_ascii_start().strip_prefix(b"\"")?;
        str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok().filter(|it| !it.is_empty())
    })
}
