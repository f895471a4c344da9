//! Valid scenarios at the edges, and what the fuzzer has found.

use serde_json::{Value, json};

use crate::plan::scenario;
use crate::support::Lab;

const ROOMY: &str = "standard: { tpm: 1000M }";

fn run(yaml: &str, flags: &str) -> Value {
    let summary = Lab::with(yaml).run(&format!("run scenario.yaml --json {flags}")).exits(0).json();
    summary["strategies"].as_object().unwrap().values().next().unwrap().clone()
}

#[test]
fn the_python_sdk_times_each_silence_in_a_stream_and_the_node_sdk_does_not() {
    let stalls = format!("{ROOMY}, faults: [{{ kind: stalled_stream, delay: 1m }}]");
    let slow_start = format!("{ROOMY}, latency: {{ first_token: 20s }}");
    let load = "stream: true, output_tokens: 1600, stages: [burst: { requests: 1 }]";
    // Headers come at 50 ms, the first token 400 ms later, and a stall after 800 tokens at 80 a second.
    for (deployment, preset, timeouts, ends_ms) in [
        (stalls.as_str(), "openai-python", 1, 15_450.0),
        (&stalls, "openai-node", 0, 70_450.0),
        (&slow_start, "openai-python", 1, 5050.0),
        (ROOMY, "openai-python", 0, 20_450.0),
    ] {
        let strategy =
            format!("strategies: {{ sdk: {{ preset: {preset}, retry: {{ timeout: 5s }} }} }}");
        let lab = Lab::with(&scenario(deployment, load, &strategy));
        let summary = lab.run("run scenario.yaml --json --records --out out").exits(0).json();
        assert_eq!(summary["strategies"]["sdk"]["timeouts"], timeouts);
        assert_eq!((lab.records("out")[0]["done_s"].as_f64().unwrap() * 1e3).round(), ends_ms);
    }
}

#[test]
fn adaptive_sends_again_once_a_limit_below_every_request_has_been_lifted() {
    let reduced = "standard: { tpm: 100K }, faults: [{ kind: reduced_limit, to: 1%, for: 1m }]";
    let load = "arrivals: even, prompt_tokens: 2000, max_tokens: 200, stages: [steady: { rate: 6/min, for: 10m }]";
    let summary = run(&scenario(reduced, load, "strategies: { ours: adaptive }"), "");
    // It may lose the minute of the reduction and the one after it.
    assert!(summary["succeeded"].as_u64().unwrap() >= 48, "{summary}");
}

#[test]
fn a_paced_job_costs_nothing_for_its_idle_workers() {
    let job = "batch: { items: 20000, workers: 1M, rate: 100/s, finish_by: 1h }, output_tokens: 80";
    let summary = run(&scenario(ROOMY, job, ""), "");
    // The last starts at 199.99 s, and takes 50 ms + 400 ms + 1 s.
    assert_eq!(
        (&summary["succeeded"], &summary["finished_ms"]),
        (&json!(20_000), &json!(201_440.0))
    );
}

#[test]
fn users_whose_requests_fail_at_once_try_again_each_millisecond() {
    let strategy = "strategies: { hasty: { retry: { retries: 0, timeout: 1ns } } }";
    let users = "stages: [concurrent: { users: 2, for: 1s }]";
    assert_eq!(run(&scenario(ROOMY, users, strategy), "")["requests"], 2000);
}

#[test]
fn nothing_is_sent_at_the_instant_that_a_layer_gives_up() {
    // A reply takes 2.95 s, so the first attempt uses up the second that all five requests have.
    for part in ["queue: { concurrency: 1 }", "queue: { concurrency: 1 }, route: failover"] {
        let yaml = format!(
            "deployments: {{ a: &a {{ {ROOMY} }}, b: *a }}\n\
             workloads: {{ load: {{ stages: [burst: {{ requests: 5 }}] }} }}\n\
             strategies: {{ brief: {{ retry: {{ give_up_after: 1s }}, {part} }} }}"
        );
        let summary = run(&yaml, "");
        assert_eq!((&summary["attempts"], &summary["shed"]), (&json!(1), &json!(4)), "{part}");
    }
}

#[test]
fn a_part_of_the_default_strategy_can_be_set() {
    let failing = format!("{ROOMY}, latency: none, faults: [{{ kind: server_error }}]");
    let yaml = scenario(&failing, "stages: [burst: { requests: 1 }]", "");
    let summary = run(&yaml, "--set strategies.openai-python.retry.retries=1");
    // The SDK's first backoff is 375 to 500 ms; a layer without a preset would wait 1 s.
    assert!((375.0..=500.0).contains(&summary["finished_ms"].as_f64().unwrap()), "{summary}");
}

#[test]
fn limits_hold_over_repeats_and_over_all_workloads() {
    let twice = |stages: &str| {
        format!(
            "deployments: {{ main: {{ {ROOMY} }} }}\nworkloads: {{ a: &a {{ stages: [{stages}] }}, b: *a }}"
        )
    };
    for (stages, says) in [
        ("concurrent: { users: 1M, for: 1s }", "1,000,000 users"),
        (
            "repeat: { times: 10M, stages: [repeat: { times: 6, stages: [pause: 1ms] }] }",
            "stages in all",
        ),
        ("repeat: { times: 1000, stages: [concurrent: { users: 1000, for: 1h }] }", "freeze"),
    ] {
        let stderr = Lab::with(&twice(stages)).run("run scenario.yaml").exits(2).stderr;
        assert!(stderr.contains(says), "{stderr}");
    }
}

#[test]
fn work_that_the_requests_do_not_show_is_limited_too() {
    let once = "stages: [burst: { requests: 1 }]";
    let neighbour =
        format!("{ROOMY}, faults: [{{ kind: other_traffic, rate: 10000/s, tokens: 1 }}]");
    let pooled = format!(
        "deployments: {{ a: &a {{ {ROOMY} }}, b: *a, c: *a }}\n\
         workloads: {{ load: {{ clients: 1M, {once} }} }}\nstrategies: {{ any: {{ route: failover, queue: {{ follow_headers: true }} }} }}"
    );
    for (yaml, says) in [
        (scenario(&neighbour, &format!("start: 3d, {once}"), ""), "this other traffic"),
        (pooled, "smaller pools"),
    ] {
        let stderr = Lab::with(&yaml).run("run scenario.yaml").exits(2).stderr;
        assert!(stderr.contains(says), "{stderr}");
    }
}

/// Reading the rest of the line again for each word would take hours.
#[test]
fn very_long_lines_are_read_once() {
    let expect = format!("expect: [{} < 1]", "a.".repeat(1_500_000));
    let lab = Lab::with(&scenario(ROOMY, "stages: [burst: { requests: 1 }]", &expect));
    assert!(lab.run("check scenario.yaml").exits(2).stderr.contains("unknown figure `a`"));
    lab.write("error.txt", "a:".repeat(500_000) + " retry-after: 7 Error code: 429");
    assert_eq!(lab.run("explain error.txt --json").exits(0).json()["retry_after_ms"], 7000);
}

#[test]
fn saved_counts_off_every_axis_are_drawn_and_impossible_ones_refused() {
    let lab =
        Lab::with(&scenario("standard: { tpm: 5000 }", "stages: [burst: { requests: 6 }]", ""));
    lab.run("run scenario.yaml --out out").exits(0);
    let saved: Value = lab.read("out/results.json").parse().unwrap();
    for count in ["on_time", "throttled_by/tokens"] {
        let mut damaged = saved.clone();
        let place = format!("/results/strategies/openai-python/timeline/bins/0/{count}");
        for (value, code) in [(1 << 47, 0), (u64::MAX, 2)] {
            *damaged.pointer_mut(&place).unwrap() = json!(value);
            lab.write("out/results.json", damaged.to_string());
            lab.run("report out").exits(code);
        }
    }
    lab.write(
        "out/results.json",
        saved.to_string().replace(r#""shed":0"#, &format!(r#""shed":{}"#, u64::MAX)),
    );
    assert_eq!(
        lab.run("report out --json").exits(0).json()["strategies"]["openai-python"]["shed"],
        u64::MAX
    );
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_earlier_results_as_they_were() {
    let lab = Lab::with(&scenario(ROOMY, "stages: [burst: { requests: 500 }]", ""));
    lab.run("run scenario.yaml --records --out out").exits(0);
    let files = || std::fs::read_dir(lab.path("out")).unwrap().count();
    let before = (files(), lab.read("out/results.json"), lab.read("out/attempts.jsonl"));
    for command in ["run --records", "run", "compare --seeds 2"] {
        let arguments = format!("{command} scenario.yaml --seed 2 --out out --force");
        let ran = crate::support::Finished::of(&mut lab.limited("-f 8", &arguments)).exits(3);
        assert!(ran.stderr.contains("cannot write"), "{ran:?}");
        assert!(before == (files(), lab.read("out/results.json"), lab.read("out/attempts.jsonl")));
    }
}
