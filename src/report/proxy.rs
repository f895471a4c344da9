//! What a proxy says as it starts and stops, and the command by which a report's advice is taken.

use throttlelab_core::wire::Cause;
use throttlelab_proxy::{Counts, LONGEST_DEADLINE, Stats};

use super::Section;
use super::document::{Action, Table};
use super::numbers::{grouped, millis};
use super::text::{counted, if_any, listed, only_if, printable, quoted};
use crate::run::live::proxy::ProxyRoutes;
use crate::run::{Setup, WorkloadInfo};

const SOME_UPSTREAM: &str = " --upstream https://NAME.openai.azure.com";

pub fn opening(routes: &ProxyRoutes, has_file: bool, holds_credentials: bool) -> String {
    let mut lines = vec![match routes.policy.is_passive() {
        true => "It only watches: nothing is queued or retried.".to_owned(),
        false => format!("It shapes calls with the strategy {}.", quoted(&routes.strategy)),
    }];
    for route in routes.routes.iter().filter(|_| has_file) {
        let names = route.pool.iter().map(|member| quoted(&routes.routes[member.deployment].name));
        let to =
            if route.pool.len() > 1 { listed(names) } else { route.address.endpoint.to_string() };
        lines.push(format!("- Calls for {} go to {to}.", quoted(&route.name)));
    }
    let others = if has_file { "other calls" } else { "calls" };
    lines.push(format!("- All {others} go to {}.", routes.routes[0].address.endpoint));
    lines.push(match holds_credentials {
        true => "It signs in for callers who send its own key.".to_owned(),
        false => "It holds no credential, and passes on each caller's.".to_owned(),
    });
    lines.join("\n")
}

pub fn closing(stats: &Stats) -> Section {
    let Counts { requests, served, shed, throttled, .. } = stats.total;
    let title = format!(
        "Stopped after {}: {}, {} served, {} shed. The upstream throttled {}.",
        millis(stats.elapsed_s * 1000.0),
        counted(requests, "request"),
        grouped(served),
        grouped(shed),
        counted(throttled, "attempt"),
    );
    let mut table = Table::headed("", stats.deployments.keys());
    let mut row = |label: &str, read: &dyn Fn(&Counts) -> u64| {
        table.row_of_counts(label, stats.deployments.values().map(|it| read(&it.counts)).collect());
    };
    row("requests", &|of| of.requests);
    row("served", &|of| of.served);
    row("shed", &|of| of.shed);
    row("failed upstream", &|of| of.failed);
    row("rejected upstream", &|of| of.rejected);
    row("caller left", &|of| of.cancelled);
    row("attempts", &|of| of.attempts);
    for cause in Cause::ALL {
        row(&format!("throttled: {cause}"), &|of| of.throttled_by[cause]);
    }
    row("tokens used", &|of| of.usage.total_tokens());
    let asides = [
        (stats.passed_through, "Passed on without shaping"),
        (stats.turned_away, "Turned away by the proxy"),
    ];
    let asides = asides
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!("{what}: {}.", grouped(count)));
    Section::new(title).table(table).list(asides)
}

/// Adds to advice the way to run the `strategy` that it names, if any.
pub fn with_command(mut advice: Action, setup: &Setup, strategy: Option<&str>) -> Action {
    advice.command = strategy.and_then(|strategy| command(setup, strategy));
    advice.detail += match (strategy, &advice.command) {
        (None, _) => "",
        (_, None) => " To do that, set the SDK's max_retries to 0.",
        _ => " This runs it in front of your application:",
    };
    advice
}

/// For one of the scenario's strategies, or a preset. `none` needs no proxy.
fn command(setup: &Setup, strategy: &str) -> Option<String> {
    let word =
        |text: &str| shlex::try_quote(&printable(text)).map(String::from).unwrap_or_default();
    let written = &setup.scenario["strategies"][strategy];
    let preset = if written.is_null() { Some(strategy) } else { written.as_str() };
    let mut deployments = setup.deployments.iter();
    let has_endpoint = deployments
        .any(|it| !setup.scenario["deployments"][&it.name]["live"]["endpoint"].is_null());
    let typed = shlex::split(&setup.command).unwrap_or_default();
    let file = typed.iter().find(|word| word.ends_with(".yaml") || word.ends_with(".yml"));
    let deadline = setup.workloads.first().map(|it| it.deadline).filter(|&first| {
        let is_alike = |it: &WorkloadInfo| {
            it.deadline == first && setup.scenario["workloads"][&it.name]["batch"].is_null()
        };
        first <= LONGEST_DEADLINE && setup.workloads.iter().all(is_alike)
    });
    let changes =
        Vec::from_iter(typed.iter().enumerate().filter_map(|(at, it)| match it.as_str() {
            "--set" => typed.get(at + 1).map(String::as_str),
            other => other.strip_prefix("--set="),
        }));
    let flags_say_all = deadline.is_some() && setup.deployments.len() == 1 && !has_endpoint;
    match preset {
        Some("none") => None,
        Some(preset) if flags_say_all || file.is_none() => {
            let deadline = if_any(deadline, |it| format!(" --deadline {}", word(&it.to_string())));
            Some(format!("throttlelab proxy{SOME_UPSTREAM} --strategy {}{deadline}", word(preset)))
        }
        _ => Some(format!(
            "throttlelab proxy {}{}{} --strategy {}",
            word(file.map_or("scenario.yaml", String::as_str)),
            String::from_iter(changes.iter().map(|it| format!(" --set {}", word(it)))),
            only_if(!has_endpoint, SOME_UPSTREAM),
            word(strategy)
        )),
    }
}
