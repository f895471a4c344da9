//! One small request before a run, so that a wrong setting fails once and with its fix.

use std::time::Duration;

use serde_json::Value;
use throttlelab_core::wire::{Api, Outcome};
use throttlelab_mock::service::Attempt;

use super::LiveError;
use super::error::Result;
use super::exchange::{LiveResponse, Timeouts};
use super::sender::Sender;

const TIMEOUT: Duration = Duration::from_secs(60);
pub const TIMEOUTS: Timeouts = Timeouts { headers: TIMEOUT, whole: TIMEOUT, silence: TIMEOUT };
/// The Responses API takes no smaller cap.
pub const SMALLEST_CAP: u64 = 16;
pub const NO_SOCKETS: &str = "this machine has run out of file descriptors, and each \
    request in flight needs one; raise `ulimit -n`, or split the load with --shard";

pub fn attempt(api: Api, stream: bool) -> Attempt {
    let (output, cap) = if api == Api::Embeddings { (0, 0) } else { (1, SMALLEST_CAP) };
    Attempt { stream, ..Attempt::new(8, output, Some(cap)) }
}

/// Fails where every request would; a refusal or a server's own error may pass, so those do not.
pub fn judge(target: &Sender, api: Api, response: &LiveResponse) -> Result<()> {
    let said = target.quote(&message(&response.detail));
    let problem = match response.outcome {
        _ if response.ran_out_of_cap() => return Ok(()),
        _ if response.out_of_sockets => NO_SOCKETS.to_owned(),
        Outcome::Unreachable | Outcome::Dropped => {
            let fix = if said.contains("certificate") {
                "If a private authority signed it, name its PEM file in `live.ca_file`"
            } else {
                "Check the endpoint, the network and HTTPS_PROXY"
            };
            format!("cannot connect: {said}\n{fix}")
        }
        Outcome::TimedOut { status: None } => {
            "no reply within 60s\nCheck the endpoint, the network and HTTPS_PROXY".to_owned()
        }
        Outcome::Rejected { status: status @ 300..=399 } => format!(
            "HTTP {status}, a redirect, which is not followed because it would carry the key \
             along\nSet the endpoint to the final address"
        ),
        // The body of a 401 may quote part of the key.
        Outcome::Rejected { status: 401 } => {
            "HTTP 401, the credentials were refused\nCheck that the key \
            belongs to this resource; a gateway may want it in another header (`live.auth_header`)"
                .to_owned()
        }
        Outcome::Rejected { status: 403 } => format!(
            "HTTP 403, access was denied: {said}\nCheck the resource's network rules, a gateway's \
             quota, and that an Entra ID identity has the Cognitive Services OpenAI User role"
        ),
        Outcome::Rejected { status: 404 } => format!(
            "HTTP 404, not found: {said}\nCheck the deployment's name (`live.deployment`), the URL \
             form (`live.url_form`: classic, v1 or openai) and `live.api_version`"
        ),
        Outcome::Rejected { status: status @ (400..=407 | 410..=499) } => {
            let fix = if said.contains("max_completion_tokens") {
                "Set `live.cap_field` to the field that this model takes"
            } else if said.contains("stream_options") {
                "Use a later `live.api_version`, or set `live.stream_usage: false`"
            } else {
                "Check that the model has this API, and the fields in `live.body`"
            };
            format!("HTTP {status}, the request was rejected: {said}\n{fix}")
        }
        _ => return Ok(()),
    };
    let address = &target.address;
    let (name, url) = (&address.deployment.name, address.url(api));
    Err(LiveError::Run(format!("deployment `{name}` failed a test request to {url}\n{problem}")))
}

/// The message inside an error's JSON, or else the text as it is.
fn message(detail: &str) -> String {
    let body: Value = serde_json::from_str(detail).unwrap_or_default();
    let inside = ["/error/message", "/message"].iter().find_map(|at| body.pointer(at)?.as_str());
    inside.unwrap_or(detail).trim().to_owned()
}
