//! The mock server: Azure OpenAI's HTTP interface in front of the [`Service`](crate::service).
//!
//! A server runs on threads of its own, so it suits plain and async tests alike. It takes a free
//! loopback port and stops when it is dropped.
//!
//! ```
//! use throttlelab_mock::http::Server;
//! use throttlelab_mock::service::{Capacity, DeploymentSettings, StandardSettings};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let quota = Capacity::Standard(StandardSettings::new(1000));
//! let server = Server::new([DeploymentSettings::new("chat", "gpt-4o", quota)]).start()?;
//!
//! let reply = reqwest::Client::builder()
//!     .no_proxy()
//!     .build()?
//!     .post(format!("{}/openai/v1/responses", server.url()))
//!     .bearer_auth("any key")
//!     .body(r#"{"model": "chat", "input": "Hello", "max_output_tokens": 5000}"#)
//!     .send()
//!     .await?;
//! assert_eq!(reply.status(), 429);
//! assert_eq!(server.mock().stats().total.throttled, 1);
//! # Ok(()) }
//! ```

mod api;
mod cache;
mod control;
mod metrics;
mod mock;
mod observer;
mod output;
mod refusal;
mod reply;
mod request;
mod request_log;
mod response_id;
mod route;
mod schema;
mod script;
mod server;
mod site;
mod stats;
mod tools;
mod traffic;

pub use mock::{Mock, TooManyFaults};
pub use observer::{Answer, Arrival, Observer, ScriptedFailure};
pub use request_log::{LoggedRequest, RequestLog};
pub use script::{Script, ScriptTooLong, Step};
pub use server::{FASTEST_SPEED, RunningServer, Server, StartError};
pub use stats::{Counters, DeploymentStats, Stats};
pub use throttlelab_front::LARGEST_BODY;
pub use traffic::steady_traffic;
