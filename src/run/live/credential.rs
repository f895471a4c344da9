//! Keys are read here alone, and marked as secret at once, so that no output can show them.

use std::str::FromStr;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::watch;

use super::LiveError;
use super::address::Address;
use super::error::Result;
use crate::scenario::live::{Auth, HeaderSource, UrlForm, VariableName};

pub const KEY_VARIABLE: &str = "AZURE_OPENAI_API_KEY";

/// The headers for every request, kept current when they hold a token that expires.
pub async fn headers(address: &Address) -> Result<watch::Receiver<HeaderMap>> {
    let settings = &address.settings;
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for (name, source) in &settings.headers {
        let value = match source {
            HeaderSource::Text(value) => value.clone(),
            HeaderSource::Variable(from) => secret(&variable(from.env.as_str(), address)?)?,
        };
        headers.insert(header_name(name.as_str()), value);
    }
    match settings.auth {
        Auth::None => {}
        Auth::Key | Auth::Bearer => {
            let named = settings.api_key_env.as_ref().map(VariableName::as_str);
            let key = match variable(named.unwrap_or(KEY_VARIABLE), address) {
                // A local mock wants some key, but any will do.
                Err(_) if named.is_none() && address.is_loopback() => "unset".to_owned(),
                key => key?,
            };
            let bearer = settings.auth == Auth::Bearer
                || (address.form() == UrlForm::Openai && settings.auth_header.is_none());
            let value = if bearer { format!("Bearer {key}") } else { key };
            let usual = if bearer { AUTHORIZATION.as_str() } else { "api-key" };
            let name = settings.auth_header.as_ref().map_or(usual, |name| name.as_str());
            headers.insert(header_name(name), secret(&value)?);
        }
        #[cfg(feature = "entra")]
        _ => return super::entra::keep_signed(settings, headers).await,
        #[cfg(not(feature = "entra"))]
        _ => {
            return Err(LiveError::Input(
                "this build has no Entra ID sign-in; build it with the `entra` feature".into(),
            ));
        }
    }
    Ok(watch::channel(headers).1)
}

fn header_name(name: &str) -> HeaderName {
    HeaderName::from_str(name).expect("header names are checked as they are read")
}

fn variable(name: &str, address: &Address) -> Result<String> {
    let value = std::env::var(name).unwrap_or_default();
    match value.trim() {
        "" => Err(LiveError::Input(format!(
            "deployment `{}` needs the environment variable {name}, which is not set",
            address.deployment.name
        ))),
        value => Ok(value.to_owned()),
    }
}

fn secret(text: &str) -> Result<HeaderValue> {
    HeaderSource::secret(text).ok_or_else(|| {
        LiveError::Input("a key or header value holds a line break or control character".into())
    })
}
