//! What a view asks of Postgres. All the answers to one update come from one snapshot.

use std::cell::OnceCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::log::commit::Change;
use crate::log::fact::ShapeId;
use crate::{Expr, Row, Value};

/// The values of a row's key, which several maps hold.
pub type Key = Arc<[Value]>;
pub type SharedRow = Arc<Row>;
pub type SharedRows = Arc<[SharedRow]>;

/// Finds rows past row security, so that all users can share the answers. As with facts, the selections decide.
pub trait Lookups {
    /// Every row of the shape that has `value` in `cell`, with all its cells.
    fn rows(&mut self, shape: ShapeId, cell: usize, value: &Value) -> Result<SharedRows, Undecided>;
}

pub trait Source: Lookups {
    /// Nothing, if it has yet to be read.
    fn select(&mut self, select: Select) -> Option<SharedRows>;
}

/// Why there is no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Undecided {
    /// It has yet to be read. Ask again once it has been.
    Waiting,
    /// There are too many rows, or only Postgres can judge them. A [`Select`] can tell.
    Unknown,
}

/// Some rows of one level, or some groups of totals, as Postgres shows them to the caller.
///
/// A row has the shape's cells that sync. If the level has a limit, the rows under each parent come in its order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Select {
    /// As in the [`Level`](super::Level).
    pub include: Option<String>,
    /// For a level with a link: only the rows that have one of these values there.
    pub parents: Vec<Value>,
    /// Only the rows that have one of these primary keys, or only these groups.
    pub keys: Option<Vec<Row>>,
    /// Only the rows that sort after a row with these values in the cells of the level's order.
    pub after: Option<Row>,
    /// Only so many under each parent.
    pub limit: Option<usize>,
    /// For totals: only that part of the rows.
    pub part: Option<Part>,
}

/// Some of the rows that a user may read. Its conditions have only `And`, `Or`, `Not`, `IsNull`, `OneOf` and `Cell`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    pub condition: Expr,
    /// Those of the parts before it. None of them is true of its rows.
    pub earlier: Vec<Expr>,
}

/// Has nothing, as when a commit is routed.
pub struct NoSource;

impl Lookups for NoSource {
    fn rows(&mut self, _: ShapeId, _: usize, _: &Value) -> Result<SharedRows, Undecided> {
        Err(Undecided::Waiting)
    }
}

impl Source for NoSource {
    fn select(&mut self, _: Select) -> Option<SharedRows> {
        None
    }
}

/// A change, whose new row is copied once however many views take it.
pub struct Noted<'a> {
    pub change: &'a Change,
    new_row: OnceCell<Option<SharedRow>>,
}

impl<'a> Noted<'a> {
    pub fn new(change: &'a Change) -> Self {
        Self { change, new_row: OnceCell::new() }
    }

    pub(super) fn new_row(&self) -> Option<SharedRow> {
        self.new_row.get_or_init(|| self.change.new.clone().map(Arc::new)).clone()
    }
}

/// What an update has done to one row that travels.
#[derive(Clone, Debug)]
pub struct RowChange {
    pub key: Key,
    /// Its new version, if it has one. It has at least the cells that travel.
    pub row: Option<SharedRow>,
}
