//! HDR histograms of time, since they merge exactly where percentiles do not.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;

/// Quantiles are within 0.1%.
const SIGNIFICANT_DIGITS: u8 = 3;

/// Times in microseconds. The count, mean, least and greatest are exact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "SavedDurations", into = "SavedDurations")]
pub struct Durations {
    /// Made on first use and grown as needed, since most of a large scenario's stay empty.
    histogram: Option<Histogram<u64>>,
    sum: u64,
    least: u64,
    greatest: u64,
}

fn empty_histogram() -> Histogram<u64> {
    Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is valid")
}

impl Durations {
    pub fn record(&mut self, time: Time) {
        let micros = time.as_micros();
        self.least = if self.histogram.is_some() { self.least.min(micros) } else { micros };
        self.greatest = self.greatest.max(micros);
        self.sum = self.sum.saturating_add(micros);
        let histogram = self.histogram.get_or_insert_with(empty_histogram);
        histogram.record(micros).expect("it grows to hold any time");
    }

    pub fn merge(&mut self, other: &Self) {
        let Some(theirs) = &other.histogram else { return };
        let Some(ours) = &mut self.histogram else { return self.clone_from(other) };
        ours.add(theirs).expect("it grows to hold any time");
        self.sum = self.sum.saturating_add(other.sum);
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
    }

    pub fn count(&self) -> u64 {
        self.histogram.as_ref().map_or(0, Histogram::len)
    }

    fn time(&self, micros: u64) -> Time {
        Time::from_nanos(micros.max(self.least).min(self.greatest).saturating_mul(1000))
    }

    /// The least time that at least this share of the samples do not exceed.
    pub fn quantile(&self, share: f64) -> Option<Time> {
        Some(self.time(self.histogram.as_ref()?.value_at_quantile(share)))
    }

    pub fn quantile_ms(&self, share: f64) -> Option<f64> {
        self.quantile(share).map(Time::as_millis_f64)
    }

    pub fn min(&self) -> Option<Time> {
        self.histogram.as_ref().map(|_| self.time(self.least))
    }

    pub fn max(&self) -> Option<Time> {
        self.histogram.as_ref().map(|_| self.time(self.greatest))
    }

    pub fn mean(&self) -> Option<Time> {
        Some(self.time(self.sum.checked_div(self.count())?))
    }

    /// Each recorded time, in rising order, with how often it occurred.
    pub fn iter(&self) -> impl Iterator<Item = (Time, u64)> {
        let values = self.histogram.iter().flat_map(Histogram::iter_recorded);
        values.map(|value| (self.time(value.value_iterated_to()), value.count_at_value()))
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
        let encode = |histogram: Histogram<u64>| {
            let mut bytes = Vec::new();
            V2DeflateSerializer::new()
                .serialize(&histogram, &mut bytes)
                .expect("writing to memory succeeds");
            STANDARD.encode(bytes)
        };
        let Durations { histogram, sum, least, greatest } = durations;
        Self { hdr: histogram.map(encode), sum_us: sum, min_us: least, max_us: greatest }
    }
}

impl TryFrom<SavedDurations> for Durations {
    type Error = String;

    fn try_from(saved: SavedDurations) -> Result<Self, String> {
        let decode = |text: String| {
            let read: Histogram<u64> = Deserializer::new()
                .deserialize(&mut STANDARD.decode(text).ok()?.as_slice())
                .ok()?;
            // What is read back has a fixed range, so it is copied into one that can grow.
            let mut histogram = empty_histogram();
            (read.max() <= Time::NEVER.as_micros() * 2).then(|| histogram.add(read).ok())??;
            Some(histogram)
        };
        let histogram =
            saved.hdr.map(|text| decode(text).ok_or("a histogram is damaged")).transpose()?;
        Ok(Self { histogram, sum: saved.sum_us, least: saved.min_us, greatest: saved.max_us })
    }
}
