//! SDKs differ in their form of URL and their way of sending a key, and each must work unchanged.

use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, HeaderName, Method, Uri};

use super::errors::{ApiError, Result};
use crate::wire::Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route<'a> {
    pub api: Api,
    /// `None` where the body's `model` names it.
    pub deployment: Option<&'a str>,
    pub api_version: &'a str,
}

/// An endpoint written with a final slash makes some SDKs send `//openai/`.
fn below_openai(uri: &Uri) -> Option<&str> {
    uri.path().trim_start_matches('/').strip_prefix("openai/")
}

pub fn is_model_call(head: &Parts) -> bool {
    head.method == Method::POST && below_openai(&head.uri).is_some()
}

impl<'a> Route<'a> {
    pub fn of(uri: &'a Uri) -> Option<Self> {
        let api_named = |name: &str| Api::ALL.into_iter().find(|api| api.operation() == name);
        let path = below_openai(uri)?;
        if let Some(operation) = path.strip_prefix("v1/") {
            return Some(Self { api: api_named(operation)?, deployment: None, api_version: "v1" });
        }
        let version = uri.query()?.split('&').find_map(|pair| pair.strip_prefix("api-version="));
        let api_version = version.filter(|version| !version.is_empty())?;
        if path == Api::Responses.operation() {
            return Some(Self { api: Api::Responses, deployment: None, api_version });
        }
        let (deployment, operation) = path.strip_prefix("deployments/")?.split_once('/')?;
        let api = api_named(operation).filter(|&api| api != Api::Responses)?;
        Some(Self { api, deployment: Some(deployment), api_version })
    }
}

/// The key or token of a request, in the headers that Azure and API Management read.
pub fn credential(headers: &HeaderMap) -> Option<&[u8]> {
    let sent = |name| headers.get(name).map(|value| value.as_bytes()).filter(|key| !key.is_empty());
    let bearer = || {
        let (scheme, token) = sent(AUTHORIZATION)?.split_at_checked("Bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token)
    };
    sent(const { HeaderName::from_static("api-key") })
        .or_else(|| sent(const { HeaderName::from_static("ocp-apim-subscription-key") }))
        .or_else(bearer)
}

/// The request's credential, which may be anything unless one key is `required`.
pub fn accepted_key<'a>(headers: &'a HeaderMap, required: Option<&str>) -> Result<&'a [u8]> {
    credential(headers)
        .filter(|sent| required.is_none_or(|key| is_same_key(sent, key)))
        .ok_or_else(ApiError::unauthorized)
}

/// Takes as long wherever the first difference is.
pub fn is_same_key(sent: &[u8], key: &str) -> bool {
    sent.len() == key.len()
        && sent.iter().zip(key.bytes()).fold(0, |all, (a, b)| all | (a ^ b)) == 0
}
