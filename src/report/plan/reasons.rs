//! What a plan rests on and why a size fails, with what to supply for a better answer.

use throttlelab_core::wire::Cause;
use throttlelab_mock::catalog::MOST_PTU;

use crate::report::numbers::{compact, grouped, in_unit, percent};
use crate::report::text::{capitalised, if_any, listed, quoted};
use crate::scenario::Unit;
use crate::study::plan::{
    Binding, Blocker, Doubt, DoubtKind, Found, Note, Obstacle, OfferKind, Plan,
};

pub const fn offer_label(kind: OfferKind) -> &'static str {
    match kind {
        OfferKind::Standard => "Standard",
        OfferKind::ReservedPtu => "PTU, reserved monthly",
        OfferKind::YearlyPtu => "PTU, reserved yearly",
        OfferKind::HourlyPtu => "PTU, hourly",
        OfferKind::PtuWithSpillover => "PTU with spillover",
    }
}

pub fn note(note: &Note, from_flags: bool) -> String {
    let names = |names: &[String]| listed(names.iter().map(|name| quoted(name)));
    match note {
        Note::AssumedCap { workload, cap } => {
            let (who, how) = match from_flags {
                true => ("your application".into(), "pass --max-tokens N, or --max-tokens none"),
                false => (quoted(workload), "set max_tokens on the workload, or plan.sends_no_cap"),
            };
            let cap = grouped(*cap);
            format!("What max_tokens does {who} send? This plan assumes {cap}, the smallest that cuts no reply, and a larger one can need much more: {how} if it sends none.")
        }
        Note::NoCap { workload } => format!("{} sets no max_tokens, so the plan is for requests that send none. If yours do, set it: Azure may charge the cap in full.", quoted(workload)),
        Note::NoReasoning { workload } => match from_flags {
            true => "This model reasons, and no reasoning tokens are counted, so the size and the cost are too low. Give them with --reasoning-tokens.".into(),
            false => format!("The model of {} reasons, and no reasoning tokens are counted, so the size and the cost are too low. Set reasoning_tokens on the workload.", quoted(workload)),
        },
        Note::CannotGrow { why } => format!("No size carries more load than today's, so this has no headroom. {}", obstacle(why)),
        Note::CapIrrelevant { up_to } => format!("The export has no max_tokens. The size is the same for any up to {}.", grouped(*up_to)),
        Note::RelativeTargetSkipped { target } => format!("The target {target} compares strategies, so it plays no part in sizing."),
        Note::DefaultTarget { target } => format!("No target was given, so the plan is for {target}."),
        Note::TargetsHeldPerWorkload => "Shared targets are held for each workload alone, and on_time for an agent's whole tasks too.".into(),
        Note::WorkloadsLeftOut { workloads } => format!("Not planned, as they use other deployments: {}. Size those with --deployment.", names(workloads)),
        Note::DeploymentsKept { deployments } => format!("Where a route, gateway or spillover leads to {}, the sizes count on its present capacity.", names(deployments)),
        Note::SurvivesLoss => "The targets hold with any one deployment of the pool down.".into(),
        Note::PaceKept => "A strategy's own tpm or rpm pace stays as written, whatever the size.".into(),
        Note::LoadRepeats => "The load is taken to repeat without a break. If it happens once, on an idle deployment, pass --once.".into(),
        Note::NoCachedTokens => {
            let how = if from_flags { "--cached-share" } else { "cached_share" };
            format!("The trace has no cached tokens, so none are counted. If you have some, {how} lowers PTU sizes and costs.")
        }
        Note::PtuLimiterAssumed => "The PTU limiter is modelled from Microsoft's documentation and one set of runs in 2024.".into(),
        Note::PtuOffersAssumed => "PTU sizes rest on Microsoft's documentation and one set of runs in 2024, whose bucket held one minute.".into(),
        Note::SharedQuotaAssumed => "TPM moves only within one quota. If these deployments do not share one, list yours under plan.quotas.".into(),
        Note::CostsForOneRun => "Costs take this load to run once in the month. If it runs more often, pass --active-hours.".into(),
        Note::CostsForWholeMonth => "Costs take this load to run all month. If it does not, pass --active-hours, or plan from a whole week's trace.".into(),
        Note::UnknownPrices { model, keys } => format!("To fill in unknown costs, set {} under models.{model}.", listed(keys)),
        Note::Text { text } => text.clone(),
    }
}

fn miss(found: &Found, target: &str) -> String {
    let found = match *found {
        Found::Figure { ref name, value: None, .. } => format!("no samples for {name}"),
        // One decimal would show a near miss as the target itself.
        Found::Figure { ref name, value: Some(share), unit: Unit::Share } => {
            format!("{:.2}% for {name}", share * 100.0)
        }
        Found::Figure { ref name, value: Some(value), unit } => {
            format!("{} for {name}", in_unit(value, unit))
        }

        Found::Backlog { share } => {
            format!("a backlog that grows by {} of the load", percent(share))
        }
        Found::TooManyRequests => "too many requests".into(),
    };
    format!("the runs have {found}, where the target is {target}")
}

fn with_down(lost: &Option<String>) -> String {
    if_any(lost.as_ref(), |name| format!(" with {} down", quoted(name)))
}

pub fn binding(binding: &Binding) -> String {
    let Some(found) = &binding.found else { return binding.text.clone().unwrap_or_default() };
    let limit = match binding.cause {
        Some(Cause::Requests) => "The request limit (RPM) sets the size",
        Some(Cause::Oversized) => {
            "The largest request sets the size, as it must fit within the TPM"
        }
        Some(Cause::Utilization) => "PTU utilization sets the size",
        Some(Cause::ReducedLimit) => "The temporarily reduced token limit sets the size",
        Some(Cause::Tokens) => "The token limit (TPM) sets the size",
        Some(Cause::Capacity | Cause::Unknown) | None => "Waiting for capacity sets the size",
    };
    let under =
        if_any(binding.limiter, |limiter| format!(", if Azure counts as in the limiter {limiter}"));
    let (down, missed) = (with_down(&binding.lost), miss(found, &binding.target));
    format!("{limit}{under}{down}: at {} {missed}.", binding.size)
}

pub fn obstacle(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::UnknownModel(missing) => capitalised(&format!("{missing}.")),
        Obstacle::Quota { needed, room } if room.ptu.is_some() => format!("It takes {needed}, and a deployment can have at most {} PTU. Spread the load over more of them.", grouped(MOST_PTU)),
        Obstacle::Quota { needed, room } => format!("It takes {needed}, and the quota leaves room for {room}. Ask for more quota. Another region adds some only where quota is still held by region, as for regional deployments."),
        Obstacle::NotCapacity { lost, miss: missed, blocker } => {
            let why = match *blocker {
                Blocker::LongPrompts => "Some requests get HTTP 400: their prompt or their max_tokens is more than the deployment accepts.",
                Blocker::GatewayIgnoresErrors => "The gateway goes on sending to a deployment that fails, as its breaker does not open on server errors. Give it breaker: { statuses: [429, 5xx] }.",
                Blocker::ServerErrors => "Attempts fail with server errors, which more capacity does not cure.",
                Blocker::OtherRefusals => "The refusals come from a fault, or from a deployment that is not being sized.",
                Blocker::ConsumerLimit(share) => &format!("The gateway's consumer limit refuses {} of attempts: raise its consumer_tpm.", percent(share)),
                Blocker::NotStreamed => "Without streaming, the first token comes with the whole reply: pass --stream, or set stream: true on the workload.",
                Blocker::SlowGeneration(share) => &format!("Generation alone outlasts the deadline for {} of requests: lengthen the deadline, or shorten the replies.", percent(share)),
                Blocker::RepliesOrClient => "Nothing is throttled, so the cause is the time that replies take, or the client's own limits, workers or time-outs.",
            };
            format!("Even with unlimited capacity{}, {}. {why}", with_down(lost), miss(&missed.found, &missed.target))
        }
        Obstacle::LoadVaries => "Some runs miss the targets whatever the capacity, because the load itself varies that much. Loosen the tightest target.".into(),
        Obstacle::Text { text } => text.clone(),
    }
}

/// With its range, and how to settle it.
pub fn doubt(plan: &Plan, deployment: &str, Doubt { kind, low, high }: Doubt) -> String {
    let text = match kind {
        DoubtKind::MaxTokensCharged => format!(
            "Ask for {high}; if max_tokens is not charged against your limit, as recordings since mid-2025 show, {low} is enough. The bill is the same. Run throttlelab probe --quick to find out."
        ),
        DoubtKind::MaxTokensUnknown => {
            let generous = plan.by_max_tokens.last().map_or(0, |cap| cap.max_tokens);
            let question = if_any(plan.question.as_ref(), |it| note(it, plan.from_flags));
            format!("{question} With {} it would be about {high}.", grouped(generous))
        }
        DoubtKind::Limiter => format!(
            "Azure has enforced its limits in more than one way, and the need is from about {low} to {high}. throttlelab probe tells which is yours."
        ),
        DoubtKind::BucketDepth => format!(
            "How long a burst PTU absorb is known from one set of runs, and the need could be from about {low} to {high}. A day on hourly PTU, or throttlelab probe, settles it before you reserve."
        ),
        DoubtKind::Burstiness => format!(
            "Totals hide bursts, so the need is from about {low} to {high}. A log of single requests settles it."
        ),
        DoubtKind::ShortSample => format!(
            "{} Without that stretch about {low} would do, and a busier one would need more than {high}.",
            short_sample(plan.spread_of_peaks.unwrap_or(1.0))
        ),
    };
    let about = if_any(plan.estate.as_ref(), |_| format!(", for {}", quoted(deployment)));
    format!("The largest doubt{about}: {text}")
}

pub fn short_sample(spread: f64) -> String {
    let times = if spread > 10.0 { "over 10".to_owned() } else { compact(spread) };
    format!(
        "The sample is too short to trust: its busiest stretch is {times} times any other, which is more than the headroom. Record for longer."
    )
}
