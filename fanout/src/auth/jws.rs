//! The parts of a signed token (RFC 7515).

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::Deserialize;
use serde::de::IgnoredAny;
use shiprel::protocol::messages::ApiError;

use super::refusal::bad;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::URL_SAFE,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Nothing in it is to be trusted until its signature has been verified.
pub struct Jws<'a> {
    pub header: Header,
    pub payload: Vec<u8>,
    /// What the signature is over.
    pub message: &'a [u8],
    pub signature: Vec<u8>,
}

#[derive(Deserialize)]
pub struct Header {
    pub alg: String,
    pub kid: Option<String>,
    crit: Option<IgnoredAny>,
}

impl<'a> Jws<'a> {
    pub fn parse(token: &'a str) -> Result<Self, ApiError> {
        let [header, payload, signature] = match token.splitn(6, '.').collect::<Vec<_>>()[..] {
            [header, payload, signature] => [header, payload, signature],
            [_, _, _, _, _] => return Err(bad("is encrypted (a JWE), and only a signed JWT is taken")),
            _ => return Err(bad("is not a JWT, which has three parts with dots between")),
        };
        let message = &token.as_bytes()[..header.len() + 1 + payload.len()];
        let decoded = |part| base64(part).ok_or_else(|| bad("is not a JWT, since a part of it is not base64"));
        let header: Header = serde_json::from_slice(&decoded(header)?)
            .map_err(|error| bad(&format!("is not a JWT, since its header cannot be read: {error}")))?;
        if header.crit.is_some() {
            return Err(bad("needs an extension (crit) that is not supported"));
        }
        Ok(Self { header, payload: decoded(payload)?, message, signature: decoded(signature)? })
    }

    /// Its algorithm, if that signs with a shared secret.
    pub fn hmac(&self) -> Option<hmac::Algorithm> {
        match self.header.alg.as_str() {
            "HS256" => Some(hmac::HMAC_SHA256),
            "HS384" => Some(hmac::HMAC_SHA384),
            "HS512" => Some(hmac::HMAC_SHA512),
            _ => None,
        }
    }
}

/// Issuers write both alphabets, with and without padding.
pub fn base64(text: &str) -> Option<Vec<u8>> {
    let url_safe = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| match byte {
        b'+' => b'-',
        b'/' => b'_',
        other => other,
    });
    BASE64.decode(url_safe.collect::<Vec<_>>()).ok()
}
