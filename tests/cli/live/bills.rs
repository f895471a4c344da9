//! Caps hold, and costs are told, whatever a server says about usage.

use serde_json::json;

use super::scripted::{Act, Scripted, TEXT_EVENT, reply, served, stream};
use super::*;

fn large(items: u64, strategy: &str) -> String {
    let sizes = "prompt_tokens: 1000, output_tokens: 100, max_tokens: 200";
    in_turn(items, "", strategy)
        .replace("prompt_tokens: 100, output_tokens: 10, max_tokens: 20", sizes)
}

/// Each request sets aside $0.00454, and the test request $0.00212, so $0.10 allows 21 and that one.
#[test]
fn only_a_believable_bill_releases_what_was_set_aside() {
    for usage in [
        json!(null),
        json!({}),
        json!({ "prompt_tokens": 0, "completion_tokens": 0 }),
        json!({ "prompt_tokens": 1, "completion_tokens": 1 }),
        json!({ "prompt_tokens": 1000 }),
        json!({ "prompt_tokens": 1000, "completion_tokens": 1 }),
        json!({ "prompt_tokens": -1, "completion_tokens": "many" }),
    ] {
        let choice =
            json!({ "message": { "content": "word ".repeat(50) }, "finish_reason": "stop" });
        let body = json!({ "choices": [choice], "usage": usage }).to_string();
        let server = Scripted::start(move |_| reply(200, "", &body));
        let ran = Lab::with(&large(400, "none")).run_at(&server.url, "--max-cost 0.1");
        ran.stops(3, "max_cost");
        assert_eq!(server.received().len(), 22, "{usage}");
        let summary = &ran.json()["strategies"]["only"];
        assert_eq!(counts(summary, ["billed_tokens", "estimated_tokens"]), [21 * 1100; 2]);
    }
}

#[test]
fn work_that_the_client_did_not_wait_for_is_estimated_and_marked() {
    let server = Scripted::after_test_request(|_| Act::Stall(String::new()));
    let lab = Lab::with(&large(3, "{ retry: { retries: 0, timeout: 100ms } }"));
    let summary = lab.run_at(&server.url, "").only();
    assert_eq!(
        counts(&summary, ["timeouts", "billed_tokens", "estimated_tokens"]),
        [3, 3300, 3300]
    );
    assert!((summary["cost_usd"].as_f64().unwrap() - 3.0 * 0.0035).abs() < 1e-9);
    assert!(lab.read("out/report.html").contains("3.3K of them estimated"));
    assert!(lab.written("out").iter().all(|record| record["usage_estimated"] == true));

    let batch = "batch: { items: 1, workers: 1, finish_by: 1m }";
    let lab = Lab::with(&large(1, "none").replace(batch, "stages: [burst: { requests: 2 }]"));
    let summary = lab
        .run_at(
            &Scripted::after_test_request(|_| Act::Stall(String::new())).url,
            "--set drain=200ms",
        )
        .only();
    assert_eq!(counts(&summary, ["unfinished", "estimated_tokens"]), [2, 2200]);
}

#[test]
fn no_cost_rests_on_the_default_model() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(&in_turn(1, "", "none").replace("model: gpt-4o,", ""));
    lab.run_at(&server.url, "--max-cost 0.5").stops(2, "give it the `model`");
    assert!(server.received().is_empty());
    assert!(lab.run_at(&server.url, "").only()["cost_usd"].is_null());
}

/// Ten users for 3 s, answered at the scenario's latency in 1 s, make 30 requests.
#[test]
fn a_run_stops_at_the_estimate_unless_a_cap_takes_its_place() {
    let lab = Lab::with("deployments:
  main: { model: gpt-4o, standard: { tpm: 150K }, latency: { round_trip: 0s, first_token: 1s, tokens_per_second: 1000000 } }
workloads:
  chat: { stages: [concurrent: { users: 10, for: 3s }], prompt_tokens: 100, max_tokens: 200 }
strategies: { only: none }");
    for (flags, reason, sent) in
        [("", "the estimate that was agreed to", 31), ("--max-requests 70", "max_requests", 70)]
    {
        let server = Scripted::start(|_| served(""));
        let ran = lab.run_at(&server.url, &format!("--yes --force {flags}"));
        ran.stops(3, reason);
        assert!(ran.stderr.contains(&format!("{sent} requests")), "{ran:?}");
        assert_eq!(server.received().len(), sent);
    }
}

#[test]
fn retrying_every_request_in_full_stays_within_the_estimate() {
    for preset in ["openai-python", "adaptive", "{ retry: [openai-python, openai-python] }"] {
        let server = Scripted::start(|_| reply(500, "retry-after-ms: 1\r\n", "{}"));
        let lab = Lab::with(&in_turn(2, "deadline: 2s", preset));
        assert_eq!(lab.run_at(&server.url, "--yes").only()["requests"], 2);
    }
}

#[test]
fn fifty_client_errors_stop_a_run_and_each_kind_is_shown() {
    let script = |number: usize| match number {
        0 => reply(503, "", "Down for repair"),
        1 => served(""),
        _ => reply(
            400,
            "",
            &json!({ "error": { "code": "no_tools", "message": format!("<b>No {number}") } })
                .to_string(),
        ),
    };
    let (server, lab) = (Scripted::after_test_request(script), Lab::with(&in_turn(80, "", "none")));
    let ran = lab.run_at(&server.url, "");
    ran.stops(3, "max_client_errors");
    assert_eq!(server.received().len(), 1 + 2 + 50);
    let errors = ran.json()["errors"].as_array().unwrap().clone();
    let errors: Vec<_> =
        errors.iter().map(|it| json!([it["status"], it["count"], it["message"]])).collect();
    assert_eq!(errors, [json!([503, 1, "Down for repair"]), json!([400, 50, "<b>No 2"])]);
    let said = "50 attempts at “main” got HTTP 400 (no_tools). The first said: ";
    assert!(lab.run("report out").stdout.contains(&format!("{said}<b>No 2")));
    assert!(lab.read("out/report.html").contains(&format!("{said}&#60;b&#62;No 2")));

    let server = Scripted::after_test_request(script);
    assert_eq!(
        lab.run_at(&server.url, "--force --max-client-errors 99").only()["client_errors"],
        78
    );
}

#[test]
fn an_answer_that_is_not_from_the_api_fails_the_test_request() {
    for (status, body, said) in [
        (200, "<html><title>Sign in</title>", "Sign in"),
        (200, r#"{"ok":true}"#, "ok"),
        (204, "", "it was empty"),
    ] {
        let server = Scripted::start(move |_| reply(status, "", body));
        let lab = Lab::with(&in_turn(9, "", "none"));
        let ran = lab.run_at(&server.url, "");
        ran.stops(3, "not a reply of the API");
        assert!(
            ran.stderr.contains(said) && server.received().len() == 1 && !lab.path("out").exists()
        );
    }
}

#[test]
fn a_stream_that_said_it_was_done_is_served_however_it_closes() {
    let server = Scripted::after_test_request(|number| {
        let whole = stream("", &[TEXT_EVENT, "[DONE]"]);
        match number {
            0 => Act::Send(whole.replace("text/event-stream", "Text/Event-Stream; charset=utf-8")),
            1 => Act::Stall(whole),
            _ => Act::Send(whole.replace("connection: close", "content-length: 9999")),
        }
    });
    let summary = Lab::with(&in_turn(3, "stream: true", "none")).run_at(&server.url, "").only();
    assert_eq!(summary["succeeded"], 3);
}

/// The server bills 110 tokens where 31 are set aside. The estimate is 11 times that.
#[test]
fn a_bill_above_the_estimate_stops_the_run_unless_a_spend_cap_allows_it() {
    let lab = Lab::with(
        &in_turn(10, "", "none")
            .replace("prompt_tokens: 100", "prompt_tokens: 5")
            .replace("max_tokens: 20", "max_tokens: 10"),
    );
    let server = Scripted::start(|_| served(""));
    lab.run_at(&server.url, "--yes").stops(3, "the estimate that was agreed to");
    assert_eq!(server.received().len(), 3);
    assert_eq!(lab.run_at(&server.url, "--yes --force --max-cost 1").only()["succeeded"], 10);
}
