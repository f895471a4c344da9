//! Holding a reply until it is due, and noticing a client that leaves.

use std::sync::Arc;

use axum::response::Response;
use tokio::time::{Instant, sleep_until};

use crate::http::{Mock, Observer};
use crate::units::Time;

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
