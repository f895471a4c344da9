//! An HTTP client for one deployment, with reqwest's unsafe defaults turned off.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use http::{HeaderMap, HeaderName, Method};
use reqwest::{Certificate, Client, Request, Url};
use throttlelab_core::wire::{
    Api, CACHED_TOKENS_HEADER, CONSUMER_HEADER, OUTPUT_TOKENS_HEADER, PROMPT_TOKENS_HEADER,
    REASONING_TOKENS_HEADER,
};
use throttlelab_mock::service::Attempt;
use tokio::sync::watch;

use super::address::Address;
use super::error::{Result, root_cause};
use super::request::{BodyFields, Prompts, RequestTemplate};
use super::{LiveError, credential};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const OUTPUT_TOKENS: HeaderName = HeaderName::from_static(OUTPUT_TOKENS_HEADER);

pub struct Sender {
    pub address: Address,
    pub(super) client: Client,
    headers: watch::Receiver<HeaderMap>,
    /// By API.
    urls: [Url; 4],
    fields: BodyFields,
    may_be_mock: bool,
}

impl Sender {
    /// Signs in if need be, but sends nothing to the deployment.
    pub async fn open(address: Address) -> Result<Self> {
        Ok(Self {
            client: client(&address)?,
            headers: credential::headers(&address).await?,
            urls: Api::ALL.map(|api| address.url(api)),
            fields: BodyFields::new(&address),
            may_be_mock: address.is_loopback(),
            address,
        })
    }

    pub(super) fn request(
        &self,
        template: &RequestTemplate,
        id: u64,
        attempt: &Attempt,
    ) -> Request {
        let mut request = Request::new(Method::POST, self.urls[template.api as usize].clone());
        *request.body_mut() = Some(template.body(&self.fields, id, attempt).into());
        let headers = request.headers_mut();
        headers.clone_from(&self.headers.borrow());
        headers.insert(OUTPUT_TOKENS, attempt.output_tokens.into());
        if self.may_be_mock && matches!(template.prompts, Prompts::Synthetic { .. }) {
            // What the mock cannot tell from the text, so that it counts as virtual time does.
            for (name, value, assumed) in [
                (REASONING_TOKENS_HEADER, attempt.reasoning_tokens, 0),
                (PROMPT_TOKENS_HEADER, attempt.prompt_tokens, attempt.prompt_estimate),
                (CACHED_TOKENS_HEADER, attempt.cached_tokens, 0),
                (CONSUMER_HEADER, attempt.consumer as u64, 0),
            ] {
                if value != assumed {
                    headers.insert(name, value.into());
                }
            }
        }
        request
    }

    /// A server's words, made safe to print: it may repeat what it was sent.
    pub fn quote(&self, text: &str) -> String {
        let headers = self.headers.borrow();
        let keys = headers.values().filter(|value| value.is_sensitive());
        let mut secrets: Vec<&str> = keys.filter_map(|value| value.to_str().ok()).collect();
        let mut values: Vec<_> = self.address.settings.body.values().map(|body| &body.0).collect();
        while let Some(value) = values.pop() {
            secrets.extend(value.as_str());
            values.extend(value.as_array().into_iter().flatten());
            values.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        }
        let secrets = secrets.into_iter().map(|secret| secret.trim_start_matches("Bearer "));
        let hidden = secrets
            .filter(|secret| secret.len() > 3)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "(hidden)"));
        hidden.chars().map(|c| if c.is_control() { ' ' } else { c }).take(400).collect()
    }
}

fn client(address: &Address) -> Result<Client> {
    let settings = &address.settings;
    let mut builder = Client::builder()
        // A redirect would carry `api-key` to another host.
        .redirect(reqwest::redirect::Policy::none())
        // What is left in hyper resends only a request of which no byte was written.
        .retry(reqwest::retry::never().max_retries_per_request(0))
        // HTTP/2 would queue requests unseen at the connection's stream limit.
        .http1_only()
        .user_agent(concat!("throttlelab/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(settings.connect_timeout.map_or(CONNECT_TIMEOUT, Duration::from));
    if address.is_loopback() {
        let local = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let local = local.map(|ip| SocketAddr::new(ip, 0));
        builder = builder.no_proxy().resolve_to_addrs("localhost", &local);
    }
    if let Some(path) = &settings.ca_file {
        let failed = |why: &str| LiveError::Input(format!("ca_file {}: {why}", path.display()));
        let pem = std::fs::read(path).map_err(|error| failed(&error.to_string()))?;
        let roots = Certificate::from_pem_bundle(&pem).ok().filter(|roots| !roots.is_empty());
        builder = builder.tls_certs_merge(roots.ok_or_else(|| failed("no PEM certificate in it"))?);
    } else if address.is_loopback() && address.endpoint.scheme() == "http" {
        // Spares loading the system's roots, which a small image may not have.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| {
        LiveError::Input(format!("cannot set up an HTTP client: {}", root_cause(&error)))
    })
}
