//! From a bearer token to an identity.

mod claims;
mod jwk;
mod jwks;
mod jws;
mod refusal;

use std::sync::Arc;

use aws_lc_rs::hmac;
use shiprel::protocol::messages::ApiError;
use shiprel::protocol::rpc::Identity;

pub use self::claims::Claims;
use self::jwk::Algorithm;
pub use self::jwk::Jwk;
use self::jwks::KeySet;
pub use self::jws::Jws;
use self::refusal::{bad, wrong_signature};
use crate::clock;
use crate::config::Config;
use crate::engine::Caller;
use crate::error::Error;

const MIN_SECRET_BYTES: usize = 32;

/// A token's algorithm says which of the two sources of keys it is held against, so neither can stand in for the other.
pub struct Verifier {
    secret: Option<Vec<u8>>,
    published: Option<Arc<KeySet>>,
    issuer: Option<String>,
    audience: Option<String>,
    role: String,
    pre_request: Option<String>,
}

impl Verifier {
    pub async fn new(config: &Config) -> Result<Self, Error> {
        let secret = config.jwt_secret.as_deref().map(secret_bytes).transpose()?.map(<[u8]>::to_vec);
        let published = match &config.jwks_url {
            Some(url) => Some(Arc::new(KeySet::fetch(url.clone()).await?)),
            None => None,
        };
        // A provider that still signs with a secret publishes no key yet.
        if secret.is_none() {
            let missing = || Error::Setting("set SHIP_JWT_SECRET or SHIP_JWKS_URL, or both".to_owned());
            published.as_ref().ok_or_else(missing)?.check_usable()?;
        }
        Ok(Self {
            secret,
            published,
            issuer: config.jwt_issuer.clone(),
            audience: config.jwt_audience.clone(),
            role: config.access.role.clone(),
            pre_request: config.access.pre_request.clone(),
        })
    }

    /// Keeps published keys current, for as long as it is polled.
    pub fn refresh_keys(&self) -> impl Future<Output = ()> + use<> {
        let set = self.published.clone();
        async move {
            if let Some(set) = set {
                set.keep_current().await;
            }
        }
    }

    pub async fn verify(&self, token: &str, share: Option<String>) -> Result<Caller, ApiError> {
        let jws = Jws::parse(token)?;
        self.check_signature(&jws).await?;
        let is_key_published = jws.hmac().is_none();
        let json = String::from_utf8(jws.payload).map_err(|_| bad("has claims that are not UTF-8"))?;
        let claims = Claims::parse(&json)?;
        claims.check_issuer(self.issuer.as_deref())?;
        claims.check_audience(self.audience.as_deref(), is_key_published)?;

        let (role, pre_request, expires) = (self.role.clone(), self.pre_request.clone(), claims.expires());
        let caller = Caller::new(Identity { role, user: claims.sub, claims: json, share, pre_request }, expires);
        // Expiry is checked here and on open streams, by one clock and with no leeway.
        caller.check(clock::now())?;
        Ok(caller)
    }

    async fn check_signature(&self, jws: &Jws<'_>) -> Result<(), ApiError> {
        let name = &jws.header.alg;
        let unset = |setting| bad(&format!("is signed with the algorithm {name}, which needs {setting}"));
        if let Some(algorithm) = jws.hmac() {
            let key = hmac::Key::new(algorithm, self.secret.as_ref().ok_or_else(|| unset("SHIP_JWT_SECRET"))?);
            return hmac::verify(&key, jws.message, &jws.signature).map_err(|_| wrong_signature());
        }
        let unknown = || bad(&format!("has an algorithm (alg) other than HS256, HS384, HS512, {}", Algorithm::NAMES));
        let algorithm = Algorithm::named(name).ok_or_else(unknown)?;
        self.published.as_ref().ok_or_else(|| unset("SHIP_JWKS_URL"))?.verify(jws, algorithm).await
    }
}

/// The key that `SHIP_JWT_SECRET` stands for.
pub fn secret_bytes(secret: &str) -> Result<&[u8], Error> {
    // `--jwt-secret "$(cat file)"` keeps the carriage return of a Windows line end.
    let secret = secret.trim_end_matches(['\r', '\n']);
    if secret.len() < MIN_SECRET_BYTES {
        return Err(Error::Setting(format!(
            "SHIP_JWT_SECRET has {} bytes and needs at least {MIN_SECRET_BYTES}. Try `openssl rand -hex 32`",
            secret.len()
        )));
    }
    Ok(secret.as_bytes())
}
