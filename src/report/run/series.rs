//! A run's timeline as CSV, with a row for each strategy and bin.

use throttlelab_core::wire::Cause;

use super::view::View;
use crate::metrics::{Bin, LimiterBin};
use crate::report::csv;
use crate::report::csv::{Sheet, optional};

type CsvColumn<T> = (&'static str, fn(&T) -> String);

const TOTALS: [CsvColumn<Bin>; 7] = [
    ("requests", |bin| bin.offered.to_string()),
    ("tokens", |bin| bin.offered_tokens.to_string()),
    ("on_time", |bin| bin.on_time.to_string()),
    ("attempts", |bin| bin.attempts.to_string()),
    ("served", |bin| bin.served.to_string()),
    ("queue_depth", |bin| bin.queue_depth.to_string()),
    ("throttled", |bin| bin.throttled_by.total().to_string()),
];

const FOR_EACH_DEPLOYMENT: [CsvColumn<LimiterBin>; 7] = [
    ("offered_charge", |limiter| limiter.offered_charge.to_string()),
    ("charged_tokens", |limiter| limiter.charged_tokens.to_string()),
    ("admitted", |limiter| limiter.admitted.to_string()),
    ("refused", |limiter| limiter.refused_by.total().to_string()),
    ("token_level", |limiter| optional(limiter.token_level)),
    ("request_level", |limiter| optional(limiter.request_level)),
    ("token_limit", |limiter| optional(limiter.token_limit)),
];

pub fn sheet(view: &View) -> Sheet {
    let deployments = &view.setup.deployments;
    let mut headings: Vec<String> = ["strategy", "start_s", "width_s"].map(str::to_owned).into();
    headings.extend(TOTALS.map(|(heading, _)| heading.to_owned()));
    headings.extend(Cause::ALL.map(|cause| format!("throttled_by.{cause}")));
    for deployment in deployments {
        headings.extend(
            FOR_EACH_DEPLOYMENT.map(|(heading, _)| format!("{heading}.{}", deployment.name)),
        );
    }
    let mut sheet = Sheet::new(headings);
    for run in &view.runs {
        for (bin, index) in run.bins().iter().zip(0..) {
            let mut row = vec![csv::text(run.name)];
            row.extend(
                [run.width() * index, run.width()].map(|time| time.as_secs_f64().to_string()),
            );
            row.extend(TOTALS.map(|(_, cell)| cell(bin)));
            row.extend(bin.throttled_by.iter().map(|(_, count)| count.to_string()));
            for deployment in 0..deployments.len() {
                let limiter = bin.limiters.get(deployment).copied().unwrap_or_default();
                row.extend(FOR_EACH_DEPLOYMENT.map(|(_, cell)| cell(&limiter)));
            }
            sheet.row(row);
        }
    }
    sheet
}
