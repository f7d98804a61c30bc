//! A table's row security, in the form that routes by hash lookup.

use crate::Expr;
use crate::fact::RelationId;

/// What one role may read of one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// True exactly for the rows that Postgres shows the caller. It is built from `Column`,
    /// `Const` and `Set`: a condition that ignores the row is `AnyOf(true, Set(n))`.
    pub rule: Expr,
    /// Every set that `rule` or the guard of a watch names.
    pub sets: Vec<Set>,
}

impl Access {
    /// The column that `set` lists values of, if asking for that column's value is its only use.
    pub fn topic_of(&self, set: SetId) -> Option<&str> {
        let (mut uses, mut topics) = (0, Vec::new());
        let guards = self.sets.iter().flat_map(|set| &set.watches).map(|watch| &watch.guard);
        for expr in guards.chain([&self.rule]) {
            expr.visit(&mut |part| uses += usize::from(*part == Expr::Set(set)));
        }
        self.rule.visit(&mut |part| {
            if let Expr::AnyOf(needle, array) = part
                && let (Expr::Column(column), true) = (&**needle, **array == Expr::Set(set))
            {
                topics.push(column.as_str());
            }
        });
        let first = *topics.first()?;
        (topics.len() == uses && topics.iter().all(|topic| *topic == first)).then_some(first)
    }
}

/// A position in [`Access::sets`].
pub type SetId = usize;

/// Values that depend on who is asking, and not on the row. Postgres computes them.
#[derive(Clone, Debug, PartialEq)]
pub struct Set {
    /// A `SELECT` of one column with no parameters, to run as the caller.
    pub sql: String,
    /// Each place where that `SELECT` reads a table, also through functions and policies, but
    /// not through the sets that these watches' guards name: those have their own.
    pub watches: Vec<Watch>,
}

/// Which changes to a table can alter a set.
///
/// A change counts if it inserts or deletes a row or alters one of `columns`, and `guard` is true
/// of the row before or after. Counting too many is only slow; too few is a leak.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub relation: RelationId,
    /// The columns read here, the guard's among them.
    pub columns: Vec<String>,
    /// True of every row that can contribute to the set, or `Expr::TRUE` if nothing is known.
    pub guard: Expr,
    /// Set only if a row can add or remove no member but its own value in this column.
    pub yields: Option<String>,
}
