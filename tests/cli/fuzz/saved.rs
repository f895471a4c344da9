//! Saved results and records through `report`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use throttlelab::metrics::AttemptRecord;
use throttlelab::run::RunResults;
use throttlelab::scenario::Source;
use throttlelab::study::audit::Audit;
use throttlelab::study::compare::Comparison;
use throttlelab::study::plan::PlanResults;
use throttlelab_mock::http::Server;

use super::{Mutator, fuzz};
use crate::support::Lab;

const SCENARIO: &str = "
deployments: { main: { standard: { tpm: 5000 }, latency: none } }
workloads: { chat: { stages: [burst: { requests: 6 }], stream: true, max_tokens: 200 } }
strategies: { plain: none, paced: { queue: { rpm: 6000 } } }
expect: [on_time >= 50%]
plan: { seeds: 2 }";

/// `input` is a map from file names to their text.
fn reports_or_refuses(input: &[u8]) -> bool {
    let lab = Lab::new();
    for (name, text) in serde_json::from_slice::<Value>(input).unwrap().as_object().unwrap() {
        lab.write(name, text.as_str().unwrap());
    }
    let ran = lab.run("report . --format markdown,csv,svg");
    let is_recovered = ran.code == 3 && ran.stderr.contains("before it could save");
    assert!([0, 2].contains(&ran.code) || is_recovered, "{}", ran.stderr);
    ran.code != 2
}

/// Mostly damage that still reads as a `T`, since the rest is refused at once.
fn damaged<T: DeserializeOwned>(random: &mut Mutator, original: &Value) -> String {
    if random.below(8) == 0 {
        return String::from_utf8_lossy(&random.text(&[original.to_string()])).into_owned();
    }
    let (mut value, count) = (original.clone(), random.pick([2, 10, 40]));
    random.valid_values(&mut value["results"], count, |part| T::deserialize(part).is_ok());
    value.to_string()
}

#[test]
fn results_of_each_command() {
    let lab = Lab::with(SCENARIO);
    let samples = ["run", "compare --seeds 2", "plan"].map(|command| {
        lab.run(&format!("{command} scenario.yaml --out out --force"));
        lab.read("out/results.json").parse::<Value>().unwrap()
    });
    let make = |random: &mut Mutator| {
        let text = match random.below(3) {
            0 => damaged::<RunResults>(random, &samples[0]),
            1 => damaged::<Comparison>(random, &samples[1]),
            _ => damaged::<PlanResults>(random, &samples[2]),
        };
        json!({ "results.json": text }).to_string().into()
    };
    fuzz("results", 10, make, reports_or_refuses);
}

#[test]
fn saved_audits() {
    let lab = Lab::with(SCENARIO.split("workloads").next().unwrap());
    crate::audit::audit(&lab, "--refuse 2 --hint 50s", "eager").exits(1);
    let saved =
        [&lab.read("out/results.json"), include_str!("../../released/format-1/audit/results.json")];
    let samples = saved.map(|text| text.parse::<Value>().unwrap());
    let make = |random: &mut Mutator| {
        let text = match random.below(4) {
            0 => damaged::<Value>(random, &samples[1]),
            _ => damaged::<Audit>(random, &samples[0]),
        };
        json!({ "results.json": text }).to_string().into()
    };
    fuzz("audits", 10, make, reports_or_refuses);
}

#[test]
fn baselines() {
    let lab = Lab::with(SCENARIO);
    let sample = lab.run("run scenario.yaml --json").json();
    let make = |random: &mut Mutator| {
        let mut summary = sample.clone();
        (0..random.pick([1, 3]))
            .for_each(|_| random.value(&mut summary, std::slice::from_ref(&sample)));
        summary.to_string().into()
    };
    fuzz("baselines", 10, make, move |input| {
        lab.write("baseline.json", input);
        let ran = lab.run("run scenario.yaml --baseline baseline.json --out out --force");
        assert!([0, 1, 2].contains(&ran.code), "{}", ran.stderr);
        ran.code != 2
    });
}

#[test]
fn what_a_killed_live_run_leaves() {
    let lab = Lab::with(SCENARIO);
    let deployments = Source::from_text("fuzz", SCENARIO).load().unwrap().deployments;
    let server = Server::new(deployments).start().unwrap();
    lab.run(&format!(
        "run scenario.yaml --live --out out --cool-down 0s --endpoint {}",
        server.url()
    ));
    let mut unfinished: Value = lab.read("out/results.json").parse().unwrap();
    unfinished["results"]["live"]["under_way"] = json!("plain");
    let records = lab.records("out");
    let make = |random: &mut Mutator| {
        let (mut state, mut lines) =
            (unfinished.to_string(), records.iter().map(Value::to_string).collect::<Vec<_>>());
        match lines.get_mut(random.below(records.len() * 3 / 2)) {
            Some(line) => {
                let mut record: Value = line.parse().unwrap();
                random.valid_values(&mut record, 6, |record| {
                    AttemptRecord::deserialize(record).is_ok()
                });
                *line = record.to_string();
            }
            None => state = damaged::<RunResults>(random, &unfinished),
        }
        json!({ "unfinished.json": state, "attempts.jsonl": lines.join("\n") }).to_string().into()
    };
    fuzz("records", 10, make, reports_or_refuses);
}
