use std::sync::{Arc, Mutex};

use throttlelab_mock::http::{Answer, Arrival, Observer, ScriptedFailure};
use throttlelab_mock::service::Outcome;
use throttlelab_mock::units::Time;
use throttlelab_mock::wire::Cause;

use super::*;

fn get(server: &RunningServer, path: &str) -> RequestBuilder {
    keyless(server, Method::GET, path)
}

#[tokio::test]
async fn counters_are_served_as_json_and_for_prometheus_until_a_reset() {
    let server = standard(json!({ "tpm": 1000, "rpm": 600 })).start().unwrap();
    for tokens in [360, 1] {
        send(post(&server, CHAT, &chat(tokens, json!({})))).await;
    }
    let stats = send(get(&server, "/stats")).await.json();
    assert_eq!([&stats["attempts"], &stats["served"], &stats["throttled_by"]["tokens"]], [2, 1, 1]);
    assert_eq!(stats["deployments"]["main"]["level"]["tokens"], 1.0);
    let metrics = send(get(&server, "/metrics")).await.text;
    assert!(metrics.contains(r#"throttlelab_throttled_total{deployment="main",cause="tokens"} 1"#));

    let after = send(keyless(&server, Method::POST, "/reset")).await.json();
    assert_eq!(after["attempts"], 0);
    assert!(after["elapsed_s"].as_f64() < stats["elapsed_s"].as_f64().map(|before| before + 1.0));
    assert_eq!(send(post(&server, CHAT, &chat(1, json!({})))).await.status, 200);
}

#[tokio::test]
async fn a_name_stays_text_in_metrics() {
    let server = Server::new([instant("a\"b\nc", "gpt-4o", Capacity::Unlimited)]).start().unwrap();
    let metrics = send(get(&server, "/metrics")).await.text;
    assert!(metrics.contains(r#"{deployment="a\"b\nc"} 0"#), "{metrics}");
}

#[tokio::test]
async fn faults_are_checked_started_and_ended() {
    let server = standard(json!({ "tpm": 1000, "rpm": 600 })).start().unwrap();
    let got = send(post(&server, "/faults", &json!({ "kind": "reduced_limit" }))).await;
    assert!(got.status == 400 && got.text.contains("needs `to`"), "{}", got.text);
    let got = send(post(&server, "/faults?deployment=other", &json!({ "kind": "slow" }))).await;
    assert!(got.status == 404 && got.text.contains("main"));

    start_fault(&server, json!({ "kind": "reduced_limit", "to": "50%" })).await;
    assert_eq!(server.mock().stats().deployments["main"].level.token_limit, 500);
    let ended = send(keyless(&server, Method::DELETE, "/faults")).await.json();
    assert_eq!(ended["deployments"]["main"]["level"]["token_limit"], 1000);
    assert_eq!(ended["deployments"]["main"]["faults"], json!([]));
}

#[tokio::test]
async fn another_origin_cannot_use_control_routes() {
    let server = unlimited().start().unwrap();
    for path in ["/reset", "/burst/0/small"] {
        for (name, value, status) in [
            ("origin", &*server.url(), 200),
            ("host", "localhost:8080", 200),
            ("origin", "http://localhost:1", 403),
            ("origin", "null", 403),
            ("sec-fetch-site", "cross-site", 403),
            ("host", "rebound.example", 403),
        ] {
            let got = send(keyless(&server, Method::POST, path).header(name, value)).await;
            assert_eq!(got.status, status, "{path} with {name}: {value}");
        }
    }
}

#[tokio::test]
async fn a_control_key_guards_all_but_health() {
    let server = unlimited().control_key("a&b").start().unwrap();
    assert_eq!(send(get(&server, "/health")).await.status, 200);
    assert_eq!(send(get(&server, "/stats")).await.status, 401);
    assert_eq!(send(get(&server, "/stats").bearer_auth("a&b")).await.status, 200);
    assert_eq!(send(get(&server, "/stats?key=a%26b")).await.status, 200);
}

#[tokio::test]
async fn listing_models_takes_the_api_key_and_not_the_control_key() {
    let server = unlimited().api_key("api").control_key("control").start().unwrap();
    let list = |key| send(get(&server, "/openai/v1/models").bearer_auth(key));
    assert_eq!(list("control").await.status, 401);
    assert_eq!(list("api").await.json()["data"][0]["id"], "main");
}

#[derive(Default)]
struct RefuseFirst {
    arrivals: Mutex<Vec<(u64, Option<u64>)>>,
    answers: Mutex<Vec<Answer>>,
}

impl Observer for RefuseFirst {
    fn arrived(&self, arrival: &Arrival) -> Option<ScriptedFailure> {
        self.arrivals.lock().unwrap().push((arrival.fingerprint, arrival.sdk_retry));
        let outcome = Outcome::Throttled(Cause::Requests);
        (arrival.id == 0).then_some(ScriptedFailure { outcome, hint: Some(Time::from_millis(300)) })
    }

    fn answered(&self, _id: u64, answer: &Answer) {
        self.answers.lock().unwrap().push(*answer);
    }
}

#[tokio::test]
async fn an_observer_sees_every_call_and_can_script_a_refusal() {
    let observer = Arc::new(RefuseFirst::default());
    let server = unlimited().observer(observer.clone()).start().unwrap();
    let refused = send(post(&server, CHAT, &chat(1, json!({})))).await;
    assert_eq!(refused.number("retry-after-ms"), 300);
    send(post(&server, CHAT, &chat(1, json!({}))).header("x-stainless-retry-count", 1)).await;
    send(post(&server, CHAT, &json!({}))).await;

    let statuses: Vec<_> = observer.answers.lock().unwrap().iter().map(|a| a.status).collect();
    assert_eq!(statuses, [429, 200, 400]);
    let arrivals = observer.arrivals.lock().unwrap();
    assert_eq!(arrivals[0].0, arrivals[1].0);
    assert_ne!(arrivals[1].0, arrivals[2].0);
    assert_eq!(arrivals[1].1, Some(1));
}
