//! `throttlelab proxy`, always in front of servers on loopback that the test started.

mod forwarding;
mod fuzz;
mod pools;
mod recording;
mod safety;
mod shaping;

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use throttlelab::scenario::Source;
use throttlelab_mock::http::{RunningServer, Server};

use crate::live::scripted::{Act, reply};
use crate::live::wait_until;
use crate::serve::Serving;
use crate::support::Lab;

const CHAT: &str = "/openai/v1/chat/completions";
const CALLER_KEY: &str = "the-key-that-callers-send";
const HELD_KEY: &str = "the-key-that-the-proxy-holds";

struct Proxy {
    serving: Serving,
    lab: Lab,
}

/// A reply as it crossed the wire.
#[derive(Debug)]
struct Reply {
    status: u16,
    /// In lower case.
    head: String,
    /// With any chunk sizes still in it.
    body: String,
}

impl Reply {
    fn read(mut connection: TcpStream) -> Self {
        let mut bytes = Vec::new();
        _ = connection.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{text:?}"));
        Self {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.to_owned(),
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    fn json(&self) -> Value {
        self.body.parse().unwrap_or_else(|_| panic!("{self:?}"))
    }
}

impl Proxy {
    fn before(upstream: &str, flags: &str) -> Self {
        Self::start(Lab::new(), &format!("--upstream {upstream} {flags}"))
    }

    fn of(scenario: &str, flags: &str) -> Self {
        Self::start(Lab::with(scenario), &format!("scenario.yaml {flags}"))
    }

    fn start(lab: Lab, arguments: &str) -> Self {
        let mut command = lab.command(&format!("proxy --json {arguments}"));
        command.env("CALLER_KEY", CALLER_KEY).env("AZURE_OPENAI_API_KEY", HELD_KEY);
        Self {
            serving: Serving::logging_to(&mut command, File::create(lab.path("log")).unwrap()),
            lab,
        }
    }

    /// Each of `headers` ends its own line.
    fn send(&self, method_and_target: &str, headers: &str, body: &str) -> TcpStream {
        let mut connection =
            TcpStream::connect(self.serving.url.trim_start_matches("http://")).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let host = if headers.contains("host:") { "" } else { "host: localhost\r\n" };
        let close = if headers.contains("connection:") { "" } else { "connection: close\r\n" };
        let length = body.len();
        let request = format!(
            "{method_and_target} HTTP/1.1\r\n{host}{close}{headers}content-length: {length}\r\n\r\n{body}"
        );
        connection.write_all(request.as_bytes()).unwrap();
        connection
    }

    fn ask(&self, method_and_target: &str, headers: &str, body: &str) -> Reply {
        Reply::read(self.send(method_and_target, headers, body))
    }

    fn begin_chat(&self, headers: &str, tokens: usize) -> TcpStream {
        let key = if headers.contains("api-key") { "" } else { "api-key: any\r\n" };
        self.send(&format!("POST {CHAT}"), &format!("{key}{headers}"), &chat(tokens))
    }

    fn chat(&self, headers: &str, tokens: usize) -> Reply {
        Reply::read(self.begin_chat(headers, tokens))
    }

    fn stats(&self) -> Value {
        self.ask("GET /stats", "", "").json()
    }

    fn wait_for(&self, count: &str, value: u64) {
        wait_until(|| self.stats()[count] == value);
    }

    /// Its closing summary.
    #[cfg(unix)]
    fn stop(&mut self) -> Value {
        crate::live::signal(&self.serving.child, "TERM");
        let summary = std::io::read_to_string(&mut self.serving.stdout).unwrap();
        assert!(self.serving.child.wait().unwrap().success());
        summary.parse().unwrap()
    }
}

/// A call to `chat` whose prompt a limiter counts as `tokens`.
fn chat(tokens: usize) -> String {
    json!({ "model": "chat", "messages": [{ "role": "user", "content": "word".repeat(tokens - 1) }] }).to_string()
}

fn mock(deployment: &str) -> Server {
    let latency = if deployment.contains("latency") { "" } else { "latency: none," };
    let text = format!("deployments: {{ chat: {{ {latency} {deployment} }} }}");
    Server::new(Source::from_text("mock", &text).load().unwrap().deployments)
}

/// 1,000 tokens in any minute, so that one call can fill it for the length of a test.
fn small_mock() -> RunningServer {
    mock("standard: { tpm: 1000, rpm: 6000, limiter: observed-2025 }").start().unwrap()
}

fn refusal(headers: &str) -> Act {
    reply(429, headers, r#"{"error":{"code":"429","message":"exceeded token rate limit"}}"#)
}

/// Two that are served, and one that is refused.
pub fn recording_of_three_calls() -> String {
    let upstream = small_mock();
    let proxy = Proxy::before(&upstream.url(), "--strategy none --record calls.jsonl");
    assert_eq!([(); 3].map(|()| proxy.chat("", 400).status), [200, 200, 429]);
    wait_until(|| proxy.lab.read("calls.jsonl").matches('\n').count() == 3);
    proxy.lab.read("calls.jsonl")
}
