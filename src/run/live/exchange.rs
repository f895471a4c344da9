//! One attempt over HTTP. Every way that it can end becomes an outcome, so that none is lost.

use std::pin::pin;
use std::time::{Duration, Instant};

use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use reqwest::Response;
use throttlelab_core::problem::root_cause;
use throttlelab_core::wire::reply::{BodyEnd, ReplyReader};
use throttlelab_core::wire::sse::{Decoder, is_stream};
use throttlelab_core::wire::{Cause, Evidence, Outcome, RateHeaders, limit_named_in};
use throttlelab_mock::service::{Attempt, Capacity};
use tokio::time::{sleep_until, timeout};

use super::echo::ServerText;
use super::request::RequestTemplate;
use super::response::{Bill, LiveResponse};
use super::sender::Sender;

/// 2,048 embeddings of 3,072 numbers take about 130 MiB.
const LARGEST_REPLY: usize = 256 << 20;
const LARGEST_ERROR: usize = 64 << 10;
/// After a stream's last event, its end is awaited this long so that the connection can be reused.
const CLOSING_TIME: Duration = Duration::from_millis(250);
/// EMFILE and ENFILE, and Windows' WSAEMFILE.
const TOO_MANY_FILES: [i32; 3] = [24, 23, 10024];

/// How long to wait, counted from the send.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub headers: Duration,
    pub whole: Duration,
    /// For each further piece of a stream.
    pub silence: Duration,
}

impl Sender {
    pub async fn send(
        &self,
        template: &RequestTemplate,
        id: u64,
        attempt: &Attempt,
        timeouts: Timeouts,
    ) -> LiveResponse {
        let (sent, as_sent) = (Instant::now(), template.as_sent(id, attempt));
        let mut exchange = PartialResponse {
            target: self,
            estimate: as_sent.prompt_estimate,
            silence: timeouts.silence,
            reader: ReplyReader::default(),
            status: None,
            closed_at: None,
            response: LiveResponse {
                outcome: Outcome::Unfinished,
                out_of_sockets: false,
                rates: RateHeaders::default(),

                sent,
                first_token: None,
                done: sent,
                bill: Bill::default(),
                content_events: 0,
                is_foreign: false,
                detail: ServerText::default(),
            },
        };
        let after = |wait: Duration| (sent + wait).into();
        let mut timer = pin!(sleep_until(after(timeouts.headers.min(timeouts.whole))));
        let response = tokio::select! { biased;
            response = self.client.execute(self.request(template, id, attempt)) => {
                response.map_err(|error| exchange.failure(&error))
            }
            () = &mut timer => Err(Outcome::TimedOut { status: None }),
        };
        let (Ok(outcome) | Err(outcome)) = match response {
            Ok(response) => {
                if timeouts.whole > timeouts.headers {
                    timer.as_mut().reset(after(timeouts.whole));
                }
                tokio::select! { biased;
                    outcome = exchange.run(response) => outcome,
                    () = timer => exchange.ending(Err(Outcome::TimedOut { status: exchange.status })),
                }
            }
            Err(outcome) => Err(outcome),
        };
        let content_events = exchange.reader.content_events;
        let done = exchange.closed_at.unwrap_or_else(Instant::now);
        let mut response = LiveResponse { outcome, done, content_events, ..exchange.response };
        response.bill = Bill::of(&as_sent, &response, &exchange.reader);
        response
    }
}

/// Holds what is known so far, which outlives a time-out.
struct PartialResponse<'a> {
    target: &'a Sender,
    estimate: u64,
    silence: Duration,
    reader: ReplyReader,
    status: Option<u16>,
    /// When a stream said that it was over.
    closed_at: Option<Instant>,
    response: LiveResponse,
}

impl PartialResponse<'_> {
    async fn run(&mut self, mut http: Response) -> Result<Outcome, Outcome> {
        let status = http.status().as_u16();
        self.status = Some(status);
        self.response.rates = RateHeaders::read(http.headers(), Timestamp::now);

        if status != 200 {
            // The status stands, whatever becomes of the body.
            let mut body = Vec::new();
            _ = self.read_whole(&mut http, &mut body, LARGEST_ERROR).await;
            self.response.detail = String::from_utf8_lossy(&body).into_owned().into();
            return Ok(Outcome::of_failure(status, self.cause(&http)));
        }
        let mut read = Ok(());
        if http.headers().get(CONTENT_TYPE).is_some_and(|kind| is_stream(kind.as_bytes())) {
            read = self.read_events(&mut http).await;
            self.reader.end_of_stream();
        } else {
            let mut body = Vec::new();
            self.read_whole(&mut http, &mut body, LARGEST_REPLY).await?;
            self.reader = ReplyReader::of_whole(&body);
            if self.reader.end == BodyEnd::Incomplete {
                self.response.is_foreign = true;
                body.truncate(LARGEST_ERROR);
                self.response.detail = String::from_utf8_lossy(&body).into_owned().into();
            }
        }
        if let BodyEnd::Error(error) = &mut self.reader.end {
            self.response.detail = std::mem::take(error).into();
            return Ok(Outcome::of_failure(status, self.cause(&http)));
        }
        self.ending(read)
    }

    /// Once a stream has closed itself, what becomes of its connection does not matter.
    fn ending(&self, read: Result<(), Outcome>) -> Result<Outcome, Outcome> {
        match self.reader.end {
            BodyEnd::Complete if self.reader.is_closed => Ok(Outcome::Served),
            BodyEnd::Complete => read.map(|()| Outcome::Served),
            _ => read.map(|()| Outcome::StreamBroken),
        }
    }

    async fn read_whole(
        &mut self,
        http: &mut Response,
        body: &mut Vec<u8>,
        limit: usize,
    ) -> Result<(), Outcome> {
        while let Some(chunk) = http.chunk().await.map_err(|error| self.failure(&error))? {
            if body.len() + chunk.len() > limit {
                return Err(Outcome::StreamBroken);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(())
    }

    async fn read_events(&mut self, http: &mut Response) -> Result<(), Outcome> {
        let (mut decoder, mut size) = (Decoder::default(), 0);
        loop {
            let silence = self.closed_at.map_or(self.silence, |_| CLOSING_TIME);
            let read = timeout(silence, http.chunk())
                .await
                .or(Err(Outcome::TimedOut { status: self.status }))?;
            let Some(chunk) = read.map_err(|error| self.failure(&error))? else { break };
            size += chunk.len();
            let arrived = self.response.first_token.is_none().then(Instant::now);
            if decoder.feed(&chunk, |data| self.reader.event(data)).is_err() || size > LARGEST_REPLY
            {
                return Err(Outcome::StreamBroken);
            }
            if self.reader.is_closed {
                self.closed_at.get_or_insert_with(Instant::now);
            }
            if self.reader.content_events > 0 {
                self.response.first_token = self.response.first_token.or(arrived);
            }
        }
        decoder.finish(|data| self.reader.event(data)).map_err(|_| Outcome::StreamBroken)
    }

    fn failure(&mut self, error: &reqwest::Error) -> Outcome {
        let cause = root_cause(error);
        self.response.detail = cause.to_string().into();
        let code = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::raw_os_error);
        self.response.out_of_sockets = code.is_some_and(|code| TOO_MANY_FILES.contains(&code));
        match self.status {
            Some(_) => Outcome::StreamBroken,
            None if error.is_connect() || self.response.out_of_sockets => Outcome::Unreachable,
            None => Outcome::Dropped,
        }
    }

    fn cause(&self, http: &Response) -> Option<Cause> {
        let configured_tpm = match &self.target.address.deployment.capacity {
            // After a spill the limit in the headers is another deployment's.
            Capacity::Standard(standard) if !self.response.rates.spilled => {
                Some(standard.tpm.get())
            }
            _ => None,
        };
        self.response.detail.inspect(|text| {
            Evidence {
                status: self.status,
                named_limit: limit_named_in(http.headers()),
                rates: &self.response.rates,
                text,
                configured_tpm,
                least_charge: Some(self.estimate),
            }
            .cause()
        })
    }
}
