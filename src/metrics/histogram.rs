//! HDR histograms of time, since they merge exactly where percentiles do not.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;

/// Quantiles are within 0.1%.
const SIGNIFICANT_DIGITS: u8 = 3;

/// A histogram takes about 150 KB however few its samples, so up to this many are listed instead.
pub const LONGEST_LIST: usize = 512;

/// Tells which bucket a listed time would fall in.
static BUCKETS: LazyLock<Histogram<u64>> = LazyLock::new(empty_histogram);

/// Times in microseconds. The count, mean, least and greatest are exact.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "SavedDurations", into = "SavedDurations")]
pub struct Durations {
    /// Times and how often they occurred, in no order. Empty once there is a histogram.
    listed: Vec<(u64, u64)>,
    histogram: Option<Box<Histogram<u64>>>,
    sum: u64,
    least: u64,
    greatest: u64,
}

fn empty_histogram() -> Histogram<u64> {
    Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is valid")
}

impl PartialEq for Durations {
    fn eq(&self, other: &Self) -> bool {
        (self.sum, self.least, self.greatest) == (other.sum, other.least, other.greatest)
            && self.buckets() == other.buckets()
    }
}

impl Durations {
    fn is_empty(&self) -> bool {
        self.histogram.is_none() && self.listed.is_empty()
    }

    pub fn record(&mut self, time: Time) {
        let micros = time.as_micros();
        self.least = if self.is_empty() { micros } else { self.least.min(micros) };
        self.greatest = self.greatest.max(micros);
        self.sum = self.sum.saturating_add(micros);
        self.add(micros, 1);
    }

    fn add(&mut self, micros: u64, count: u64) {
        if let Some(histogram) = &mut self.histogram {
            return histogram.record_n(micros, count).expect("it grows to hold any time");
        }
        self.listed.push((micros, count));
        if self.listed.len() > LONGEST_LIST {
            self.histogram = Some(Box::new(self.to_histogram().into_owned()));
            self.listed = Vec::new();
        }
    }

    fn to_histogram(&self) -> Cow<'_, Histogram<u64>> {
        if let Some(histogram) = &self.histogram {
            return Cow::Borrowed(histogram);
        }
        let mut histogram = empty_histogram();
        // The greatest first, so that it grows only once.
        for &(micros, count) in self.buckets().iter().rev() {
            histogram.record_n(micros, count).expect("it grows to hold any time");
        }
        Cow::Owned(histogram)
    }

    pub fn merge(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        self.least = if self.is_empty() { other.least } else { self.least.min(other.least) };
        self.greatest = self.greatest.max(other.greatest);
        self.sum = self.sum.saturating_add(other.sum);
        let listed = match (&mut self.histogram, &other.histogram) {
            (Some(ours), Some(theirs)) => {
                return ours.add(&**theirs).expect("it grows to hold any time");
            }
            (None, Some(theirs)) => {
                self.histogram = Some(theirs.clone());
                &std::mem::take(&mut self.listed)
            }
            (_, None) => &other.listed,
        };
        listed.iter().for_each(|&(micros, count)| self.add(micros, count));
    }

    pub fn count(&self) -> u64 {
        let listed = || self.listed.iter().fold(0, |sum, &(_, count)| count.saturating_add(sum));
        self.histogram.as_deref().map_or_else(listed, Histogram::len)
    }

    /// The top of each bucket that is in use, in rising order, with its count.
    fn buckets(&self) -> Vec<(u64, u64)> {
        if let Some(histogram) = &self.histogram {
            let used = histogram.iter_recorded();
            return used.map(|it| (it.value_iterated_to(), it.count_at_value())).collect();
        }
        let top = |&(micros, count): &(u64, u64)| (BUCKETS.highest_equivalent(micros), count);
        let mut tops = Vec::from_iter(self.listed.iter().map(top));
        tops.sort_unstable();
        let total = |alike: &[(u64, u64)]| alike.iter().fold(0, |sum, it| it.1.saturating_add(sum));
        tops.chunk_by(|a, b| a.0 == b.0).map(|alike| (alike[0].0, total(alike))).collect()
    }

    fn time(&self, micros: u64) -> Time {
        Time::from_nanos(micros.max(self.least).min(self.greatest).saturating_mul(1000))
    }

    /// The least time that at least this share of the samples do not exceed.
    pub fn quantile(&self, share: f64) -> Option<Time> {
        if let Some(histogram) = &self.histogram {
            return Some(self.time(histogram.value_at_quantile(share)));
        }
        let (rank, mut passed) = ((share * self.count() as f64).ceil() as u64, 0_u64);
        let reaches_rank = |&(_, count): &(u64, u64)| {
            passed = passed.saturating_add(count);
            passed >= rank
        };
        Some(self.time(self.buckets().into_iter().find(reaches_rank)?.0))
    }

    pub fn quantile_ms(&self, share: f64) -> Option<f64> {
        self.quantile(share).map(Time::as_millis_f64)
    }

    pub fn min(&self) -> Option<Time> {
        (!self.is_empty()).then(|| self.time(self.least))
    }

    pub fn max(&self) -> Option<Time> {
        (!self.is_empty()).then(|| self.time(self.greatest))
    }

    pub fn mean(&self) -> Option<Time> {
        Some(self.time(self.sum.checked_div(self.count())?))
    }

    /// Each recorded time, in rising order, with how often it occurred.
    pub fn iter(&self) -> impl Iterator<Item = (Time, u64)> {
        self.buckets().into_iter().map(|(micros, count)| (self.time(micros), count))
    }
}

/// `hdr` is the HdrHistogram V2 compressed encoding in base64, which other tools read too.
#[derive(Serialize, Deserialize)]
struct SavedDurations {
    hdr: Option<String>,
    sum_us: u64,
    min_us: u64,
    max_us: u64,
}

impl From<Durations> for SavedDurations {
    fn from(durations: Durations) -> Self {
        let encode = |histogram: &Histogram<u64>| {
            let mut bytes = Vec::new();
            V2DeflateSerializer::new()
                .serialize(histogram, &mut bytes)
                .expect("writing to memory succeeds");
            STANDARD.encode(bytes)
        };
        let hdr = (!durations.is_empty()).then(|| encode(&durations.to_histogram()));
        let Durations { sum, least, greatest, .. } = durations;
        Self { hdr, sum_us: sum, min_us: least, max_us: greatest }
    }
}

impl TryFrom<SavedDurations> for Durations {
    type Error = String;

    fn try_from(saved: SavedDurations) -> Result<Self, String> {
        let SavedDurations { hdr, sum_us: sum, min_us: least, max_us: greatest } = saved;
        let mut durations = Self { sum, least, greatest, ..Self::default() };
        let Some(text) = hdr else { return Ok(durations) };
        let read: Histogram<u64> = (STANDARD.decode(text).ok())
            .and_then(|bytes| Deserializer::new().deserialize(&mut bytes.as_slice()).ok())
            .filter(|read| read.max() <= Time::NEVER.as_micros() * 2)
            .ok_or("a histogram is damaged")?;
        for bucket in read.iter_recorded() {
            durations.add(bucket.value_iterated_to(), bucket.count_at_value());
        }
        Ok(durations)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use throttlelab_core::random::Seed;

    use super::*;

    #[test]
    fn quantiles_are_a_histogram_s_however_few_the_samples_and_however_merged() {
        let mut rng = Seed::new(1).rng();
        let sizes = [1, 7, LONGEST_LIST - 3, 2 * LONGEST_LIST];
        for parts in sizes.into_iter().flat_map(|first| sizes.map(|second| [first, second])) {
            let (mut merged, mut plain) = (Durations::default(), empty_histogram());
            for size in parts {
                let mut part = Durations::default();
                for micros in (0..size).map(|_| rng.random_range(0..60_000_000)) {
                    part.record(Time::from_nanos(micros * 1000));
                    plain.record(micros).unwrap();
                }
                merged.merge(&part);
            }
            let saved: Durations = serde_json::from_value(serde_json::json!(merged)).unwrap();
            assert_eq!((&saved, saved.count()), (&merged, plain.len()));
            for share in [0.01, 0.5, 0.95, 1.0] {
                let expected = plain.value_at_quantile(share).min(merged.greatest);
                assert_eq!(merged.quantile(share).unwrap().as_micros(), expected, "{parts:?}");
            }
        }
    }
}
