//! Sends each part of a reply only when the latency model says that it is due, and notices a client
//! that leaves.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use futures_util::stream::unfold;
use throttlelab_front::ApiError;
use tokio::time::{Instant, sleep_until};

use super::Output;
use crate::http::{Mock, Observer};
use crate::service::Timing;
use crate::units::Time;
use crate::wire::Usage;

/// Tokens that are all due go out together, up to about this size.
const BATCH_BYTES: usize = 16 << 10;

/// One API's way of writing a completion.
pub trait CompletionWriter: Send + 'static {
    /// The body of a reply that is not streamed.
    fn whole(self) -> String;
    fn visible_tokens(&self) -> u64;
    fn open(&mut self, out: &mut String);
    fn token(&mut self, index: u64, out: &mut String);
    fn close(&mut self, out: &mut String);
    /// The whole of a stream that is refused after its HTTP 200.
    fn refuse(&mut self, error: &ApiError, out: &mut String);
}

pub enum StreamEnd {
    Complete,
    Refused(Box<ApiError>),
    /// The connection closes with the stream unfinished.
    Broken,
}

enum Next {
    Opening,
    Token(u64),
    End,
    Nothing,
}

struct Paced<E> {
    events: E,
    ending: StreamEnd,
    began: Instant,
    timing: Timing,
    next: Next,
    delivery: Delivery,
}

pub fn paced(
    events: impl CompletionWriter,
    ending: StreamEnd,
    began: Instant,
    timing: Timing,
    delivery: Delivery,
) -> Body {
    let stream = Paced { events, ending, began, timing, next: Next::Opening, delivery };
    Body::from_stream(unfold(Box::new(stream), async |mut stream| {
        Some((stream.next_batch().await?, stream))
    }))
}

impl<E: CompletionWriter> Paced<E> {
    fn next_due(&self) -> Option<Time> {
        match self.next {
            Next::Opening => Some(Time::ZERO),
            Next::Token(index) => Some(self.timing.first_token + self.timing.per_token * index),
            Next::End => Some(self.timing.done),
            Next::Nothing => None,
        }
    }

    async fn next_batch(&mut self) -> Option<io::Result<String>> {
        let due = self.next_due()?;
        if due > self.began.elapsed().into() {
            sleep_until(later(self.began, due)).await;
        }
        if self.breaks_next() {
            // The connection writes what it holds only when the body has nothing ready.
            tokio::task::yield_now().await;
            self.finish();
            return Some(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let now = due.max(self.began.elapsed().into());
        let is_all_due = self.timing.done <= now;
        let mut out = String::with_capacity(if is_all_due { BATCH_BYTES + 1024 } else { 512 });
        while self.next_due().is_some_and(|due| due <= now)
            && !self.breaks_next()
            && out.len() < BATCH_BYTES
        {
            self.write_next(&mut out);
        }
        Some(Ok(out))
    }

    fn breaks_next(&self) -> bool {
        matches!((&self.next, &self.ending), (Next::End, StreamEnd::Broken))
    }

    fn write_next(&mut self, out: &mut String) {
        let next_token = match (&self.next, &self.ending) {
            (Next::Opening, StreamEnd::Refused(error)) => {
                self.events.refuse(error, out);
                return self.finish();
            }
            (Next::Opening, _) => {
                self.events.open(out);
                0
            }
            (&Next::Token(index), _) => {
                self.events.token(index, out);
                index + 1
            }
            (Next::End | Next::Nothing, _) => {
                self.events.close(out);
                return self.finish();
            }
        };
        let has_more = next_token < self.events.visible_tokens();
        self.next = if has_more { Next::Token(next_token) } else { Next::End };
    }

    fn finish(&mut self) {
        self.next = Next::Nothing;
        self.delivery.finish();
    }
}

/// Generated text, before an API gives it a shape.
pub struct Completion {
    pub id: u64,
    pub created: u64,
    pub model_json: Arc<str>,
    pub output: Output,
    /// In each choice.
    pub visible_tokens: u64,
    pub choices: u64,
    pub is_cut: bool,
    pub usage: Usage,
}

/// An observer, the call's id, and the instant from which the observer's times count.
type Watcher = (Arc<dyn Observer>, u64, Instant);

/// A reply in progress. Dropping it unfinished means that the client has gone.
pub struct Delivery {
    mock: Mock,
    watcher: Option<Watcher>,
    finished: bool,
}

impl Delivery {
    pub fn begin(mock: Mock, watcher: Option<Watcher>) -> Self {
        mock.reply_began();
        Self { mock, watcher, finished: false }
    }

    pub fn finish(&mut self) {
        self.finished = true;
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        if let Some((observer, id, started)) = self.watcher.as_ref().filter(|_| !self.finished) {
            observer.disconnected(*id, started.elapsed().into());
        }
        self.mock.reply_ended(self.finished);
    }
}

/// A response whose headers are not due yet.
pub struct DelayedResponse {
    due: Option<Instant>,
    response: Response,
    delivery: Option<Delivery>,
}

impl DelayedResponse {
    pub fn at_once(response: Response) -> Self {
        Self { due: None, response, delivery: None }
    }

    pub fn after(
        from: Instant,
        wait: Time,
        response: Response,
        delivery: Option<Delivery>,
    ) -> Self {
        Self { due: (!wait.is_zero()).then(|| later(from, wait)), response, delivery }
    }

    pub async fn when_due(mut self) -> Response {
        if let Some(due) = self.due {
            sleep_until(due).await;
        }
        if let Some(delivery) = &mut self.delivery {
            delivery.finish();
        }
        self.response
    }
}

/// Capped, since not every system's clock reaches centuries ahead.
pub fn later(from: Instant, by: Time) -> Instant {
    from + by.min(Time::LONGEST).into()
}
