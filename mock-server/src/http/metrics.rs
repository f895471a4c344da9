//! [`Stats`] for Prometheus. Labels come from the settings, never from requests.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::{DeploymentStats, Stats};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
type Metric<T> = (&'static str, &'static str, fn(&DeploymentStats) -> T);

const COUNTERS: [Metric<u64>; 8] = [
    ("attempts", "Attempts that reached the deployment", |of| of.counters.attempts),
    ("served", "Attempts answered in full", |of| of.counters.served),
    ("failed", "Server errors, broken streams and prompts too long", |of| of.counters.failed),
    ("spilled", "Attempts passed on by spillover", |of| of.counters.spilled),
    ("charged_tokens", "Tokens counted by the limiter", |of| of.counters.charged_tokens),
    ("prompt_tokens", "Prompt tokens billed", |of| of.counters.usage.prompt_tokens),
    ("cached_tokens", "Prompt tokens found in the cache", |of| of.counters.usage.cached_tokens),
    ("output_tokens", "Output tokens billed", |of| of.counters.usage.output_tokens),
];

const GAUGES: [Metric<f64>; 4] = [
    ("token_level", "The token counter or PTU bucket, where 1 is full", |of| of.level.tokens),
    ("request_level", "The fuller request counter, where 1 is full", |of| of.level.requests),
    ("token_limit", "Tokens a minute, after any reduction", |of| of.level.token_limit as f64),
    ("active_faults", "Faults in effect", |of| of.faults.len() as f64),
];

pub fn render(stats: &Stats) -> String {
    let mut registry = Registry::with_prefix("throttlelab");
    let labelled =
        || stats.deployments.iter().map(|(name, of)| (vec![("deployment", name.clone())], of));
    for (name, help, read) in COUNTERS {
        let family = Family::<Labels, Counter>::default();
        labelled().for_each(|(labels, of)| _ = family.get_or_create(&labels).inc_by(read(of)));
        registry.register(name, help, family);
    }
    for (name, help, read) in GAUGES {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        labelled().for_each(|(labels, of)| _ = family.get_or_create(&labels).set(read(of)));
        registry.register(name, help, family);
    }
    let throttled = Family::<Labels, Counter>::default();
    for (labels, of) in labelled() {
        for (cause, count) in of.counters.throttled_by.iter() {
            let labels = [labels.clone(), vec![("cause", cause.to_string())]].concat();
            throttled.get_or_create(&labels).inc_by(count);
        }
    }
    registry.register("throttled", "Attempts refused", throttled);
    for (name, help, count) in [
        ("invalid", "Requests turned away before any deployment", stats.invalid),
        ("disconnects", "Clients that left before the end of a reply", stats.disconnects),
    ] {
        let counter: Counter = Counter::default();
        counter.inc_by(count);
        registry.register(name, help, counter);
    }
    registry.register("in_flight", "Replies in progress", ConstGauge::new(stats.in_flight as i64));
    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    text
}
