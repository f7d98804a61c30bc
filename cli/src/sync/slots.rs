//! Parameters and columns, as a report has them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shiprel::manifest::Param;
use shiprel::value::Type;

pub type Slots = BTreeMap<String, Slot>;

/// A parameter or a column.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Slot {
    #[serde(rename = "type")]
    pub ty: String,
    /// A length, a precision, or an enum's labels.
    pub limits: Option<String>,
    /// A parameter that may be left out, or a column that may be null.
    pub is_optional: bool,
}

pub fn params(params: &[Param]) -> Slots {
    params.iter().map(|param| (param.name.clone(), slot(&param.ty, param.default.is_some()))).collect()
}

pub fn slot(ty: &Type, is_optional: bool) -> Slot {
    Slot { ty: ty.to_string(), limits: limits(ty), is_optional }
}

fn limits(ty: &Type) -> Option<String> {
    match ty {
        Type::Text(length) => length.map(|length| length.to_string()),
        Type::Numeric(digits) => digits.map(|(precision, scale)| format!("{precision}, {scale}")),
        Type::Enum { labels, .. } => Some(labels.join(", ")),
        Type::Array(element) => limits(element),
        _ => None,
    }
}
