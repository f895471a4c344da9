//! What comes over HTTP: replies and their headers, event streams, pasted errors, and requests to
//! the mock.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use throttlelab::report::terminal;
use throttlelab::scenario::Source;
use throttlelab::study::explain::explain;
use throttlelab_core::wire::sse::Decoder;
use throttlelab_mock::http::Server;

use super::{Mutator, fuzz};
use crate::live::scripted::{Act, Scripted};
use crate::support::Lab;

pub const REPLIES: [&str; 5] = [
    "HTTP/1.1 429 Too Many Requests\r\nretry-after: 1\r\nretry-after-ms: 2\r\n\
     x-ratelimit-limit-tokens: 9000000\r\nx-ratelimit-remaining-tokens: 0\r\n\
     x-ratelimit-reset-tokens: 0.01\r\nx-ratelimit-renewalperiod-tokens: 60\r\n\r\n\
     {\"error\":{\"code\":\"429\",\"message\":\"exceeded token rate limit. Please retry after 6 seconds.\"}}",
    "HTTP/1.1 503 Busy\r\nretry-after: Wed, 21 Oct 2015 07:28:00 GMT\r\n\
     date: Wed, 21 Oct 2015 07:28:00 GMT\r\nx-should-retry: true\r\n\r\n",
    "HTTP/1.1 200 OK\r\nx-ratelimit-limit-tokens: 9000000\r\nx-ratelimit-remaining-tokens: 8999000\r\n\
     x-ratelimit-limit-requests: 60000\r\nx-ratelimit-remaining-requests: 9999\r\n\
     x-ratelimit-reset-requests: 6m0s\r\nx-ratelimit-renewalperiod-requests: 10\r\n\r\n\
     {\"choices\":[{\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":2,\
     \"prompt_tokens_details\":{\"cached_tokens\":4},\"completion_tokens_details\":{\"reasoning_tokens\":1}}}",
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nazure-openai-deployment-utilization: 41.5%\r\n\r\n\
     data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n: ping\r\n\r\n\
     data: {\"choices\":[],\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":2}}\n\ndata: [DONE]\n\n",
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nretry-after-ms: 3\r\n\r\n\
     event: error\ndata: {\"type\":\"error\",\"error\":{\"code\":\"rate_limit_exceeded\"}}\n\n",
];

#[test]
fn event_streams_do_not_depend_on_how_they_are_cut() {
    fuzz(
        "sse",
        300,
        |random| random.text(&REPLIES[3..]),
        |input| {
            let events = |size| {
                let (mut decoder, mut events) = (Decoder::default(), Vec::new());
                for chunk in input.chunks(size) {
                    decoder.feed(chunk, |data| events.push(data.to_vec())).unwrap();
                }
                decoder.finish(|data| events.push(data.to_vec())).unwrap();
                events
            };
            let whole = events(usize::MAX);
            assert!([1, 2, 7].into_iter().all(|size| events(size) == whole));
            !whole.is_empty()
        },
    );
}

#[test]
fn pasted_errors() {
    let others = [
        "openai.RateLimitError: Error code: 429 - {'error': {'code': '429', 'message': 'Rate limit is exceeded. Try again in 9 seconds.'}}\n{'retry-after-ms': '250', 'x-ratelimit-reset-tokens': '1m3.5s'}",
        "> POST /x HTTP/1.1\n< HTTP/2 429\n< Retry-After: 86400\n< policy-id: DeploymentRatelimit-Call\n< x-ratelimit-limit-tokens: 1000",
    ];
    let samples = [&REPLIES[..], &others].concat();
    fuzz(
        "paste",
        300,
        |random| random.text(&samples),
        |input| {
            let explanation = explain(&String::from_utf8_lossy(input), Some(150_000));
            terminal::sections(&throttlelab::report::explain::sections(&explanation), 80);
            explanation.cause.is_some()
        },
    );
}

#[test]
fn replies_to_a_live_run() {
    const SCENARIO: &str = "
deployments: { main: { standard: { tpm: 9M } } }
workloads: { chat: { batch: { items: 40, workers: 2, finish_by: 1s }, prompt_tokens: 9 } }
strategies: { plain: none, learning: { preset: adaptive, retry: { retries: 0 } } }
drain: 200ms";
    let make = |random: &mut Mutator| {
        let mut reply = || String::from_utf8_lossy(&random.text(&REPLIES)).into_owned();
        json!((0..80).map(|_| reply()).collect::<Vec<_>>()).to_string().into()
    };
    fuzz("replies", 2, make, |input| {
        let replies: Vec<String> = serde_json::from_slice(input).unwrap();
        let server = Scripted::after_test_request(move |number| Act::Send(replies[number].clone()));
        let ran = Lab::with(SCENARIO)
            .run(&format!("run scenario.yaml --live --cool-down 0s --endpoint {}", server.url));
        assert!([0, 3].contains(&ran.code), "{ran:?}");
        ran.stderr.contains("The report is")
    });
}

fn requests() -> Vec<Value> {
    let schema = json!({
        "type": "object",
        "properties": {
            "list": { "type": "array", "minItems": 2, "items": { "$ref": "#/$defs/item" } },
            "kind": { "enum": ["a", 1] },
        },
        "$defs": { "item": { "anyOf": [{ "type": ["integer", "null"], "minimum": 3 }, { "$ref": "#" }] } },
    });
    let bodies = [
        (
            "/openai/v1/chat/completions",
            json!({
                "model": "main", "n": 2, "max_tokens": 9, "stream": true,
                "stream_options": { "include_usage": true },
                "messages": [{ "role": "user", "content": [{ "type": "text", "text": "Hi é" }] }],
                "tools": [{ "type": "function", "function": { "name": "f", "parameters": schema } }],
                "tool_choice": "required",
            }),
        ),
        (
            "/openai/v1/responses",
            json!({
                "model": "main", "stream": false, "instructions": "Be brief", "max_output_tokens": 20,
                "input": [{ "role": "user", "content": "Hi" }],
                "text": { "format": { "type": "json_schema", "name": "x", "schema": schema } },
            }),
        ),
        (
            "/openai/v1/embeddings",
            json!({
                "model": "vectors", "input": ["a", "b"], "dimensions": 8, "encoding_format": "base64",
            }),
        ),
        (
            "/openai/v1/completions",
            json!({
                "model": "main", "prompt": [[1, 2], [3]], "best_of": 2, "max_tokens": 5, "stream": false,
            }),
        ),
        ("/script", json!({ "tool": "f", "arguments": { "a": 1 }, "times": 2 })),
        ("/script", json!({ "refuse": 2, "hint": "3ms", "cause": "tokens", "in_stream": true })),
        (
            "/faults",
            json!({ "kind": "capacity", "at": "1ms", "for": "1ms", "share": "1%", "hint": "1s" }),
        ),
    ];
    let directions = json!({
        "output-tokens": 12, "reasoning-tokens": 2, "prompt-tokens": 30, "cached-tokens": 1, "consumer": 1,
    });
    bodies.map(|(path, body)| json!([path, directions, body])).into()
}

/// A damaged call, as it crosses the wire. Each of `more_headers` ends its own line.
pub fn any_call(random: &mut Mutator, more_headers: &str) -> Vec<u8> {
    let samples = requests();
    let mut request = random.pick(&samples).clone();
    let part = random.pick([1, 2, 2, 2]);
    (0..random.pick([1, 2, 3])).for_each(|_| random.value(&mut request[part], &samples));
    let body = match random.below(4) {
        0 => random.text(&[request[2].to_string()]),
        _ => request[2].to_string().into(),
    };
    let directions = request[1].as_object().into_iter().flatten();
    let headers: String =
        directions.map(|(name, value)| format!("x-throttlelab-{name}: {value}\r\n")).collect();
    let (path, length) = (request[0].as_str().unwrap(), body.len());
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\napi-key: any\r\nconnection: close\r\n\
             content-length: {length}\r\n{headers}{more_headers}\r\n"
    );
    [head.into(), body].concat()
}

#[test]
fn requests_to_the_mock() {
    let deployments = "deployments:
      main: { standard: { tpm: 1000M }, latency: none }
      vectors: { model: text-embedding-3-small, provisioned: { ptu: 100 }, latency: none }
models: { text-embedding-3-small: { tpm_per_ptu: 1000000, output_weight: 1 } }";
    let scenario = Source::from_text("fuzz", deployments).load().unwrap();
    let server = Server::new(scenario.deployments).start().unwrap();
    fuzz(
        "mock",
        200,
        |random| any_call(random, ""),
        move |request| {
            server.mock().reset();
            let (mut socket, mut reply) =
                (TcpStream::connect(server.address()).unwrap(), Vec::new());
            socket.write_all(request).unwrap();
            let length = socket.take(1 << 20).read_to_end(&mut reply).unwrap();
            let reply = String::from_utf8_lossy(&reply);
            // A panic in the server closes the connection before the reply, or before its last chunk.
            assert!(["HTTP/1.1 2", "HTTP/1.1 4"].iter().any(|start| reply.starts_with(start)));
            let is_whole = !reply.contains("chunked") || reply.ends_with("\r\n0\r\n\r\n");
            assert!(is_whole || length == 1 << 20);
            reply.starts_with("HTTP/1.1 200")
        },
    );
}
