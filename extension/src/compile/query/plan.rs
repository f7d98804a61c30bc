//! What the compiler hands to `read/`.

use std::ffi::CString;

use pgrx::pg_sys::Oid;
use shiprel::access::Scope;
use shiprel::view::SortCell;

use crate::catalog::shape::Shape;
use crate::compile::access::descent::Lineage;
use crate::compile::access::selector::Selector;
use crate::compile::access::source::Source;
use crate::compile::function::parameter::Parameter;

/// One subscription to a live query whose strategy is `rows` or `window`, for one role.
pub struct LiveQuery {
    /// For a room: selects the keys of its first two rows.
    pub room_sql: Option<String>,
    pub parameters: Vec<Parameter>,
    /// For a scope: selects the synced columns of the matching rows, in the shape's order, with `$1` and on.
    pub sql: String,
    /// `sql` takes one more parameter for each: the readable values of this column, as an array of this type.
    pub indexed_topics: Vec<(String, Oid)>,
    /// No index finds the query's own rows but by the members of the sets.
    pub needs_sets: bool,
    pub shape: Shape,
    /// How its rows travel. The filter matches none.
    pub layout: Scope,
    /// The query's own rows, and then each step down to the subscription's.
    pub steps: Vec<(Step, Selector)>,
    /// For the scope of an include: its rows, with the keys of the rows before them as sets.
    pub included: Option<Selector>,
    /// Present if its grants can be resynced in part.
    pub lineage: Option<Lineage>,
    /// The tables whose definitions this was compiled from.
    pub relations: Vec<Oid>,
}

/// What a [`Level`](shiprel::view::Level) needs besides its selection.
pub struct Step {
    pub include: Option<String>,
    pub source: Source,
    pub link: Option<(usize, usize)>,
    pub outgoing: Vec<usize>,
    /// Empty unless it can have a limit.
    pub order: Vec<SortCell>,
}

/// A function of `ship.query`.
pub struct Fetch {
    pub parameters: Vec<Parameter>,
    /// Calls the function with `$1` and on, and selects its result.
    pub sql: String,
    pub search_path: CString,
}
