//! What Postgres says that one user may read of one query.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Dependency, Refresh, Scope};
use crate::view::Plan;

/// Postgres's answer to one query of one identity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub scope: Arc<Scope>,
    /// The answer holds until a change affects one of these.
    pub dependencies: Vec<Arc<Dependency>>,
    /// How many more values partial resyncs may bring. They leave dependencies behind, which only a whole grant clears.
    pub slack: usize,
    /// One for each question.
    pub answers: Vec<bool>,
    /// The room of `ship.presence` that the identity may be in, named by the query and the key of its row.
    pub room: Option<String>,
    /// A new token can give the user this access, so no commit tells since when they have had it.
    pub reads_claims: bool,
    /// Present if it compares something with the clock. It holds for no commit from this time on, in microseconds
    /// since 2000 by the database's clock.
    pub expires: Option<i64>,
    pub delivery: Delivery,
}

/// How a query's rows are kept current.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Delivery {
    /// The scope's filter decides about each row. In the other cases it matches none, and the scope only says how the
    /// rows are laid out.
    #[default]
    Scope,
    /// The fanout keeps a [`View`](crate::view::View).
    View(Arc<Plan>),
    /// Postgres runs the query again.
    Refresh(Arc<Refresh>),
}

impl Grant {
    /// Whether its scope's filter decides about each row.
    pub fn is_scope(&self) -> bool {
        matches!(self.delivery, Delivery::Scope)
    }

    /// About the memory that the fanout needs to route by it.
    pub fn size_bytes(&self) -> usize {
        self.scope.size_bytes()
            + if let Delivery::View(plan) = &self.delivery { plan.size_bytes() } else { 0 }
            + self.dependencies.iter().map(|dependency| dependency.guard.size_bytes()).sum::<usize>()
    }
}
