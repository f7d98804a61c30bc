//! What a function takes and returns.

use serde::{Deserialize, Serialize};

use crate::value::Type;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    /// The constant used when the argument is left out. Only a null default admits null.
    pub default: Option<crate::Value>,
}

/// What a function returns. One that returns `void` has no columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Returns {
    /// In the order of the cells of each row.
    pub columns: Vec<(String, Type)>,
    /// It returns any number of rows, and not just one.
    pub is_set: bool,
    /// Each row is a bare value, and not a record.
    pub is_scalar: bool,
}
