//! SDKs differ in their form of URL, and each must work unchanged.

use http::Uri;

use crate::wire::Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route<'a> {
    pub api: Api,
    /// Still percent-encoded. `None` where the body's `model` names it.
    pub deployment: Option<&'a str>,
    pub api_version: &'a str,
}

impl<'a> Route<'a> {
    pub fn of(uri: &'a Uri) -> Option<Self> {
        let api_named = |name: &str| Api::ALL.into_iter().find(|api| api.operation() == name);
        // An endpoint written with a final slash makes some SDKs send `//openai/`.
        let path = uri.path().trim_start_matches('/');
        // A Foundry project's endpoint has the same routes below it.
        let in_project = path.strip_prefix("api/projects/").and_then(|it| it.split_once('/'));
        let path = in_project.map_or(path, |(_, below)| below.trim_start_matches('/'));
        if let Some(operation) = path.strip_prefix("openai/v1/") {
            return Some(Self { api: api_named(operation)?, deployment: None, api_version: "v1" });
        }
        let version = uri.query()?.split('&').find_map(|pair| pair.strip_prefix("api-version="));
        let api_version = version.filter(|version| !version.is_empty())?;
        let (deployment, api) = match path.split_once('/')? {
            ("openai", "responses") => (None, Api::Responses),
            ("models", operation) => (
                None,
                api_named(operation).filter(|api| matches!(api, Api::Chat | Api::Embeddings))?,
            ),
            ("openai", below) => {
                let (name, operation) = below.strip_prefix("deployments/")?.split_once('/')?;
                (Some(name), api_named(operation).filter(|&api| api != Api::Responses)?)
            }
            _ => return None,
        };
        Some(Self { api, deployment, api_version })
    }
}
