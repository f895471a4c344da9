//! Planning from exports, for agents and batch jobs, and for pools.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::plan::{NEVER_THROTTLED, assert_near, even, plan, scenario};
use crate::support::Lab;

/// Ten minutes of 1,000-token requests, 6 a minute, with 30 more in 6 s of the fifth minute.
fn arrival_millis() -> Vec<u64> {
    let mut times: Vec<u64> = (0..60).map(|index| index * 10_000).collect();
    times.extend((0..30).map(|index| 251_000 + index * 200));
    times
}

/// A lab with the same traffic as `requests.csv`, `log.csv` and `totals.csv`.
fn lab_with_exports() -> Lab {
    let mut requests = "timestamp,prompt_tokens,output_tokens\n".to_owned();
    let mut log =
        "TimeGenerated [UTC],CorrelationId,SequenceNumber,PromptTokens,CompletionTokens\n"
            .to_owned();
    let mut totals =
        "timestamp,AzureOpenAIRequests,ProcessedPromptTokens,GeneratedTokens\n".to_owned();
    let times = arrival_millis();
    for at in &times {
        let clock = format!("9:{:02}:{:02}.{:03} AM", at / 60_000, at / 1000 % 60, at % 1000);
        writeln!(requests, "{},900,100", *at as f64 / 1000.0).unwrap();
        writeln!(log, "\"2/25/2025, {clock}\",{at},1,0,0\n\"2/25/2025, {clock}\",{at},0,900,100")
            .unwrap();
    }
    for minute in 0..10 {
        let count = times.iter().filter(|&&at| at / 60_000 == minute).count();
        writeln!(totals, "2025-02-25 09:0{minute},{count},{},{}", count * 900, count * 100)
            .unwrap();
    }
    let lab = Lab::new();
    for (name, text) in [("requests.csv", requests), ("log.csv", log), ("totals.csv", totals)] {
        lab.write(name, text);
    }
    lab
}

const FROM_TRACE: &str =
    "plan --model gpt-4.1 --strategy none --expect throttled==0 --seeds 10 --json";

#[test]
fn a_gateway_log_gives_the_traces_plan_and_totals_give_a_range_around_it() {
    let lab = lab_with_exports();
    let from = |flags| lab.run(&format!("{FROM_TRACE} --max-tokens 100 {flags}")).exits(0).json();
    let exact = from("--trace requests.csv --size-only");
    // 31 requests in one 10 s window need 186 RPM.
    assert_eq!(exact["smallest"]["tpm"], 186_000);
    assert_eq!(from("--trace log.csv --size-only")["recommended"], exact["recommended"]);

    let totals = from("--trace totals.csv");
    let range = totals["by_burstiness"].as_array().unwrap();
    let size = |answer: &Value| answer["size"]["tpm"].as_u64().unwrap();
    assert!((size(&range[0])..=size(&range[2])).contains(&186_000), "{range:?}");
    assert_eq!(totals["smallest"]["tpm"], size(&range[1]));
}

#[test]
fn asks_for_a_cap_that_the_size_depends_on() {
    let lab = lab_with_exports();
    let from =
        |flags| lab.run(&format!("{FROM_TRACE} --size-only {flags}").replace("gpt-4.1", "gpt-4o"));
    for export in ["--trace log.csv", "--trace totals.csv"] {
        assert!(from(export).exits(2).stderr.contains("--max-tokens"));
    }
    from("--trace log.csv --max-tokens none").exits(0);
    from("--trace log.csv --set deployments.main.standard.limiter=observed-2026").exits(0);
    let assumed = from("--trace requests.csv").exits(0).json();
    assert!(assumed["question"].as_str().unwrap().contains("assumes 100"));
}

#[test]
fn a_large_workload_cannot_hide_a_small_ones_failure() {
    // `big` is under 1% of the requests, and each needs 50K TPM to fit at all.
    let (small, big) = (even(30.0, "10m", 10, 1), even(0.2, "10m", 49_999, 1));
    let yaml = scenario(
        "standard: { tpm: 1K, limiter: documented }",
        &small,
        &format!("  big: {{ {big} }}\nexpect: [on_time >= 99%]"),
    );
    let recommended = &plan(&yaml, "--size-only --seeds 2")["recommended"];
    assert!(recommended["tpm"].as_u64().unwrap() >= 50_000, "{recommended}");
}

#[test]
fn one_failed_call_in_a_hundred_fails_eight_tasks_in_a_hundred() {
    let lab = Lab::with(&scenario(
        "standard: { tpm: 100M }, faults: [{ kind: server_error, share: 1% }]",
        "stages: [steady: { rate: 5/s, for: 20m }], agent: { steps: 8, deadline: 5m }",
        "strategies: { none: none }\nexpect: [on_time >= 97%]",
    ));
    let tasks = &lab.run("run scenario.yaml --json").exits(0).json()["strategies"]["none"]["tasks"];
    assert!((tasks["on_time"].as_f64().unwrap() - 0.99_f64.powi(8)).abs() < 0.012, "{tasks}");
    assert!(tasks["wasted_tokens"].as_u64().unwrap() > 0);
    let lighter = "--set workloads.load.stages.0.steady.rate=20/min";
    assert!(
        lab.run(&format!("plan scenario.yaml {lighter}"))
            .exits(1)
            .stdout
            .contains("load.tasks.on_time")
    );
}

#[test]
fn a_batch_job_gets_what_it_needs_to_finish_in_time() {
    // 120 requests of 10,000 tokens in 20 windows: 6 a window, of which the last may cross.
    let yaml = scenario(
        "model: text-embedding-3-small, standard: { tpm: 1K, limiter: documented, window_phase: 0s }",
        "api: embeddings, inputs: 100, prompt_tokens: 100, start: 5m, batch: { items: 12000, finish_by: 25m, workers: 1 }",
        "expect: [on_time >= 100%]",
    );
    assert_eq!(plan(&yaml, "--size-only --seeds 2")["smallest"]["tpm"], 51_000);
}

fn pool(rest: &str) -> String {
    let region = |tpm| format!("{{ standard: {{ tpm: {tpm}, limiter: observed-2026 }} }}");
    format!(
        "deployments:\n  gateway: {{ gateway: {{ pool: {{ east: {{}}, west: {{}} }} }} }}\n  east: {0}\n  west: {0}\n  idle: {1}\n\
         workloads:\n  load: {{ {2} }}\n{NEVER_THROTTLED}{rest}",
        region("20K"),
        region("100K"),
        even(10.0, "10m", 6000, 10)
    )
}

#[test]
fn a_pool_is_sized_together_and_doubled_to_survive_a_loss() {
    let members = |flags| {
        let found = plan(&pool(""), &format!("--size-only --seeds 2 {flags}"));
        [0, 1].map(|member| found["smallest"]["members"][member]["tpm"].as_u64().unwrap())
    };
    assert_eq!(members(""), [30_000; 2]);
    assert_eq!(members("--survive-loss"), [60_000; 2]);
    let alone = Lab::with(&pool("")).run("plan scenario.yaml --deployment east --survive-loss");
    assert!(alone.exits(2).stderr.contains("is one deployment"));
}

#[test]
fn stays_within_a_quota_and_says_when_moving_tpm_is_enough() {
    let with_west_quota = |tpm| {
        pool(&format!(
            "plan: {{ survive_loss: true, seeds: 2, quotas: {{ eastus: {{ tpm: 120K, deployments: [east, idle] }}, westus: {{ tpm: {tpm}, deployments: west }} }} }}"
        ))
    };
    let found = plan(&with_west_quota("60K"), "--size-only --headroom 0");
    assert_eq!(found["moves"], json!([{"from": "idle", "to": "east", "tpm": 40_000}]));
    let refused = Lab::with(&with_west_quota("50K")).run("plan scenario.yaml").exits(1);
    // With headroom, each region takes 12 requests of 6,010 tokens a minute.
    assert!(
        refused.stdout.contains("More quota needed")
            && refused.stdout.contains("Request 22K TPM more quota for “westus”"),
        "{}",
        refused.stdout
    );
}

#[test]
fn the_bundled_estate_is_planned_from_its_export() {
    let lab = Lab::new();
    lab.run("init estate").exits(0);
    let plan = |flags| {
        lab.run(&format!("plan scenario.yaml --json --size-only --seeds 2 --strategy sdk {flags}"))
            .exits(0)
            .json()
    };
    let chat = plan("--survive-loss");
    let each = chat["recommended"]["members"][0]["tpm"].as_f64().unwrap();
    assert!(each > chat["load"]["tokens_per_minute"].as_f64().unwrap());
    assert_eq!(chat["moves"][0]["from"], "east-sandbox");
    // The job sends 18 requests of 40,000 tokens a minute, and must average 16.7. A sliding minute
    // can hold 19 of them, and the search stops within 0.4%.
    let nightly = plan("--deployment embeddings")["smallest"]["tpm"].as_u64().unwrap();
    assert!((640_000..=763_000).contains(&nightly), "{nightly}");
}

#[test]
fn a_pool_with_enough_in_all_and_too_little_in_one_region_is_told_to_raise_that_one() {
    let flags = "--size-only --seeds 2 --survive-loss --set deployments.east.standard.tpm=900K";
    let found = plan(&pool(""), flags);
    assert_eq!(found["verdict"]["status"], "more_capacity_needed");
    let changed = Vec::from_iter(
        found["changes"].as_array().unwrap().iter().map(|it| (&it["deployment"], &it["capacity"])),
    );
    // The idle deployment gives what `west` lacks of 72K.
    assert_eq!(changed, [(&json!("idle"), &json!(48)), (&json!("west"), &json!(72))]);
}

#[test]
fn an_estate_has_one_bill_with_a_share_for_each_workload() {
    let yaml = format!(
        "deployments:\n  a: {{ standard: {{ tpm: 1M }} }}\n  b: {{ provisioned: {{ ptu: 15 }} }}\n\
         workloads:\n  one: {{ {0} }}\n  two: {{ {1} }}\n  three: {{ deployment: b, {0} }}\n{NEVER_THROTTLED}",
        even(6.0, "10m", 1000, 100),
        even(12.0, "10m", 1000, 100)
    );
    let estate = &plan(&yaml, "--all")["estate"];
    // gpt-4o's $0.0035 a request, and 15 PTU at $260.
    let one = 6.0 * 60.0 * 730.0 * 0.0035;
    assert_eq!(estate["parts"].as_array().unwrap().len(), 2);
    assert_near(&estate["monthly_cost"], 3.0 * one + 3900.0);
    [one, 2.0 * one, 3900.0]
        .into_iter()
        .enumerate()
        .for_each(|(at, cost)| assert_near(&estate["by_workload"][at]["monthly_cost"], cost));
}

#[test]
fn neighbours_in_a_quota_count_at_what_they_need_and_grow_together() {
    let load = even(60.0, "10m", 900, 100);
    let yaml = |quota: &str| {
        format!(
            "deployments: {{ a: &small {{ standard: {{ tpm: 30K, limiter: documented }} }}, b: *small, idle: *small }}\n\
         workloads: {{ x: {{ {load} }}, y: {{ deployment: b, {load} }} }}\n{NEVER_THROTTLED}\
         plan: {{ quotas: {{ region: {{ tpm: {quota}, deployments: [a, b, idle] }} }} }}"
        )
    };
    // Each needs 72K with headroom, and the idle one keeps a unit.
    for flags in ["--size-only", "--size-only --all"] {
        let short = &plan(&yaml("130K"), flags)["quota_shortfalls"];
        assert_eq!(short, &json!([{ "quota": "region", "has": 130_000, "needs": 145_000 }]));
    }
    // Another model, in no quota, grows too.
    let other = "b: *small, c: { model: gpt-4.1, standard: { tpm: 1K } }";
    let beside = yaml("150K")
        .replace("b: *small", other)
        .replace("{ x:", &format!("{{ z: {{ deployment: c, {load} }}, x:"));
    let fitted = plan(&beside, "--size-only --all");
    let sizes = Vec::from_iter(
        fitted["changes"].as_array().unwrap().iter().map(|it| it["capacity"].as_u64()),
    );
    assert_eq!(sizes[..3], [6, 72, 72].map(Some));
}

#[test]
fn an_estates_largest_doubt_names_its_deployment() {
    let yaml = format!(
        "deployments:\n  a: {{ standard: {{ tpm: 1M, limiter: documented }} }}\n  b: {{ standard: {{ tpm: 1M }} }}\n\
         workloads:\n  one: {{ {} }}\n  two: {{ deployment: b, {} }}\n{NEVER_THROTTLED}",
        even(6.0, "10m", 1000, 100),
        even(6.0, "10m", 1000, 100).replace("max_tokens: 100", "max_tokens: 9000")
    );
    let doubt = &plan(&yaml, "--all")["verdict"]["findings"][0];
    assert_eq!(
        (&doubt["deployment"], &doubt["doubt"]["kind"]),
        (&json!("b"), &json!("max_tokens_charged"))
    );
}

#[test]
fn a_job_that_runs_flat_out_is_first_told_to_take_its_time() {
    let yaml = scenario(
        "model: text-embedding-3-large, standard: { tpm: 350K }",
        "api: embeddings, inputs: 100, prompt_tokens: 400, batch: { items: 20K, finish_by: 36m, workers: 4 }",
        "",
    );
    let found = plan(&yaml, "--once --size-only");
    // 200 requests of 40,000 tokens in 36 minutes, and a fifth more: at most 8 in a minute.
    let (advice, paced) =
        (&found["verdict"]["advice"][0], found["batch"][0]["size"]["tpm"].as_u64().unwrap());
    assert_eq!(
        (&advice["kind"], &advice["requests_per_minute"]),
        (&json!("pace_batch"), &json!(6.0))
    );
    assert!((266_000..=320_000).contains(&paced), "{paced}");
}

#[test]
fn a_gateways_consumer_limit_is_named_where_no_size_helps() {
    let yaml = format!(
        "deployments:\n  gw: {{ gateway: {{ pool: [east], consumer_tpm: 50K }} }}\n  east: {{ standard: {{ tpm: 5M }} }}\nworkloads:\n  load: {{ {} }}",
        even(15.0, "10m", 4500, 300)
    );
    assert!(
        Lab::with(&yaml)
            .run("plan scenario.yaml")
            .exits(1)
            .stdout
            .contains("consumer limit refuses")
    );
}
