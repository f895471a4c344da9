//! Entra ID tokens, refreshed in the background so that no send waits for one.

use std::sync::Arc;
use std::time::Duration;

use azure_core::cloud::CloudConfiguration;
use azure_core::credentials::TokenCredential;
use azure_core::http::{ClientOptions, Transport};
use azure_core::time::OffsetDateTime;
use azure_identity::{
    AzureCliCredential, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId,
    WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use reqwest::Client;
use tokio::sync::watch;

use super::client::{build, client_builder};
use super::echo::ServerText;
use super::error::Result;
use super::{Address, LiveError};
use crate::scenario::live::{Auth, HeaderSource, VariableName};

const SECRET_VARIABLE: &str = "AZURE_CLIENT_SECRET";
/// `azure_identity` retries on its own, for minutes where no identity service answers.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(30);
/// Its cache fetches a new token only in the last five minutes of the old one.
const REFRESH_MARGIN: Duration = Duration::from_secs(240);
const SOONEST_REFRESH: Duration = Duration::from_secs(1);

pub async fn keep_signed(
    address: &Address,
    mut headers: HeaderMap,
) -> Result<watch::Receiver<HeaderMap>> {
    let settings = &address.settings;
    let secret = (settings.auth == Auth::ClientSecret).then(|| {
        address
            .variable(settings.api_key_env.as_ref().map_or(SECRET_VARIABLE, VariableName::expose))
    });
    let secret = secret.transpose()?;
    let ids = [&settings.client_id, &settings.scope].into_iter().flatten();
    let ids = ids.filter(|id| id.to_string() != id.expose()).map(|id| id.expose().to_owned());
    let secrets = Vec::from_iter(ids.chain(secret.clone()));
    let failed = |said: ServerText| failure(settings.auth, &said.quote(&secrets, ""));
    let credential =
        credential(address, secret)?.map_err(|error| failed(error.to_string().into()))?;
    let scope = address.scope();
    let (token, mut lifetime) = fetch(&*credential, &scope).await.map_err(failed)?;
    headers.insert(AUTHORIZATION, token);
    let (current, signed) = watch::channel(headers);
    tokio::spawn(async move {
        while !current.is_closed() {
            let wait = lifetime.saturating_sub(REFRESH_MARGIN).max(lifetime / 4);
            tokio::time::sleep(wait.max(SOONEST_REFRESH)).await;
            lifetime = lifetime.saturating_sub(wait);
            // After a failure the old token serves on; once it expires, 401s stop the run.
            if let Ok((token, valid_for)) = fetch(&*credential, &scope).await {
                current.send_modify(|headers| _ = headers.insert(AUTHORIZATION, token));
                lifetime = valid_for;
            }
        }
    });
    Ok(signed)
}

/// The outer error is for a setting that is missing here.
fn credential(
    address: &Address,
    secret: Option<String>,
) -> Result<azure_core::Result<Arc<dyn TokenCredential>>> {
    let client_id = address.settings.client_id.as_ref().map(|id| id.expose().to_owned());
    let through = |client: Client| ClientOptions {
        transport: Some(Transport::new(Arc::new(client))),
        ..Default::default()
    };
    Ok(match address.settings.auth {
        Auth::ClientSecret => {
            let tenant = address.variable("AZURE_TENANT_ID")?;
            let client_id = client_id.map_or_else(|| address.variable("AZURE_CLIENT_ID"), Ok)?;
            let cloud = match address.cloud() {
                _ if std::env::var_os("AZURE_AUTHORITY_HOST").is_some() => None,
                "us" => Some(Arc::new(CloudConfiguration::AzureGovernment)),
                "cn" => Some(Arc::new(CloudConfiguration::AzureChina)),
                _ => None,
            };
            let client_options =
                ClientOptions { cloud, ..through(build(client_builder(address)?)?) };
            let options = Some(ClientSecretCredentialOptions { client_options });
            ClientSecretCredential::new(
                &tenant,
                client_id,
                secret.unwrap_or_default().into(),
                options,
            )
            .map(|it| it as _)
        }
        Auth::ManagedIdentity => {
            // The identity service is local and speaks plain HTTP, so a proxy would see the token.
            let client_options = through(build(client_builder(address)?.no_proxy())?);
            let user_assigned_id = client_id.map(UserAssignedId::ClientId);
            let options = ManagedIdentityCredentialOptions { user_assigned_id, client_options };
            ManagedIdentityCredential::new(Some(options)).map(|it| it as _)
        }
        Auth::WorkloadIdentity => {
            let options = WorkloadIdentityCredentialOptions { client_id, ..Default::default() };
            WorkloadIdentityCredential::new(Some(options)).map(|it| it as _)
        }
        _ => AzureCliCredential::new(None).map(|it| it as _),
    })
}

/// The header's value, and how long it is good for.
async fn fetch(
    credential: &dyn TokenCredential,
    scope: &str,
) -> Result<(HeaderValue, Duration), ServerText> {
    let token = tokio::time::timeout(SIGN_IN_TIMEOUT, credential.get_token(&[scope], None))
        .await
        .map_err(|_| "no answer within 30s".to_owned())?
        .map_err(|error| error.to_string())?;
    let lifetime = (token.expires_on - OffsetDateTime::now_utc()).try_into().unwrap_or_default();
    let value = HeaderSource::secret(&format!("Bearer {}", token.token.secret()));
    Ok((value.ok_or("the token is not one line of text".to_owned())?, lifetime))
}

fn failure(auth: Auth, reason: &str) -> LiveError {
    let fix = match auth {
        Auth::AzureCli => "`auth: azure_cli` needs `az login`",
        Auth::ClientSecret => {
            "Check AZURE_TENANT_ID and the client ID, and that the secret has not expired"
        }
        _ => "This `auth` works only on Azure, where an identity is assigned",
    };
    LiveError::Run(format!("Entra ID sign-in failed: {reason}\n{fix}"))
}
