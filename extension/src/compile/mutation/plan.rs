//! What the compiler hands to `write/`.

use std::collections::BTreeMap;
use std::ffi::CString;

use pgrx::pg_sys::Oid;
use shiprel::manifest::{Kind, Op, Undo};

use crate::compile::function::parameter::Parameter;

pub struct Mutation {
    pub parameters: Vec<Parameter>,
    pub body: Body,
    pub terms: Terms,
    /// A synced table that it can reach, and whose row security does not bind the role.
    pub unprotected: Option<String>,
    /// The tables whose definitions this was compiled from.
    pub relations: Vec<Oid>,
}

/// What a mutation promises to clients. The hashes have no kinds.
pub struct Terms {
    pub kind: Kind,
    /// A client can tell of some calls that they are `accepted`, although `kind` is not.
    pub has_accepted_calls: bool,
    pub contract: String,
    pub supports: Vec<String>,
    pub undo: Undo,
}

pub enum Body {
    Steps(Vec<Step>),
    /// For a `server` mutation: calls of the function with `$1` and on, which select its result as
    /// rows, and as one JSON value.
    Call {
        rows: String,
        json: String,
        search_path: CString,
    },
}

/// Begins the name of a table's derived update, and of no declared function.
pub const PATCH_PREFIX: &str = "patch:";

/// A table that has a derived update.
pub struct Patchable {
    pub key: Vec<String>,
    /// The hash, without its kind, of each writable column.
    pub contracts: BTreeMap<String, String>,
}

/// One field of a derived update.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Edit {
    pub column: String,
    pub is_inc: bool,
}

/// One statement of a mutation, over `$1` and on.
pub struct Step {
    pub sql: String,
    /// What it writes: one op, or one for each row of `VALUES`.
    pub ops: Vec<Op>,
    /// For a statement that can rightly leave a row alone: selects the keys that are out of the caller's reach.
    pub unreadable: Option<String>,
    /// A trigger runs before its rows, and can skip one.
    pub has_veto: bool,
}

impl Step {
    /// A statement that writes nothing, and raises an error if something is amiss.
    pub fn check(sql: String) -> Self {
        Self { sql, ops: Vec::new(), unreadable: None, has_veto: false }
    }
}
