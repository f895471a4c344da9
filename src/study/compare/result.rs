//! What `compare` found, kept whole so that its report can be made again without a run.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use throttlelab_mock::service::Profile;

use super::Setup;
use crate::metrics::{ErrorLog, Mean, Metrics, Summary};
use crate::scenario::Check;

/// The figures that strategies are compared on. Each is null where it has no samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures<T> {
    pub on_time: Option<T>,
    pub throttled: Option<T>,
    pub amplification: Option<T>,
    pub latency_p50_ms: Option<T>,
    pub latency_p95_ms: Option<T>,
    pub prompt_tokens_served: Option<T>,
    pub cost_usd: Option<T>,
}

/// One strategy under one variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    pub summary: Summary<Mean>,
    pub intervals: Measures<Interval>,
    /// This strategy minus the first, seed by seed.
    pub versus_first: Measures<Interval>,
    /// This strategy's `on_time` minus the leader's, seed by seed.
    pub versus_leader: Option<Interval>,
}

impl Compared {
    /// The intervals, moved onto the figures of all runs pooled. Targets are judged on those, so a
    /// report that showed the means of the seeds beside them would have two figures for one thing.
    pub fn pooled(&self) -> Measures<Interval> {
        let (total, all) = (&self.summary.total, self.intervals);
        let onto = |interval: Option<Interval>, pooled: Option<f64>| {
            let (Interval { mean, low, high }, pooled) = (interval?, pooled?);
            let moved = |end: Option<f64>| Some(end? + pooled - mean);
            Some(Interval { mean: pooled, low: moved(low), high: moved(high) })
        };
        Measures {
            on_time: onto(all.on_time, total.on_time),
            amplification: onto(all.amplification, total.amplification),
            latency_p50_ms: onto(all.latency_p50_ms, total.latency_ms.p50),
            latency_p95_ms: onto(all.latency_p95_ms, total.latency_ms.p95),
            ..all
        }
    }
}

/// One point of a sweep, under one limiter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// The swept settings, as `path=value`.
    pub settings: Vec<String>,
    /// The profile used where the scenario names no limiter; null if it names them all.
    pub limiter: Option<Profile>,
    pub strategies: IndexMap<String, Compared>,
    /// The strategy with the highest mean `on_time`.
    pub leader: String,
    /// Those that are not clearly behind it.
    pub tied: Vec<String>,
}

impl Variant {
    /// Such as `tpm=200K, observed-2026`. Empty when there is nothing to tell it apart by.
    pub fn label(&self) -> String {
        let limiter = self.limiter.map(Profile::name);
        self.settings.iter().map(String::as_str).chain(limiter).collect::<Vec<_>>().join(", ")
    }

    /// The leader, if it is clearly ahead of every other strategy.
    pub fn winner(&self) -> Option<&str> {
        (self.tied.is_empty() && self.strategies.len() > 1).then_some(&self.leader)
    }

    /// The leader and those tied with it.
    pub fn best(&self) -> impl Iterator<Item = &str> {
        [&self.leader].into_iter().chain(&self.tied).map(String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub setup: Setup,
    /// Seeds count up from the scenario's.
    pub seeds: u64,
    /// Never empty. The first is the scenario as written, at the first point of any sweep.
    pub variants: Vec<Variant>,
    /// The first variant on the first seed, for charts over time.
    pub first_run: IndexMap<String, Metrics>,
    /// Judged on each variant's summaries.
    pub checks: Vec<Check>,
    /// Why a live comparison did not complete or cannot be trusted.
    #[serde(default)]
    pub problem: Option<String>,
    /// Of a live comparison, over all its runs.
    #[serde(default)]
    pub errors: ErrorLog,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<QuotaByStrategy>,
}

/// From a plan of the same scenario, whose report is in the folder `plan` beside this one's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotaByStrategy {
    pub targets: Vec<String>,
    /// The smallest that meets them.
    pub tpm: IndexMap<String, u64>,
}

impl Comparison {
    pub fn passed(&self) -> bool {
        self.problem.is_none() && self.checks.iter().all(|check| check.passed)
    }

    /// The variants of each point of the sweep.
    pub fn points(&self) -> impl Iterator<Item = &[Variant]> {
        self.variants.chunk_by(|a, b| a.settings == b.settings)
    }
}

/// A mean over seeds with its 95% interval, which one seed cannot give.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub mean: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Interval {
    /// For a difference: whether its interval leaves out zero.
    pub fn is_clear(&self) -> bool {
        self.low.is_some_and(|low| low > 0.0) || self.high.is_some_and(|high| high < 0.0)
    }

    pub fn half_width(&self) -> Option<f64> {
        Some((self.high? - self.low?) / 2.0)
    }
}

/// The two-sided 95% point of Student's t.
fn t_95(degrees: usize) -> f64 {
    const FEW: [f64; 5] = [12.706, 4.303, 3.182, 2.776, 2.571];
    // The Cornish-Fisher series about the normal's 1.96, good to 0.001 from 6 degrees on.
    const SERIES: [f64; 5] = [1.959_964, 2.372_271, 2.822_499, 2.555_850, 1.589_534];
    let series = || SERIES.iter().rev().fold(0.0, |sum, term| term + sum / degrees as f64);
    FEW.get(degrees - 1).copied().unwrap_or_else(series)
}

/// `None` without samples.
pub fn mean_interval(samples: &[f64]) -> Option<Interval> {
    let first = *samples.first()?;
    let count = samples.len() as f64;
    // Summing offsets keeps the mean of equal samples exact.
    let mean = first + samples.iter().map(|sample| sample - first).sum::<f64>() / count;
    let half_width = (samples.len() > 1).then(|| {
        let variance =
            samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0);
        t_95(samples.len() - 1) * (variance / count).sqrt()
    });
    let (low, high) = half_width.map(|half| (mean - half, mean + half)).unzip();
    Some(Interval { mean, low, high })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn t_matches_the_printed_table() {
        for (degrees, printed) in [(1, 12.706), (6, 2.447), (10, 2.228), (19, 2.093), (120, 1.980)]
        {
            assert!((t_95(degrees) - printed).abs() < 0.001, "{degrees}");
        }
    }

    #[test]
    fn an_interval_worked_by_hand() {
        // Mean 4, standard deviation 2, so 4.303 × 2 / √3 = 4.969 either side.
        let interval = mean_interval(&[2.0, 4.0, 6.0]).unwrap();
        assert_eq!(interval.mean, 4.0);
        assert!((interval.half_width().unwrap() - 4.969).abs() < 0.001);
        assert!(!interval.is_clear());
    }

    #[test]
    fn one_sample_is_never_clear() {
        assert!(!mean_interval(&[5.0]).unwrap().is_clear());
    }
}
