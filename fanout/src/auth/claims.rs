//! What a token must say (RFC 7519), once its signature holds.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use shiprel::protocol::messages::ApiError;

use super::refusal::bad;
use crate::clock;
use crate::engine::Timestamp;

const MAX_SUBJECT_BYTES: usize = 512;
/// How far ahead the issuer's clock may be.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub struct Claims {
    pub sub: String,
    exp: f64,
    #[serde(default)]
    nbf: Value,
    #[serde(default)]
    iss: Value,
    #[serde(default)]
    aud: Value,
}

impl Claims {
    pub fn parse(json: &str) -> Result<Self, ApiError> {
        if !json.trim_start().starts_with('{') {
            return Err(bad("has claims that are not a JSON object"));
        }
        let claims: Self = serde_json::from_str(json)
            .map_err(|error| bad(&format!("needs a text \"sub\" and a numeric \"exp\": {error}")))?;
        if claims.sub.is_empty() || claims.sub.len() > MAX_SUBJECT_BYTES || claims.sub.contains('\0') {
            return Err(bad(&format!("needs a \"sub\" of 1 to {MAX_SUBJECT_BYTES} bytes, with no NUL")));
        }
        let has_begun = |nbf| time(nbf).is_some_and(|start| start.0 <= clock::now().0 + CLOCK_SKEW);
        if !claims.nbf.as_f64().is_none_or(has_begun) {
            return Err(bad("is not valid yet (nbf)"));
        }
        Ok(claims)
    }

    /// Nothing, if that is too far off to express.
    pub fn expires(&self) -> Option<Timestamp> {
        time(self.exp)
    }

    pub fn check_issuer(&self, issuer: Option<&str>) -> Result<(), ApiError> {
        match issuer {
            Some(_) if self.iss.is_null() => Err(bad("has no \"iss\" claim")),
            Some(issuer) if !names(&self.iss, issuer) => Err(bad("has an issuer (iss) other than SHIP_JWT_ISSUER")),
            _ => Ok(()),
        }
    }

    /// Published keys often sign for other applications too, so with those an audience must be known as ours.
    pub fn check_audience(&self, audience: Option<&str>, is_key_published: bool) -> Result<(), ApiError> {
        match audience {
            Some(_) if self.aud.is_null() => Err(bad("has no \"aud\" claim")),
            Some(audience) if names(&self.aud, audience) => Ok(()),
            None if self.aud.is_null() || !is_key_published => Ok(()),
            _ => Err(bad("has an audience (aud) that SHIP_JWT_AUDIENCE does not name")),
        }
    }
}

fn names(claim: &Value, name: &str) -> bool {
    claim == name || claim.as_array().is_some_and(|all| all.iter().any(|each| each == name))
}

fn time(seconds: f64) -> Option<Timestamp> {
    Duration::try_from_secs_f64(seconds.max(0.0)).ok().map(Timestamp)
}
