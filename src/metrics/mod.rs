//! From attempts and requests to histograms, time series and a summary.
//!
//! [`Metrics`] keeps counts and histograms, which merge exactly. [`Summary`] holds the figures
//! derived from them, which do not.

mod errors;
mod event;
mod figure;
mod histogram;
mod record;
mod recorder;
mod summary;
mod tally;
mod timeline;

pub use errors::{ErrorCount, ErrorLog};
pub use event::{AttemptEnd, Fate, Observation, RequestEnd, TaskEnd};
pub use figure::{Amount, Entry, FigureGroup, FigureKind, Mean, Sampled};
pub use histogram::{Durations, LONGEST_LIST};
use indexmap::IndexMap;
pub use record::{AttemptRecord, RecordWriter, RecordedEnding};
pub use recorder::{Recorder, RunObserver};
use serde::{Deserialize, Serialize};
pub use summary::{AuditFigures, DeploymentFigures, Figures, SizeClass, Summary};
pub use tally::{Counts, MOST_ATTEMPTS_SHOWN, Tally, add_at, ratio};
use throttlelab_core::units::Time;
use throttlelab_mock::catalog::{HOURS_PER_MONTH, Model, Surcharged};
use throttlelab_mock::service::{Capacity, DeploymentSettings};
pub use timeline::{Bin, LimiterBin, MOST_BINS, PEAK_SPANS, Peak, Timeline, deepest_queue};

/// Everything measured for one strategy in one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    /// How long the load was scheduled to last. Reserved capacity is paid for over this time.
    pub length: Time,
    pub workloads: IndexMap<String, Tally>,
    pub deployments: IndexMap<String, DeploymentMetrics>,
    pub timeline: Timeline,
    /// The most that arrived within each of [`PEAK_SPANS`].
    pub peaks: [Peak; 3],
    /// How long after it was due each attempt was sent. Empty in virtual time.
    pub generator_lag: Durations,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeploymentMetrics {
    pub billing: Billing,
    /// Attempts that it answered, and requests whose last attempt it answered.
    pub tally: Tally,
    /// Of the tally's billed tokens.
    #[serde(default)]
    pub surcharged: Surcharged,
    /// Of the workloads that name it.
    pub peaks: [Peak; 3],
}

/// How a deployment is paid for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Billing {
    ByToken(Box<Model>),
    /// At the monthly reservation's price, if that is known.
    Reserved {
        usd_per_hour: Option<f64>,
    },
    #[default]
    Free,
}

impl Billing {
    pub fn of(deployment: &DeploymentSettings) -> Self {
        match &deployment.capacity {
            Capacity::Provisioned(provisioned) => {
                let (price, ptu) = (deployment.model.ptu_month_price, provisioned.ptu.get() as f64);
                Self::Reserved { usd_per_hour: price.map(|usd| usd.get() * ptu / HOURS_PER_MONTH) }
            }
            Capacity::Standard(_) | Capacity::Unlimited => {
                Self::ByToken(Box::new(deployment.model.clone()))
            }
            Capacity::Gateway(_) => Self::Free,
        }
    }
}

impl DeploymentMetrics {
    /// USD over `length`; `None` when a price that it needs is not known.
    pub fn cost(&self, length: Time) -> Option<f64> {
        match &self.billing {
            Billing::ByToken(model) if self.tally.billed.total_tokens() > 0 => {
                model.total_cost(self.tally.billed, self.surcharged)
            }
            Billing::Reserved { usd_per_hour } => {
                Some((*usd_per_hour)? * length.as_secs_f64() / 3600.0)
            }
            Billing::ByToken(_) | Billing::Free => Some(0.0),
        }
    }
}

impl Metrics {
    /// All workloads together.
    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.workloads.values().for_each(|tally| total.merge(tally));
        total
    }

    /// USD; `None` when a price that it needs is not known.
    pub fn cost(&self) -> Option<f64> {
        self.deployments.values().map(|deployment| deployment.cost(self.length)).sum()
    }

    /// Adds a run that went on at the same time, such as another shard. Peaks are added too, so
    /// they become upper bounds.
    pub fn merge(&mut self, other: &Self) {
        self.length = self.length.max(other.length);
        for (name, tally) in &other.workloads {
            self.workloads.entry(name.clone()).or_default().merge(tally);
        }
        for (name, theirs) in &other.deployments {
            let ours = self.deployments.entry(name.clone()).or_default();
            ours.billing = theirs.billing.clone();
            ours.tally.merge(&theirs.tally);
            ours.surcharged += theirs.surcharged;
            ours.peaks = std::array::from_fn(|span| ours.peaks[span] + theirs.peaks[span]);
        }
        self.timeline.merge(&other.timeline);
        self.peaks = std::array::from_fn(|span| self.peaks[span] + other.peaks[span]);
        self.generator_lag.merge(&other.generator_lag);
    }
}
