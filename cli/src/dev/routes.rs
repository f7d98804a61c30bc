//! What `ship dev` serves beside the API: tokens, the generated client and the app's files.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::extract::{self, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, get_service};
use serde_json::{Map, Value};
use ship_client::File;
use ship_fanout::{Config, Database};
use tokio::sync::Mutex;
use tower_http::services::ServeDir;

use super::overlay;
use super::settings::Settings;
use crate::token::Signer;

const TOKEN_PATH: &str = "/dev/token";

type Failure = (StatusCode, String);

struct Dev {
    database: Database,
    signer: Signer,
    parts: ship_client::Options,
    has_overlay: bool,
    client: Mutex<Vec<File>>,
}

pub fn router(database: Database, settings: &Settings, config: &Config) -> Router {
    let dev = Dev {
        database,
        signer: Signer {
            jwt_secret: settings.secret.clone(),
            jwt_issuer: config.jwt_issuer.clone(),
            jwt_audience: config.jwt_audience.clone(),
        },
        // The worker does nothing until a page installs it.
        parts: ship_client::Options { service_worker: true, ..settings.parts.clone() },
        has_overlay: settings.has_overlay,
        client: Mutex::default(),
    };
    let router = Router::new().route(TOKEN_PATH, get(token)).route("/sync/{*path}", get(client_file));
    let router = match settings.app.as_ref().map(|app| get_service(ServeDir::new(app))) {
        Some(files) => router.route("/", files.clone()).route("/{*path}", files),
        None => router.route("/", get("Ship Sync is running. Pass --app DIR to serve an app here.\n")),
    };
    router
        .route_layer(middleware::from_fn(always_fresh))
        .route_layer(middleware::from_fn_with_state(config.cors_origins.clone(), only_local_pages))
        .with_state(Arc::new(dev))
}

/// Each parameter becomes a claim.
async fn token(State(dev): State<Arc<Dev>>, Query(claims): Query<Map<String, Value>>) -> Result<String, Failure> {
    if claims.get("sub").is_none_or(|sub| sub == "") {
        return Err((StatusCode::BAD_REQUEST, "name the user, as in /dev/token?sub=ana".to_owned()));
    }
    dev.signer.sign(claims).map_err(internal)
}

async fn client_file(State(dev): State<Arc<Dev>>, path: extract::Path<String>) -> Result<Response, Failure> {
    let mut files = dev.client.lock().await;
    // A page loads the index first, so it sees declarations made in psql too.
    if files.is_empty() || *path == "index.js" {
        *files = client(&dev).await.map_err(internal)?;
    }
    let file = files.iter().find(|file| Path::new(&file.path) == Path::new(&*path));
    let file = file.ok_or_else(|| (StatusCode::NOT_FOUND, format!("the generated client has no {}", *path)))?;
    let content_type = mime_guess::from_path(&file.path).first_or_text_plain().to_string();
    let headers = [("content-type", content_type.as_str()), ("service-worker-allowed", "/")];
    Ok((headers, file.contents.to_string()).into_response())
}

async fn client(dev: &Dev) -> anyhow::Result<Vec<File>> {
    let mut files = crate::generate::client_of(&dev.database, &dev.parts).await?;
    if dev.has_overlay {
        overlay::add(&mut files)?;
    }
    Ok(files)
}

fn internal(error: anyhow::Error) -> Failure {
    tracing::error!("{error:#}");
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
}

/// Anyone who gets an answer here can be any user. A web page elsewhere can reach this port through the developer's
/// browser, but it shows its own name: in `Origin`, or in `Host` if it has pointed that name at loopback.
async fn only_local_pages(State(listed): State<Vec<HeaderValue>>, request: Request, next: Next) -> Response {
    let (headers, is_trusted) = (request.headers(), |origin| is_local(origin) || listed.contains(origin));
    if !headers.get(header::HOST).is_some_and(is_local) || !headers.get(header::ORIGIN).is_none_or(is_trusted) {
        return (StatusCode::FORBIDDEN, "ship dev answers only to localhost, and to SHIP_CORS_ORIGINS").into_response();
    }
    next.run(request).await
}

/// Every load gets the files as they are now. An offline shell may store them, but nothing may store a token.
async fn always_fresh(mut request: Request, next: Next) -> Response {
    let policy = if request.uri().path() == TOKEN_PATH { "no-store" } else { "no-cache" };
    // A file can be saved twice within the second that this header counts in.
    request.headers_mut().remove(header::IF_MODIFIED_SINCE);
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static(policy));
    response
}

fn is_local(value: &HeaderValue) -> bool {
    let Ok(uri) = Uri::try_from(value.as_bytes()) else { return false };
    uri.host().is_some_and(|host| {
        host.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_are_local() {
        for name in ["localhost:4700", "127.0.0.1", "[::1]:80", "http://app.localhost:5173"] {
            assert!(is_local(&HeaderValue::from_static(name)), "{name}");
        }
        for name in ["localhost.example", "127.0.0.1.example:4700", "https://notlocalhost", "null", ""] {
            assert!(!is_local(&HeaderValue::from_static(name)), "{name}");
        }
    }
}
