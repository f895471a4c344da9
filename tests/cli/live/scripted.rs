//! A loopback server that sends exactly the bytes it is told to, for what the mock never would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::net::TcpSocket;

#[derive(Clone, Debug)]
pub struct Received {
    /// The request line and headers, in lower case.
    pub head: String,
    pub body: Value,
    pub text: String,
}

pub enum Act {
    /// Sends this and closes the connection.
    Send(String),
    /// Sends this and then nothing, until the client leaves.
    Stall(String),
    /// Sends this and resets the connection.
    Reset(String),
    Late(std::time::Duration, Box<Act>),
}

impl Act {
    fn perform(self, mut connection: TcpStream) {
        if let Self::Send(bytes) | Self::Stall(bytes) | Self::Reset(bytes) = &self {
            _ = connection.write_all(bytes.as_bytes());
        }
        match self {
            Self::Send(_) => {}
            Self::Stall(_) => _ = connection.read(&mut [0]),
            Self::Reset(_) => _ = TcpSocket::from_std_stream(connection).set_zero_linger(),
            Self::Late(delay, act) => {
                std::thread::sleep(delay);
                act.perform(connection);
            }
        }
    }
}

pub const TEXT_EVENT: &str = r#"{"choices":[{"delta":{"content":"Hi"}}]}"#;

pub fn reply(status: u16, headers: &str, body: &str) -> Act {
    let length = body.len();
    Act::Send(format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {length}\r\n\r\n{body}"
    ))
}

/// Bills 100 prompt tokens and 10 output tokens.
pub fn served(headers: &str) -> Act {
    let body = r#"{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}],
        "usage":{"prompt_tokens":100,"completion_tokens":10}}"#;
    reply(200, headers, body)
}

pub fn stream(headers: &str, events: &[&str]) -> String {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    format!(
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n{headers}\r\n{body}"
    )
}

pub struct Scripted {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Scripted {
    /// `script` gets each request's number. A run's test request is number 0.
    pub fn start(script: impl Fn(usize) -> Act + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::new(Mutex::new(Vec::new()));
        let (log, script) = (received.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (log, script) = (log.clone(), script.clone());
                std::thread::spawn(move || {
                    let Some(request) = read_request(&connection) else { return };
                    let mut log = log.lock().unwrap();
                    let act = script(log.len());
                    log.push(request);
                    drop(log);
                    act.perform(connection);
                });
            }
        });
        Self { url, received }
    }

    /// Serves the test request, and leaves the rest to `script`, which counts from 0.
    pub fn after_test_request(script: impl Fn(usize) -> Act + Send + Sync + 'static) -> Self {
        Self::start(move |number| number.checked_sub(1).map_or_else(|| served(""), &script))
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

pub fn read_request(connection: impl Read) -> Option<Received> {
    let (mut reader, mut head) = (BufReader::new(connection), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|&length| length > 0)?;
    }
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let text = String::from_utf8_lossy(&body).into_owned();
    Some(Received { head, text, body: serde_json::from_slice(&body).unwrap_or_default() })
}
