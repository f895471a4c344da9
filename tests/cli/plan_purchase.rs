//! What a buyer acts on: headroom, the worst hour, the bill, growth and what-ifs.

use serde_json::{Value, json};

use crate::plan::{NEVER_THROTTLED, PTU, assert_near, even, plan, scenario, size};
use crate::support::Lab;

/// 40 PTU of gpt-4o: 10 requests a minute, of 10,000 weighted tokens.
fn forty_ptu(has: u64) -> String {
    scenario(
        &format!("provisioned: {{ ptu: {has} }}"),
        &even(10.0, "10m", 9600, 100),
        NEVER_THROTTLED,
    )
}

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| it.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn the_recommendation_carries_the_headroom_and_the_status_says_what_the_present_size_does() {
    for (has, flags, recommended, status) in [
        (15, "", 50, "more_capacity_needed"),
        (45, "", 50, "little_headroom"),
        (45, "--headroom 10%", 45, "enough_capacity"),
        (45, "--headroom 100%", 80, "little_headroom"),
    ] {
        let found = plan(&forty_ptu(has), &format!("--size-only {flags}"));
        let answer = [
            &found["smallest"]["ptu"],
            &found["recommended"]["ptu"],
            &found["verdict"]["status"],
            &found["monthly_cost"],
        ];
        assert_eq!(json!(answer), json!([40, recommended, status, f64::from(recommended) * 260.0]));
    }
}

#[test]
fn targets_hold_in_the_worst_hour_of_a_week() {
    // The busy hour is 0.6% of the week's requests, so the week as a whole could do without it.
    let steady = |rate, length| format!("steady: {{ rate: {rate}/min, for: {length} }}");
    let stages = [steady(10, "100h"), steady(20, "30m"), steady(10, "67h")].join(", ");
    let load = format!(
        "arrivals: even, stages: [{stages}], prompt_tokens: 9600, output_tokens: 100, max_tokens: 100"
    );
    let found = plan(&scenario(PTU, &load, "strategies: { none: none }"), "--size-only");
    // 75 PTU drain 562.5 of its 600 requests and hold 18.75, so 18 or more of the hour's 900 are refused.
    assert_eq!(found["smallest"]["ptu"], 80);
}

#[test]
fn a_quiet_hour_with_requests_too_large_to_fit_is_found_by_the_whole_pass() {
    let (busy, large) = (even(20.0, "3h", 1000, 1), even(0.1, "1h", 22_999, 1));
    let yaml = scenario(
        "standard: { tpm: 1K, limiter: documented }",
        &busy,
        &format!("  large: {{ start: 10h, {large} }}\n"),
    );
    assert_eq!(size(&yaml, ""), 23_000);
}

#[test]
fn a_lasting_fault_is_planned_for_and_one_after_the_load_is_not() {
    let with = |fault| {
        scenario(
            &format!("standard: {{ tpm: 1K, limiter: observed-2026 }}, faults: [{fault}]"),
            &even(60.0, "5m", 1000, 200),
            NEVER_THROTTLED,
        )
    };
    assert!(size(&with("{ kind: reduced_limit, to: 50% }"), "").abs_diff(120_000) <= 1000);
    assert_eq!(size(&with("{ kind: limiter_change, at: 30m, limiter: documented }"), ""), 60_000);
}

#[test]
fn the_cheapest_split_is_that_of_an_exhaustive_scan() {
    let with = |ptu| {
        format!(
            "models: {{ gpt-4.1: {{ ptu_month_price: 150 }} }}\n\
         deployments:\n  main: {{ model: gpt-4.1, provisioned: {{ ptu: {ptu}, type: data-zone, spillover: rest }} }}\n  rest: {{ model: gpt-4.1, standard: {{ tpm: 9M }} }}\n\
         workloads:\n  load: {{ stages: [periodic: {{ low: 2/min, high: 20/min, for: 1d }}], prompt_tokens: 9000, output_tokens: 300, max_tokens: 500 }}"
        )
    };
    let simulated = |ptu: u64| {
        let run = Lab::with(&with(ptu)).run("run scenario.yaml --json").exits(0).json();
        let spilled =
            run["strategies"]["openai-python"]["deployments"]["rest"]["cost_usd"].as_f64().unwrap();
        ptu as f64 * 150.0 + spilled * 730.0 / 24.0
    };
    let least = (15..70).step_by(5).map(simulated).fold(f64::INFINITY, f64::min);
    let split = &plan(&with(15), "")["costs"]["options"][3];
    let (stated, real) = (
        split["monthly_cost"].as_f64().unwrap(),
        simulated(split["size"]["ptu"].as_u64().unwrap()),
    );
    assert!(real <= least * 1.01 && (stated / real - 1.0).abs() < 0.02, "{split} against {least}");
}

#[test]
fn growth_gives_each_months_size_and_the_month_in_which_the_present_one_runs_out() {
    let found = plan(&forty_ptu(60), "--size-only --growth 20% --months 4");
    // 40 PTU grow to 48, 57.6, 69.1 and 82.9, and the headroom is one month more.
    assert_eq!(each(&found["growth"], "/size/ptu"), json!([60, 70, 85, 100]));
    assert_eq!(each(&found["growth"], "/month"), json!([1, 2, 3, 4]));
    assert_near(&found["growth"][3]["monthly_cost"], 26_000.0);
    assert_eq!(found["runs_out_month"], 3);
}

const FLAGS: &str =
    "plan --rate 10/min --prompt-tokens 2000 --output-tokens 100 --strategy none --seeds 2";

#[test]
fn a_sweep_gives_each_settings_size_and_cost() {
    let command = format!(
        "{FLAGS} --model gpt-4o --size-only --json --sweep model=gpt-4o,gpt-4.1 --sweep cached-share=0%,100%"
    );
    let sweep = &Lab::new().run(&command).exits(0).json()["sweep"];
    // Millionths of a dollar a request, at $2.50, $1.25 and $10, and at $2, $0.50 and $8.
    for (at, each) in [6000.0, 3500.0, 4800.0, 1800.0].into_iter().enumerate() {
        assert_near(&sweep[at]["monthly_cost"], each * 10.0 * 60.0 * 730.0 / 1e6);
    }
    assert_eq!(sweep[3]["settings"], json!(["model=gpt-4.1", "cached-share=100%"]));
}

#[test]
fn a_cap_that_drives_the_size_is_the_first_doubt_and_the_commands_come_last() {
    let text = Lab::new()
        .run(&format!("{FLAGS} --model gpt-4o-2024-08-06 --type data-zone --max-tokens 8000"))
        .exits(0)
        .stdout;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.find("if max_tokens is not charged") < text.find("seeds"), "{text}");
    let (_, last) = text.rsplit_once("az cognitiveservices account deployment create").unwrap();
    assert!(
        last.contains("--model-name gpt-4o --model-version 2024-08-06")
            && last.contains("--sku-name DataZoneStandard"),
        "{last}"
    );
}

#[test]
fn what_flags_leave_out_is_asked_for_by_its_flag() {
    let run =
        |flags: &str| Lab::new().run(&format!("{FLAGS} --size-only --max-tokens 900 {flags}"));
    assert!(
        run("--model gpt-4o --expect 'first_token.p95 < 1s'").exits(1).stdout.contains("--stream")
    );
    run("--model gpt-4o --expect 'first_token.p95 < 1s' --stream").exits(0);
    assert!(run("--model o3").exits(0).stdout.contains("--reasoning-tokens"));
    let cost = &run("--model o3 --reasoning-tokens 400 --json").exits(0).json()["monthly_cost"];
    assert_near(cost, (2000.0 * 2.0 + 500.0 * 8.0) * 10.0 * 60.0 * 730.0 / 1e6);
}

#[test]
fn a_recording_whose_halves_differ_is_too_short_to_trust() {
    let lab = Lab::new();
    for (later_gap, is_short) in [(10, false), (4, true)] {
        let times = (0..600).step_by(10).chain((600..1200).step_by(later_gap));
        lab.write(
            "t.csv",
            "ts,prompt_tokens,output_tokens\n".to_owned()
                + &times.map(|at| format!("{at},900,9\n")).collect::<String>(),
        );
        let text = lab
            .run("plan --model gpt-4o --max-tokens 9 --size-only --trace t.csv --json")
            .exits(0)
            .json()["verdict"]
            .to_string();
        assert_eq!(text.contains("too short to trust"), is_short, "{text}");
    }
}

#[test]
fn loads_of_no_length_or_of_countless_stages_are_dealt_with_at_once() {
    let with = |stages| {
        Lab::with(&scenario("standard: { tpm: 1M }", stages, ""))
            .run("plan scenario.yaml --size-only")
    };
    with("arrivals: even, stages: [steady: { rate: 10/s, for: 1ns }]").exits(0);
    let countless = "stages: [repeat: { times: 10000, stages: [repeat: { times: 9999, stages: [pause: 1ms] }] }, burst: { requests: 1 }]";
    assert!(with(countless).exits(2).stderr.contains("1,000,000 stages"));
}

#[test]
fn a_trace_of_one_burst_is_not_taken_for_a_rate() {
    let lab = Lab::new();
    let rows = String::from_iter((0..50).map(|row| format!("{},100,10\n", f64::from(row) / 500.0)));
    lab.write("burst.csv", format!("timestamp,prompt_tokens,output_tokens\n{rows}"));
    let plan = "plan --model gpt-4o --trace burst.csv --max-tokens 10 --size-only --seeds 2 --json";
    assert_eq!(lab.run(plan).exits(0).json()["load"]["requests_per_minute"], 50.0);
}
