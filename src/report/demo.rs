//! The story of `scenarios/demo.yaml`, with every figure taken from its results.

use super::Section;
use super::compare::charts::MeasureOf;
use super::document::Table;
use super::numbers::duration;
use super::run::over_time::all_refusals;
use super::run::view::View;
use crate::report::numbers::{compact, grouped, millis, or_dash, percent};
use crate::study::compare::Comparison;
use crate::study::plan::Plan;

const SDK: &str = "sdk";
const NO_RETRY: &str = "no-retry";
const ADAPTIVE: &str = "adaptive";

pub fn sections(comparison: &Comparison, plan: &Plan) -> [Section; 6] {
    let (setup, strategies) = (&comparison.setup, &comparison.variants[0].strategies);
    let mean =
        |name: &str, pick: MeasureOf| pick(&strategies[name].pooled()).map(|found| found.mean);
    let on_time = |name| or_dash(mean(name, |all| all.on_time), percent);
    let refusals = |name| or_dash(mean(name, |all| all.throttled), |mean| compact(mean.round()));
    let rules = setup.deployments[0].standard.expect("the demo's deployment is Standard");

    let burst = Section::new("1. A burst").paragraph(format!(
        "An Azure OpenAI deployment allows {} requests a minute, and enforces that as {} in every {}. A burst brings {} in 10 s. What is over the limit is refused with HTTP 429. With no retries, {} of requests succeed within their {}.",
        grouped(rules.rpm),
        grouped(rules.requests_per_window),
        duration(rules.rpm_window),
        grouped(comparison.first_run[SDK].peaks[1].requests),
        on_time(NO_RETRY),
        duration(setup.workloads[0].deadline),
    ));
    let retries = Section::new("2. The SDK's retries make it worse").paragraph(format!(
        "Refused attempts count against the limit too, so retries crowd out new requests. With the OpenAI SDK's default retries, the 429s go from {} to {}, and only {} are on time.",
        refusals(NO_RETRY),
        refusals(SDK),
        on_time(SDK),
    ));
    let pacing = Section::new("3. Pacing fixes it, with no more quota").paragraph(format!(
        "The adaptive strategy learns the limit from the replies and queues requests to fit it: {} are on time.",
        on_time(ADAPTIVE)
    ));
    let corner = format!("mean of {} runs", comparison.seeds);
    let mut table = Table::headed(&corner, ["on time", "429s", "latency p95"]);
    for name in [NO_RETRY, SDK, ADAPTIVE] {
        let latency = or_dash(mean(name, |all| all.latency_p95_ms), millis);
        table.row([name.to_owned(), on_time(name), refusals(name), latency]);
    }
    let timeline = Section::new("").charts(all_refusals(&View::new(setup, &comparison.first_run)));
    let needs = |name: &str| {
        let answer = plan.by_strategy.iter().find(|answer| answer.name == name);
        or_dash(answer.and_then(|answer| answer.size), |size| size.to_string())
    };
    let quota = Section::new("4. Or plan the quota").paragraph(format!("The deployment has {}. To meet {}, throttlelab plan finds that it needs at least {} with the SDK's retries, or {} with adaptive.",
        or_dash(plan.current, |size| size.to_string()),
        plan.targets.join(", "),
        needs(SDK),
        needs(ADAPTIVE)
    ));
    let next =
        Section::new("All of this is simulated, on the limiter that Microsoft documents. Next:")
            .list([
                "`throttlelab demo --watch` shows limiters filling and draining in a browser"
                    .to_owned(),
                "`throttlelab init` writes a scenario for your own workload".to_owned(),
"`throttlelab proxy --upstream https://NAME.openai.azure.com` runs adaptive for your application".to_owned(),
            ]);
    [burst, retries, pacing.table(table), timeline, quota, next]
}
