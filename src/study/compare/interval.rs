//! Student's t intervals, which tell a real difference between strategies from the luck of a seed.

use serde::{Deserialize, Serialize};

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
    Some(Interval {
        mean,
        low: half_width.map(|half| mean - half),
        high: half_width.map(|half| mean + half),
    })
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
