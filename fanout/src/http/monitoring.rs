//! The operator's listener: metrics, and why a node is not ready.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use super::server;
use crate::engine::Account;
use crate::error::Error;
use crate::hub::Hub;
use crate::metrics::Metrics;

const USUAL_PORT: u16 = 9470;
/// Apart from the budget, so that a node that is full can say so.
const MEMORY_BYTES: usize = 16 << 20;

/// With no address it takes the usual port on loopback, or any if another node has that one.
pub fn listen(address: Option<SocketAddr>) -> Result<(TcpListener, SocketAddr), Error> {
    match server::listen(address.unwrap_or((Ipv4Addr::LOCALHOST, USUAL_PORT).into())) {
        Err(Error::Listen { source, .. }) if address.is_none() && source.kind() == ErrorKind::AddrInUse => {
            server::listen((Ipv4Addr::LOCALHOST, 0).into())
        }
        outcome => outcome,
    }
}

pub async fn serve(listener: TcpListener, hub: Arc<Hub>) {
    let router = Router::new().route("/metrics", get(metrics)).route("/readyz", get(ready)).with_state(hub);
    server::serve(listener, router, Account::root(MEMORY_BYTES), std::future::pending()).await;
}

async fn metrics(State(hub): State<Arc<Hub>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, Metrics::CONTENT_TYPE)], hub.report())
}

async fn ready(State(hub): State<Arc<Hub>>) -> (StatusCode, String) {
    match &*hub.status().borrow() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    }
}
