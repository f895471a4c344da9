//! Why a run went as it did, with the figures that let a reader check it.

use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::service::FaultKind;

use super::ranking;
use crate::report::document::TestResult;
use crate::report::numbers::{clock, compact, duration, grouped, millis, or_dash, percent};
use crate::report::text::{capitalised, clipped, counted, if_any, listed, only_if, quoted};
use crate::report::warning;
use crate::study::diagnosis::{Finding, LimitFinding};

pub fn words(finding: &Finding, is_comparison: bool) -> String {
    let of_run = match *finding {
        Finding::Incomplete { problem } => {
            return format!("Do not rely on these figures: {problem}.");
        }
        Finding::MissedTargets { first, missed, of } => {
            let TestResult { group, name, found, .. } = first.into();
            let others = format!(" {} more of the {of} checks failed.", missed - 1);
            let (strategy, target, others) =
                (quoted(&group), clipped(&name, 120), only_if(missed > 1, &others));
            return format!("{strategy} missed the target {target} ({found}).{others}");
        }
        Finding::UnderOtherLimiters { shown, strategy, ref others } => {
            let each =
                others.iter().map(|it| format!("{} under {}", percent(it.on_time), it.limiter));
            return format!(
                "These figures are for the {shown} limiter, and Azure has others: on time, {} had {}. throttlelab probe tells which is yours.",
                quoted(strategy),
                listed(each)
            );
        }
        Finding::Rejected { warning: rejection } => return capitalised(&warning(rejection)) + ".",
        Finding::Ranking { ref ranking } => return ranking::words(ranking),
        Finding::QuotaNeeded { plan } => {
            let each = plan
                .tpm
                .iter()
                .map(|(name, &tpm)| format!("{} TPM with {}", compact(tpm as f64), quoted(name)));
            return format!(
                "To meet {}, it needs at least {}.",
                clipped(&plan.targets.join(", "), 120),
                listed(each)
            );
        }
        Finding::Outage { deployment, fault, from, until } => {
            let what = match fault {
                FaultKind::Slow => "was slow",
                FaultKind::BrokenStream | FaultKind::StalledStream => "broke off streams",
                _ => "failed with server errors",
            };
            format!("{} {what} {}.", quoted(deployment), between(from, until))
        }
        Finding::SharedBy { ref workloads } => {
            let each = workloads.iter().map(|it| {
                format!(
                    "{} ({} of the tokens, {} on time)",
                    quoted(it.workload),
                    percent(it.share),
                    percent(it.on_time)
                )
            });
            format!("That load comes from {}.", listed(each))
        }
        Finding::HiddenRefusals { hidden, seen } => format!(
            "A gateway or spillover took over after {}, and {} reached the application.",
            counted(hidden, "refusal"),
            if seen == 0 { "none".to_owned() } else { format!("{} more", grouped(seen)) }
        ),
        Finding::OneShard { shard } => format!(
            "This is shard {shard} alone; throttlelab report merges the shards and judges the targets."
        ),
        Finding::FaredWorst { strategy, on_time } => {
            format!("{} fared worst, with {} on time.", quoted(strategy), or_dash(on_time, percent))
        }
        Finding::EmptyReplies { empty, replies } => format!(
            "{} of {} replies had no text. They are billed, and the other figures count them as served.",
            grouped(empty),
            grouped(replies)
        ),
        Finding::Limit(ref found) => limit(found),
        Finding::OpenBreakers { gateway, errors, by_refusals_alone } => format!(
            "{} answered {} with 503, because {} had opened the breaker of every deployment behind it.",
            quoted(gateway),
            counted(errors, "attempt"),
            if by_refusals_alone { "429s" } else { "429s or server errors" }
        ),
        Finding::SecondsInRetryAfterMs { deployment } => format!(
            "{} sent seconds in retry-after-ms, so a client that obeys it retries a thousand times too soon.",
            quoted(deployment)
        ),
        Finding::UnusedCap { charged, billed, unused_share } => {
            let (charged, billed, share) =
                (compact(charged as f64), compact(billed as f64), percent(unused_share));
            format!(
                "The limiter charged {charged} tokens where {billed} were billed: {share} of the charge was max_tokens that no reply used."
            )
        }
        Finding::Retries { sent, attempts } => format!(
            "Retries turned {} into {} attempts.",
            counted(sent, "request"),
            grouped(attempts)
        ),
        Finding::OtherErrors { server, client, timeouts, broken, connection } => {
            let kinds =
                ["server error", "client error", "time-out", "broken stream", "failed connection"];
            let errors = some_of([server, client, timeouts, broken, connection], kinds, counted);
            format!("Apart from throttling, attempts met {errors}.")
        }
        Finding::Losses { requests, failed, unfinished, shed, late } => {
            let fates = [
                "failed",
                "had not finished when the run ended",
                "never left the client",
                "came back after the deadline",
            ];
            let show = |count, fate: &str| format!("{} {fate}", grouped(count));
            let fates =
                some_of([failed.saturating_sub(unfinished), unfinished, shed, late], fates, show);
            format!("Of {}, {fates}.", counted(requests, "request"))
        }
        Finding::FullestLimit { deployment, limit, level } => {
            let limit = match limit {
                Cause::Utilization => "reserved capacity",
                Cause::Requests => "request limit",
                _ => "token limit",
            };
            let (name, level) = (quoted(deployment), percent(level));
            format!("The fullest limit was the {limit} of {name}, which peaked at {level}.")
        }
        Finding::OtherLimiterFits { assumed, agreement, best, best_agreement } => {
            let (ours, theirs) = (percent(agreement), percent(best_agreement));
            format!(
                "Charged tokens and advice here assume the limiter {assumed}, which agrees with {ours} of attempts, while {best} agrees with {theirs}. Set that as the limiter, or run throttlelab probe."
            )
        }
    };
    let source = match finding {
        Finding::Limit(LimitFinding { refused: 1.., .. }) => {
            " (The count is a mean; times and peaks are the first run's.)"
        }
        Finding::HiddenRefusals { .. } | Finding::Retries { .. } | Finding::EmptyReplies { .. } => {
            " (The mean run.)"
        }
        Finding::Outage { .. }
        | Finding::SecondsInRetryAfterMs { .. }
        | Finding::SharedBy { .. } => "",
        _ => " (The first run.)",
    };
    of_run + only_if(is_comparison, source)
}

/// Times are from the start of the run.
fn between(from: Time, until: Option<Time>) -> String {
    let start = if from.is_zero() { "the start".to_owned() } else { clock(from) };
    format!("from {start} to {}", until.map_or("the end".to_owned(), clock))
}

fn some_of<const N: usize>(
    counts: [u64; N],
    kinds: [&str; N],
    show: fn(u64, &str) -> String,
) -> String {
    let present = counts.into_iter().zip(kinds).filter(|(count, _)| *count > 0);
    listed(present.map(|(count, kind)| show(count, kind)))
}

fn limit(found: &LimitFinding) -> String {
    let (name, attempts) = (quoted(found.deployment), counted(found.refused, "attempt"));
    let did = match found.refused {
        0 => "made the client hold requests back".to_owned(),
        _ => format!("refused {attempts}"),
    } + &if_any(found.span, |(from, until)| format!(" {}", between(from, Some(until))));
    let tpm = found.token_limit.map(|limit| compact(limit as f64));
    let shared = only_if(found.has_other_traffic, " Other traffic uses it too.");
    let hint = if_any(found.longest_hint_ms, |ms| {
        format!(" The replies asked for waits of up to {}.", millis(ms))
    });
    match found.cause {
        Cause::Tokens => {
            let size = if_any(tpm, |tpm| format!(", {tpm} tokens a minute,"));
            let demand = match (compact(found.peak_demand), compact(found.mean_demand)) {
                _ if found.peak_demand == 0.0 => String::new(),
                (peak, mean) if peak == mean => {
                    format!(" The load asked for about {peak} in a minute.")
                }
                (peak, mean) => format!(
                    " The load asked for about {peak} in its busiest minute, and {mean} on average."
                ),
            };
            format!("The token limit of {name}{size} {did}.{demand}{shared}")
        }
        Cause::Requests => {
            let window = if_any(found.short_window, |(requests, window)| {
                format!(" enforced as {} in each {} window", grouped(requests), duration(window))
            });
            let size = if_any(found.rpm, |rpm| format!(", {} a minute{window},", grouped(rpm)));
            let arrivals = match found.peak_requests.map(grouped) {
                _ if found.peak_requests[2] == 0 => String::new(),
                _ if found.filled_by_retries => {
                    " New requests alone would have fitted; retries filled it.".to_owned()
                }
                [one, ten, sixty] => format!(
                    " New requests peaked at {one} in 1 s, {ten} in 10 s and {sixty} in 60 s."
                ),
            };
            format!("The request limit of {name}{size} {did}.{arrivals}{shared}")
        }
        Cause::Oversized => {
            let were = if found.refused == 1 { "was" } else { "were" };
            let size = if_any(tpm, |tpm| format!(" ({tpm} a minute)"));
            format!(
                "{attempts} {were} oversized: larger than the whole token limit of {name}{size}. Even an idle deployment refuses such a request.{hint}"
            )
        }
        Cause::Utilization => {
            let spilled = format!(" Spillover passed {} on.", counted(found.spilled, "attempt"));
            let spilled = only_if(found.spilled > 0, &spilled);
            format!("The reserved capacity (PTU) of {name} was full, and {did}.{spilled}{shared}")
        }
        Cause::Capacity => {
            format!("At {name}, Azure's shared capacity, not your quota, {did}.{hint}")
        }
        Cause::ReducedLimit => {
            let change = if_any(tpm.zip(found.lowest_token_limit), |(tpm, lowest)| {
                format!(", from {tpm} to {} tokens a minute", compact(lowest as f64))
            });
            format!(
                "The token limit of {name} was lowered for a time{change}. The lower limit {did}."
            )
        }
        Cause::Unknown => format!("{name} {did} without saying by which limit."),
    }
}
