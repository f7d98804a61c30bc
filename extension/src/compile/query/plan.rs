//! What the compiler hands to `read/`.

use std::ffi::CString;

use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Expr;
use shiprel::access::Access;
use shiprel::log::fact::RelationId;

use crate::catalog::shape::Shape;
use crate::compile::access::descent::Lineage;
use crate::compile::function::parameter::Parameter;

/// A live query, for one role.
pub struct LiveQuery {
    /// For a room: selects the keys of its first two rows.
    pub room_sql: Option<String>,
    pub parameters: Vec<Parameter>,
    pub predicate: Expr,
    /// Selects the synced columns of the matching rows, in the shape's order, with `$1` and on.
    pub sql: String,
    /// `sql` takes one more parameter for each: the readable values of this column, as an array of this type.
    pub indexed_topics: Vec<(String, Oid)>,
    pub shape: Shape,
    pub key: Vec<String>,
    pub access: Access,
    /// Present if its grants can be resynced in part.
    pub lineage: Option<Lineage>,
    /// The shape of each table that `access` watches.
    pub watched: FxHashMap<RelationId, Shape>,
    /// The tables whose definitions this was compiled from.
    pub relations: Vec<Oid>,
}

/// A function of `ship.query`.
pub struct Fetch {
    pub parameters: Vec<Parameter>,
    /// Calls the function with `$1` and on, and selects its result.
    pub sql: String,
    pub search_path: CString,
}
