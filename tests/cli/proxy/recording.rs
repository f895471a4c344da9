#![cfg(unix)]

use serde_json::{Value, json};

use super::{CHAT, Proxy, chat, mock, refusal, small_mock};
use crate::live::scripted::{Scripted, served};
use crate::support::Lab;

fn lines(lab: &Lab) -> Vec<Value> {
    lab.read("day.jsonl").lines().map(|line| line.parse().unwrap()).collect()
}

/// What a scenario that replays the recording makes of it.
fn reading(lab: &Lab) -> Value {
    lab.write("replay.yaml", "deployments: { chat: { standard: { tpm: 1M } } }\nworkloads: { day: { trace: { file: day.jsonl } } }");
    lab.run("check replay.yaml --json").exits(0).json()["traces"]["day"].clone()
}

#[test]
fn what_was_shed_is_demand_and_what_was_invalid_is_not() {
    let upstream = small_mock();
    let mut proxy = Proxy::before(&upstream.url(), "--record day.jsonl --deadline 300ms");
    let statuses = [900, 901, 902].map(|tokens| proxy.chat("", tokens).status);
    let invalid =
        proxy.ask(&format!("POST {CHAT}"), "api-key: any\r\n", r#"{"model":"chat","messages":[]}"#);
    assert_eq!((statuses, invalid.status), ([200, 429, 429], 400));
    proxy.stop();
    let rows = lines(&proxy.lab);
    assert_eq!(
        Vec::from_iter(rows.iter().map(|it| &it["ending"])),
        ["served", "shed", "shed", "rejected"]
    );
    assert_eq!(
        [&rows[0]["attempts"][0]["headers"]["remaining_tokens"], &rows[1]["output_tokens"]],
        [&json!(100), &Value::Null]
    );
    let read = reading(&proxy.lab);
    assert_eq!(
        [&read["requests"], &read["prompt_tokens"], &read["output_tokens"]],
        [&json!(3), &json!(2703), &json!(300)]
    );
    let plan = proxy
        .lab
        .run("plan --model gpt-4o --trace day.jsonl --once --size-only --json")
        .exits(0)
        .json();
    assert!(plan["question"].is_null() && plan["smallest"]["tpm"].is_u64(), "{plan}");
}

#[test]
fn a_callers_own_retries_are_no_new_demand_and_the_limiters_estimate_is_kept() {
    let upstream = Scripted::start(|number| if number % 3 < 2 { refusal("") } else { served("") });
    let mut proxy = Proxy::before(&upstream.url, "--record day.jsonl --strategy none");
    // The SDK counts its retries, and a layer above it starts again from 0.
    for (tokens, counts) in [(150, [0, 1, 2]), (151, [0, 0, 0])] {
        counts.iter().for_each(|count| {
            _ = proxy.chat(&format!("x-stainless-retry-count: {count}\r\n"), tokens)
        });
    }
    proxy.stop();
    let rows = lines(&proxy.lab);
    assert_eq!(
        Vec::from_iter(rows.iter().map(|it| &it["is_retry"])),
        [false, true, true, false, true, true]
    );
    let read = reading(&proxy.lab);
    // Each reply bills 100 tokens for an estimate of about 150.
    assert_eq!(
        [&read["requests"], &read["prompt_tokens"], &read["chars_per_token"]],
        [&json!(2), &json!(200), &json!(6.02)]
    );
}

#[test]
fn a_restart_adds_to_the_recording_after_dropping_half_a_line() {
    let upstream = Scripted::start(|_| served(""));
    let arguments = format!("--upstream {} --record day.jsonl", upstream.url);
    let mut lab = Lab::new();
    for _ in 0..2 {
        let mut proxy = Proxy::start(lab, &arguments);
        proxy.chat("", 10);
        proxy.stop();
        lab = proxy.lab;
        assert!(!lines(&lab).is_empty());
        lab.write("day.jsonl", lab.read("day.jsonl") + r#"{"timestamp":"20"#);
    }
    assert_eq!(lab.read("day.jsonl").matches("served").count(), 2);
}

#[test]
fn probe_tells_the_limiter_from_a_recording_alone() {
    for (limiter, charges_cap) in
        [("documented", true), ("observed-2025", false), ("observed-2026", false)]
    {
        let upstream = mock(&format!(
            "model: gpt-4.1, standard: {{ tpm: 30K, rpm: 6000, limiter: {limiter} }}"
        ))
        .start()
        .unwrap();
        let mut proxy = Proxy::before(&upstream.url(), "--record day.jsonl --strategy none");
        for _ in 0..20 {
            let capped = chat(2000).replacen('{', r#"{"max_tokens":3000,"#, 1);
            proxy.ask(&format!("POST {CHAT}"), "api-key: any\r\n", &capped);
        }
        proxy.stop();
        let found =
            &proxy.lab.run("probe --from day.jsonl --json").exits(0).json()["deployments"][0];
        let told = [&found["model"], &found["standard"]["limiter"], &found["charges_cap"]];
        assert_eq!(told, [&json!("gpt-4.1"), &json!(limiter), &json!(charges_cap)], "{found}");
    }
}

#[test]
fn a_late_retry_does_not_stretch_the_time_over_which_demand_came() {
    let row = |second: u32, is_retry: bool| {
        let timestamp = format!("2026-10-20T09:00:{second:02}Z");
        json!({ "timestamp": timestamp, "deployment": "chat", "ending": "served", "is_retry": is_retry,
            "prompt_estimate": 100, "prompt_tokens": 100, "output_tokens": 10 }).to_string() + "\n"
    };
    let span = |rows: String| {
        let lab = Lab::new();
        lab.write("day.jsonl", rows);
        reading(&lab)["span"].clone()
    };
    let demand = String::from_iter((0..10).map(|second| row(second, false)));
    assert_eq!(span(demand.clone() + &row(59, true)), span(demand));
}
