//! Scripted replies, and the log of requests.

use reqwest::Method;
use serde_json::{Value, json};
use throttlelab_mock::http::RunningServer;

use super::{CHAT, Got, RESPONSES, chat, keyless, post, send, standard, unlimited};

async fn script(server: &RunningServer, steps: &[Value]) {
    for step in steps {
        assert_eq!(send(post(server, "/script", step)).await.status, 200);
    }
}

async fn ask(server: &RunningServer, tokens: usize) -> Got {
    send(post(server, CHAT, &chat(tokens, json!({})))).await
}

#[tokio::test]
async fn steps_come_in_order_after_any_refusals_and_then_filler_again() {
    let server = unlimited().start().unwrap();
    let tool = json!({ "tool": "find", "arguments": { "city": "Oslo" } });
    let steps = [
        json!({ "text": "Say \"é\"" }),
        json!({ "error": 503, "times": 2 }),
        tool,
        json!({ "content_filter": "prompt" }),
        json!({ "refuse": 2, "hint": "1.5s" }),
    ];
    script(&server, &steps).await;
    for _ in 0..2 {
        let refused = ask(&server, 1).await;
        assert_eq!(
            (refused.status, refused.number("retry-after-ms"), refused.number("retry-after")),
            (429, 1500, 2)
        );
    }
    assert_eq!(ask(&server, 1).await.json()["choices"][0]["message"]["content"], "Say \"é\"");
    assert_eq!([ask(&server, 1).await.status, ask(&server, 1).await.status], [503; 2]);
    let called =
        &ask(&server, 1).await.json()["choices"][0]["message"]["tool_calls"][0]["function"];
    assert_eq!(called, &json!({ "name": "find", "arguments": r#"{"city":"Oslo"}"# }));
    let filtered = ask(&server, 1).await;
    assert_eq!(filtered.error(), (400, "content_filter".into()));
    assert_eq!(filtered.json()["error"]["innererror"]["code"], "ResponsibleAIPolicyViolation");
    assert_eq!(ask(&server, 1).await.json()["usage"]["completion_tokens"], 100);
}

#[tokio::test]
async fn a_reply_waits_for_a_call_that_can_take_it() {
    let server =
        standard(json!({ "tpm": 1000, "rpm": 600, "limiter": "observed-2025" })).start().unwrap();
    script(&server, &[json!({ "content_filter": "reply" })]).await;
    let short = json!({ "model": "main", "input": "a" });
    assert_eq!(send(post(&server, "/openai/v1/embeddings", &short)).await.status, 200);
    assert_eq!(send(post(&server, CHAT, &json!({}))).await.status, 400);
    assert_eq!(ask(&server, 2000).await.status, 429);
    assert_eq!(
        send(post(&server, RESPONSES, &short)).await.json()["incomplete_details"]["reason"],
        "content_filter"
    );
}

#[tokio::test]
async fn a_step_that_is_not_one_thing_is_refused() {
    let server = unlimited().start().unwrap();
    for step in [
        json!({}),
        json!({ "text": "a", "refuse": 1 }),
        json!({ "error": 200 }),
        json!({ "txt": "a" }),
    ] {
        assert_eq!(
            send(post(&server, "/script", &step)).await.error(),
            (400, "invalid_step".into()),
            "{step}"
        );
    }
}

#[tokio::test]
async fn the_log_holds_the_latest_calls_and_no_key_and_only_if_asked_for() {
    let log = async |server| send(keyless(server, Method::GET, "/requests")).await;
    let (plain, server) =
        (unlimited().start().unwrap(), unlimited().log_requests(2).start().unwrap());
    assert_eq!(log(&plain).await.status, 404);
    script(&server, &[json!({ "refuse": 2 })]).await;
    for tokens in 1..=3 {
        send(
            post(&server, &format!("{CHAT}&api-key=hunter2"), &chat(tokens, json!({})))
                .bearer_auth("hunter2"),
        )
        .await;
    }
    let got = log(&server).await;
    let (kept, dropped) = (&got.json()["requests"], &got.json()["dropped"]);
    assert_eq!([&kept[0]["status"], &kept[1]["status"], dropped], [429, 200, 1]);
    assert_eq!((&kept[1]["body"], &kept[1]["deployment"]), (&chat(3, json!({})), &json!("main")));
    assert!(!got.text.contains("hunter2"));
}
