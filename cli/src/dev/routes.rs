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
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Map, Value};
use ship_client::File;
use ship_fanout::{Config, Database};
use tokio::sync::Mutex;
use tower_http::services::ServeDir;

const TOKEN_LIFETIME_SECONDS: u64 = 24 * 60 * 60;

type Failure = (StatusCode, String);

struct Dev {
    database: Database,
    key: EncodingKey,
    issuer: Option<String>,
    audience: Option<String>,
    client: Mutex<Vec<File>>,
}

pub fn router(database: Database, secret: &str, config: &Config, app: Option<&Path>) -> Router {
    let dev = Dev {
        database,
        key: EncodingKey::from_secret(secret.as_bytes()),
        issuer: config.jwt_issuer.clone(),
        audience: config.jwt_audience.clone(),
        client: Mutex::default(),
    };
    let router = Router::new().route("/dev/token", get(token)).route("/sync/{*path}", get(client_file));
    let router = match app.map(|app| get_service(ServeDir::new(app))) {
        Some(files) => router.route("/", files.clone()).route("/{*path}", files),
        None => router.route("/", get("Ship Sync is running. Pass --app DIR to serve an app here.\n")),
    };
    router.route_layer(middleware::from_fn(only_local_pages)).with_state(Arc::new(dev))
}

/// Each parameter becomes a claim.
async fn token(State(dev): State<Arc<Dev>>, Query(mut claims): Query<Map<String, Value>>) -> Result<String, Failure> {
    if claims.get("sub").is_none_or(|sub| sub == "") {
        return Err((StatusCode::BAD_REQUEST, "name the user, as in /dev/token?sub=ana".to_owned()));
    }
    claims.insert("exp".to_owned(), (jsonwebtoken::get_current_timestamp() + TOKEN_LIFETIME_SECONDS).into());
    let required = [("iss", &dev.issuer), ("aud", &dev.audience)];
    claims.extend(required.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.as_deref()?.into()))));
    jsonwebtoken::encode(&Header::default(), &claims, &dev.key).map_err(|error| internal(error.into()))
}

async fn client_file(State(dev): State<Arc<Dev>>, path: extract::Path<String>) -> Result<Response, Failure> {
    let mut files = dev.client.lock().await;
    // A page loads the index first, so it sees declarations made in psql too.
    if files.is_empty() || *path == "index.js" {
        *files = crate::generate::client_of(&dev.database, &Default::default()).await.map_err(internal)?;
    }
    let file = files.iter().find(|file| Path::new(&file.path) == Path::new(&*path));
    let file = file.ok_or_else(|| (StatusCode::NOT_FOUND, format!("the generated client has no {}", *path)))?;
    let content_type = mime_guess::from_path(&file.path).first_or_text_plain().to_string();
    Ok(([(header::CONTENT_TYPE, content_type)], file.contents.to_string()).into_response())
}

fn internal(error: anyhow::Error) -> Failure {
    tracing::error!("{error:#}");
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
}

/// Anyone who gets an answer here can be any user. A web page elsewhere can reach this port through the developer's
/// browser, but it shows its own name: in `Origin`, or in `Host` if it has pointed that name at loopback.
async fn only_local_pages(request: Request, next: Next) -> Response {
    let headers = request.headers();
    if !headers.get(header::HOST).is_some_and(is_local) || !headers.get(header::ORIGIN).is_none_or(is_local) {
        return (StatusCode::FORBIDDEN, "ship dev answers only to localhost").into_response();
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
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
