//! Where one deployment's requests go. Working this out touches no network.

use std::net::IpAddr;

use reqwest::Url;
use throttlelab_core::wire::Api;
use throttlelab_mock::service::DeploymentSettings;

use super::LiveError;
use super::error::Result;
use crate::scenario::Scenario;
use crate::scenario::live::{Auth, CapField, Endpoint, LiveSettings, UrlForm};

const API_VERSION: &str = "2024-10-21";
/// The classic form has Responses only in preview versions.
const RESPONSES_API_VERSION: &str = "2025-04-01-preview";

#[derive(Clone, Debug)]
pub struct Address {
    /// The deployment as the scenario models it.
    pub deployment: DeploymentSettings,
    pub settings: LiveSettings,
    pub endpoint: Endpoint,
}

impl Address {
    pub fn of(scenario: &Scenario, index: usize, instead: Option<&Endpoint>) -> Result<Self> {
        let mut address =
            Self::new(&scenario.deployments[index], scenario.live[index].as_ref(), instead)?;
        address.settings.ca_file = address.settings.ca_file.map(|path| scenario.folder.join(path));
        Ok(address)
    }

    /// With `instead`, from `--endpoint`, credentials and headers meant for the scenario's own
    /// endpoint are left behind.
    fn new(
        deployment: &DeploymentSettings,
        settings: Option<&LiveSettings>,
        instead: Option<&Endpoint>,
    ) -> Result<Self> {
        let name = &deployment.name;
        let mut settings = settings.cloned().unwrap_or_default();
        if instead.is_some() {
            (settings.endpoint, settings.deployment, settings.auth) =
                (instead.cloned(), None, Auth::Key);
            (settings.api_key_env, settings.auth_header, settings.headers) = Default::default();
        }
        let endpoint = settings.endpoint.clone().ok_or_else(|| {
            LiveError::Input(format!(
                "deployment `{name}` has no endpoint; give it \
                 `live: {{ endpoint: \"https://NAME.openai.azure.com\" }}`, or pass --endpoint"
            ))
        })?;
        let address = Self { deployment: deployment.clone(), settings, endpoint };
        let has_secrets =
            address.settings.auth != Auth::None || !address.settings.headers.is_empty();
        if has_secrets && address.endpoint.scheme() == "http" && !address.is_loopback() {
            return Err(LiveError::Input(format!(
                "deployment `{name}` would send its credentials to {} unencrypted; use https, or \
                 `auth: none` with no extra headers",
                address.endpoint
            )));
        }
        Ok(address)
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.endpoint.host_str().unwrap_or_default();
        host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    pub fn is_priced(&self) -> bool {
        let model = &self.deployment.model;
        model.input_price.is_some()
            && (model.output_price.is_some() || model.embedding_dimensions.is_some())
    }

    /// The deployment's name on the server.
    pub fn remote_name(&self) -> &str {
        self.settings.deployment.as_deref().unwrap_or(&self.deployment.name)
    }

    fn base_path(&self) -> &str {
        self.endpoint.path().trim_end_matches('/')
    }

    pub fn form(&self) -> UrlForm {
        self.settings.url_form.unwrap_or(match self.base_path() {
            path if path.ends_with("/openai/v1") => UrlForm::V1,
            path if path.ends_with("/v1") => UrlForm::Openai,
            _ => UrlForm::Classic,
        })
    }

    pub fn url(&self, api: Api) -> Url {
        let (form, mut base) = (self.form(), self.base_path());
        // Endpoints are often copied with the start of the path on them.
        if form != UrlForm::Openai {
            let stripped = ["/openai/v1", "/openai"].iter().find_map(|end| base.strip_suffix(end));
            base = stripped.unwrap_or(base);
        }
        let middle: &[&str] = match (form, api) {
            (UrlForm::Openai, _) => &[],
            (UrlForm::V1, _) => &["openai", "v1"],
            (UrlForm::Classic, Api::Responses) => &["openai"],
            (UrlForm::Classic, _) => &["openai", "deployments", self.remote_name()],
        };
        let mut url = Url::clone(&self.endpoint);
        url.set_path(base);
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(middle)
            .extend(api.operation().split('/'));
        let usual = if api == Api::Responses { RESPONSES_API_VERSION } else { API_VERSION };
        let version = self.settings.api_version.as_deref();
        if let Some(version) = version.or((form == UrlForm::Classic).then_some(usual)) {
            url.query_pairs_mut().append_pair("api-version", version);
        }
        url
    }

    /// The body field that caps a reply.
    pub fn cap_field(&self, api: Api) -> &'static str {
        let reasoning = self.deployment.model.is_reasoning();
        match (api, self.settings.cap_field) {
            (Api::Responses, _) => "max_output_tokens",
            (Api::Chat, Some(CapField::MaxCompletionTokens)) => "max_completion_tokens",
            (Api::Chat, None) if reasoning => "max_completion_tokens",
            _ => "max_tokens",
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::{Value, json};
    use throttlelab_mock::service::{Capacity, StandardSettings};

    use super::*;

    pub fn address(model: &str, settings: Value) -> Result<Address, LiveError> {
        let capacity = Capacity::Standard(StandardSettings::new(60_000));
        let deployment = DeploymentSettings::new("main", model, capacity);
        Address::new(&deployment, Some(&serde_json::from_value(settings).unwrap()), None)
    }

    #[test]
    fn builds_each_url_form() {
        let classic = "/openai/deployments/main/chat/completions?api-version=2024-10-21";
        for (base, api, path) in [
            ("/", Api::Chat, classic),
            ("/openai/", Api::Chat, classic),
            ("/team/a", Api::Responses, "/team/a/openai/responses?api-version=2025-04-01-preview"),
            ("/openai/v1/", Api::Embeddings, "/openai/v1/embeddings"),
            ("/api/v1", Api::Completions, "/api/v1/completions"),
        ] {
            let settings = json!({ "endpoint": format!("https://example.test{base}") });
            let url = address("gpt-4o", settings).unwrap().url(api);
            assert_eq!(url.as_str(), format!("https://example.test{path}"));
        }
    }

    #[test]
    fn a_deployment_name_stays_one_path_segment() {
        let settings = json!({ "endpoint": "https://example.test", "deployment": "a/b?c" });
        let url = address("gpt-4o", settings).unwrap().url(Api::Chat);
        assert_eq!(url.path(), "/openai/deployments/a%2Fb%3Fc/chat/completions");
    }

    #[test]
    fn a_key_goes_over_plain_http_only_to_loopback() {
        for (host, allowed) in [
            ("127.0.0.1:80", true),
            ("[::1]", true),
            ("LOCALHOST", true),
            ("example.test", false),
            ("localhost.example.test", false),
            ("127.0.0.1.example.test", false),
        ] {
            let endpoint = format!("http://{host}");
            assert_eq!(address("gpt-4o", json!({ "endpoint": endpoint })).is_ok(), allowed);
            assert!(address("gpt-4o", json!({ "endpoint": endpoint, "auth": "none" })).is_ok());
        }
    }

    #[test]
    fn reasoning_models_get_their_own_cap_field() {
        let field = |model, api| {
            address(model, json!({ "endpoint": "http://localhost" })).unwrap().cap_field(api)
        };
        assert_eq!(field("gpt-4o", Api::Chat), "max_tokens");
        assert_eq!(field("gpt-5", Api::Chat), "max_completion_tokens");
        assert_eq!(field("gpt-5", Api::Responses), "max_output_tokens");
    }
}
