//! An issuer's published keys, followed through their rotation.

use std::sync::RwLock;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Header};
use reqwest::Url;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Error;
use crate::error::{ApiError, Code};

/// A key that was withdrawn stops working within this time.
const REFRESH_INTERVAL: Duration = Duration::from_secs(60);
/// Anyone can name an unknown key, so that must not become a flood of requests to the issuer.
const MIN_INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 1 << 20;

pub struct KeySet {
    url: Url,
    client: reqwest::Client,
    keys: RwLock<Vec<(Jwk, DecodingKey)>>,
    /// When the latest download began, and whether it worked.
    latest: Mutex<(Instant, bool)>,
}

impl KeySet {
    pub async fn fetch(url: Url) -> Result<Self, Error> {
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if url.scheme() != "https" && !(url.scheme() == "http" && is_local) {
            return Err(Error::Setting("SHIP_JWKS_URL must be https, unless it is on this machine".to_owned()));
        }
        let client = reqwest::Client::builder().timeout(TIMEOUT).https_only(!is_local).build();
        let client = client.map_err(|error| Error::Setting(format!("cannot set up HTTPS: {error}")))?;
        let set = Self { url, client, keys: RwLock::default(), latest: Mutex::new((Instant::now(), true)) };
        set.download().await.map_err(|why| Error::Setting(format!("cannot read keys from SHIP_JWKS_URL: {why}")))?;
        Ok(set)
    }

    pub async fn keep_current(&self) {
        loop {
            sleep(REFRESH_INTERVAL).await;
            self.refresh().await;
        }
    }

    /// A key that is not known yet may have been published a moment ago.
    pub async fn key_for(&self, header: &Header) -> Result<DecodingKey, ApiError> {
        if let Some(key) = self.find(header) {
            return Ok(key);
        }
        if !self.refresh().await {
            return Err(Code::Unavailable.because("the token's key is unknown, and its issuer cannot be reached"));
        }
        self.find(header).ok_or_else(|| super::bad("is not signed with a key and algorithm that SHIP_JWKS_URL lists"))
    }

    fn find(&self, header: &Header) -> Option<DecodingKey> {
        let keys = self.keys.read().expect("nothing panics under this lock");
        let is_named = |jwk: &Jwk| jwk.common.key_id == header.kid || (header.kid.is_none() && keys.len() == 1);
        let allows = |jwk: &Jwk| jwk.common.key_algorithm.is_none_or(|only| only.to_string().parse() == Ok(header.alg));
        keys.iter().find(|(jwk, _)| is_named(jwk) && allows(jwk)).map(|(_, key)| key.clone())
    }

    /// Whether a download that began after this call has worked. Callers share one.
    async fn refresh(&self) -> bool {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        if latest.0 < asked {
            sleep_until(latest.0 + MIN_INTERVAL).await;
            // Noted first, since this future is dropped if its client leaves.
            *latest = (Instant::now(), false);
            latest.1 =
                self.download().await.inspect_err(|why| tracing::warn!("cannot refresh SHIP_JWKS_URL: {why}")).is_ok();
        }
        latest.1
    }

    async fn download(&self) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }

        let response = self.client.get(self.url.clone()).send().await?.error_for_status()?;
        let body = Limited::new(reqwest::Body::from(response), MAX_BYTES).collect().await?.to_bytes();
        let Document { keys } = serde_json::from_slice(&body)?;
        // A set may also hold keys of other kinds and for other uses. A published secret is no secret.
        let usable = keys.into_iter().filter_map(|key| serde_json::from_value::<Jwk>(key).ok()).filter(|jwk| {
            !matches!(jwk.algorithm, AlgorithmParameters::OctetKey(_))
                && matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature))
        });
        let keys: Vec<_> = usable.filter_map(|jwk| DecodingKey::from_jwk(&jwk).ok().map(|key| (jwk, key))).collect();
        let is_empty = keys.is_empty();
        *self.keys.write().expect("nothing panics under this lock") = keys;
        if is_empty { Err("it lists no public key for signatures".into()) } else { Ok(()) }
    }
}
