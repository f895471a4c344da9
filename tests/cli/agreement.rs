//! Every part of a result comes from the same figures, whatever the scenario.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::support::Lab;

const BACKENDS: &str =
    "east: { standard: { tpm: 30K, limiter: observed-2025 } }, west: { standard: { tpm: 2M } }";
const FRONTS: [&str; 5] = [
    "standard: { tpm: 60K }",
    "standard: { tpm: 2M }, faults: [{ kind: capacity, at: 20s, for: 10s }]",
    "provisioned: { ptu: 15 }",
    "provisioned: { ptu: 15, spillover: west }",
    "gateway: { pool: { east: { priority: 1 }, west: { priority: 2 } } }",
];
const LOADS: [&str; 3] = [
    "steady: { rate: 20/min, for: 2m }",
    "steady: { rate: 3/s, for: 90s }",
    "pause: 30s, burst: { requests: 120, within: 4s }",
];
const TARGETS: [&str; 4] = ["", "on_time >= 99%", "latency.p95 < 1s", "second.throttled == 0"];

fn any_scenario() -> impl Strategy<Value = String> {
    let strategy = || select(&["none", "openai-python", "adaptive"][..]);
    (select(&FRONTS[..]), select(&LOADS[..]), strategy(), strategy(), select(&TARGETS[..]), 1..1000u32).prop_map(|(front, load, first, second, target, seed)| {
        format!(
            "seed: {seed}\ndeployments: {{ main: {{ {front} }}, {BACKENDS} }}\n\
             workloads: {{ load: {{ deployment: main, stages: [{load}], prompt_tokens: 900, max_tokens: 300, deadline: 40s }} }}\n\
             strategies: {{ first: {first}, second: {second} }}\nexpect: [{target}]"
        )
    })
}

/// The large figure of a tile on the page.
fn tile(page: &str, label: &str) -> f64 {
    let (_, rest) = page.split_once(&format!("<dt>{label}</dt><dd><b>")).unwrap();
    rest.split('<').next().unwrap().replace([',', '%'], "").parse().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn status_tiles_and_findings_agree_with_the_figures(scenario in any_scenario(), command in select(&["run", "compare --seeds 3"][..])) {
        let lab = Lab::with(&scenario);
        let done = lab.run(&format!("{command} scenario.yaml --out out"));
        let (summary, page): (Value, _) = (lab.read("out/summary.json").parse().unwrap(), lab.read("out/report.html"));
        let (verdict, first) = (&summary["verdict"], &summary["strategies"]["first"]);
        let (status, headline) = (verdict["status"].as_str().unwrap(), verdict["headline"].as_str().unwrap());

        let checks = summary["checks"].as_array().unwrap();
        let missed = checks.iter().find(|it| it["passed"] == false);
        let done = done.exits(missed.is_some().into());
        prop_assert_eq!((status == "targets_missed", status == "targets_met"), (missed.is_some(), missed.is_none() && !checks.is_empty()));
        prop_assert!(missed.is_none() || headline.contains("missed") || number(&first["on_time"]) < 0.99, "{}", headline);
        let words = |text: &str| text.split_whitespace().collect::<String>();
        prop_assert!(words(&done.stdout).contains(&words(headline)));
        prop_assert!((tile(&page, "On time") - 100.0 * number(&first["on_time"])).abs() <= 0.05001);

        // No gateway here has a limit of its own, so every refusal is some deployment's.
        let refused: f64 = first["deployments"].as_object().unwrap().values().map(|it| number(&it["refused"])).sum();
        prop_assert_eq!(tile(&page, "Refused (429)"), refused.round());
        prop_assert!(refused == 0.0 || status != "not_throttled");
        prop_assert!(refused == 0.0 || command != "run" || page.contains("<h2>Refusals</h2>"));
        let limits = verdict["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "limit");
        let named: f64 = limits.map(|it| number(&it["refused"])).sum();
        prop_assert!(refused == 0.0 || (0.75 * refused - 2.0..=refused + 2.0).contains(&named), "{} of {}", named, refused);
    }

    #[test]
    fn peaks_agree_with_the_records(scenario in any_scenario()) {
        let lab = Lab::with(&scenario);
        lab.run("run scenario.yaml --out out --records --set strategies.first=none");
        let records = Vec::<Value>::from_iter(lab.read("out/attempts.jsonl").lines().map(|line| line.parse().unwrap()));
        let arrivals = Vec::from_iter(records.iter().filter(|it| it["strategy"] == "first").map(|it| number(&it["scheduled_s"])));
        let summary: Value = lab.read("out/summary.json").parse().unwrap();
        for span in [1.0, 10.0, 60.0] {
            let most_in = |span: f64| arrivals.iter().map(|&from| arrivals.iter().filter(|&&at| (from..from + span).contains(&at)).count()).max().unwrap();
            let peak = number(&summary["strategies"]["first"]["peak_arrivals"][format!("{span}s")]["requests"]) as usize;
            // A span is measured to a hundredth of its length.
            prop_assert!((most_in(span * 0.99)..=most_in(span * 1.01)).contains(&peak), "{} in {} s", peak, span);
        }
    }
}

fn findings(lab: &Lab, command: &str) -> Vec<Value> {
    lab.run(&format!("{command} --json")).exits(0).json()["verdict"]["findings"]
        .as_array()
        .unwrap()
        .clone()
}

fn of_kind<'a>(findings: &'a [Value], kind: &str) -> &'a Value {
    findings
        .iter()
        .find(|it| it["kind"] == kind)
        .unwrap_or_else(|| panic!("no {kind} in {findings:?}"))
}

#[test]
fn items_that_a_batch_never_reached_are_no_spike_at_its_end() {
    let lab = Lab::with(
        "deployments: { main: { standard: { tpm: 100K, limiter: observed-2026 } } }\n\
         workloads: { job: { batch: { items: 12000, workers: 4, finish_by: 1h }, prompt_tokens: 1000, output_tokens: 1 } }\n\
         strategies: { it: adaptive }",
    );
    let found = findings(&lab, "run scenario.yaml");
    // 12M tokens in an hour are 200K a minute. The first minute also has a full bucket.
    let limit = of_kind(&found, "limit");
    assert!(
        (195e3..205e3).contains(&number(&limit["mean_demand"]))
            && number(&limit["peak_demand"]) < 320e3,
        "{limit}"
    );
}

#[test]
fn a_verdict_names_the_region_that_failed_and_the_workload_that_filled_the_limit() {
    let lab = Lab::new();
    let found = findings(&lab, "demo regional-failover");
    assert_eq!(
        of_kind(&found, "outage")["text"],
        "“east” failed with server errors from 3m to 8m."
    );
    let found = findings(&lab, "demo noisy-neighbour");
    assert_eq!(of_kind(&found, "shared_by")["workloads"][1]["workload"], "back-fill");
    assert!(of_kind(&found, "limit")["span"].is_array());
    assert_eq!(of_kind(&findings(&lab, "demo estate"), "limit")["deployment"], "embeddings");
}

#[test]
fn the_demos_report_tells_the_quota_that_each_strategy_needs_and_leads_to_the_plan() {
    let lab = Lab::new();
    let needed = of_kind(&findings(&lab, "demo --out out"), "quota_needed")["plan"]["tpm"].clone();
    let plan: Value = lab.read("out/plan/summary.json").parse().unwrap();
    assert_eq!(needed["sdk"], plan["smallest"]["tpm"]);
    let page = lab.read("out/report.html");
    assert!(
        page.contains(r#"href="plan/report.html""#)
            && page.contains("“no-retry” sends each request once")
    );
}

#[test]
fn a_name_that_xml_cannot_hold_is_escaped() {
    let lab = Lab::with(
        "deployments: { main: { standard: { tpm: 1M } } }\nworkloads: { w: { stages: [burst: { requests: 3 }] } }\nstrategies: { \"a\\uFFFF\": none, b: none }\nexpect: [on_time >= 1%]",
    );
    lab.run("run scenario.yaml --out out --format svg").exits(0);
    assert!(
        ["out/junit.xml", "out/charts/on-time.svg"]
            .iter()
            .all(|file| !lab.read(file).contains('\u{FFFF}'))
    );
}

#[test]
fn an_outage_behind_a_gateway_is_not_blamed_on_a_stray_429_nor_left_out_once_absorbed() {
    let lab = Lab::with(
        "
deployments:
  apim: { gateway: { pool: [east, west] } }
  east: { standard: { tpm: 600K }, faults: [{ kind: server_error, at: 3m, for: 3m }] }
  west: { standard: { tpm: 250K } }
workloads:
  chat: { deployment: apim, stages: [steady: { rate: 4/s, for: 10m }], max_tokens: 400, deadline: 20s }",
    );
    let ran = lab.run("run scenario.yaml --json");
    let verdict = &ran.stdout.parse::<Value>().unwrap()["verdict"];
    assert_eq!(verdict["status"], "requests_lost", "{verdict}");
    assert_eq!(verdict["advice"][0]["kind"], "fail_over");
    let mended = "run scenario.yaml --set deployments.apim.gateway.breaker.statuses=[429,5xx] \
                  --set deployments.west.standard.tpm=900K";
    assert_eq!(of_kind(&findings(&lab, mended), "outage")["deployment"], "east");
}
