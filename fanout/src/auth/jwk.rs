//! One published key (RFC 7517), and the algorithms that it can verify (RFC 7518).

use aws_lc_rs::signature::{self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde_json::Value;

use super::jws::{Jws, base64};

const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Rsa(&'static RsaParameters),
    /// With the name of its curve.
    Curve(&'static str, &'static dyn VerificationAlgorithm),
}

impl Algorithm {
    pub const NAMES: &str = "RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES256K, ES384, ES512 or EdDSA";

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "RS256" => Self::Rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => Self::Rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => Self::Rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => Self::Rsa(&signature::RSA_PSS_2048_8192_SHA256),
            "PS384" => Self::Rsa(&signature::RSA_PSS_2048_8192_SHA384),
            "PS512" => Self::Rsa(&signature::RSA_PSS_2048_8192_SHA512),
            "ES256" => Self::Curve("P-256", &signature::ECDSA_P256_SHA256_FIXED),
            "ES256K" => Self::Curve("secp256k1", &signature::ECDSA_P256K1_SHA256_FIXED),
            "ES384" => Self::Curve("P-384", &signature::ECDSA_P384_SHA384_FIXED),
            "ES512" => Self::Curve("P-521", &signature::ECDSA_P521_SHA512_FIXED),
            "EdDSA" | "Ed25519" => Self::Curve("Ed25519", &signature::ED25519),
            _ => return None,
        })
    }
}

pub struct Jwk {
    pub id: Option<String>,
    /// The only algorithm that it is for.
    only: Option<String>,
    /// Or why it cannot verify a token, as words that follow "the key".
    pub key: Result<PublicKey, String>,
}

pub enum PublicKey {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    Point { curve: String, bytes: Vec<u8> },
}

impl Jwk {
    pub fn read(jwk: &Value) -> Self {
        let text = |name| jwk[name].as_str().map(str::to_owned);
        Self { id: text("kid"), only: text("alg"), key: PublicKey::read(jwk) }
    }

    /// Whether it made the signature, or why it cannot have.
    pub fn has_signed(&self, jws: &Jws, algorithm: Algorithm) -> Result<bool, String> {
        let name = &jws.header.alg;
        match (self.key.as_ref()?, algorithm) {
            (PublicKey::Rsa(_), _) if self.only.as_ref().is_some_and(|only| only != name) => {
                Err(format!("is published for {}, not {name}", self.only.as_deref().unwrap_or_default()))
            }
            (PublicKey::Rsa(key), Algorithm::Rsa(padding)) => {
                Ok(key.verify(padding, jws.message, &jws.signature).is_ok())
            }
            (PublicKey::Point { curve, bytes }, Algorithm::Curve(needed, algorithm)) if curve == needed => {
                Ok(UnparsedPublicKey::new(algorithm, bytes).verify(jws.message, &jws.signature).is_ok())
            }
            _ => Err(format!("is not of the type that {name} needs")),
        }
    }
}

impl PublicKey {
    fn read(jwk: &Value) -> Result<Self, String> {
        let bytes = |name: &str| {
            let text = jwk[name].as_str().ok_or_else(|| format!("has no \"{name}\""))?;
            base64(text).ok_or_else(|| format!("has an \"{name}\" that is not base64"))
        };
        // Some issuers add a zero for the sign, and some drop the zeros that a coordinate begins with.
        let number =
            |name| bytes(name).map(|bytes| bytes.into_iter().skip_while(|byte| *byte == 0).collect::<Vec<_>>());
        let coordinate = |name, size: usize| {
            let number = number(name)?;
            let zeros =
                size.checked_sub(number.len()).ok_or_else(|| format!("has an \"{name}\" too long for its curve"))?;
            Ok::<_, String>([vec![0; zeros], number].concat())
        };
        let is_for_signatures = jwk["use"].as_str().is_none_or(|purpose| purpose == "sig")
            && jwk["key_ops"].as_array().is_none_or(|all| all.iter().any(|op| op == "verify" || op == "sign"));
        if !is_for_signatures {
            return Err("is not published for signatures".to_owned());
        }
        let curve = jwk["crv"].as_str().unwrap_or_default();
        let point = |size| Ok::<_, String>([vec![4], coordinate("x", size)?, coordinate("y", size)?].concat());
        let bytes = match (jwk["kty"].as_str().unwrap_or_default(), curve) {
            ("RSA", _) => return Self::rsa(number("n")?, number("e")?),
            ("EC", "P-256" | "secp256k1") => point(32)?,
            ("EC", "P-384") => point(48)?,
            ("EC", "P-521") => point(66)?,
            ("OKP", "Ed25519") => bytes("x")?,
            ("EC" | "OKP", _) => return Err(format!("is on the curve {curve:?}, which is not supported")),
            ("oct", _) => return Err("is a secret, and a published secret proves nothing".to_owned()),
            (other, _) => return Err(format!("is of the type {other:?}, which is not supported")),
        };
        Ok(Self::Point { curve: curve.to_owned(), bytes })
    }

    fn rsa(n: Vec<u8>, e: Vec<u8>) -> Result<Self, String> {
        let bits = n.first().map_or(0, |first| 8 * n.len() - first.leading_zeros() as usize);
        if !RSA_BITS.contains(&bits) {
            return Err(format!("has {bits} bits, and an RSA key needs {} to {}", RSA_BITS.start(), RSA_BITS.end()));
        }
        Ok(Self::Rsa(RsaPublicKeyComponents { n, e }))
    }
}
