//! Any web page can reach loopback, so the control routes check who is asking.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::SystemTime;

use axum::extract::{Query, Request, State};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use http::header::ACCEPT;
use http::uri::Authority;
use http::{HeaderName, HeaderValue, Method, StatusCode};

use crate::error::ApiError;
use crate::key::{credential, is_same_key};

const INSTANCE: HeaderName = HeaderName::from_static("x-throttlelab-instance");

#[derive(Clone)]
pub struct Guard {
    on_loopback: bool,
    key: Option<String>,
    /// Differs at each start, so that an open page can tell that it has another server.
    instance: HeaderValue,
}

pub async fn check(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let is_page =
        request.headers().get(ACCEPT).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    let mut response = match guard.objection(&request) {
        Some(error) if error.status == 401 && is_page => {
            (StatusCode::UNAUTHORIZED, Html(include_str!("key_form.html"))).into_response()
        }
        Some(error) => error.into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().insert(INSTANCE, guard.instance);
    response
}

impl Guard {
    /// Off loopback, the key that callers of the model need serves if there is no `control_key`.
    pub fn new(address: IpAddr, control_key: Option<String>, api_key: Option<&str>) -> Self {
        let on_loopback = address.is_loopback();
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            instance: (started.as_micros() as u64).into(),
            on_loopback,
            key: control_key.or(api_key.filter(|_| !on_loopback).map(str::to_owned)),
        }
    }

    fn objection(&self, request: &Request) -> Option<ApiError> {
        let forbidden = |message| Some(ApiError::new(403, "Forbidden", message));
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or(""));
        let host = header("host").unwrap_or("localhost");
        let other_origin = header("origin")
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, from)| from != host));
        let follows_link =
            request.method() == Method::GET && header("sec-fetch-dest") == Some("document");
        let other_site = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"));
        if other_origin || (other_site && !follows_link) {
            return forbidden("A page from another origin cannot use the control routes.");
        }
        match &self.key {
            Some(key) if carries(request, key) => None,
            Some(_) => Some(ApiError::new(
                401,
                "401",
                "The control routes need their key, in an `api-key` header, as a Bearer token or as `?key=`.",
            )),
            None if !self.on_loopback => forbidden(
                "Off loopback the control routes need a key. Start the server with a control key.",
            ),
            // A page can point its own host name at 127.0.0.1, and is then the same origin.
            None if !names_loopback(host) => {
                forbidden("The control routes answer only to localhost or a loopback address.")
            }
            None => None,
        }
    }
}

fn carries(request: &Request, key: &str) -> bool {
    let query = Query::<BTreeMap<String, String>>::try_from_uri(request.uri()).unwrap_or_default();
    let in_query = query.get("key").map(String::as_bytes);
    // A `+` that is pasted into an address arrives as a space.
    let is_right = |sent| is_same_key(sent, key) || is_same_key(sent, &key.replace('+', " "));
    credential(request.headers()).into_iter().chain(in_query).any(is_right)
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_loopback_nothing_passes_without_a_key() {
        let request = |key| Request::builder().header("api-key", key).body("".into()).unwrap();
        let status = |guard: &Guard, key| guard.objection(&request(key)).map(|error| error.status);
        assert_eq!(status(&Guard::new([0; 4].into(), None, None), "any"), Some(403));
        let keyed = Guard::new([0; 4].into(), Some("right".into()), None);
        assert_eq!((status(&keyed, "wrong"), status(&keyed, "right")), (Some(401), None));
    }
}
