//! Live load costs money and can harm real users, so it is shown and agreed to first.

use std::io::{BufRead, IsTerminal};

use throttlelab_mock::service::Rules;

use crate::cli::console;
use crate::cli::failure::{Failure, Result};
use crate::report::numbers::{compact, grouped, percent, usd};
use crate::report::text::{if_any, only_if};
use crate::run::live::{Address, CostEstimate, SendPlan, Spend};
use crate::scenario::SafetySettings;
use crate::scenario::live::Name;

pub const HARM: &str = "A deployment may be serving real users. Sustained bursts can lower its limit \
    for hours, and one 429 can open a gateway's circuit breaker for everyone.";

/// Loopback needs no consent, but can be given it.
pub fn applies(addresses: &[Option<Address>], yes: bool) -> bool {
    yes || !addresses.iter().flatten().all(Address::is_loopback)
}

/// For what has just been described.
pub fn ask(yes: bool) -> Result<()> {
    let at_terminal = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    decide(yes, at_terminal.then(|| std::io::stdin().lock()))
}

fn decide(yes: bool, terminal: Option<impl BufRead>) -> Result<()> {
    if yes {
        return Ok(());
    }
    let no_one =
        "nothing was sent: there is no terminal to ask on; add --yes to agree to the above";
    let mut terminal = terminal.ok_or(Failure::BadInput(no_one.into()))?;
    console::note("Send it? [y/N]");
    let mut answer = String::new();
    match terminal.read_line(&mut answer) {
        Ok(_) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Failure::Incomplete("nothing was sent".into())),
    }
}

pub fn target(address: &Address) -> String {
    let deployment = &address.deployment;
    let (name, model) = (&deployment.name, &deployment.model_name);
    let remote = address.settings.deployment.as_ref().map_or(name.clone(), Name::to_string);
    let model = only_if(address.is_priced(), &format!(" ({model})")).to_owned();
    format!("  {name}: `{remote}`{model} at {}", address.endpoint)
}

pub fn describe(plan: &SendPlan, estimate: &CostEstimate, runs: usize) -> String {
    let each =
        if_any((runs > 1).then(|| plan.cool_down()), |gap| format!(" {runs} times, {gap} apart,"));
    let mut lines = vec![format!("This sends {} of load{each} to:", plan.scenario.length())];
    for (address, &(requests, tokens)) in plan.addresses.iter().zip(&estimate.peaks) {
        let Some(address) = address else { continue };
        lines.push(target(address));
        let share = |peak: u64, limit: u64| percent(peak as f64 / limit as f64);
        let of_limit = match address.deployment.rules() {
            Some(Rules::Standard(rules)) => format!(
                "{} of its RPM and {} of its TPM",
                share(requests, rules.rpm),
                share(tokens, rules.tpm)
            ),
            Some(Rules::Provisioned(rules)) => {
                format!("{} of its PTU", share(tokens, rules.drain_per_minute))
            }
            None => "the scenario does not give its limit".to_owned(),
        };
        let (requests, tokens) = (grouped(requests), compact(tokens as f64));
        lines.push(format!("    busiest minute, before retries: {requests} requests and {tokens} tokens; {of_limit}"));
    }
    let spend = |Spend { requests, tokens, dollars }| {
        let cost = format!("{} at Standard prices", usd(dollars));
        let cost = if estimate.unpriced { "cost unknown" } else { &cost };
        format!("{} requests, {} tokens, {cost}", grouped(requests), compact(tokens as f64))
    };
    lines.push(format!("With no retries: {}", spend(estimate.without_retries)));
    let safety = &plan.scenario.safety;
    let is_bound = estimate.bound(safety).is_some();
    if is_bound || !(estimate.closed_loop || estimate.uncapped) {
        lines.push(format!(
            "At most, with test requests and every retry billed: {}",
            spend(estimate.at_worst)
        ));
    }
    lines.extend(is_bound.then(|| "It stops before passing that.".to_owned()));
    if estimate.uncapped {
        lines.push("Some requests set no max_tokens, so long replies can stop it early, and those under way can cost more.".to_owned());
    }
    if estimate.closed_loop {
        lines.push("`concurrent` users send faster if they are answered or refused sooner than the scenario's latency.".to_owned());
    }
    lines.extend(caps(safety));
    lines.join("\n")
}

pub fn caps(safety: &SafetySettings) -> Option<String> {
    let caps = [
        safety.max_requests.map(|cap| format!("{} requests", grouped(cap.get()))),
        safety.max_total_tokens.map(|cap| format!("{} tokens", grouped(cap.get()))),
        safety.max_cost.map(|cap| usd(cap.get())),
    ];
    let caps = caps.into_iter().flatten().collect::<Vec<_>>().join(" or ");
    (!caps.is_empty()).then(|| format!("Your caps stop it before it passes {caps}."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Source;

    #[test]
    fn only_a_clear_yes_agrees() {
        let answering = |text: &str| decide(false, Some(text.as_bytes())).is_ok();
        assert_eq!(
            ["y\n", "YES\r\n", "\n", "", "no\n", "yesterday\n"].map(answering),
            [true, true, false, false, false, false]
        );
        assert!(decide(false, None::<&[u8]>).unwrap_err().to_string().contains("--yes"));
        assert!(decide(true, None::<&[u8]>).is_ok());
    }

    /// 120 requests of 984 + 16 prompt tokens and 100 of output: $0.0035 each.
    #[test]
    fn the_worst_case_and_the_share_of_the_limit_are_shown() {
        let text = "deployments:
  main: { model: gpt-4o, standard: { tpm: 130080, rpm: 60 }, live: { endpoint: 'http://localhost', deployment: prod } }
workloads:
  chat: { arrivals: even, prompt_tokens: 984, max_tokens: 100, stages: [steady: { rate: 1/s, for: 2m }] }";
        let scenario = Source::from_text("s", text).load().unwrap();
        let plan = SendPlan::new(&scenario, None).unwrap();
        let shown = describe(&plan, &plan.cost_estimate(&[(&scenario.strategies[0], 1)]), 1);
        for part in [
            "`prod` (gpt-4o) at http://localhost",
            "100% of its RPM and 50",
            "120 requests, 132K tokens, $0.42",
            "361 requests, 397K tokens, $1.26",
        ] {
            assert!(shown.contains(part), "{part} in {shown}");
        }
    }
}
