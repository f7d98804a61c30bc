//! Checks what a request carries, once, at the edge.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HeaderName};
use axum::http::request::Parts;
use http_body_util::BodyExt;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use shiprel::protocol::rpc::Call;

use super::server::Connection;
use crate::Node;
use crate::budget::{Account, Charge};
use crate::error::{ApiError, Code};
use crate::token::{Admitted, Caller};

const MAX_BODY_BYTES: usize = 8 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_NAME_BYTES: usize = 512;

/// Carries the token of a share link.
pub const SHARE: HeaderName = HeaderName::from_static("ship-share");

impl FromRequestParts<Arc<Node>> for Admitted {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, ApiError> {
        let text = |name| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
        let share = text(SHARE).map(|share| checked_name("Ship-Share", share.to_owned())).transpose()?;
        let caller = match (text(AUTHORIZATION).map(|value| value.split_once(' ')), share) {
            (Some(Some((scheme, token))), share) if scheme.eq_ignore_ascii_case("bearer") => {
                node.verifier.verify(token.trim(), share).await?
            }
            (None, Some(share)) => Caller::guest(share),
            _ => return Err(Code::BadToken.because("the request needs a header \"Authorization: Bearer <token>\"")),
        };
        let admitted = Self::new(caller, &node.quotas)?;
        parts.extensions.get::<Arc<Connection>>().expect("the server adds it").assign(admitted.account())?;
        Ok(admitted)
    }
}

/// Gives what `parse` makes of a body, and a charge for that and one more copy.
pub async fn read<T>(
    body: Body,
    account: &Account,
    parse: impl FnOnce(&[u8]) -> Result<T, ApiError>,
) -> Result<(T, Charge), ApiError> {
    let late = |_| Code::Unavailable.because(format!("the body did not arrive within {} s", BODY_TIMEOUT.as_secs()));
    let (bytes, charge) = tokio::time::timeout(BODY_TIMEOUT, collect(body, account)).await.map_err(late)??;
    Ok((parse(&bytes)?, charge))
}

/// A body that there is no room for is still read to its end, or its sender might not get the refusal.
async fn collect(mut body: Body, account: &Account) -> Result<(Vec<u8>, Charge), ApiError> {
    let announced_bytes = body.size_hint().lower().min(MAX_BODY_BYTES as u64) as usize;
    let mut kept = account.charge(2 * announced_bytes).map(|charge| (Vec::with_capacity(announced_bytes), charge));
    let mut size_bytes = 0;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Code::BadRequest.because(format!("the body could not be read: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        size_bytes += data.len();
        if size_bytes > MAX_BODY_BYTES {
            return Err(Code::TooLarge.because(format!("a request's body has at most {} MB", MAX_BODY_BYTES >> 20)));
        }
        kept = kept.and_then(|(mut bytes, mut charge)| {
            charge.resize(2 * size_bytes.max(announced_bytes))?;
            bytes.extend_from_slice(&data);
            Ok((bytes, charge))
        });
    }
    kept
}

/// `what` names the text in an error.
pub fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
        .map_err(|error| Code::BadRequest.because(format!("{what} is not the JSON that this endpoint takes: {error}")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PostedCall<'a> {
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

impl PostedCall<'_> {
    pub fn checked(self) -> Result<Call, ApiError> {
        call(self.name, self.args)
    }
}

/// The arguments stay as they were sent. Postgres reads them, so one bad value fails one call.
pub fn call(name: String, args: Option<&RawValue>) -> Result<Call, ApiError> {
    Ok(Call { name: checked_name("name", name)?, args: args.map_or("{}", RawValue::get).to_owned() })
}

pub fn checked_name(field: &str, name: String) -> Result<String, ApiError> {
    checked_text(field, name, MAX_NAME_BYTES)
}

pub fn checked_text(field: &str, text: String, most_bytes: usize) -> Result<String, ApiError> {
    if text.is_empty() || text.len() > most_bytes || text.contains('\0') {
        return Err(Code::BadRequest.because(format!("\"{field}\" must have 1 to {most_bytes} bytes, and no NUL")));
    }
    Ok(text)
}

/// A JSON array. The items past `LIMIT` are only counted, since each can take many times its text.
pub struct List<T, const LIMIT: usize> {
    items: Vec<T>,
    count: usize,
}

impl<T, const LIMIT: usize> List<T, LIMIT> {
    pub fn checked(self, what: &str) -> Result<Vec<T>, ApiError> {
        let Self { items, count } = self;
        if count > LIMIT {
            return Err(
                Code::TooLarge.because(format!("a request has at most {LIMIT} {what}, and this one has {count}"))
            );
        }
        Ok(items)
    }
}

impl<T, const LIMIT: usize> Default for List<T, LIMIT> {
    fn default() -> Self {
        Self { items: Vec::new(), count: 0 }
    }
}

impl<'a, T: Deserialize<'a>, const LIMIT: usize> Deserialize<'a> for List<T, LIMIT> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'a, T: Deserialize<'a>, const LIMIT: usize> Visitor<'a> for List<T, LIMIT> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while let Some(item) = array.next_element()? {
            self.count += 1;
            self.items.extend((self.count <= LIMIT).then_some(item));
        }
        Ok(self)
    }
}
