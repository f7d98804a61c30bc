//! An issuer's published keys, followed through their rotation.

use std::sync::{Arc, RwLock};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use reqwest::Url;
use serde::Deserialize;
use shiprel::protocol::messages::{ApiError, ErrorCode};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::jwk::{Algorithm, Jwk};
use super::jws::Jws;
use super::refusal::{bad, wrong_signature};
use crate::error::Error;

/// A key that was withdrawn stops working within this time.
const REFRESH_INTERVAL: Duration = Duration::from_secs(60);
/// Anyone can name an unknown key, so that must not become a flood of requests to the issuer.
const MIN_INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 1 << 20;

pub struct KeySet {
    url: Url,
    client: reqwest::Client,
    keys: RwLock<Arc<[Jwk]>>,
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

    /// Fails, with the reason for each key, unless one can verify a token.
    pub fn check_usable(&self) -> Result<(), Error> {
        let keys = self.keys();
        let flaw = |jwk: &Jwk| jwk.key.as_ref().err().map(|why| format!("; {} {why}", name(jwk)));
        match keys.iter().map(flaw).collect::<Option<String>>() {
            Some(flaws) => Err(Error::Setting(format!("SHIP_JWKS_URL lists no public key for signatures{flaws}"))),
            None => Ok(()),
        }
    }

    /// A key that is not known yet may have been published a moment ago.
    pub async fn verify(&self, jws: &Jws<'_>, algorithm: Algorithm) -> Result<(), ApiError> {
        let is_known = jws.header.kid.is_some() && self.keys().iter().any(|jwk| jwk.id == jws.header.kid);
        match self.check(jws, algorithm) {
            Err(_) if !is_known && self.refresh().await => self.check(jws, algorithm),
            Err(_) if !is_known => {
                Err(ErrorCode::Unavailable.because("the token's key is unknown, and its issuer cannot be reached"))
            }
            outcome => outcome,
        }
    }

    /// Keys of different types may share a name, and either side may leave the name out.
    fn check(&self, jws: &Jws<'_>, algorithm: Algorithm) -> Result<(), ApiError> {
        let (keys, kid) = (self.keys(), &jws.header.kid);
        let (mut is_tried, mut flaw) = (false, None);
        for jwk in keys.iter().filter(|jwk| kid.is_none() || jwk.id == *kid || (jwk.id.is_none() && jwk.key.is_ok())) {
            match jwk.has_signed(jws, algorithm) {
                Ok(true) => return Ok(()),
                Ok(false) => is_tried = true,
                Err(why) => flaw = Some(format!("cannot be verified: in SHIP_JWKS_URL, {} {why}", name(jwk))),
            }
        }
        let flaw = flaw.as_deref().unwrap_or("is not signed with a key that SHIP_JWKS_URL lists");
        Err(if is_tried { wrong_signature() } else { bad(flaw) })
    }

    fn keys(&self) -> Arc<[Jwk]> {
        self.keys.read().expect("nothing panics under this lock").clone()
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
        let Document { keys } = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body))
            .map_err(|error| format!("it is not a JWKS, such as a provider's jwks_uri serves: {error}"))?;
        *self.keys.write().expect("nothing panics under this lock") = keys.iter().map(Jwk::read).collect();
        Ok(())
    }
}

fn name(jwk: &Jwk) -> String {
    jwk.id.as_ref().map_or_else(|| "the key with no kid".to_owned(), |id| format!("the key {id:?}"))
}
