//! Words a diagnosis once, so that a run and a comparison explain themselves alike.

mod advice;
mod findings;
pub mod ranking;

use serde_json::json;
use throttlelab_core::wire::Cause;

use super::document::{Statement, TestResult, Tone, Verdict};
use super::numbers::percent;
use super::text::{capitalised, clipped, counted, if_any, only_if, quoted};
use crate::run::Setup;
use crate::study::diagnosis::{Diagnosis, Headline, Remark, SOLVED, Status};

pub fn cause_label(cause: Cause) -> &'static str {
    match cause {
        Cause::Tokens => "Token limit",
        Cause::Requests => "Request limit",
        Cause::Oversized => "Oversized request",
        Cause::Utilization => "PTU full",
        Cause::Capacity => "Capacity shortage",
        Cause::ReducedLimit => "Lowered limit",
        Cause::Unknown => "Unknown cause",
    }
}

/// In a comparison, counts are means over the runs.
pub fn verdict(diagnosis: &Diagnosis, setup: &Setup, is_comparison: bool) -> Verdict {
    let (tone, label) = match diagnosis.status {
        Status::Incomplete => (Tone::Bad, "Not a full run"),
        Status::TargetsMissed => (Tone::Bad, "Targets missed"),
        Status::EmptyReplies => (Tone::Bad, "Empty replies"),
        Status::TargetsMet => (Tone::Good, "Targets met"),
        Status::NoRequests => (Tone::Neutral, "No requests"),
        Status::NotThrottled => (Tone::Good, "Not throttled"),
        Status::ThrottledButCoping => (Tone::Caution, "Throttled, but coping"),
        Status::FewRequestsLost => (Tone::Caution, "A few requests lost"),
        Status::Throttled => (Tone::Bad, "Throttled"),
        Status::RequestsLost => (Tone::Bad, "Requests lost"),
    };
    let statement = |finding| Statement::new(finding, findings::words(finding, is_comparison));
    Verdict {
        tone,
        label: label.to_owned() + &if_any(diagnosis.cause, |it| format!(" · {}", cause_label(it))),
        status: json!(diagnosis.status),
        cause: diagnosis.cause,
        headline: in_context(diagnosis),
        findings: diagnosis.findings.iter().map(statement).collect(),
        advice: diagnosis.advice.iter().map(|it| advice::action(it, setup)).collect(),
    }
}

/// A red status never stands over a headline that tells only of what went well.
fn in_context(diagnosis: &Diagnosis) -> String {
    let Some(outcome) = diagnosis.headline else {
        return "No requests arrived, so there is nothing to judge.".into();
    };
    let (words, shown) = (headline(outcome), outcome.strategy);
    match diagnosis.missed {
        _ if diagnosis.status == Status::Incomplete => {
            format!("This is not a full run. So far as it went: {words}")
        }
        Some(missed) if shown.is_some_and(|it| it != missed.strategy) => {
            format!("{} missed a target. {words}", quoted(&missed.strategy))
        }
        Some(missed) if outcome.on_time >= SOLVED => format!(
            "The target {} was missed. {words}",
            clipped(&TestResult::from(missed).name, 80)
        ),
        _ => words,
    }
}

fn headline(Headline { settings, strategy, on_time, empty, remark }: Headline) -> String {
    if let Some(share) = empty {
        let which = if share == 1.0 {
            "Every reply was".to_owned()
        } else {
            format!("{} of replies were", percent(share))
        };
        return format!("{which} empty, because reasoning used the whole of max_tokens.");
    }
    let outcome = match on_time {
        1.0 => "every request was on time".to_owned(),
        0.0 => "no request succeeded on time".to_owned(),
        share => format!("{} of requests failed or were late", percent(1.0 - share)),
    };
    let remark = if_any(remark, |remark| match remark {
        Remark::Better { strategy, on_time: 1.0 } => {
            format!(". With {}, all were on time", quoted(strategy))
        }
        Remark::Better { strategy, on_time } => {
            format!(". Switching to {} cuts that to {}", quoted(strategy), percent(1.0 - on_time))
        }
        Remark::NoneMuchBetter => ". No other strategy did much better".to_owned(),
        Remark::NoneClearlyBetter { under: None } => {
            ". No other strategy did clearly better".to_owned()
        }
        Remark::NoneClearlyBetter { under: Some(limiter) } => {
            format!(
                ". No other strategy did clearly better under the {limiter} limiter, but one did under another"
            )
        }
        Remark::NeverThrottled => ", and none was throttled".to_owned(),
        Remark::OnTimeDespite { refused } => {
            format!(", despite {}", counted(refused, "refused attempt"))
        }
    });
    let with = if_any(strategy, |name| format!("With {}, ", quoted(name)));
    let at = format!("At {}: ", clipped(&settings.join(", "), 100));
    only_if(!settings.is_empty(), &at).to_owned()
        + &capitalised(&format!("{with}{outcome}{remark}."))
}
