//! The endpoints of `docs/reference/protocol.md`.

mod fetch;
mod input;
pub mod monitoring;
mod mutate;
mod node;
mod presence;
mod queries;
mod response;
pub mod server;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use shiprel::protocol::messages::{ApiError, ErrorCode};
use tower::ServiceExt;
use tower_http::cors::CorsLayer;

pub use self::node::Node;
use self::response::ErrorResponse;
use crate::engine::{CheckedChange, CheckedStream};

const PROTOCOL: &str = "1";

pub fn router(node: Arc<Node>, extra: Router) -> Router {
    let api = Router::new()
        .route("/v1/stream", post(stream::stream))
        .route("/v1/queries", post(queries::change))
        .route("/v1/deltas", get(stream::deltas))
        .route("/v1/mutate", post(mutate::mutate))
        .route("/v1/fetch", post(fetch::fetch))
        .route("/v1/presence", post(presence::presence))
        .route("/v1/{*unknown}", any(not_found))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .method_not_allowed_fallback(wrong_method);
    let origins = node.config.cors_origins.clone();
    let cors = CorsLayer::new()
        .allow_methods([Method::GET, Method::POST])
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE, input::SHARE])
        .max_age(Duration::from_secs(7200));
    let with_cors = |routes: Router| {
        if origins.is_empty() { routes } else { routes.layer(cors.clone().allow_origin(origins.clone())) }
    };
    let api = api.with_state(node);
    let api = with_cors(if extra.has_routes() { api.fallback_service(extra) } else { api.fallback(not_found) });
    api.layer(middleware::from_fn_with_state(with_cors(Router::new().fallback(reload_required)), fence))
}

/// Checks a body as its endpoint does, for a fuzzer.
pub fn parse_request(endpoint: &str, body: &[u8]) -> Result<(), ApiError> {
    match endpoint {
        "stream" => CheckedStream::parse(body).map(drop),
        "queries" => CheckedChange::parse(body).map(drop),
        "mutate" => mutate::parse(body).map(drop),
        "fetch" => fetch::parse(body).map(drop),
        "presence" => presence::parse(body, String::new()).map(drop),
        _ => Err(ErrorCode::NotFound.because(format!("there is no endpoint \"{endpoint}\""))),
    }
}

/// Hands a request of any other version of the protocol to `refusal`, before its token is looked at.
async fn fence(State(refusal): State<Router>, request: Request, next: Next) -> Response {
    let version =
        request.uri().path().strip_prefix("/v").and_then(|rest| rest.split_once('/')).map(|(number, _)| number);
    if version.is_some_and(|number| number != PROTOCOL && number.parse::<u32>().is_ok()) {
        return refusal.oneshot(request).await.into_response();
    }
    next.run(request).await
}

async fn reload_required() -> ErrorResponse {
    ErrorCode::ReloadRequired
        .because(format!("this server speaks protocol v{PROTOCOL} only; load the app again"))
        .into()
}

/// The reason can name hosts, roles and other databases, so only the operator's listener gives it.
async fn ready(State(node): State<Arc<Node>>) -> (StatusCode, &'static str) {
    match &*node.hub.status().borrow() {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "not ready; /readyz on the metrics address says why\n"),
    }
}

async fn not_found(uri: Uri) -> ErrorResponse {
    ErrorCode::NotFound.because(format!("there is nothing at {}; try /v1/stream or /v1/mutate", uri.path())).into()
}

async fn wrong_method(method: Method, uri: Uri) -> ErrorResponse {
    ErrorCode::WrongMethod.because(format!("{} does not take {method}", uri.path())).into()
}
