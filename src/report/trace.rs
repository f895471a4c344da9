//! What was read from a trace, in two sentences, so that a misreading is seen before it is believed.

use super::numbers::{duration, grouped};
use super::text::{clipped, counted, listed};
use crate::trace::{LeftOut, STANDARD_INPUT, TimeFormat, TimeUnit, TraceReading};

pub fn reading(reading: &TraceReading) -> String {
    format!("{} {}", source(reading), contents(reading))
}

fn source(reading: &TraceReading) -> String {
    let files = match reading.files.as_slice() {
        [file] if file == STANDARD_INPUT => "standard input".to_owned(),
        [file] => clipped(file, 100),
        files => counted(files.len() as u64, "file"),
    };
    let columns = reading.columns.iter().map(|(field, title)| match title == field {
        true => field.clone(),
        false => format!("{field} = {}", clipped(title, 80)),
    });
    let times = match reading.time_format {
        TimeFormat::Dates => "dates".to_owned(),
        TimeFormat::UnixTime(unit) => format!("Unix {}", unit_name(unit)),
        TimeFormat::Numbers(unit) => unit_name(unit).to_owned(),
    };
    let interval = reading.interval.map(|length| format!(" per {length}")).unwrap_or_default();
    format!(
        "Read {files} as {}{interval}, with times in {times} ({}).",
        listed(reading.layouts.iter().cloned()),
        columns.collect::<Vec<_>>().join(", ")
    )
}

fn unit_name(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Ns => "nanoseconds",
        TimeUnit::Us => "microseconds",
        TimeUnit::Ms => "milliseconds",
        TimeUnit::S => "seconds",
        TimeUnit::Min => "minutes",
        TimeUnit::H => "hours",
        TimeUnit::D => "days",
    }
}

fn contents(reading: &TraceReading) -> String {
    let aside = |count: u64, what: &str| match count {
        0 => String::new(),
        _ => format!(" ({} {what})", grouped(count)),
    };
    let left_out = reading.left_out.iter().map(|(reason, &count)| {
        let why = match reason {
            LeftOut::Failed => "refused or failed",
            LeftOut::NoTokens => "without token counts",
            LeftOut::CacheHit => "answered from the gateway's cache",
            LeftOut::NotModelCall => "of other kinds, such as batch, agent or tool calls",
            LeftOut::Repeated => "recorded twice",
            LeftOut::Retry => "retries of those",
            LeftOut::Invalid => "rejected as invalid",
            LeftOut::OtherDeployment => "for other deployments",
            LeftOut::OutsideStretch => "outside the chosen stretch",
        };
        format!("{} {why}", grouped(count))
    });
    format!(
        "It has {}{} over {}, with {} prompt tokens{} and {} output tokens. Left out: {}.",
        counted(reading.requests, "request"),
        aside(reading.added_for_sampling, "added for sampling")
            + &aside(
                reading.unanswered,
                "had no reply at first, and are given one like the others'"
            ),
        duration(reading.span),
        grouped(reading.prompt_tokens),
        aside(reading.cached_tokens, "cached"),
        grouped(reading.output_tokens),
        if reading.left_out.is_empty() {
            "nothing".to_owned()
        } else {
            left_out.collect::<Vec<_>>().join("; ")
        }
    )
}
