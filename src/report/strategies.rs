//! What each strategy does, since a report's reader did not write its scenario.

use serde_json::Value;
use throttlelab_core::policy::PRESETS;

use super::document::Section;
use super::text::{clipped, if_any, listed, quoted};
use crate::run::Setup;
use crate::scenario::yaml;

pub fn section(setup: &Setup) -> Section {
    let written = setup.scenario["strategies"].as_object().into_iter().flatten();
    let described = written
        .map(|(name, strategy)| format!("{} {}.", quoted(name), clipped(&describe(strategy), 400)));
    Section::new("What the strategies are").list(described).detail()
}

fn preset(name: &str) -> String {
    match name {
        "none" => "sends each request once, and never retries".to_owned(),
        "adaptive" => "learns the limits from replies and queues requests to fit them, as throttlelab proxy does".to_owned(),
        _ => format!("retries like {}", PRESETS.iter().find(|it| it.name == name).map_or(name, |it| it.follows)),
    }
}

fn layer(settings: &Value) -> String {
    let mut own = settings.as_object().cloned().unwrap_or_default();
    let name = own.shift_remove("preset").unwrap_or_else(|| settings.clone());
    let changes = (!own.is_empty()).then(|| yaml::to_line(&own.into()));
    match name.as_str() {
        Some(name) => preset(name) + &if_any(changes, |it| format!(", but with {it}")),
        None => format!("retries by {}", changes.unwrap_or("its preset's rules".to_owned())),
    }
}

fn describe(strategy: &Value) -> String {
    let part = |(key, lead): (&str, &str)| match &strategy[key] {
        Value::Null => None,
        Value::Array(layers) => {
            Some(Vec::from_iter(layers.iter().map(layer)).join(", around a layer that "))
        }
        settings if lead.is_empty() => Some(layer(settings)),
        settings => Some(format!("{lead} {}", yaml::to_line(settings))),
    };
    let parts = [("preset", ""), ("retry", ""), ("queue", "queues by"), ("route", "routes by")];
    let described =
        strategy.as_str().map_or_else(|| listed(parts.into_iter().filter_map(part)), preset);
    if described.is_empty() { preset("none") } else { described }
}
