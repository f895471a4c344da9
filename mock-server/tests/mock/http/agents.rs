//! What an agent needs of the mock: tool loops that end, earlier turns, and Foundry's routes.

use serde_json::{Value, json};
use throttlelab_mock::http::{RunningServer, Server};
use throttlelab_mock::service::Capacity;

use super::{CHAT, RESPONSES, chat, instant, post, send, standard, unlimited};

/// The tools that are called in a loop of at most six steps, which a reply in words ends.
async fn tool_loop(server: &RunningServer, names: &[&str], choice: &str) -> Vec<String> {
    let tools = Vec::from_iter(
        names.iter().map(|name| json!({ "type": "function", "function": { "name": name } })),
    );
    // An earlier turn's call does not count.
    let mut messages = vec![
        json!({ "role": "tool", "content": "old" }),
        json!({ "role": "user", "content": "Go" }),
    ];
    let mut called = Vec::new();
    while called.len() < 6 {
        let body = json!({ "messages": messages, "tools": tools, "tool_choice": choice });
        let message = send(post(server, CHAT, &body)).await.json()["choices"][0]["message"].take();
        let Some(name) = message["tool_calls"][0]["function"]["name"].as_str() else { break };
        called.push(name.to_owned());
        messages.extend([message, json!({ "role": "tool", "content": "done" })]);
    }
    called
}

#[tokio::test]
async fn a_required_call_reaches_the_tool_that_takes_the_answer() {
    let server = unlimited().start().unwrap();
    assert_eq!(
        tool_loop(&server, &["a", "b", "Answer"], "required").await[..3],
        ["a", "b", "Answer"]
    );
    let many = ["final_result", "a", "b", "c", "d", "e"];
    assert_eq!(tool_loop(&server, &many, "required").await[..4], ["a", "b", "c", "final_result"]);
}

#[tokio::test]
async fn a_free_choice_calls_as_many_tools_as_it_is_told_to() {
    assert!(tool_loop(&unlimited().start().unwrap(), &["a", "b"], "auto").await.is_empty());
    let server = unlimited().tool_calls(3).start().unwrap();
    assert_eq!(tool_loop(&server, &["a", "b"], "auto").await, ["a", "b", "a"]);
    assert!(tool_loop(&server, &["a", "b"], "none").await.is_empty());
}

#[tokio::test]
async fn earlier_turns_are_charged_and_an_unknown_one_is_an_error() {
    let server = standard(json!({ "tpm": 10_000, "limiter": "observed-2025" })).start().unwrap();
    let turn = |previous: &Value, store: bool| {
        let body = json!({ "model": "main", "input": "a".repeat(199), "previous_response_id": previous, "store": store });
        send(post(&server, RESPONSES, &body))
    };
    let first = turn(&Value::Null, true).await.json();
    let second = turn(&first["id"], false).await;
    // 50 tokens, a reply of 100, and 50 more.
    assert_eq!(second.json()["usage"]["input_tokens"], 200);
    assert_eq!(second.number("x-ratelimit-remaining-tokens"), 10_000 - 50 - 200);

    let elsewhere = unlimited().start().unwrap();
    let foreign =
        send(post(&elsewhere, RESPONSES, &json!({ "model": "main", "input": "a" }))).await.json();
    for unknown in [&second.json()["id"], &foreign["id"], &json!("resp_é1")] {
        assert_eq!(turn(unknown, true).await.error(), (400, "previous_response_not_found".into()));
    }
}

#[tokio::test]
async fn foundrys_routes_and_an_escaped_name_reach_the_deployment() {
    let server = Server::new([instant("east us", "gpt-4o", Capacity::Unlimited)]).start().unwrap();
    let body = chat(1, json!({ "model": "east us", "input": "a" }));
    for (path, status) in [
        ("/models/chat/completions?api-version=2024-05-01-preview", 200),
        ("/models/embeddings?api-version=2024-05-01-preview", 200),
        ("/api/projects/mine/openai/v1/responses", 200),
        ("/api/projects/mine/openai/responses?api-version=2025-11-15-preview", 200),
        ("/openai/deployments/east%20us/chat/completions?api-version=2024-10-21", 200),
        ("/models/chat/completions", 404),
        ("/api/projects/mine/agents?api-version=v1", 404),
    ] {
        assert_eq!(send(post(&server, path, &body)).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn an_embeddings_model_does_not_chat() {
    let server = Server::new([instant("main", "text-embedding-3-small", Capacity::Unlimited)])
        .start()
        .unwrap();
    assert_eq!(
        send(post(&server, CHAT, &chat(1, json!({})))).await.error(),
        (400, "OperationNotSupported".into())
    );
}
