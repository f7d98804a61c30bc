//! When the result of a `refresh` query may have changed, when it must be withdrawn, and who may share it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Dependency;
use crate::Expr;
use crate::expr::Filter;
use crate::log::commit::Change;
use crate::log::fact::ShapeId;
use crate::view::{Relation, Selection};

/// It is the same for a query's own rows and for each of its include paths.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Refresh {
    /// Two subscriptions with the same one get the same result from any snapshot in which both their grants hold.
    pub sharing: [u8; 32],
    /// While the grant holds, the result stays as it is until a change affects one of these.
    pub reads: Vec<Arc<Dependency>>,
    /// One for each place where the query reads a table under row security.
    pub access: Vec<Readable>,
    /// It runs at least this often.
    pub every_ms: Option<u64>,
}

/// The rows of one table that a result may have been made from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Readable {
    /// What the query's own conditions say of them.
    pub wanted: Filter,
    /// The caller's access. Of rows that are not wanted it may admit too few.
    pub rows: Selection,
}

impl Refresh {
    /// Whether the change may hide a row that the result was made from. Any such change affects one of `reads`.
    pub fn is_lost_by(&self, change: &Change) -> bool {
        self.access.iter().any(|Readable { wanted, rows }| {
            let is_wanted_update = change.shape == rows.shape
                && change.new.is_some()
                && change.old.as_ref().is_some_and(|old| wanted.matches(old));
            (is_wanted_update && takes_out(rows, change, false))
                || rows.related.iter().any(|relation| breaks(relation, change, false))
        })
    }

    /// Whether changes to this table that were not seen, as in a reset, may have hidden such a row.
    pub fn may_be_lost_in(&self, shape: ShapeId) -> bool {
        self.access.iter().any(|Readable { rows, .. }| {
            (rows.shape == shape && !rows.cells().is_empty())
                || rows.relations().iter().any(|relation| relation.rows.shape == shape)
        })
    }

    /// Whether a later grant of the same subscription may hide a row that this one showed.
    pub fn is_lost_to(&self, later: &Self) -> bool {
        let is_kept = |(before, after): (&Readable, &Readable)| {
            before.wanted == Filter::NONE || (after.wanted != Filter::NONE && is_within(&before.rows, &after.rows))
        };
        self.access.len() != later.access.len() || !self.access.iter().zip(&later.access).all(is_kept)
    }

    /// About the memory that the fanout needs to route by it.
    pub fn size_bytes(&self) -> usize {
        self.reads.iter().map(|read| read.guard.size_bytes()).sum::<usize>()
            + self.access.iter().map(|readable| readable.rows.size_bytes()).sum::<usize>()
    }
}

/// Whether the change may take its row out of `rows` by the row's own cells, or bring it in if `is_reversed`.
fn takes_out(rows: &Selection, change: &Change, is_reversed: bool) -> bool {
    let (from, to) = if is_reversed { (&change.new, &change.old) } else { (&change.old, &change.new) };
    let stays = to.as_ref().is_some_and(|row| rows.filter.decide_terms(row, &mut |_| None) == Some(true));
    from.as_ref().is_some_and(|row| rows.filter.may_match(row)) && !stays && change.alters(rows.cells().into_iter())
}

/// Whether the change may make the relation false for some value, or true if `is_reversed`.
fn breaks(relation: &Relation, change: &Change, is_reversed: bool) -> bool {
    let (rows, is_reversed) = (&relation.rows, is_reversed != relation.is_negated);
    let from = if is_reversed { &change.new } else { &change.old };
    let moves =
        || from.as_ref().is_some_and(|row| rows.filter.may_match(row)) && change.alters([relation.theirs].into_iter());
    (change.shape == rows.shape && (moves() || takes_out(rows, change, is_reversed)))
        || rows.related.iter().any(|below| breaks(below, change, is_reversed))
}

/// Whether each row of `inner` is sure to be in `outer`.
fn is_within(inner: &Selection, outer: &Selection) -> bool {
    let is_weaker = |ours: usize, theirs: usize| {
        let (ours, theirs) = (&inner.related[ours], &outer.related[theirs]);
        (ours.ours, ours.theirs, ours.is_negated) == (theirs.ours, theirs.theirs, theirs.is_negated)
            && if ours.is_negated { is_within(&theirs.rows, &ours.rows) } else { is_within(&ours.rows, &theirs.rows) }
    };
    inner.shape == outer.shape && implies(inner.filter.expr(), outer.filter.expr(), &is_weaker)
}

/// It errs towards no. A Postgres check may answer otherwise under each grant, so it follows from nothing.
fn implies(premise: &Expr, conclusion: &Expr, related: &impl Fn(usize, usize) -> bool) -> bool {
    match (premise, conclusion) {
        _ if *conclusion == Expr::TRUE => true,
        (Expr::Const(_), _) if *premise != Expr::TRUE => true,
        (Expr::Or(terms), _) => terms.iter().all(|term| implies(term, conclusion, related)),
        (_, Expr::And(terms)) => terms.iter().all(|term| implies(premise, term, related)),
        (Expr::And(terms), _) if terms.iter().any(|term| implies(term, conclusion, related)) => true,
        (_, Expr::Or(terms)) => terms.iter().any(|term| implies(premise, term, related)),
        (Expr::OneOf(needle, values), Expr::OneOf(other, more)) => {
            needle == other && values.iter().all(|value| more.binary_search(value).is_ok())
        }
        (Expr::Not(excluded), Expr::Not(other)) => match (&**excluded, &**other) {
            (Expr::OneOf(..), Expr::OneOf(..)) => implies(other, excluded, related),
            _ => excluded == other,
        },
        (Expr::Related(ours), Expr::Related(theirs)) => related(*ours, *theirs),
        (Expr::PostgresCheck(_), _) => false,
        _ => premise == conclusion,
    }
}
