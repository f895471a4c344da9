//! The values of a `live` block. Each gives its text only through `expose`, to be sent; printing or
//! saving one gives `(hidden)` unless it is plainly no secret.

use std::fmt;
use std::str::FromStr;

use http::{HeaderName, HeaderValue};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use throttlelab_core::units::Setting;

use crate::scenario::secret::{HIDDEN, reads_as_name, shown};

/// An HTTP or HTTPS address with no user name or query.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("{self}")]
pub struct Endpoint(Url);

impl Endpoint {
    pub fn expose(&self) -> &Url {
        &self.0
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        let path = self.0.path().trim_matches('/');
        let slash = if path.is_empty() { "" } else { "/" };
        write!(to, "{}{slash}{}", self.0.origin().ascii_serialization(), shown(path))
    }
}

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

/// Declares text that is checked as it is read, and shown only if `$is_public`.
macro_rules! guarded_text {
    ($type:ident, $expected:literal, $check:expr, $is_public:expr) => {
        #[derive(Clone, PartialEq, Eq, Hash, derive_more::Debug, derive_more::Display)]
        #[debug("{self}")]
        #[display("{}", if $is_public(&self.0) { self.0.as_str() } else { HIDDEN })]
        pub struct $type(String);

        impl $type {
            pub fn expose(&self) -> &str {
                &self.0
            }
        }

        impl Setting for $type {
            const EXPECTED: &'static str = $expected;

            fn parse(text: &str) -> Result<Self, String> {
                $check(text).map(|()| Self(text.to_owned()))
            }
        }

        throttlelab_core::setting!($type as text, |_| { "type": "string" });
    };
}

guarded_text!(Name, "text", |_| Ok(()), reads_as_name);
guarded_text!(EntraId, "text", |_| Ok(()), is_identifier);
guarded_text!(ApiVersion, "a version such as 2025-04-01-preview", check_version, reads_as_name);
guarded_text!(VariableName, "the name of an environment variable", check_variable, reads_as_name);
guarded_text!(Header, "a header's name", check_header, reads_as_name);
guarded_text!(AuthHeader, "a header's name", check_auth_header, reads_as_name);
guarded_text!(BodyField, "a field's name", check_body_field, reads_as_name);

const KEY_GOES: &str = "a key goes in the environment variable that `api_key_env` names";

/// Entra ID's identifiers are GUIDs, and its secrets never are.
fn is_identifier(text: &str) -> bool {
    let is_guid = |part: &str| part.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    text.split('/').all(|part| is_guid(part) || reads_as_name(part))
}

/// It goes into the URL, which servers and proxies log.
fn check_version(text: &str) -> Result<(), String> {
    let is_part = |part: &str| {
        let figures = part.trim_start_matches('v');
        ["preview", "latest", "beta", "alpha"].contains(&part)
            || (figures.len() <= 4 && figures.parse::<u16>().is_ok())
    };
    if text.split(['-', '.']).all(is_part) && reads_as_name(text) {
        return Ok(());
    }
    Err(format!("write a version such as 2025-04-01-preview; {KEY_GOES}"))
}

fn check_variable(text: &str) -> Result<(), String> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name && reads_as_name(text) {
        return Ok(());
    }
    Err("write the name of an environment variable, such as AZURE_OPENAI_API_KEY, with no `$`; \
         the key itself goes in that variable"
        .into())
}

fn check_auth_header(text: &str) -> Result<(), String> {
    let mut words = text.split(['-', '_']).map(|word| word.trim_end_matches(char::is_numeric));
    if reads_as_name(text) && words.all(|word| word.chars().all(char::is_alphabetic)) {
        return check_header(text);
    }
    Err(format!("write only the header's name, such as Ocp-Apim-Subscription-Key; {KEY_GOES}"))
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

/// The value of an extra body field, which may hold prompt text or a data source's key.
#[derive(Clone, PartialEq, Deserialize, JsonSchema, derive_more::Debug)]
#[debug("{HIDDEN}")]
#[serde(transparent)]
pub struct BodyValue(Value);

/// The API's own words, for `reasoning_effort`, `service_tier` and the like.
const CHOICES: [&str; 13] = [
    "none",
    "minimal",
    "low",
    "medium",
    "high",
    "xhigh",
    "auto",
    "default",
    "flex",
    "priority",
    "required",
    "text",
    "json_object",
];

impl BodyValue {
    pub fn expose(&self) -> &Value {
        &self.0
    }

    /// If it is written as `{ env: NAME }`.
    pub fn variable(&self) -> Option<VariableName> {
        FromVariable::deserialize(self.0.as_object()?).ok().map(|from| from.env)
    }

    /// Short numbers, booleans and [`CHOICES`], and lists and maps of those.
    pub fn is_public(value: &Value) -> bool {
        match value {
            Value::Null | Value::Bool(_) => true,
            Value::Number(number) => number.to_string().len() <= 10,
            Value::String(text) => CHOICES.contains(&text.as_str()),
            Value::Array(items) => items.iter().all(Self::is_public),
            Value::Object(fields) => {
                fields.iter().all(|(name, value)| reads_as_name(name) && Self::is_public(value))
            }
        }
    }
}

impl Serialize for BodyValue {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let is_public = Self::is_public(&self.0) || self.variable().is_some();
        if is_public { self.0.serialize(to) } else { to.serialize_str(HIDDEN) }
    }
}

throttlelab_core::setting!(Endpoint as text, |_| { "type": "string", "pattern": "^https?://" });

throttlelab_core::setting!(HeaderSource, any_of [String, f64, FromVariable]);
