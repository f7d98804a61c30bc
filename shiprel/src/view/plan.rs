//! What a view shows, with the arguments and the caller's access filled in.

use serde::{Deserialize, Serialize};

use super::Selection;
use super::totals::TotalsPlan;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Plan {
    /// The query's own rows, and then each step of one `include` path. The client gets the rows of the last.
    Rows(Vec<Level>),
    Totals(TotalsPlan),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Level {
    /// The path of its step, unless it has the query's own rows.
    pub include: Option<String>,
    pub selection: Selection,
    /// A cell of the rows of the level before, and the cell here that must equal it.
    pub link: Option<(usize, usize)>,
    /// The cells of the primary key.
    pub key: Vec<usize>,
    /// With a limit: the query's order, and then the cells of the key that it lacks. Otherwise it is empty.
    pub order: Vec<SortCell>,
    /// For each value of the link, or for all rows if there is no link.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortCell {
    pub cell: usize,
    pub descending: bool,
    pub nulls_first: bool,
    /// An enum sorts by the position of its label among these.
    pub labels: Option<Vec<String>>,
}
