//! Entra ID tokens, refreshed in the background so that no send waits for one.

use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use azure_core::http::{ClientOptions, Transport};
use azure_core::time::OffsetDateTime;
use azure_identity::{
    AzureCliCredential, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use tokio::sync::watch;

use super::LiveError;
use super::error::Result;
use crate::scenario::live::{Auth, HeaderSource, LiveSettings};

const SCOPE: &str = "https://cognitiveservices.azure.com/.default";
/// `azure_identity` retries on its own, for minutes where no identity service answers.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(30);
/// Its cache fetches a new token only in the last five minutes of the old one.
const REFRESH_MARGIN: Duration = Duration::from_secs(240);
const SOONEST_REFRESH: Duration = Duration::from_secs(1);

pub async fn keep_signed(
    settings: &LiveSettings,
    mut headers: HeaderMap,
) -> Result<watch::Receiver<HeaderMap>> {
    let credential = credential(settings).map_err(|error| failure(&error.to_string()))?;
    let scope = settings.scope.clone().unwrap_or_else(|| SCOPE.to_owned());
    let (token, mut lifetime) = fetch(&*credential, &scope).await?;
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

fn credential(settings: &LiveSettings) -> azure_core::Result<Arc<dyn TokenCredential>> {
    let client_id = settings.client_id.clone();
    Ok(match settings.auth {
        Auth::ManagedIdentity => {
            // The identity service is local and speaks plain HTTP, so a proxy would see the token.
            let direct = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build();
            let direct = direct.map_err(|error| azure_core::Error::new(ErrorKind::Other, error))?;
            let transport = Some(Transport::new(Arc::new(direct)));
            ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id: client_id.map(UserAssignedId::ClientId),
                client_options: ClientOptions { transport, ..Default::default() },
            }))?
        }
        Auth::WorkloadIdentity => {
            let options = WorkloadIdentityCredentialOptions { client_id, ..Default::default() };
            WorkloadIdentityCredential::new(Some(options))?
        }
        _ => AzureCliCredential::new(None)?,
    })
}

/// The header's value, and how long it is good for.
async fn fetch(credential: &dyn TokenCredential, scope: &str) -> Result<(HeaderValue, Duration)> {
    let token = tokio::time::timeout(SIGN_IN_TIMEOUT, credential.get_token(&[scope], None))
        .await
        .map_err(|_| failure("no answer within 30s"))?
        .map_err(|error| failure(&error.to_string()))?;
    let lifetime = (token.expires_on - OffsetDateTime::now_utc()).try_into().unwrap_or_default();
    let value = HeaderSource::secret(&format!("Bearer {}", token.token.secret()));
    Ok((value.ok_or_else(|| failure("the token is not one line of text"))?, lifetime))
}

fn failure(reason: &str) -> LiveError {
    LiveError::Run(format!(
        "Entra ID sign-in failed: {}\n`auth: azure_cli` needs `az login`; the other kinds work \
         only on Azure, where an identity is assigned",
        reason.trim()
    ))
}
