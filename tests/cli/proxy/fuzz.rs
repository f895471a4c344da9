//! Damaged calls from one side and damaged replies from the other. `crate::fuzz` says how to search further.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use super::{Proxy, mock};
use crate::fuzz::wire::{REPLIES, any_call};
use crate::fuzz::{Mutator, fuzz};
use crate::live::scripted::{Act, Scripted};

const HEADERS: [&str; 5] = [
    "x-throttlelab-deadline: 1.5s",
    "x-throttlelab-priority: 2",
    "x-stainless-read-timeout: 600.0",
    "x-stainless-timeout: 30",
    "x-stainless-retry-count: 1",
];

fn assert_unharmed(proxy: &Proxy) {
    assert_eq!(proxy.ask("GET /health", "", "").status, 200);
    assert!(!proxy.lab.read("log").contains("panicked"));
}

#[test]
fn calls() {
    let upstream = mock("standard: { tpm: 1000M }").any_deployment_name().start().unwrap();
    let proxy = Proxy::before(&upstream.url(), "--deadline 1s --record calls.jsonl");
    let make = |random: &mut Mutator| {
        let (name, value) = random.pick(HEADERS).split_once(' ').unwrap();
        let value = String::from_utf8_lossy(&random.text(&[value])).replace(char::is_control, "");
        let call = any_call(random, &format!("{name} {value}\r\n"));
        let classic = random.text(&["deployments/chat%20x/../chat"]);
        let classic = String::from_utf8_lossy(&classic).replace(char::is_control, "");
        match call.strip_prefix(b"POST /openai/v1").filter(|_| random.below(3) == 0) {
            Some(rest) => [b"POST /openai/", classic.as_bytes(), rest].concat(),
            None => call,
        }
    };
    fuzz("proxy-calls", 100, make, move |call| {
        upstream.mock().reset();
        let address = proxy.serving.url.trim_start_matches("http://");
        let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
        // A call that is refused early may have its connection closed under it.
        _ = socket.write_all(call);
        _ = socket.take(1 << 20).read_to_end(&mut reply);
        assert_unharmed(&proxy);
        reply.starts_with(b"HTTP/1.1 200")
    });
}

#[test]
fn replies() {
    let next = Arc::new(Mutex::new(String::new()));
    let scripted = Arc::clone(&next);
    let upstream = Scripted::start(move |_| Act::Send(scripted.lock().unwrap().clone()));
    let make = |random: &mut Mutator| random.text(&REPLIES);
    fuzz("proxy-replies", 10, make, move |reply| {
        *next.lock().unwrap() = String::from_utf8_lossy(reply).into_owned();
        // A new one each time, since a hint can make it pause for a minute.
        let proxy = Proxy::before(&upstream.url, "--deadline 200ms --record calls.jsonl");
        let answers = [(); 2].map(|()| {
            let mut answer = Vec::new();
            _ = proxy.begin_chat("", 10).read_to_end(&mut answer);
            answer
        });
        assert_unharmed(&proxy);
        !answers[0].is_empty() && !answers[0].starts_with(b"HTTP/1.1 502")
    });
}
