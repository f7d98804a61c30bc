//! The endpoints of `docs/protocol.md`.

mod fetch;
mod input;
mod mutate;
mod server;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use tower_http::cors::CorsLayer;

pub use self::server::{listen, serve};
use crate::Node;
use crate::error::{ApiError, Code};

pub fn router(node: Arc<Node>, extra: Router) -> Router {
    let api = Router::new()
        .route("/v1/stream", post(stream::stream))
        .route("/v1/deltas", get(stream::deltas))
        .route("/v1/mutate", post(mutate::mutate))
        .route("/v1/fetch", post(fetch::fetch))
        .route("/v1/{*unknown}", any(not_found))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .method_not_allowed_fallback(wrong_method);
    let origins = node.config.cors_origins.clone();
    let cors = CorsLayer::new()
        .allow_methods([Method::GET, Method::POST])
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE, input::SHARE])
        .max_age(Duration::from_secs(7200));
    let api = if origins.is_empty() { api } else { api.layer(cors.allow_origin(origins)) };
    let api = api.with_state(node);
    if extra.has_routes() { api.fallback_service(extra) } else { api.fallback(not_found) }
}

async fn ready(State(node): State<Arc<Node>>) -> (StatusCode, String) {
    match &*node.hub.status().borrow() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    }
}

async fn not_found(uri: Uri) -> ApiError {
    Code::NotFound.because(format!("there is nothing at {}; try /v1/stream or /v1/mutate", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    Code::WrongMethod.because(format!("{} does not take {method}", uri.path()))
}

fn json(body: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], body).into_response()
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge =
            (self.code.status() == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.code.status(), challenge, json(self.to_json())).into_response()
    }
}
