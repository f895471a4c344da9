//! Scenarios, `--set` and expectations. Whatever loads must also run and be reported.

use std::io;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde_json::{Value, json};
use throttlelab::metrics::Summary;
use throttlelab::report;
use throttlelab::report::{Format, Report};
use throttlelab::run::simulated::{Simulation, SimulationError};
use throttlelab::run::{Mode, RunResults, Setup, warnings};
use throttlelab::scenario::bundled::BUNDLED;
use throttlelab::scenario::{Override, Scenario, Source, yaml};

use super::mutate::pointers;
use super::{Mutator, fuzz};

/// Larger runs are valid, but only slow.
const MOST_WORK: u64 = 10_000;

static PARTS: LazyLock<Value> = LazyLock::new(|| yaml::parse(include_str!("parts.yaml")).unwrap());

fn assemble(random: &mut Mutator) -> Value {
    let mut parts = |section: &str, count| -> Value {
        let mut part = || random.pick(PARTS[section].as_object().unwrap());
        (0..count).map(|_| part()).map(|(name, part)| (name.clone(), part.clone())).collect()
    };
    let mut scenario = PARTS.clone();
    for (section, count) in [("deployments", 1), ("workloads", 2), ("strategies", 1)] {
        scenario[section] = parts(section, count);
    }
    scenario["deployments"]["spare"] = json!({ "standard": { "tpm": 10_000 } });
    scenario
}

/// `None` if it is refused, or too large to be run here.
fn load_small(source: &Source) -> Option<Scenario> {
    let scenario = source.load().ok()?;
    scenario.check_simulable().map_err(|problem| source.explain(&problem)).ok()?;
    let work = scenario.workloads.iter().map(|workload| {
        let (settings, requests) = (&workload.settings, workload.expected_requests() as u64);
        requests * settings.inputs.get().div_ceil(8) + settings.clients.get()
    });
    (work.sum::<u64>() <= MOST_WORK).then_some(scenario)
}

/// Whether it ran to its end.
pub fn runs_soundly(source: &Source) -> bool {
    load_small(source).as_ref().and_then(simulate).inspect(assert_reportable).is_some()
}

fn simulate(scenario: &Scenario) -> Option<RunResults> {
    let mut strategies = IndexMap::new();
    for strategy in &scenario.strategies {
        let mut attempts = 0;
        let ran =
            Simulation::new(scenario, strategy, scenario.seed).unwrap().run(Some(&mut |record| {
                assert!(record.scheduled_s <= record.sent_s && record.sent_s <= record.done_s);
                attempts += 1;
                if attempts < MOST_WORK { Ok(()) } else { Err(io::ErrorKind::QuotaExceeded.into()) }
            }));
        if let Err(SimulationError::Records(_)) = ran {
            return None;
        }
        let metrics = ran.unwrap();
        let summary = json!(Summary::of(&metrics));
        let count = |name: &str| summary[name].as_u64().unwrap();
        assert_eq!(count("requests"), count("succeeded") + count("failed") + count("shed"));
        assert_eq!(count("attempts"), attempts);
        assert!(count("succeeded") + count("throttled") <= attempts);
        assert!(summary["on_time"].as_f64().is_none_or(|share| (0.0..=1.0).contains(&share)));
        strategies.insert(strategy.name.clone(), metrics);
    }
    let setup = Setup::new(scenario, Mode::Simulated, String::new(), warnings::find(scenario));
    Some(RunResults::new(scenario, setup, strategies))
}

fn assert_reportable(results: &RunResults) {
    let document = results.document();
    let mut pages = report::files(results, &document, &[Format::Markdown, Format::Csv]);
    pages.push(("the terminal".into(), report::terminal::render(&document, 80)));
    // A mutation can put the word into a name.
    let is_named = results.setup.scenario.to_string().contains("NaN");
    for (name, text) in pages {
        assert!(is_named || !text.contains("NaN"), "NaN in {name}");
    }
    serde_json::from_value::<RunResults>(json!(results)).unwrap();
}

fn source(input: &[u8]) -> Source {
    Source::from_text("fuzz", &String::from_utf8_lossy(input))
}

#[test]
fn extreme_values() {
    let make = |random: &mut Mutator| {
        let mut scenario = assemble(random);
        let is_valid =
            |scenario: &Value| load_small(&Source::from_flags("fuzz", scenario)).is_some();
        let count = random.pick([4, 12, 30]);
        random.valid_values(&mut scenario, count, is_valid);
        scenario.to_string().into()
    };
    fuzz("values", 20, make, |input| runs_soundly(&source(input)));
}

#[test]
fn damaged_yaml() {
    let samples: Vec<&str> = BUNDLED.iter().map(|bundled| bundled.text).collect();
    let check = |input: &[u8]| source(input).load().is_ok();
    fuzz("yaml", 200, |random| random.text(&samples), check);
}

#[test]
fn settings_on_the_command_line() {
    let make = |random: &mut Mutator| {
        let scenario = assemble(random);
        let place = random.pick(pointers(&scenario, ""));
        let path = place.trim_start_matches('/').replace('/', ".");
        let value = scenario.pointer(&place).unwrap();
        let forms =
            [format!("{path}={value}"), format!("{path}=null"), format!("{path}.0={value}")];
        [format!("{scenario}\n").into(), random.text(&forms)].concat()
    };
    fuzz("set", 100, make, |input| {
        let input = String::from_utf8_lossy(input);
        let (scenario, setting) = input.split_once('\n').unwrap();
        let load = |change| source(scenario.as_bytes()).with([change]).load().is_ok();
        setting.parse::<Override>().is_ok_and(load)
    });
}

#[test]
fn expectations() {
    let samples = [
        "on_time >= 99.5%",
        "latency.p95 < 1.5s",
        "chat.throttled_by.tokens == 0",
        "strategies.b.workloads.chat.first_token_ms.p50 ≤ 1m30s",
        "throttled <= 0.1 * b.throttled + 2K",
        "deployments.main.cost_usd != a.billed_tokens * 2 - 1",
    ];
    fuzz(
        "expect",
        60,
        |random| random.text(&samples),
        |input| {
            let scenario = json!({
                "deployments": { "main": { "standard": { "tpm": 1000 } } },
                "workloads": { "chat": { "stages": [{ "burst": { "requests": 2 } }] } },
                "strategies": { "a": "none", "b": "none" },
                "expect": [String::from_utf8_lossy(input)],
            });
            runs_soundly(&source(scenario.to_string().as_bytes()))
        },
    );
}
