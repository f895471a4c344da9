use super::scripted::{Scripted, reply, served};
use super::*;

#[test]
fn nothing_is_sent_without_live() {
    let server = Scripted::start(|_| served(""));
    let live = format!("live: {{ endpoint: '{}' }}", server.url);
    let lab = Lab::with(&in_turn(3, "", "none").replace("latency: none", &live));
    assert_eq!(finish(&mut lab.keyed("run scenario.yaml --out out")).code, 0);
    finish(&mut lab.keyed(&format!("run scenario.yaml --endpoint {}", server.url)))
        .stops(2, "--live");
    finish(&mut lab.keyed("probe scenario.yaml")).stops(2, "--live");
    assert!(server.received().is_empty());
}

#[test]
fn a_wrong_setting_fails_once_with_its_fix() {
    let echo = format!(r#"{{"error":{{"message":"Use max_completion_tokens, {KEY}"}}}}"#);
    for (status, fix) in [
        (401, "credentials were refused"),
        (404, "/openai/deployments/main/chat/completions?api-version="),
        (400, "live.cap_field"),
    ] {
        let echo = echo.clone();
        let server = Scripted::start(move |_| reply(status, "", &echo));
        Lab::with(&in_turn(100, "", "none")).run_at(&server.url, "").stops(3, fix);
        assert_eq!(server.received().len(), 1);
    }
}

#[test]
fn a_test_request_that_may_pass_later_does_not_stop_the_run() {
    let cut = "Could not finish the message because max_tokens or model output limit was reached.";
    for (status, body) in [(429, "{}"), (503, "busy"), (400, cut)] {
        let server =
            Scripted::start(move |n| if n == 0 { reply(status, "", body) } else { served("") });
        let summary = Lab::with(&in_turn(2, "", "none")).run_at(&server.url, "").only();
        assert_eq!(counts(&summary, ["succeeded", "attempts"]), [2, 2]);
    }
}

#[test]
fn neither_a_redirect_nor_a_proxy_gets_the_key() {
    let other = Scripted::start(|_| served(""));
    let location = format!("location: {}/\r\n", other.url);
    let server = Scripted::start(move |_| reply(307, &location, ""));
    let lab = Lab::with(&in_turn(1, "", "none"));
    let mut command = lab.live(&format!("--endpoint {}", server.url));
    command.env("HTTP_PROXY", &other.url).env("ALL_PROXY", &other.url);
    finish(command.env_remove("NO_PROXY").env_remove("no_proxy")).stops(3, "redirect");
    assert_eq!((server.received().len(), other.received().len()), (1, 0));
}

/// Each reply bills 110 tokens, or $0.00035; before it, 136 tokens, or $0.00049, are set aside.
#[test]
fn a_cap_stops_the_run_before_it_is_passed() {
    for (cap, sent) in
        [("--max-requests 4", 4), ("--max-total-tokens 570", 4), ("--max-cost 0.0012", 3)]
    {
        let server = Scripted::start(|_| served(""));
        let ran = Lab::with(&in_turn(100, "", "none")).run_at(&server.url, cap);
        ran.stops(3, &cap.split(' ').next().unwrap()[2..].replace('-', "_"));
        assert_eq!(server.received().len(), sent, "{cap}");
        assert_eq!(ran.json()["strategies"]["only"]["attempts"], sent - 1);
        assert_eq!(ran.json()["verdict"]["advice"], serde_json::json!([]));
    }
}

#[test]
fn a_spend_cap_needs_a_bound_on_each_reply() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(&in_turn(1, "", "none").replace("max_tokens: 20,", ""));
    lab.run_at(&server.url, "--max-cost 1").stops(2, "max_tokens");
    assert!(server.received().is_empty());
}

#[test]
fn signs_of_harm_to_other_users_stop_the_run() {
    for (status, headers, flag, attempts, reason) in [
        (429, "", "--max-throttled 3", 3, "max_throttled"),
        (200, "x-ms-spillover-from-deployment: p\r\n", "--max-spillovers 2", 2, "max_spillovers"),
        (200, "x-ratelimit-remaining-tokens: 99\r\n", "--min-remaining-tokens 100", 1, "99 tokens"),
        (401, "", "", 5, "no longer accepted"),
    ] {
        let server = Scripted::after_test_request(move |_| match status {
            200 => served(headers),
            _ => reply(status, headers, "{}"),
        });
        Lab::with(&in_turn(100, "", "none")).run_at(&server.url, flag).stops(3, reason);
        assert_eq!(server.received().len(), 1 + attempts, "{flag}");
    }
}

#[test]
fn a_ceiling_holds_retries_back_too() {
    let server = Scripted::after_test_request(|_| reply(429, "retry-after-ms: 1\r\n", "{}"));
    let batch = "batch: { items: 1, workers: 1, finish_by: 1m }";
    let scenario =
        in_turn(1, "", "openai-python").replace(batch, "stages: [burst: { requests: 3 }]");
    // A sixth of 30 is five in ten seconds, of which the test request is one.
    let ran = Lab::with(&scenario).run_at(&server.url, "--max-rpm 30 --set drain=2s");
    assert_eq!(server.received().len(), 5);
    assert_eq!(counts(&ran.only(), ["requests", "attempts", "failed"]), [3, 4, 3]);
    assert!(ran.stderr.contains("held"), "{ran:?}");
}
