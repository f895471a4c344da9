//! How a client retries, queues and routes. The three parts are independent, so any can be combined.

mod layer;
mod presets;
mod queue;
mod retry;
mod route;

pub use layer::{
    Backoff, FailureKind, HintHeaders, HintUse, Jitter, LongHint, MOST_LAYERS, Misread,
    RetryBudget, RetryLayer, Timed,
};
pub use presets::{DEFAULT_PRESET, PRESETS, Preset, PresetName};
pub use queue::{Aimd, Order, QueueSettings};
pub use retry::{LayerSettings, RetrySetting};
pub use route::{RoutePick, RouteSetting, RouteSettings};

use crate::problem::Problem;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// Outermost first, and at most [`MOST_LAYERS`].
    pub retry: Vec<RetryLayer>,
    pub queue: QueueSettings,
    pub route: Option<RouteSettings>,
}

impl Policy {
    /// Whether it has no queue and no route. Such a client reads no header but a refusal's hints.
    pub fn only_retries(&self) -> bool {
        self.route.is_none() && self.queue == QueueSettings::default()
    }

    /// Whether it sends each request once and at once, as if it were not there.
    pub fn is_passive(&self) -> bool {
        self.only_retries() && self.retry.iter().all(|layer| layer.retries.get() == 0)
    }

    /// Checks the parts, and takes what they leave out from `preset`.
    pub fn new(
        preset: Option<PresetName>,
        retry: Option<&RetrySetting>,
        queue: QueueSettings,
        route: Option<RouteSettings>,
    ) -> Result<Self, Problem> {
        let retry = match retry {
            Some(retry) => retry.resolve(preset).map_err(|problem| problem.under(&["retry"]))?,
            None => preset.iter().map(|name| name.preset().retry).collect(),
        };
        let queue = queue.over(preset.map(|name| (name.preset().queue)()).unwrap_or_default());
        queue.check().map_err(|problem| problem.under(&["queue"]))?;
        Ok(Self { retry, queue, route })
    }
}
