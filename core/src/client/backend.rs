//! What a client has learned about when one deployment will take a request.

use super::adaptive::{CompetingLoad, LimiterModel};
use super::request::{ChargeEstimate, Response};
use crate::policy::QueueSettings;
use crate::units::Time;

/// A shared pause after a 429 that carries no hint.
const UNHINTED_PAUSE: Time = Time::SECOND;

#[derive(Clone, Debug)]
pub(super) struct Backend {
    pauses: bool,
    paused_until: Time,
    pub model: Option<Box<LimiterModel>>,
}

impl Backend {
    pub fn new(settings: &QueueSettings, spills: bool) -> Self {
        let adapts = settings.adaptive == Some(true);
        let learns = adapts || settings.follow_headers == Some(true);
        Self {
            pauses: settings.pause.unwrap_or(spills && !adapts),
            paused_until: Time::ZERO,
            model: learns.then(|| Box::new(LimiterModel::new(adapts))),
        }
    }

    /// When to send, or to ask again. `None`: the deployment can never take it.
    pub fn ready_at(
        &mut self,
        now: Time,
        estimate: ChargeEstimate,
        competing: CompetingLoad,
    ) -> Option<Time> {
        let learned = self
            .model
            .as_mut()
            .map_or(Some(now), |model| model.ready_at(now, estimate, competing))?;
        Some(learned.max(self.paused_until))
    }

    /// Returns whether the response shows that no retry here can succeed.
    pub fn on_end(&mut self, now: Time, attempt: usize, response: &Response) -> bool {
        if self.pauses && response.outcome.cause().is_some() {
            let hint = response.headers.hint().filter(|hint| !hint.is_zero());
            self.paused_until = self.paused_until.max(now + hint.unwrap_or(UNHINTED_PAUSE));
        }
        self.model.as_mut().is_some_and(|model| model.on_end(now, attempt, response))
    }
}
