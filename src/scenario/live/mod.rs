//! Where a live run sends its load. Any text here may be a key, so none is a plain `String`.

mod values;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;
pub use values::{
    ApiVersion, AuthHeader, BodyField, BodyValue, Endpoint, EntraId, Header, HeaderSource, Name,
    VariableName,
};

/// How to reach a deployment with `--live`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LiveSettings {
    /// The resource's or gateway's address, with any base path.
    pub endpoint: Option<Endpoint>,
    /// The deployment's name on the resource. Default: its name in the scenario.
    pub deployment: Option<Name>,
    /// Default: `v1` for a Foundry project or `/openai/v1`, `openai` for `/v1`, else `classic`.
    pub url_form: Option<UrlForm>,
    /// The `api-version` of classic URLs.
    pub api_version: Option<ApiVersion>,
    pub auth: Auth,
    /// The environment variable that holds the key. Default: `AZURE_OPENAI_API_KEY`.
    pub api_key_env: Option<VariableName>,
    /// The header that carries the key, such as `Ocp-Apim-Subscription-Key`.
    pub auth_header: Option<AuthHeader>,
    /// The Entra ID scope. Default: the one that the endpoint's service and cloud want.
    pub scope: Option<EntraId>,
    /// The client ID of an app registration, or of a user-assigned managed identity.
    pub client_id: Option<EntraId>,
    /// Extra request headers: text, or `{ env: NAME }`.
    pub headers: IndexMap<Header, HeaderSource>,
    /// Extra fields for each request's body, such as `temperature`: a value, or `{ env: NAME }`.
    pub body: IndexMap<BodyField, BodyValue>,
    /// The field that caps a chat reply. Default: the one that the model takes.
    pub cap_field: Option<CapField>,
    /// Whether streams ask for their usage, which API versions before 2024-09 refuse. Default: true.
    pub stream_usage: Option<bool>,
    /// A PEM file of certificate authorities to trust beside the system's.
    pub ca_file: Option<Name>,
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
    /// Entra ID, as the app in `AZURE_TENANT_ID`, `AZURE_CLIENT_ID` and `AZURE_CLIENT_SECRET`.
    ClientSecret,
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
            json!({ "auth_header": key }),
            json!({ "api_version": key }),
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
