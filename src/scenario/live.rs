//! Where a live run sends its load, and what bounds it.
//!
//! Scenarios are saved with results, so nothing here serializes or prints a possible secret.

use std::path::PathBuf;
use std::str::FromStr;

use http::{HeaderName, HeaderValue};
use indexmap::IndexMap;
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use throttlelab_core::units::{Count, Factor, Setting, Time};

const HIDDEN: &str = "(hidden)";

/// How to reach a deployment with `--live`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LiveSettings {
    /// The resource's or gateway's address, with any base path.
    pub endpoint: Option<Endpoint>,
    /// The deployment's name on the resource. Default: its name in the scenario.
    pub deployment: Option<String>,
    /// Default: `v1` or `openai` if the endpoint ends in `/openai/v1` or `/v1`, else `classic`.
    pub url_form: Option<UrlForm>,
    /// The `api-version` of classic URLs.
    pub api_version: Option<String>,
    pub auth: Auth,
    /// The environment variable that holds the key. Default: `AZURE_OPENAI_API_KEY`.
    pub api_key_env: Option<VariableName>,
    /// The header that carries the key, such as `Ocp-Apim-Subscription-Key`.
    pub auth_header: Option<Header>,
    /// The Entra ID scope. Default: `https://cognitiveservices.azure.com/.default`.
    pub scope: Option<String>,
    /// The client ID of a user-assigned managed identity.
    pub client_id: Option<String>,
    /// Extra request headers: text, or `{ env: NAME }`.
    pub headers: IndexMap<Header, HeaderSource>,
    /// Extra fields for each request's body, such as `temperature`.
    pub body: IndexMap<BodyField, BodyValue>,
    /// The field that caps a chat reply. Default: the one that the model takes.
    pub cap_field: Option<CapField>,
    /// Whether streams ask for their usage, which API versions before 2024-09 refuse. Default: true.
    pub stream_usage: Option<bool>,
    /// A PEM file of certificate authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Default: 10s.
    pub connect_timeout: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UrlForm {
    /// `/openai/deployments/NAME/chat/completions?api-version=…`
    Classic,
    /// `/openai/v1/chat/completions`
    V1,
    /// `/chat/completions` right after the endpoint, on any OpenAI-compatible server.
    Openai,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    /// A key from the environment, in `api-key`; as a bearer token in the `openai` URL form.
    #[default]
    Key,
    /// A key or token from the environment, in `Authorization: Bearer`.
    Bearer,
    /// Entra ID, as whoever ran `az login`.
    AzureCli,
    ManagedIdentity,
    WorkloadIdentity,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CapField {
    MaxTokens,
    MaxCompletionTokens,
}

pub type SafetyLimit = Count<1, 1_000_000_000_000_000>;

/// Bounds on a live command, over all its strategies and seeds. Virtual time ignores them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SafetySettings {
    /// Stop before sending more requests than this, retries included.
    pub max_requests: Option<SafetyLimit>,
    /// Stop before more tokens than this could be billed.
    pub max_total_tokens: Option<SafetyLimit>,
    /// Stop before more US dollars than this could be billed, at Standard prices.
    pub max_cost: Option<Factor>,
    /// Hold sends back so that no minute carries more prompt and `max_tokens` than this.
    pub max_tpm: Option<SafetyLimit>,
    /// Hold sends back so that no minute carries more requests than this, retries included.
    pub max_rpm: Option<SafetyLimit>,
    /// Stop when a reply reports fewer remaining tokens than this.
    pub min_remaining_tokens: Option<SafetyLimit>,
    /// Stop at this many throttled attempts.
    pub max_throttled: Option<SafetyLimit>,
    /// Stop at this many spillovers.
    pub max_spillovers: Option<SafetyLimit>,
    /// The pause between strategies. Default: as long as the limiters take to clear.
    pub cool_down: Option<Time>,
}

impl SafetySettings {
    pub fn caps_spend(&self) -> bool {
        self.max_total_tokens.is_some() || self.max_cost.is_some()
    }
}

/// An HTTP or HTTPS address with nothing in it that could be a credential.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display, derive_more::Deref)]
#[display("{}", _0.as_str().trim_end_matches('/'))]
pub struct Endpoint(Url);

impl Setting for Endpoint {
    const EXPECTED: &'static str = "an address such as https://NAME.openai.azure.com";

    fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| format!("the endpoint is not {}", Self::EXPECTED))?;
        if !url.username().is_empty() || url.password().is_some() {
            Err("the endpoint holds a user name or password; put the key in an environment \
                 variable and name it in `api_key_env`"
                .into())
        } else if url.path().contains("/openai/deployments/") {
            Err("end the endpoint before /openai/deployments/; the deployment's name goes in \
                 `deployment` and the version in `api_version`"
                .into())
        } else if url.query().is_some() || url.fragment().is_some() {
            Err("end the endpoint before the `?` or `#`; a version goes in `api_version`, and a \
                 key in the variable that `api_key_env` names"
                .into())
        } else {
            Ok(Self(url))
        }
    }
}

/// Declares a name that is checked as it is read.
macro_rules! checked_name {
    ($(#[$doc:meta])* $type:ident, $expected:literal, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
        pub struct $type(String);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Setting for $type {
            const EXPECTED: &'static str = $expected;

            fn parse(text: &str) -> Result<Self, String> {
                $check(text).map(|()| Self(text.to_owned()))
            }
        }

        throttlelab_core::setting!($type, |_| { "type": "string" });
    };
}

checked_name!(VariableName, "the name of an environment variable", check_variable);
checked_name!(Header, "a header's name", check_header);
checked_name!(BodyField, "a field's name", check_body_field);

fn check_variable(text: &str) -> Result<(), String> {
    // Azure's keys are 32 or 84 letters and digits; names that long have underscores.
    let looks_like_key = text.len() >= 32 && !text.contains('_');
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name && !looks_like_key {
        return Ok(());
    }
    Err("write the name of an environment variable, such as AZURE_OPENAI_API_KEY, with no `$`; \
         the key itself goes in that variable"
        .into())
}

fn check_header(text: &str) -> Result<(), String> {
    match HeaderName::from_str(text).as_ref().map(HeaderName::as_str) {
        Ok("content-length" | "transfer-encoding" | "accept-encoding") => {
            Err(format!("`{text}` is set by throttlelab; leave it out"))
        }
        Ok(_) => Ok(()),
        Err(_) => Err("a header's name has only letters, digits and hyphens".into()),
    }
}

/// Fields that would change a request's size behind the back of the spend caps.
fn check_body_field(text: &str) -> Result<(), String> {
    let place = match text {
        "model" => "`live.deployment`",
        "messages" | "input" | "prompt" => "the workload's `prompts`",
        "max_tokens" | "max_completion_tokens" | "max_output_tokens" => {
            "the workload's `max_tokens`"
        }
        "n" | "best_of" => "the workload's `n`",
        "stream" => "the workload's `stream`",
        "stream_options" => "`live.stream_usage`",
        _ => return Ok(()),
    };
    Err(format!("`{text}` cannot be an extra field; set it through {place}"))
}

/// The value of an extra header.
#[derive(Clone, Debug, PartialEq)]
pub enum HeaderSource {
    /// Marked sensitive, so `Debug` hides it.
    Text(HeaderValue),
    Variable(FromVariable),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FromVariable {
    /// The environment variable that holds the value.
    pub env: VariableName,
}

impl HeaderSource {
    /// A value that `Debug` hides. `None` unless it is one line of text.
    pub fn secret(text: &str) -> Option<HeaderValue> {
        let mut value = HeaderValue::from_str(text).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

impl Setting for HeaderSource {
    const EXPECTED: &'static str = "text, or { env: NAME }";

    fn parse(text: &str) -> Result<Self, String> {
        Self::secret(text)
            .map(Self::Text)
            .ok_or_else(|| "a header's value is one line of text".into())
    }

    fn from_map<'de, D: Deserializer<'de>>(map: D) -> Result<Self, D::Error> {
        FromVariable::deserialize(map).map(Self::Variable)
    }
}

impl Serialize for HeaderSource {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(_) => to.serialize_str(HIDDEN),
            Self::Variable(variable) => variable.serialize(to),
        }
    }
}

/// The value of an extra body field. Only numbers and booleans are shown: anything else may hold
/// prompt text or a data source's key.
#[derive(Clone, PartialEq, Deserialize, JsonSchema, derive_more::Debug)]
#[debug("{HIDDEN}")]
#[serde(transparent)]
pub struct BodyValue(pub Value);

impl Serialize for BodyValue {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null | Value::Bool(_) | Value::Number(_) => self.0.serialize(to),
            _ => to.serialize_str(HIDDEN),
        }
    }
}

throttlelab_core::setting!(Endpoint as text, |_| { "type": "string", "pattern": "^https?://" });

throttlelab_core::setting!(HeaderSource, any_of [String, f64, FromVariable]);

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn possible_secrets_are_neither_saved_nor_printed() {
        let settings: LiveSettings = serde_json::from_value(json!({
            "headers": { "x-team": "s3cret", "x-key": { "env": "TEAM_KEY" } },
            "body": { "temperature": 0.5, "data_sources": [{ "key": "s3cret" }] },
        }))
        .unwrap();
        let saved = serde_json::to_string(&settings).unwrap();
        assert!(!format!("{saved} {settings:?}").contains("s3cret"));
        assert!(saved.contains("TEAM_KEY") && saved.contains("0.5"));
        serde_json::from_str::<LiveSettings>(&saved).unwrap();
    }

    #[test]
    fn a_key_in_the_wrong_place_is_refused_without_being_repeated() {
        let key = "0123456789abcdef0123456789abcdef";
        for settings in [
            json!({ "endpoint": format!("https://me:{key}@example.test") }),
            json!({ "endpoint": format!("https://example.test?api-key={key}") }),
            json!({ "endpoint": key }),
            json!({ "api_key_env": key }),
        ] {
            let error = serde_json::from_value::<LiveSettings>(settings).unwrap_err();
            assert!(!error.to_string().contains(key), "{error}");
        }
    }

    #[test]
    fn an_extra_field_cannot_resize_a_request() {
        let error = serde_json::from_value::<LiveSettings>(json!({ "body": { "max_tokens": 9 } }));
        assert!(error.unwrap_err().to_string().contains("the workload's `max_tokens`"));
    }
}
