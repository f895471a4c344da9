//! Programs match on an error's words, so these are Azure's own, from its pages and from
//! recordings.

use std::borrow::Cow;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Serialize;
use throttlelab_core::wire::Api;

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

/// The `error` object of a reply, and the status and headers that go with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ApiError {
    #[serde(skip)]
    pub status: u16,
    #[serde(skip)]
    pub headers: &'static [(&'static str, &'static str)],
    pub code: &'static str,
    pub message: Cow<'static, str>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub param: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub innererror: Option<Box<serde_json::Value>>,
}

impl ApiError {
    pub fn new(status: u16, code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status,
            headers: &[],
            code,
            message: message.into(),
            kind: None,
            param: None,
            innererror: None,
        }
    }

    /// A 400 that blames one field of the request.
    pub fn invalid(
        code: &'static str,
        param: &'static str,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { param: Some(param), ..Self::malformed(code, message) }
    }

    pub fn malformed(code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind: Some("invalid_request_error"), ..Self::new(400, code, message) }
    }

    pub fn too_many_requests(code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind: Some("too_many_requests"), ..Self::new(429, code, message) }
    }

    pub fn unauthorized() -> Self {
        Self::new(
            401,
            "401",
            "Access denied due to invalid subscription key or wrong API endpoint. Make sure to provide a valid key for an active subscription and use a correct regional API endpoint for your resource.",
        )
    }

    pub fn not_found() -> Self {
        Self::new(404, "404", "Resource not found")
    }

    pub fn deployment_not_found() -> Self {
        Self::new(
            404,
            "DeploymentNotFound",
            "The API deployment for this resource does not exist. If you created the deployment within the last 5 minutes, please wait a moment and try again.",
        )
    }

    pub fn operation_not_supported(api: Api, model: &str) -> Self {
        let operation = match api {
            Api::Chat => "chatCompletion",
            Api::Completions => "completion",
            other => other.operation(),
        };
        let message = format!(
            "The {operation} operation does not work with the specified model, {model}. Please choose different model and try again."
        );
        Self::new(400, "OperationNotSupported", message)
    }

    pub fn max_tokens_unsupported() -> Self {
        Self::invalid(
            "unsupported_parameter",
            "max_tokens",
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        )
    }

    pub fn prompt_too_long(api: Api, limit: u64, tokens: u64) -> Self {
        Self::invalid(
            "context_length_exceeded",
            api.input_field(),
            format!(
                "This model's maximum context length is {limit} tokens. However, your messages resulted in {tokens} tokens. Please reduce the length of the messages."
            ),
        )
    }

    pub fn inputs_too_long(limit: u64, tokens: u64) -> Self {
        const CODE: &str = "max_tokens_per_request";
        let message = format!("Requested {tokens} tokens, max {limit} tokens per request");
        Self { kind: Some(CODE), ..Self::new(400, CODE, message) }
    }

    pub fn cap_too_large(api: Api, limit: u64, cap: u64) -> Self {
        let param = if api == Api::Responses { "max_output_tokens" } else { "max_tokens" };
        Self::invalid(
            "invalid_value",
            param,
            format!(
                "{param} is too large: {cap}. This model supports at most {limit} completion tokens, whereas you provided {cap}."
            ),
        )
    }

    pub fn server_error(status: u16) -> Self {
        let (code, message) = match status {
            503 => ("ServiceUnavailable", "The service is unavailable. Please try again later."),
            _ => ("InternalServerError", "The server had an error while processing your request."),
        };
        Self::new(status, code, message)
    }

    /// The whole body of a reply.
    pub fn body(&self) -> String {
        format!(r#"{{"error":{}}}"#, self.object())
    }

    pub fn object(&self) -> String {
        serde_json::to_string(self).expect("every field is text")
    }

    /// Adds its headers to `headers`, and gives its body.
    pub fn write(&self, headers: &mut HeaderMap) -> Body {
        for &(name, value) in self.headers {
            headers.insert(name, HeaderValue::from_static(value));
        }
        self.body().into()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, JSON)]);
        let body = self.write(&mut headers);
        response(self.status, headers, body)
    }
}

pub fn response(status: u16, headers: HeaderMap, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    *response.headers_mut() = headers;
    response
}
