//! Each warning has its remedy, since the scenario is valid and its writer may see nothing wrong.

use throttlelab_core::wire::Cause;

use super::numbers::grouped;
use super::text::quoted;
use crate::run::warnings::Warning;

/// With no capital or full stop, as it follows `warning:`.
pub fn warning(warning: &Warning) -> String {
    let of_workload = |name: &str| format!("workload {}:", quoted(name));
    let of_deployment = |name: &str| format!("deployment {}:", quoted(name));
    let of_requests = |name: &str, share: f64| {
        let which = match share {
            1.0 => "all".to_owned(),
            ..0.01 => "a few".to_owned(),
            _ => format!("about {:.0}%", share * 100.0),
        };
        format!("{} {which} of its requests", of_workload(name))
    };
    match *warning {
        Warning::Trace { ref workload, ref message } => {
            format!("{} {message}", of_workload(workload))
        }
        Warning::Oversized { ref workload, share, largest_charge, tpm } => format!(
            "{} are oversized: charged up to {} tokens, more than the whole {} TPM. No retry can help; raise the TPM, or shorten the prompt or max_tokens",
            of_requests(workload, share),
            grouped(largest_charge),
            grouped(tpm)
        ),
        Warning::PromptTooLong { ref workload, share, limit, ref model } => format!(
            "{} have prompts above the {} tokens that {model} accepts here, and get HTTP 400",
            of_requests(workload, share),
            grouped(limit)
        ),
        Warning::UnusedCap { ref workload, cap, largest_output, unused_share } => format!(
            "{} max_tokens ({}) is far above the output (at most {}), so {:.0}% of what the limiter charges is never generated; lower it",
            of_workload(workload),
            grouped(cap),
            grouped(largest_output),
            100.0 * unused_share
        ),
        Warning::SlowReplies { ref workload, share } => format!(
            "{} take longer to generate than their deadline allows, whatever the capacity",
            of_requests(workload, share)
        ),
        Warning::ShortDrain { ref workload, deadline, drain } => format!(
            "{} its deadline ({deadline}) is longer than the drain ({drain}), so the last requests can fail before they are late; raise drain",
            of_workload(workload)
        ),
        Warning::Overload { ref deployment, cause, per_minute, limit } => format!(
            "{} the mean load, about {} {} a minute, is above its limit of {}; no retry or queue can serve it all in the long run",
            of_deployment(deployment),
            grouped(per_minute),
            if cause == Cause::Requests { "requests" } else { "charged tokens" },
            grouped(limit)
        ),
        Warning::Burst { ref deployment, requests, window, admitted } => format!(
            "{} a burst of {} requests arrives within {window}, but the request window admits {} in that time; pace them or raise the RPM",
            of_deployment(deployment),
            grouped(requests),
            grouped(admitted)
        ),
        Warning::UnmodelledWeights { ref deployment, ref model } => format!(
            "{} on PTU, {model} also weights cache writes and long contexts, which are not modelled; a load with either needs more than is shown",
            of_deployment(deployment)
        ),
        Warning::PtuNotSold { ref deployment, ptu, least, step } => format!(
            "{} {ptu} PTU cannot be bought; sizes start at {least} and go up by {step}",
            of_deployment(deployment)
        ),
        Warning::RepeatedPrompts { ref workload, prompts } => format!(
            "{} it may send its {prompts} prompts more than once, and the prompt cache makes repeats faster and cheaper than new prompts",
            of_workload(workload)
        ),
        Warning::AdjustedForResponses { ref workload } => format!(
            "{} the Responses API has no n and no max_tokens under 16, so it asks for one reply with a cap of at least 16",
            of_workload(workload)
        ),
        Warning::HeldByCeiling { ref strategy, attempts } => format!(
            "max_tpm or max_rpm held back {} attempts of {}, so its figures show the ceiling as well as the deployment",
            grouped(attempts),
            quoted(strategy)
        ),
        Warning::Text { ref text } => text.clone(),
    }
}
