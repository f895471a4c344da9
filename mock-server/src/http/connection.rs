//! Reads requests within limits of size and time, so that no client can exhaust the server.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::FutureExt;
use http::Request;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::api::ModelEndpoint;
use super::errors::{ApiError, Result};
use super::route;

/// Room for a million-token prompt even with every character escaped.
pub const LARGEST_BODY: usize = 32 << 20;
/// For a handshake, for a connection's first request line and headers, and for a small body.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A large body earns a second more for each of these.
const SLOWEST_BYTES_PER_SECOND: usize = 64 << 10;
/// Longer than clients keep idle connections, so that they never race with the close.
const IDLE: Duration = Duration::from_secs(240);

struct Site {
    front: ModelEndpoint,
    pages: TowerToHyperService<Router>,
}

pub async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    front: ModelEndpoint,
    pages: Router,
) {
    let site = Arc::new(Site { front, pages: TowerToHyperService::new(pages) });
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of file descriptors, most likely. Closing connections will free some.
            sleep(Duration::from_millis(20)).await;
            continue;
        };
        _ = socket.set_nodelay(true);
        let site = site.clone();
        match &tls {
            None => tokio::spawn(serve(socket, site)),
            Some(tls) => {
                let handshake = timeout(READ_TIMEOUT, tls.accept(socket));
                tokio::spawn(async {
                    if let Ok(Ok(socket)) = handshake.await {
                        serve(socket, site).await;
                    }
                })
            }
        };
    }
}

async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, site: Arc<Site>) {
    let has_spoken = AtomicBool::new(false);
    let service = service_fn(|request| {
        has_spoken.store(true, Ordering::Relaxed);
        site.respond(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            // Replies are small: one copy and one write beat a vectored write.
            .writev(false)
            .max_buf_size(64 << 10)
            .serve_connection(TokioIo::new(socket), service)
    );
    // One timer for the connection costs less than one for each request.
    if timeout(READ_TIMEOUT, &mut connection).await.is_ok() || !has_spoken.load(Ordering::Relaxed) {
        return;
    }
    while has_spoken.swap(false, Ordering::Relaxed) {
        if timeout(IDLE, &mut connection).await.is_ok() {
            return;
        }
    }
    // This closes it at once, or after a reply that is still in progress.
    connection.as_mut().graceful_shutdown();
    _ = connection.await;
}

impl Site {
    async fn respond(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let (head, body) = request.into_parts();
        let body = match read(body).await {
            Ok(body) => body,
            Err(error) => {
                self.front.mock.count_invalid();
                return Ok(error.into_response());
            }
        };
        // Model calls skip the router, which would cost more than answering them does.
        if route::is_model_call(&head) {
            Ok(self.front.answer(head, body).when_due().await)
        } else {
            Box::pin(self.pages.call(Request::from_parts(head, Body::from(body)))).await
        }
    }
}

async fn read(mut body: Incoming) -> Result<Bytes> {
    let mut began = None;
    let mut whole = Vec::new();
    while !body.is_end_stream() {
        if body.size_hint().lower().saturating_add(whole.len() as u64) > LARGEST_BODY as u64 {
            return Err(too_large(body));
        }
        // Most bodies come with their headers, and need no timer.
        let next = match body.frame().now_or_never() {
            Some(frame) => Ok(frame),
            None => {
                let earned = Duration::from_secs((whole.len() / SLOWEST_BYTES_PER_SECOND) as u64);
                let began = *began.get_or_insert_with(Instant::now);
                timeout_at(began + READ_TIMEOUT + earned, body.frame()).await
            }
        };
        let data = match next {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(None) => break,
            Ok(Some(Err(_))) => return Err(ApiError::new(400, "400", "The body was cut short.")),
            Err(_) => return Err(ApiError::new(408, "Timeout", "The body arrived too slowly.")),
        };
        if whole.is_empty() && body.is_end_stream() {
            return Ok(data);
        }
        whole.extend_from_slice(&data);
    }
    Ok(whole.into())
}

fn too_large(mut unread: Incoming) -> ApiError {
    // Closing on a client that is still sending would reset the connection and lose the reply.
    tokio::spawn(timeout(
        READ_TIMEOUT,
        async move { while let Some(Ok(_)) = unread.frame().await {} },
    ));
    ApiError::new(413, "413", format!("The body is larger than {} MiB.", LARGEST_BODY >> 20))
}
