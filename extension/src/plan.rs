//! What the compiler hands to the code that captures, joins and applies.

use std::collections::BTreeMap;
use std::ffi::CString;

use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Expr;
use shiprel::access::{Access, Search, SetName};
use shiprel::expr::SetId;
use shiprel::log::fact::{RelationId, ShapeId};
use shiprel::manifest::{Kind, Op, Undo};

/// The columns captured from a table.
#[derive(Clone, Debug)]
pub struct Shape {
    pub id: ShapeId,
    /// Those that sync, then those that only access rules read.
    pub columns: Vec<String>,
    /// How many of them sync.
    pub synced: usize,
}

impl Shape {
    /// A column that is not captured would read as null, and that can grant access.
    pub fn cell(&self, column: &str) -> usize {
        let position = self.columns.iter().position(|name| name == column);
        position.unwrap_or_else(|| panic!("column \"{column}\" is needed but not captured"))
    }
}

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
    /// Present if its grants can be amended.
    pub lineage: Option<Lineage>,
    /// The shape of each table that `access` watches.
    pub watched: FxHashMap<RelationId, Shape>,
    /// The tables whose definitions this was compiled from.
    pub relations: Vec<Oid>,
}

/// How a change to a few members of a query's sets reaches its rows. Its searches run past row security, since what the
/// caller has just lost matters too.
pub struct Lineage {
    /// The column that ties the rows to their parents, and the sets that it is looked for in.
    pub link_column: String,
    pub tied: Vec<SetId>,
    /// For each set, its name, if a member of it matters to no rows but those under it.
    pub names: Vec<Option<SetName>>,
    /// From the top down.
    pub descents: Vec<Descent>,
    /// Takes the arguments and then values of the tie, and selects every cell of the shape.
    pub rows: Search,
}

/// One watch of set `into`, whose guard looks for `column` in other sets.
pub struct Descent {
    pub from: Vec<SetId>,
    pub into: SetId,
    pub watch: usize,
    pub column: String,
    /// Takes values of that column, and selects what their rows yield.
    pub search: Search,
}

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

/// A function of `ship.query`.
pub struct Fetch {
    pub parameters: Vec<Parameter>,
    /// Calls the function with `$1` and on, and selects its result.
    pub sql: String,
    pub search_path: CString,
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

pub struct Parameter {
    pub name: String,
    pub type_oid: Oid,
    pub omitted: Omitted,
}

/// What it means to leave an argument out.
pub enum Omitted {
    Refused,
    /// Only such a parameter may also be given as null.
    Null,
    /// A constant, as its type's input function reads it.
    Default(String),
}
