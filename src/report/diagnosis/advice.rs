//! Each remedy with its evidence and its price, so that a reader can weigh it.

use throttlelab_core::wire::Cause;

use super::ranking;
use crate::report::document::Action;
use crate::report::numbers::{compact, grouped, millis, or_dash, percent, usd};
use crate::report::proxy::with_command;
use crate::report::text::{if_any, only_if, quoted};
use crate::report::warnings::WHERE_CAP_IS_CHARGED;
use crate::run::{Mode, Setup};
use crate::study::diagnosis::{Advice, Switch};

const PACING: &str = "so pacing needs no more quota; it costs waiting time. Add the adaptive strategy to the scenario to see how much.";
const NOT_THROTTLING: &str = "Throttling is not the cause.";

pub fn action(advice: &Advice, setup: &Setup) -> Action {
    let strategy = match advice {
        Advice::SwitchStrategy(to) => Some(to.strategy),
        Advice::QueueRequests | Advice::SpreadBursts | Advice::PaceByHeaders => Some("adaptive"),
        _ => None,
    };
    let mut action = in_words(advice);
    // Over HTTP, a wait for quota inside someone else's proxy looks just like a slow reply.
    if setup.mode == Mode::Live && action.action == NOT_THROTTLING {
        action.action = "No 429 explains it.".to_owned();
        action.detail += " If a proxy or gateway stands in front, it may have held requests for quota: look at its queue too.";
    }
    with_command(action, setup, strategy)
}

fn in_words(advice: &Advice) -> Action {
    let say = |action: &str, detail: &str| Action::new(advice, action, detail);
    let ptu_or_spillover = |monthly: Option<f64>| {
        let price = monthly.map(|price| format!("A PTU costs about {} a month", usd(price)));
        let price = price.as_deref().unwrap_or("PTUs are paid for even when idle");
        format!("{price}, while spillover is billed by the token. throttlelab plan prices both.")
    };
    match *advice {
        Advice::RaiseMaxTokens => say(
            "Raise max_tokens, or lower the reasoning effort.",
            "The cap covers reasoning as well as text. Then run it again, as whole replies take longer and cost more.",
        ),
        Advice::FixRequests => say(
            "Bring the rejected requests within the limit.",
            "No quota or retry helps with an HTTP 400.",
        ),
        Advice::SwitchStrategy(ref to) => {
            say(&format!("Switch to {}.", quoted(to.strategy)), &switch(to))
        }
        Advice::LowerMaxTokens { mean_output, unused_share, on_ptu } => {
            let replies =
                if_any(mean_output, |mean| format!("Replies averaged {} tokens. ", compact(mean)));
            let when = match on_ptu {
                true => " while replies are under way".to_owned(),
                false => format!(", but {WHERE_CAP_IS_CHARGED}"),
            };
            let share = percent(unused_share);
            let detail = format!(
                "{replies}A cap just above the longest frees up to {share} of the charge{when}. It costs nothing, but too low a cap cuts replies short."
            );
            say("Lower max_tokens.", &detail)
        }
        Advice::RetryLess { amplification } => {
            let detail = format!(
                "A request took {amplification:.1} attempts on average, and this limiter counts refused attempts against the request limit. A retry budget costs nothing."
            );
            say("Retry less, and later.", &detail)
        }
        Advice::ShrinkRequests { deployment, cap_counts } => {
            let (cap, name) =
                (format!(" A lower max_tokens helps {WHERE_CAP_IS_CHARGED}."), quoted(deployment));
            let detail = format!(
                "Split or shorten their prompts, or raise the TPM of {name} above their size. No retry or wait can help.{}",
                only_if(cap_counts, &cap)
            );
            say("Make the oversized requests fit.", &detail)
        }
        Advice::AvoidSharedCapacity => say(
            "More quota will not help.",
            "Back off and retry, which costs time; fail over to another region or model, if you do not already; or reserve capacity (PTU), which is paid for even when idle.",
        ),
        Advice::PaceByHeaders => say(
            "Pace by the limit that the replies report.",
            "The x-ratelimit-limit-tokens header shows the lower limit. Requests then wait while it lasts, unless they can fail over to another deployment.",
        ),
        Advice::FindCause => say(
            "Find the cause before buying anything.",
            "Give one refusal, with its headers, to throttlelab explain.",
        ),
        Advice::QueueRequests => say(
            "Queue requests in the client.",
            &format!("The average load fits the limit, {PACING}"),
        ),
        Advice::SpreadBursts => say(
            "Spread the bursts out.",
            &format!("Each minute's new requests fit the limit, {PACING}"),
        ),
        Advice::RaiseQuota { deployment, limit, overloaded, costs } => {
            let reason = match limit {
                Cause::Requests => "The request limit rises with the TPM. ",
                _ => only_if(overloaded, "Even the average load is above the limit. "),
            };
            let bill = if_any(costs, |(now, all)| {
                format!(": about {} to serve this whole run, against {} now", usd(all), usd(now))
            });
            let detail = format!(
                "{reason}Quota itself is free, as only tokens are billed{bill}. throttlelab plan finds the smallest size that is enough."
            );
            say(&format!("Raise the quota of {}.", quoted(deployment)), &detail)
        }
        Advice::RaiseConsumerLimit { gateway } => say(
            &format!("Raise consumer_tpm on {}.", quoted(gateway)),
            "The gateway limits each client to that, however much quota is behind it.",
        ),
        Advice::KeepSpillover { ptu_month_usd } => {
            say("Keep the spillover, which covered the peaks.", &ptu_or_spillover(ptu_month_usd))
        }
        Advice::AddPtu { deployment, has_spillover, ptu_month_usd } => {
            let action = match has_spillover {
                true => format!("Add PTUs to {}, or quota to its spillover.", quoted(deployment)),
                false => format!("Add spillover or PTUs to {}.", quoted(deployment)),
            };
            say(&action, &ptu_or_spillover(ptu_month_usd))
        }
        Advice::FailOver { gateway } => say(
            &format!("Make {} leave a backend that fails.", quoted(gateway)),
            "Its breaker does not open on server errors, so a failing backend keeps its turn. Add 5xx to the breaker's statuses and to retry_on, then check that the other backends can carry the load.",
        ),
        Advice::FixErrors => say(
            NOT_THROTTLING,
            "Attempts failed for other reasons, so look at those errors and at failing over. ",
        ),
        Advice::LoosenClientQueue => say(
            NOT_THROTTLING,
            "The client's own queue held requests back, so look at its pace and its concurrency.",
        ),
        Advice::AllowMoreTime => say(
            NOT_THROTTLING,
            "The replies themselves took too long, so allow more time or ask for shorter ones.",
        ),
    }
}

fn switch(to: &Switch) -> String {
    let Switch { before, after, only_fewer_refusals, serves_fewer_tokens, starves, .. } = *to;
    let gain = if only_fewer_refusals {
        let [from, to] = [before, after].map(|it| or_dash(it.throttled, |n| grouped(n as u64)));
        format!("It was no less often on time and cut the 429s from {from} to {to}")
    } else {
        let [from, to] = [before, after].map(|it| percent(it.on_time));
        format!("It had {to} on time against {from}")
    };
    let change = |label: &str, from: Option<f64>, to: Option<f64>, show: fn(f64) -> String| {
        let changed = from.map(show).zip(to.map(show)).filter(|(from, to)| from != to);
        if_any(changed, |(from, to)| format!(" {label} goes from {from} to {to}."))
    };
    let latency = change("Latency (p95)", before.latency_p95_ms, after.latency_p95_ms, millis);
    let cost = change("The run's cost", before.cost_usd, after.cost_usd, usd);
    let tokens = only_if(serves_fewer_tokens, " It serves fewer prompt tokens on time.");
    let price = if_any(starves, |starved| format!(" {}", ranking::price(starved)));
    format!("{gain}, within the same limits.{latency}{cost}{tokens}{price}")
}
