//! What a probe found, as YAML that can be pasted into a scenario.

use serde_json::{Value, json};
use throttlelab_mock::service::Counting;

use super::numbers::{grouped, percent};
use super::text::printable;
use crate::store::SUMMARY_FORMAT;
use crate::study::probe::{Fact, ProbeFinding, Unknown};

pub fn yaml(findings: &[ProbeFinding]) -> String {
    let mut lines = vec!["deployments:".to_owned()];
    for finding in findings {
        let [name, model] = [&finding.deployment, &finding.model].map(|it| yaml_text(it));
        lines.push(format!("  {name}:\n    model: {model}"));
        let standard = "tpm rpm limiter rpm_window token_counting request_counting charges_cap";
        for (name, settings, keys) in [
            ("standard", json!(finding.standard), standard),
            ("provisioned", json!(finding.provisioned), "ptu bucket_depth"),
            ("latency", json!(finding.latency), "round_trip first_token tokens_per_second"),
        ] {
            lines.extend(
                settings.is_object().then(|| format!("    {name}: {}", yaml_map(&settings, keys))),
            );
        }
        lines.extend(finding.found.iter().map(|it| format!("    # Found: {}.", fact(it))));
        lines.extend(
            finding.not_told.iter().map(|it| format!("    # Could not tell {}.", unknown(it))),
        );
    }
    printable(&(lines.join("\n") + "\n"))
}

pub fn summary(findings: &[ProbeFinding], inconclusive: &[String]) -> Value {
    let worded = |finding: &ProbeFinding| {
        let mut entry = json!(finding);
        entry["found"] = finding.found.iter().map(fact).collect();
        entry["not_told"] = finding.not_told.iter().map(unknown).collect();
        entry
    };
    let deployments: Value = findings.iter().map(worded).collect();
    json!({ "format": SUMMARY_FORMAT, "deployments": deployments, "inconclusive": inconclusive })
}

fn fact(fact: &Fact) -> String {
    match fact {
        Fact::Headers(limiter) => format!("its headers are those of the {limiter} limiter"),
        Fact::Provisioned { utilization } => {
            format!("it is provisioned, and {} in use", percent(f64::from(*utilization)))
        }
        Fact::Refill(Counting::Fixed) => "tokens come back all at once, each minute".into(),
        Fact::Refill(Counting::Sliding) => "each charge comes back a minute later".into(),
        Fact::Refill(Counting::Bucket) => "tokens come back continuously".into(),
        Fact::ChargesCap(true) => "max_tokens is charged".into(),
        Fact::ChargesCap(false) => "max_tokens is not charged".into(),
        Fact::RequestWindow { requests, window } => format!("{requests} requests fit in {window}"),
        Fact::BucketDepth(depth) => format!("the bucket drains in {depth}"),
    }
}

fn unknown(unknown: &Unknown) -> String {
    match unknown {
        Unknown::Refill => "how tokens come back".into(),
        Unknown::ChargesCap => "whether max_tokens is charged".into(),
        Unknown::CapHiddenByTraffic => {
            "whether max_tokens is charged: other traffic hid the answer, so try a quieter time"
                .into()
        }
        Unknown::CapUnderSmallLimit => {
            "whether max_tokens is charged: too little of the limit is free to test it safely"
                .into()
        }
        Unknown::Limits { least_tpm } => format!(
            "the limits: these headers give only what other traffic has left, so it has at least {} TPM",
            grouped(*least_tpm)
        ),
        Unknown::Windows => {
            "the request window, or how tokens come back: that takes a probe without --quick".into()
        }
        Unknown::Ptu => "its size: that takes a probe without --quick".into(),
        Unknown::RequestWindow => "the request window".into(),
        Unknown::RequestLimit => "the request limit".into(),
        Unknown::AssumedCap => "the charge for a request without max_tokens".into(),
        Unknown::BucketDepth => "the bucket's depth".into(),
        Unknown::ExactPtu { least, most } => {
            format!("the exact size: {least} to {most} PTU all fit")
        }
        Unknown::CapWeight => "how the cap is weighted on admission".into(),
        Unknown::Refusals => "how it refuses, and the round trip: nothing was throttled".into(),
        Unknown::Latency => "latency: no reply was streamed".into(),
    }
}

/// Those of the space-separated `keys` that are set, on one line.
fn yaml_map(fields: &Value, keys: &str) -> String {
    let entries = keys.split(' ').filter(|&key| !fields[key].is_null()).map(|key| {
        let value = &fields[key];
        format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    });
    format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
}

fn yaml_text(text: &str) -> String {
    let plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && !["null", "true", "false"].contains(&text);
    if plain { text.to_owned() } else { Value::from(text).to_string() }
}
