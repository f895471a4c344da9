//! Sends each request to the model or to the control routes.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::Request;
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use throttlelab_front::{Site, read_body};

use super::api::ModelEndpoint;
use super::control;

pub struct MockSite {
    pub models: ModelEndpoint,
    pub pages: TowerToHyperService<Router>,
}

impl Site for MockSite {
    async fn respond(self: &Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let body = match read_body(body, |_| Ok(())).await {
            Ok(body) => body,
            Err(error) => {
                self.models.mock.count_invalid(&error);
                return error.into_response();
            }
        };
        // Model calls skip the router, which would cost more than answering them does.
        if !control::has_route(&head) {
            return self.models.answer(head, body).when_due().await;
        }
        Box::pin(self.pages.call(Request::from_parts(head, Body::from(body)))).await.into_response()
    }
}
