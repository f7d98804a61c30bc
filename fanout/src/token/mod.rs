//! From a bearer token to an identity.

mod jwks;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::rpc::Identity;

use self::jwks::KeySet;
use crate::error::{ApiError, Code};
use crate::quota::Permit;
use crate::{Config, Error};

const MIN_SECRET_BYTES: usize = 32;
const MAX_SUBJECT_BYTES: usize = 512;
/// How far ahead the issuer's clock may be.
const CLOCK_SKEW_SECONDS: u64 = 5;
/// The role of whoever brings a share link and no token.
const GUEST: &str = "ship_guest";

pub struct Verifier {
    keys: Keys,
    validation: Validation,
    role: String,
    pre_request: Option<String>,
}

enum Keys {
    Secret(DecodingKey),
    Published(Arc<KeySet>),
}

pub struct Caller {
    pub identity: Identity,
    expires: Option<SystemTime>,
    /// Guests have none, since nothing tells them apart.
    pub permit: Option<Permit>,
}

impl Verifier {
    pub async fn new(config: &Config) -> Result<Self, Error> {
        let keys = match (&config.jwt_secret, &config.jwks_url) {
            (Some(secret), None) => Keys::Secret(DecodingKey::from_secret(secret_bytes(secret)?)),
            (None, Some(url)) => Keys::Published(Arc::new(KeySet::fetch(url.clone()).await?)),
            _ => return Err(Error::Setting("set one of SHIP_JWT_SECRET and SHIP_JWKS_URL".to_owned())),
        };
        let mut validation = Validation::new(Algorithm::HS256);
        // Expiry is checked here and on open streams, by one clock and with no leeway.
        validation.required_spec_claims.clear();
        validation.validate_exp = false;
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        // Published keys often sign for other applications too, so there an audience that we do
        // not know as ours is refused.
        validation.validate_aud = config.jwt_audience.is_some() || config.jwks_url.is_some();
        if let Some(audience) = &config.jwt_audience {
            validation.set_audience(&[audience.trim()]);
            validation.required_spec_claims.insert("aud".to_owned());
        }
        if let Some(issuer) = &config.jwt_issuer {
            validation.set_issuer(&[issuer.trim()]);
            validation.required_spec_claims.insert("iss".to_owned());
        }
        Ok(Self { keys, validation, role: config.access.role.clone(), pre_request: config.access.pre_request.clone() })
    }

    /// Keeps published keys current, for as long as it is polled.
    pub fn refresh_keys(&self) -> impl Future<Output = ()> + use<> {
        let set = if let Keys::Published(set) = &self.keys { Some(set.clone()) } else { None };
        async move {
            if let Some(set) = set {
                set.keep_current().await;
            }
        }
    }

    pub async fn verify(&self, token: &str, share: Option<String>) -> Result<Caller, ApiError> {
        #[derive(Deserialize)]
        struct Required {
            sub: String,
            exp: f64,
        }

        let decoded = match &self.keys {
            Keys::Secret(key) => jsonwebtoken::decode::<Box<RawValue>>(token, key, &self.validation),
            Keys::Published(set) => {
                let header = jsonwebtoken::decode_header(token).map_err(|error| refusal(error.kind()))?;
                let mut validation = self.validation.clone();
                validation.algorithms = vec![header.alg];
                jsonwebtoken::decode(token, &set.key_for(&header).await?, &validation)
            }
        };
        let claims = decoded.map_err(|error| refusal(error.kind()))?.claims;
        let Required { sub, exp } = serde_json::from_str(claims.get())
            .map_err(|error| bad(&format!("needs a text \"sub\" and a numeric \"exp\": {error}")))?;
        if sub.is_empty() || sub.len() > MAX_SUBJECT_BYTES || sub.contains('\0') {
            return Err(bad(&format!("needs a \"sub\" of 1 to {MAX_SUBJECT_BYTES} bytes, with no NUL")));
        }
        let (role, pre_request) = (self.role.clone(), self.pre_request.clone());
        let caller = Caller {
            identity: Identity { role, user: sub, claims: claims.get().to_owned(), share, pre_request },
            expires: Duration::try_from_secs_f64(exp.max(0.0))
                .ok()
                .and_then(|exp| SystemTime::UNIX_EPOCH.checked_add(exp)),
            permit: None,
        };
        caller.check(SystemTime::now())?;
        Ok(caller)
    }
}

impl Caller {
    pub fn guest(share: String) -> Self {
        let (role, claims) = (GUEST.to_owned(), "{}".to_owned());
        Self {
            identity: Identity { role, user: String::new(), claims, share: Some(share), pre_request: None },
            expires: None,
            permit: None,
        }
    }

    pub fn is_guest(&self) -> bool {
        self.identity.user.is_empty()
    }

    /// The identity for anything but a stream, which is all that a share link opens.
    pub fn signed_in(&self) -> Result<Identity, ApiError> {
        if self.is_guest() {
            return Err(Code::BadToken.because("a share link can only subscribe; this request needs a bearer token"));
        }
        Ok(Identity { share: None, ..self.identity.clone() })
    }

    pub fn check(&self, now: SystemTime) -> Result<(), ApiError> {
        match self.expires {
            Some(expires) if expires <= now => Err(Code::TokenExpired.because("the token has expired")),
            _ => Ok(()),
        }
    }
}

/// The key that `SHIP_JWT_SECRET` stands for.
pub fn secret_bytes(secret: &str) -> Result<&[u8], Error> {
    // A file with Windows line ends leaves one on the value.
    let secret = secret.trim_end_matches(['\r', '\n']);
    if secret.len() < MIN_SECRET_BYTES {
        return Err(Error::Setting(format!(
            "SHIP_JWT_SECRET has {} bytes and needs at least {MIN_SECRET_BYTES}. Try `openssl rand -hex 32`",
            secret.len()
        )));
    }
    Ok(secret.as_bytes())
}

fn refusal(kind: &ErrorKind) -> ApiError {
    match kind {
        ErrorKind::InvalidSignature => bad("has a wrong signature"),
        ErrorKind::InvalidAlgorithm => bad("is not signed with the key's algorithm, which is HS256 for a secret"),
        ErrorKind::ImmatureSignature => bad("is not valid yet (nbf)"),
        ErrorKind::InvalidIssuer => bad("has an issuer (iss) other than SHIP_JWT_ISSUER"),
        ErrorKind::InvalidAudience => bad("has an audience (aud) that SHIP_JWT_AUDIENCE does not name"),
        ErrorKind::MissingRequiredClaim(claim) => bad(&format!("has no \"{claim}\" claim")),
        _ => bad("is not a JWT with a signature that we know, such as HS256"),
    }
}

fn bad(why: &str) -> ApiError {
    Code::BadToken.because(format!("the token {why}"))
}
