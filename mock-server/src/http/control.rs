//! The routes by which a test or the live page watches, resets and breaks the service.

use axum::extract::{Path, Query, State};
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use throttlelab_front::guard::Guard;
use throttlelab_front::key::accepted_key;
use throttlelab_front::{ApiError, Result, guard};

use super::traffic::{BurstResult, BurstSize};
use super::{Mock, Stats, Step, metrics, traffic};
use crate::service::Fault;

const MODEL_LISTS: [&str; 2] = ["/openai/models", "/openai/v1/models"];

/// Anything else is taken for a call to a model, so that an observer hears of a wrong URL too.
pub fn has_route(head: &Parts) -> bool {
    let path = head.uri.path();
    let is_own = matches!(
        path.split('/').nth(1),
        Some(
            "" | "burst"
                | "stats"
                | "metrics"
                | "reset"
                | "faults"
                | "script"
                | "requests"
                | "audit"
                | "health"
                | "favicon.ico"
        )
    );
    (is_own && !path.starts_with("//")) || MODEL_LISTS.contains(&path)
}

pub fn routes(mock: Mock, page: Option<String>, guard: Guard, api_key: Option<String>) -> Router {
    let models = get(models).with_state((mock.clone(), api_key));
    let page = page.map(Html).ok_or_else(ApiError::not_found);
    Router::new()
        .route("/", get(async move || page.clone()))
        .route("/burst/{deployment}/{size}", post(burst))
        .route("/stats", get(async |State(mock): State<Mock>| Json(mock.stats())))
        .route("/metrics", get(async |State(mock): State<Mock>| metrics::page(&mock.stats())))
        .route("/reset", post(reset))
        .route("/faults", post(start_fault).delete(end_faults))
        .route(
            "/script",
            post(add_to_script).delete(async |State(mock): State<Mock>| mock.script().clear()),
        )
        .route(
            "/requests",
            get(async |State(mock): State<Mock>| mock.requests().map(Json).ok_or_else(not_logged)),
        )
        .route("/audit", get(audit))
        .with_state(mock)
        // Only the routes above are guarded.
        .route_layer(middleware::from_fn_with_state(guard, guard::check))
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route(MODEL_LISTS[0], models.clone())
        .route(MODEL_LISTS[1], models)
        .fallback(async || ApiError::not_found())
}

async fn burst(
    State(mock): State<Mock>,
    Path((deployment, size)): Path<(usize, BurstSize)>,
) -> Result<Json<BurstResult>, StatusCode> {
    traffic::burst(&mock, deployment, size).map(Json).ok_or(StatusCode::NOT_FOUND)
}

async fn reset(State(mock): State<Mock>) -> Json<Stats> {
    mock.reset();
    Json(mock.stats())
}

async fn models(
    State((mock, api_key)): State<(Mock, Option<String>)>,
    headers: HeaderMap,
) -> Result<Json<Value>> {
    accepted_key(&headers, api_key.as_deref())?;
    let listed = mock.deployments().iter().map(|deployment| {
        json!({ "id": deployment.name, "object": "model", "created": 0, "owned_by": "throttlelab" })
    });
    Ok(Json(json!({ "object": "list", "data": listed.collect::<Value>() })))
}

#[derive(Deserialize)]
struct Target {
    deployment: Option<String>,
}

impl Target {
    fn index(&self, mock: &Mock) -> Result<Option<usize>> {
        let find = |name: &str| {
            mock.index_of(name).ok_or_else(|| {
                let names: Vec<_> = mock.deployments().iter().map(|known| &*known.name).collect();
                let message = format!("There is no `{name}`. Use one of: {}.", names.join(", "));
                ApiError::new(404, "DeploymentNotFound", message)
            })
        };
        self.deployment.as_deref().map(find).transpose()
    }
}

async fn start_fault(
    State(mock): State<Mock>,
    Query(target): Query<Target>,
    body: Bytes,
) -> Result<Json<Stats>> {
    let fault: Fault = serde_json::from_slice(&body).map_err(|error| {
        let example = r#"{"kind": "capacity", "for": "30s"}"#;
        ApiError::malformed("invalid_fault", format!("{error}. A fault looks like {example}."))
    })?;
    mock.start_fault(target.index(&mock)?, fault)
        .map_err(|error| ApiError::new(409, "Conflict", error.to_string()))?;
    Ok(Json(mock.stats()))
}

async fn end_faults(State(mock): State<Mock>, Query(target): Query<Target>) -> Result<Json<Stats>> {
    mock.end_faults(target.index(&mock)?);
    Ok(Json(mock.stats()))
}

async fn add_to_script(State(mock): State<Mock>, body: Bytes) -> Result<()> {
    let step: Step = serde_json::from_slice(&body).map_err(|error| {
        let example = r#"{"refuse": 2, "hint": "300ms"} or {"text": "Hello"}"#;
        ApiError::malformed("invalid_step", format!("{error}. A step looks like {example}."))
    })?;
    mock.script().add(step).map_err(|error| ApiError::new(409, "Conflict", error.to_string()))
}

async fn audit(State(mock): State<Mock>) -> Result<Json<Value>> {
    mock.observer().and_then(|observer| observer.findings()).map(Json).ok_or_else(not_logged)
}

fn not_logged() -> ApiError {
    ApiError::new(404, "404", "This server keeps no requests. Start it with --log-requests.")
}
