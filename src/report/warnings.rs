//! What may surprise in a valid scenario, each with its remedy.

use throttlelab_core::wire::Cause;

use super::numbers::grouped;
use super::text::quoted;
use crate::run::warnings::Warning;

/// With no capital or full stop, as it follows `warning:`.
pub fn warning(warning: &Warning) -> String {
    let of_workload = |name: &str, text: String| format!("workload {}: {text}", quoted(name));
    let of_deployment = |name: &str, text: String| format!("deployment {}: {text}", quoted(name));
    let of_requests = |name: &str, share: f64, text: &str| {
        let which = match share {
            1.0 => "all".to_owned(),
            ..0.01 => "a few".to_owned(),
            _ => format!("about {:.0}%", share * 100.0),
        };
        of_workload(name, format!("{which} of its requests {text}"))
    };
    match *warning {
        Warning::Trace { ref workload, ref message } => of_workload(workload, message.clone()),
        Warning::Oversized { ref workload, share, largest_charge, tpm } => {
            let (charge, tpm) = (grouped(largest_charge), grouped(tpm));
            let text = format!(
                "are oversized: charged up to {charge} tokens, more than the whole {tpm} TPM. No retry can help; raise the TPM, or shorten the prompt or max_tokens"
            );
            of_requests(workload, share, &text)
        }
        Warning::PromptTooLong { ref workload, share, limit, ref model } => {
            let limit = grouped(limit);
            let text = format!(
                "have prompts above the {limit} tokens that {model} accepts here, and get HTTP 400"
            );
            of_requests(workload, share, &text)
        }
        Warning::UnusedCap { ref workload, cap, largest_output, unused_share } => {
            let (cap, output, unused) =
                (grouped(cap), grouped(largest_output), 100.0 * unused_share);
            of_workload(
                workload,
                format!(
                    "max_tokens ({cap}) is far above the output (at most {output}), so {unused:.0}% of what the limiter charges is never generated; lower it"
                ),
            )
        }
        Warning::SlowReplies { ref workload, share } => of_requests(
            workload,
            share,
            "take longer to generate than their deadline allows, whatever the capacity",
        ),
        Warning::ShortDrain { ref workload, deadline, drain } => of_workload(
            workload,
            format!(
                "its deadline ({deadline}) is longer than the drain ({drain}), so the last requests can fail before they are late; raise drain"
            ),
        ),
        Warning::Overload { ref deployment, cause, per_minute, limit } => {
            let what = if cause == Cause::Requests { "requests" } else { "charged tokens" };
            let (mean, limit) = (grouped(per_minute), grouped(limit));
            of_deployment(
                deployment,
                format!(
                    "the mean load, about {mean} {what} a minute, is above its limit of {limit}; no retry or queue can serve it all in the long run"
                ),
            )
        }
        Warning::Burst { ref deployment, requests, window, admitted } => {
            let (requests, admitted) = (grouped(requests), grouped(admitted));
            of_deployment(
                deployment,
                format!(
                    "a burst of {requests} requests arrives within {window}, but the request window admits {admitted} in that time; pace them or raise the RPM"
                ),
            )
        }
        Warning::UnmodelledWeights { ref deployment, ref model } => of_deployment(
            deployment,
            format!(
                "on PTU, {model} also weights cache writes and long contexts, which are not modelled; a load with either needs more than is shown"
            ),
        ),
        Warning::PtuNotSold { ref deployment, ptu, least, step } => of_deployment(
            deployment,
            format!("{ptu} PTU cannot be bought; sizes start at {least} and go up by {step}"),
        ),
        Warning::RepeatedPrompts { ref workload, prompts } => of_workload(
            workload,
            format!(
                "it may send its {prompts} prompts more than once, and the prompt cache makes repeats faster and cheaper than new prompts"
            ),
        ),
        Warning::HeldByCeiling { ref strategy, attempts } => format!(
            "max_tpm or max_rpm held back {} attempts of {}, so its figures show the ceiling as well as the deployment",
            grouped(attempts),
            quoted(strategy)
        ),
        Warning::Text(ref text) => text.clone(),
    }
}
