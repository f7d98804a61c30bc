//! A scope: the rows of one table that one query gives one user.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Value;
use crate::expr::Filter;
use crate::log::fact::ShapeId;
use crate::value::{Type, json};

/// A set of rows. Unless it has `postgres_checks`, it bears no trace of who wants it. Equal scopes share their snapshots and deltas.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub shape: ShapeId,
    /// The query's predicate and the caller's access, together.
    pub filter: Filter,
    /// The columns that travel. The other cells of the shape stay on the server.
    pub columns: Vec<String>,
    /// The cell of each of those, unless they are the first cells of the shape.
    pub cells: Option<Vec<usize>>,
    /// The cells of the primary key.
    pub key: Vec<usize>,
    /// Present if the filter has conditions that only Postgres can decide.
    pub postgres_checks: Option<PostgresChecks>,
    pub presentation: Presentation,
}

/// What a client needs, beside the rows, to make the query's result of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Presentation {
    /// As [`Query::definition`](crate::manifest::Query::definition) gives it.
    pub definition: Option<String>,
    /// Each enum column that the rows are sorted by, with its labels in order.
    pub labels: Vec<(String, Vec<String>)>,
}

impl Presentation {
    /// `sorted` has each column that the rows are sorted by.
    pub fn new(definition: Option<String>, sorted: impl Iterator<Item = (String, Type)>) -> Self {
        let labels = |(column, ty)| if let Type::Enum { labels, .. } = ty { Some((column, labels)) } else { None };
        Self { definition, labels: sorted.filter_map(labels).collect() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PostgresChecks {
    /// A hash of the identity and of the conditions, on which the answers depend.
    pub context: [u8; 32],
    /// For each check, the cells that it reads.
    pub topics: Vec<Vec<usize>>,
}

impl Scope {
    /// Whether the row is in the scope. That is unknown if it turns on a question with no `answer`.
    pub fn holds(&self, row: &[Value], mut answer: impl FnMut(Question) -> Option<bool>) -> Option<bool> {
        self.filter.decide(row, &mut |postgres_check| {
            let cells = self.postgres_checks.as_ref()?.topics.get(postgres_check)?;
            answer(Question { postgres_check, topic: json::array_text(cells.iter().filter_map(|&cell| row.get(cell))) })
        })
    }

    /// The cells of the columns that travel.
    pub fn sent_cells(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).map(|at| self.cells.as_ref().map_or(at, |cells| cells[at]))
    }

    /// Whether a row has the same text in both.
    pub fn is_laid_out_like(&self, other: &Self) -> bool {
        (self.columns.len(), &self.cells, &self.key) == (other.columns.len(), &other.cells, &other.key)
    }

    pub fn size_bytes(&self) -> usize {
        self.filter.size_bytes() + self.columns.iter().map(|name| size_of_val(name) + name.len()).sum::<usize>()
    }

    /// A short name that any node gives to an equal scope.
    pub fn tag(&self) -> String {
        const_hex::encode(&Sha256::digest(crate::format::encode(self))[..8])
    }
}

/// Whether one [`PostgresCheck`](crate::access::PostgresCheck) holds for one topic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Question {
    pub postgres_check: usize,
    /// The values of the columns that it reads, as a JSON array.
    pub topic: String,
}

impl Question {
    pub fn size_bytes(&self) -> usize {
        size_of::<Self>() + self.topic.len()
    }
}
