//! Keeps each seed's figures beside the pooled ones, since intervals need them apart.

use super::result::mean_interval;
use super::{Interval, Measures};
use crate::metrics::{Mean, Metrics, Summary};

#[derive(Clone, Debug, Default)]
pub struct Runs {
    /// In order of seed.
    samples: Vec<Measures<f64>>,
    pooled: Metrics,
    deepest_queue: u64,
}

impl From<Metrics> for Runs {
    fn from(metrics: Metrics) -> Self {
        let total = metrics.total();

        let sample = Measures {
            on_time: total.on_time_share(),
            throttled: Some(total.throttled_by.total() as f64),
            amplification: total.amplification(),
            latency_p50_ms: total.latency.quantile_ms(0.5),
            latency_p95_ms: total.latency.quantile_ms(0.95),
            prompt_tokens_served: Some(total.counts.prompt_tokens_served as f64),
            cost_usd: metrics.cost(),
        };
        let deepest_queue = metrics.timeline.deepest_queue();
        Self { samples: vec![sample], deepest_queue, pooled: metrics }
    }
}

impl Runs {
    /// These runs, then `later` ones.
    pub fn then(mut self, later: Self) -> Self {
        if self.samples.is_empty() {
            return later;
        }
        self.samples.extend(later.samples);
        self.pooled.merge(&later.pooled);
        self.deepest_queue = self.deepest_queue.max(later.deepest_queue);
        self
    }

    pub(super) fn intervals(&self) -> Measures<Interval> {
        each_measure(|sample_of| self.samples.iter().filter_map(sample_of).collect())
    }

    /// Differences are taken seed by seed, which cancels what the seed did to both.
    pub(super) fn minus(&self, other: &Self) -> Measures<Interval> {
        let pairs = || self.samples.iter().zip(&other.samples);
        each_measure(|of| {
            pairs().filter_map(|(ours, theirs)| Some(of(ours)? - of(theirs)?)).collect()
        })
    }

    pub(super) fn summary(&self) -> Summary<Mean> {
        let runs = self.samples.len().max(1) as u64;
        // Reserved capacity is paid for in every run.
        let pooled = Metrics { length: self.pooled.length * runs, ..self.pooled.clone() };
        Summary { max_queue_depth: self.deepest_queue, ..Summary::per_run(&pooled, runs) }
    }
}

type Sample = fn(&Measures<f64>) -> Option<f64>;

fn each_measure(samples: impl Fn(Sample) -> Vec<f64>) -> Measures<Interval> {
    let interval = |sample_of: Sample| mean_interval(&samples(sample_of));
    Measures {
        on_time: interval(|sample| sample.on_time),
        throttled: interval(|sample| sample.throttled),
        amplification: interval(|sample| sample.amplification),
        latency_p50_ms: interval(|sample| sample.latency_p50_ms),
        latency_p95_ms: interval(|sample| sample.latency_p95_ms),
        prompt_tokens_served: interval(|sample| sample.prompt_tokens_served),
        cost_usd: interval(|sample| sample.cost_usd),
    }
}
