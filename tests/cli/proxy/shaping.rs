use serde_json::json;

use super::{Proxy, Reply, mock, refusal, small_mock};
use crate::live::scripted::{Act, Scripted, served};
use crate::support::Lab;

#[test]
fn it_learns_the_limit_and_sheds_what_cannot_be_on_time_with_a_true_hint() {
    let upstream = small_mock();
    let proxy = Proxy::before(&upstream.url(), "");
    assert_eq!(proxy.chat("", 900).status, 200);
    for deadline in ["x-throttlelab-deadline: 200ms\r\n", "x-stainless-read-timeout: 0.2\r\n"] {
        let shed = proxy.chat(deadline, 900);
        assert_eq!(
            (shed.status, shed.header("x-should-retry"), &shed.json()["error"]["code"]),
            (429, Some("false"), &json!("RateLimitReached"))
        );
        // The first call leaves the window a minute after it was sent.
        let hint: u64 = shed.header("retry-after-ms").unwrap().parse().unwrap();
        let left = 60_000.0 - proxy.stats()["elapsed_s"].as_f64().unwrap() * 1000.0;
        assert!(left <= hint as f64 && hint <= 60_000, "{hint}");
    }
    assert_eq!((proxy.chat("", 50).status, upstream.mock().stats().total.attempts), (200, 2));
    let own = &proxy.stats()["deployments"]["chat"];
    assert_eq!(
        [&own["served"], &own["shed"], &own["learned"]["tokens"]["per_minute"]],
        [&json!(2), &json!(2), &json!(1000.0)]
    );
    let metrics = proxy.ask("GET /metrics", "", "").body;
    for line in [
        r#"_requests_total{deployment="chat",ending="shed"} 2"#,
        r#"_token_limit{deployment="chat"} 1000"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
}

#[test]
fn the_command_that_a_report_advises_starts_a_proxy_with_that_strategy() {
    let upstream = small_mock();
    for (winner, strategy) in [("adaptive", "adaptive"), ("{ queue: { rpm: 50 } }", "my own")] {
        let lab = Lab::with(&format!(
            "deployments: {{ main: {{ standard: {{ tpm: 1M, rpm: 60, limiter: documented }} }} }}\n\
             workloads: {{ load: {{ stages: [burst: {{ requests: 40 }}] }} }}\n\
             strategies: {{ now: none, my own: {winner} }}"
        ));
        let advice =
            lab.run("run scenario.yaml --json").exits(0).json()["verdict"]["advice"][0].clone();
        let arguments =
            advice["command"].as_str().unwrap().strip_prefix("throttlelab proxy").unwrap();
        let (before, after) = arguments.split_once("https://NAME.openai.azure.com").unwrap();
        let proxy = Proxy::start(lab, &format!("{before}{}{after}", upstream.url()));
        assert_eq!(
            (proxy.chat("", 10).status, &proxy.stats()["strategy"]),
            (200, &json!(strategy))
        );
    }
}

#[test]
fn a_burst_passes_a_request_limit_without_loss() {
    let upstream = mock("standard: { tpm: 1M, rpm: 600, rpm_window: 1s, limiter: observed-2026 }")
        .start()
        .unwrap();
    let proxy = Proxy::before(&upstream.url(), "");
    let calls = Vec::from_iter((0..30).map(|_| proxy.begin_chat("", 10)));
    assert!(calls.into_iter().all(|call| Reply::read(call).status == 200));
}

#[test]
fn the_better_priority_goes_first_and_a_full_queue_sheds_the_worst() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let upstream = Scripted::start(move |_| {
        _ = released.lock().unwrap().recv();
        served("")
    });
    let scenario = "deployments: { chat: {} }\nstrategies: { one: { queue: { concurrency: 1, order: priority } } }";
    let proxy =
        Proxy::of(scenario, &format!("--upstream {} --max-queue 2 --priority 5", upstream.url));
    let mut calls = Vec::new();
    for (headers, tokens) in [
        ("", 10),
        ("x-throttlelab-priority: 9\r\n", 20),
        ("", 30),
        ("x-throttlelab-priority: 0\r\n", 40),
    ] {
        calls.push(proxy.begin_chat(headers, tokens));
        proxy.wait_for("requests", calls.len() as u64);
    }
    assert_eq!(Reply::read(calls.remove(1)).header("x-throttlelab-shed"), Some("queue_full"));
    drop(release);
    assert!(calls.into_iter().all(|call| Reply::read(call).status == 200));
    let order = Vec::from_iter(upstream.received().into_iter().map(|it| it.text));
    assert_eq!(order, [10, 40, 30].map(super::chat));
}

#[test]
fn a_caller_who_leaves_the_queue_is_never_sent() {
    let upstream = small_mock();
    let proxy = Proxy::before(&upstream.url(), "");
    proxy.chat("", 900);
    let waiting = proxy.begin_chat("", 900);
    proxy.wait_for("queued", 1);
    drop(waiting);
    proxy.wait_for("cancelled", 1);
    let stats = proxy.stats();
    assert_eq!(
        [&stats["queued"], &stats["held_bytes"], &stats["attempts"]],
        [&json!(0), &json!(0), &json!(1)]
    );
}

#[test]
fn seconds_sent_as_milliseconds_do_not_reach_the_caller_as_a_hint() {
    let upstream = Scripted::start(|_| refusal("retry-after-ms: 30\r\n"));
    let got = Proxy::before(&upstream.url, "--deadline 2s").chat("", 10);
    assert_eq!((got.status, got.header("x-should-retry")), (429, Some("false")));
    assert!(got.header("retry-after-ms").unwrap().parse::<u64>().unwrap() >= 100, "{got:?}");
    // The pauses are 250 ms, 500 ms and 1 s.
    assert!(upstream.received().len() <= 4);
}

#[test]
fn an_upstream_that_comes_back_in_time_is_not_noticed() {
    let upstream =
        Scripted::start(|number| if number < 2 { Act::Reset(String::new()) } else { served("") });
    assert_eq!(Proxy::before(&upstream.url, "").chat("", 10).status, 200);
}

#[test]
fn one_that_cannot_be_reached_is_named_with_the_reason() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let got = Proxy::before(&format!("http://{closed}"), "--deadline 500ms").chat("", 10);
    assert_eq!((got.status, got.header("x-should-retry")), (502, Some("false")));
    assert!(
        got.body.contains("could not connect to its upstream: ") && got.body.contains("refused"),
        "{got:?}"
    );
}

#[cfg(unix)]
#[test]
fn sigterm_lets_replies_finish_and_then_turns_the_queue_away() {
    let slow =
        "latency: { first_token: 2s }, standard: { tpm: 1000, rpm: 6000, limiter: observed-2025 }";
    let upstream = mock(slow).start().unwrap();
    let mut proxy = Proxy::before(&upstream.url(), "--drain 6s");
    proxy.chat("", 800);
    let under_way = proxy.begin_chat("", 100);
    proxy.wait_for("in_flight", 1);
    let waiting = proxy.begin_chat("", 900);
    proxy.wait_for("queued", 1);
    let summary = proxy.stop();
    let (served, refused) = (Reply::read(under_way), Reply::read(waiting));
    assert_eq!((served.status, refused.status, refused.header("x-should-retry")), (200, 503, None));
    assert_eq!(
        [&summary["requests"], &summary["served"], &summary["shed"]],
        [&json!(3), &json!(2), &json!(1)]
    );
}

#[test]
fn the_advised_command_keeps_the_settings_that_were_changed() {
    let lab = Lab::with(
        "deployments: { main: { standard: { tpm: 1M, rpm: 60, limiter: documented } } }\n\
         workloads: { load: { stages: [burst: { requests: 40 }] } }\n\
         strategies: { now: none, paced: { queue: { rpm: 5000 } } }",
    );
    let summary =
        lab.run("run scenario.yaml --json --set strategies.paced.queue.rpm=50").exits(0).json();
    let command = summary["verdict"]["advice"][0]["command"].as_str().unwrap().replace('\'', "");
    assert!(command.contains("scenario.yaml --set strategies.paced.queue.rpm=50 "), "{command}");
}

#[test]
fn an_upstream_that_forbids_retries_is_obeyed() {
    let upstream = Scripted::start(|_| super::reply(500, "x-should-retry: false\r\n", "{}"));
    assert_eq!(Proxy::before(&upstream.url, "").chat("", 10).status, 500);
    assert_eq!(upstream.received().len(), 1);
}
