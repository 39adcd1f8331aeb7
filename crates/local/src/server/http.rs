//! The listening socket, and what API Gateway and Lambda would do around the router.

use std::io::ErrorKind;
use std::net::Ipv4Addr;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::body::{HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// The most that any route takes.
const READ_FIRST_BYTES_MAX: u64 = 2 << 20;

pub async fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!("port {port} is in use; choose another with --port"),
        _ => anyhow!(error).context(format!("cannot listen on port {port}")),
    })
}

pub async fn serve(listener: TcpListener, routes: Router, stopped: oneshot::Receiver<()>) {
    let listener = listener.tap_io(|connection| connection.set_nodelay(true).unwrap_or_default());
    let routes = routes
        .layer(middleware::from_fn(finish_writes))
        .layer(middleware::from_fn(read_body_first));
    let server = axum::serve(listener, routes.into_make_service());
    // axum retries a failed `accept` by itself, and never returns an error.
    server.with_graceful_shutdown(async { stopped.await.unwrap_or_default() }).await.ok();
}

/// As API Gateway does. An answer that came before the body would end the connection unannounced.
async fn read_body_first(request: Request, next: Next) -> Result<Response, StatusCode> {
    let (head, mut body) = request.into_parts();
    if body.size_hint().exact().is_some_and(|size| size <= READ_FIRST_BYTES_MAX) {
        body = to_bytes(body, usize::MAX).await.map_err(|_| StatusCode::BAD_REQUEST)?.into();
    }
    Ok(next.run(Request::from_parts(head, body)).await)
}

/// A Lambda function runs to its end when its client hangs up, and so must a write here.
async fn finish_writes(request: Request, next: Next) -> Result<Response, StatusCode> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    tokio::spawn(next.run(request)).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
