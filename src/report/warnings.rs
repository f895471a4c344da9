//! Each warning has its remedy, since the scenario is valid and its writer may see nothing wrong.

use throttlelab_core::wire::Cause;
use throttlelab_core::wire::charge::SHORTEST_CACHED_PREFIX;
use throttlelab_mock::catalog::MOST_PTU;

use super::numbers::grouped;
use super::text::{clipped, if_any, quoted};
use crate::run::warnings::{SAMPLED_REQUESTS, Warning};

/// Follows any advice to lower `max_tokens` on Standard, since recordings from mid-2025 on show no
/// charge for it.
pub const WHERE_CAP_IS_CHARGED: &str =
    "only where the cap is charged, which throttlelab probe --quick tells";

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
            "{} are oversized: charged up to {} tokens, more than the whole {} TPM. No retry can help; raise the TPM or shorten the prompt. A lower max_tokens helps {WHERE_CAP_IS_CHARGED}",
            of_requests(workload, share),
            grouped(largest_charge),
            grouped(tpm)
        ),
        Warning::PromptTooLong { ref workload, share, limit, ref model } => format!(
            "{} have prompts above the {} tokens that {model} accepts here, and get HTTP 400",
            of_requests(workload, share),
            grouped(limit)
        ),
        Warning::InputsTooLong { ref workload, share, limit } => format!(
            "{} have more than the {} tokens that one embeddings request may hold, and get HTTP 400; send fewer inputs in each",
            of_requests(workload, share),
            grouped(limit)
        ),
        Warning::CapTooLarge { ref workload, share, limit, ref model } => format!(
            "{} have a max_tokens above the {} that {model} accepts, and get HTTP 400; lower it",
            of_requests(workload, share),
            grouped(limit)
        ),
        Warning::UnusedCap { ref workload, cap, largest_output, unused_share, on_ptu } => format!(
            "{} max_tokens ({}) is far above the output (at most {}), so {:.0}% of what this limiter charges is never generated. Lowering it helps {}",
            of_workload(workload),
            grouped(cap),
            grouped(largest_output),
            100.0 * unused_share,
            if on_ptu { "only while replies are under way" } else { WHERE_CAP_IS_CHARGED }
        ),
        Warning::EmptyReplies { ref workload, share, longest_reply } => format!(
            "{} get an empty reply, because reasoning uses the whole of max_tokens; raise it, to {} for the longest",
            of_requests(workload, share),
            grouped(longest_reply)
        ),
        Warning::CutReplies { ref workload, share, longest_reply } => format!(
            "{} have their reply cut short by max_tokens; the longest would take {}",
            of_requests(workload, share),
            grouped(longest_reply)
        ),
        Warning::TooShortToCache { ref workload, share } => format!(
            "{} get nothing from the cache, because their cached share is under the {} tokens that Azure needs",
            of_requests(workload, share),
            grouped(SHORTEST_CACHED_PREFIX)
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
            "{} a burst of {}{} requests arrives within {window}, but the request window admits {} in that time; pace them or raise the RPM",
            of_deployment(deployment),
            // Only so many are looked at, and one of them may start the users.
            if requests.saturating_add(1) >= SAMPLED_REQUESTS as u64 { "at least " } else { "" },
            grouped(requests),
            grouped(admitted)
        ),
        Warning::AboveTopTier { ref model, r#type, tpm, top_tier } => format!(
            "{} TPM of {model} ({}) is above the {} that Azure's top quota tier gives a subscription over all regions; it takes a quota request, which Azure may refuse",
            grouped(tpm),
            r#type.name(),
            grouped(top_tier)
        ),
        Warning::UnlistedModel { ref deployment, ref model, ref closest } => format!(
            "{} the model {} is not in the catalog{}, so its cost and hard limits are unknown; they can be given under models",
            of_deployment(deployment),
            quoted(model),
            if_any(closest.as_ref(), |closest| format!(" (the closest is {closest})"))
        ),
        Warning::UnusedModel { ref model } => {
            format!(
                "no deployment has the model {}, so its figures under models do nothing",
                quoted(model)
            )
        }
        Warning::AssumedRpm { ref deployment, ref model, unit_rpm, unit_tpm } => format!(
            "{} Microsoft publishes no RPM for {model}, so {unit_rpm} for each {} TPM is assumed; give the rpm that the portal shows",
            of_deployment(deployment),
            grouped(unit_tpm)
        ),
        Warning::PtuNotSold { ref deployment, ptu, least, step } => format!(
            "{} {} PTU cannot be bought; sizes start at {least} and go up by {step}, to {}",
            of_deployment(deployment),
            grouped(ptu),
            grouped(MOST_PTU)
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
        Warning::AtPoint { ref settings, warning: ref at_point } => {
            format!("at {}: {}", clipped(&settings.join(", "), 100), self::warning(at_point))
        }
        Warning::Text { ref text } => text.clone(),
    }
}
