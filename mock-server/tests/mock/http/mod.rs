//! The server, over loopback.

mod agents;
mod apis;
mod control;
mod errors;
mod script;
mod throttling;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use throttlelab_mock::http::{RunningServer, Server};
use throttlelab_mock::service::{Capacity, DeploymentSettings, Latency};

const CHAT: &str = "/openai/deployments/main/chat/completions?api-version=2024-10-21";
const RESPONSES: &str = "/openai/v1/responses";

fn instant(name: &str, model: &str, capacity: Capacity) -> DeploymentSettings {
    DeploymentSettings { latency: Latency::NONE, ..DeploymentSettings::new(name, model, capacity) }
}

fn unlimited() -> Server {
    Server::new([instant("main", "gpt-4o", Capacity::Unlimited)])
}

/// A deployment `main` of gpt-4o with these Standard settings, whose windows start with it.
fn standard(mut settings: Value) -> Server {
    settings["window_phase"] = json!(0);
    let capacity = Capacity::Standard(serde_json::from_value(settings).unwrap());
    Server::new([instant("main", "gpt-4o", capacity)])
}

fn keyless(server: &RunningServer, method: Method, path: &str) -> RequestBuilder {
    let client = Client::builder().no_proxy().tls_certs_only(
        server.certificate_pem().map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap()),
    );
    client.build().unwrap().request(method, format!("{}{path}", server.url()))
}

fn post(server: &RunningServer, path: &str, body: &Value) -> RequestBuilder {
    keyless(server, Method::POST, path).header("api-key", "key").json(body)
}

/// A chat of this many tokens, with `more` fields.
fn chat(tokens: usize, mut more: Value) -> Value {
    more["messages"] = json!([{ "role": "user", "content": "a".repeat(tokens * 4 - 1) }]);
    more
}

async fn start_fault(server: &RunningServer, fault: Value) {
    assert_eq!(send(post(server, "/faults", &fault)).await.status, 200);
}

struct Got {
    status: u16,
    headers: HeaderMap,
    text: String,
    ended_cleanly: bool,
}

async fn send(request: RequestBuilder) -> Got {
    let mut response = request.send().await.unwrap();
    let mut bytes = Vec::new();
    let ended_cleanly = loop {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend(chunk),
            end => break end.is_ok(),
        }
    };
    Got {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        text: String::from_utf8(bytes).unwrap(),
        ended_cleanly,
    }
}

impl Got {
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    fn number(&self, name: &str) -> i64 {
        self.header(name).unwrap_or_else(|| panic!("no {name}")).parse().unwrap()
    }

    fn error(&self) -> (u16, String) {
        (self.status, self.json()["error"]["code"].as_str().unwrap().to_owned())
    }

    fn events(&self) -> Vec<Value> {
        assert_eq!(self.header("content-type"), Some("text/event-stream; charset=utf-8"));
        let data = self.text.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|&data| data != "[DONE]")
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }
}

/// Waits for what another thread is about to do.
async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("never happened: {what}");
}
