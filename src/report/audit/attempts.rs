//! A program's own attempts, drawn and listed as the evidence for each finding.

use super::words::run_name;
use crate::report::chart::{Bar, Bars, Chart, Ink, Key, Measure, Style};
use crate::report::document::{Section, Table};
use crate::report::numbers::{millis, or_dash};
use crate::report::text::{counted, only_if};
use crate::study::audit::{Audit, SAMPLE_ATTEMPTS, SampleAttempt};

const CHARTED_REQUESTS: usize = 9;

pub fn timelines(audit: &Audit) -> Option<Chart> {
    let numbered = audit
        .samples
        .iter()
        .zip(1..=CHARTED_REQUESTS)
        .map(|(steps, number)| (format!("Request {number}"), steps));
    let by_condition = audit
        .conditions
        .iter()
        .filter(|it| it.attempts > it.succeeded && (it.step == 1 || !it.found.is_empty()))
        .map(|it| (run_name(it), &it.sample));
    let (samples, note) = match audit.conditions.is_empty() {
        true => {
            (Vec::from_iter(numbered), "Requests as the server saw them, any with a fault first.")
        }
        false => (
            Vec::from_iter(by_condition),
            "One request under each condition, as the server saw it.",
        ),
    };
    let [served, past_hint] = [0, 1].map(Ink::strategy);
    let cut_short = Ink::strategy(3);
    let bar = |(label, steps): &(String, &Vec<SampleAttempt>)| {
        let mut parts = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let ink = if step.served { served } else { Ink::REFUSED };
            parts.push(((step.done_s - step.sent_s) * 1000.0, ink));
            let next = steps.get(index + 1);
            if let Some(seconds) =
                next.map(|next| next.sent_s - step.done_s).or(step.stopped_after_s)
            {
                let wait = seconds * 1000.0;
                let asked = step.retry_after_ms.map_or(wait, |hint| wait.min(hint as f64));
                parts.push((
                    asked,
                    if next.is_some_and(|it| it.early) { cut_short } else { Ink::ADMITTED },
                ));
                parts.push((wait - asked, past_hint));
            }
        }
        parts.retain(|&(length, _)| length > 0.0);
        let figure = match steps.len() {
            SAMPLE_ATTEMPTS => format!("first {SAMPLE_ATTEMPTS}"),
            all => counted(all as u64, "attempt"),
        };
        Bar { parts, ..Bar::new(label, 0.0, served, figure) }
    };
    let bars: Vec<Bar> = samples.iter().map(bar).collect();
    let is_drawn = |ink: Ink| bars.iter().flat_map(|bar| &bar.parts).any(|part| part.1 == ink);
    let legend = [
        ("Failed attempt", Ink::REFUSED),
        ("Waiting", Ink::ADMITTED),
        ("Wait cut short", cut_short),
        ("Waiting past the hint", past_hint),
        ("Served", served),
    ];
    let legend = legend.into_iter().filter(|&(_, ink)| is_drawn(ink));
    let legend = legend.map(|(name, ink)| Key::new(name, ink, Style::Stacked)).collect();
    samples.first()?;
    let plot =
        Bars { legend, ..Bars::new("Time since the first attempt", Measure::Milliseconds, bars) };
    let chart = Chart::new("requests", "Attempts and the waits between them", plot);
    Some(chart.note(note))
}

pub fn attempts_of(steps: &[SampleAttempt]) -> Section {
    let mut table = Table::new(["Attempt", "Sent at", "Status", "Hint", "Then waited"]);
    for (index, step) in steps.iter().enumerate() {
        let waited = |next: &SampleAttempt| {
            let aside = if next.early { "early: " } else { "" };
            format!("{aside}{}", millis((next.sent_s - step.done_s) * 1000.0))
        };
        let aside = if step.status == 200 && !step.served { ", unfinished" } else { "" };
        table.row([
            format!("{}{}", index + 1, only_if(step.failed_over, ", at another deployment")),
            millis(step.sent_s * 1000.0),
            format!("{}{aside}", step.status),
            or_dash(step.retry_after_ms, |hint| millis(hint as f64)),
            steps.get(index + 1).map_or_else(
                || {
                    or_dash(step.stopped_after_s, |it| {
                        format!("{}, until it was stopped", millis(it * 1000.0))
                    })
                },
                waited,
            ),
        ]);
    }
    Section::new("The request that shows the most").table(table).detail()
}
