//! A table's row security, as sets that route by hash lookup, and checks that Postgres makes where there is no such form.

use std::collections::BTreeSet;

use super::Deadline;
use crate::Expr;
use crate::expr::SetId;
use crate::log::fact::RelationId;

/// What one role may read of one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// True exactly for the rows that Postgres shows the caller. It is built from `Column`,
    /// `Const`, `Set`, `PostgresCheck` and the clock: a condition that ignores the row is `AnyOf(true, Set(n))`.
    pub rule: Expr,
    /// Every set that `rule` or the guard of a watch names. A set comes after those that its own watches name.
    pub sets: Vec<Set>,
    /// Every check that `rule` names.
    pub postgres_checks: Vec<PostgresCheck>,
    /// Reads the table's own rows by their key, with the columns of `rule`.
    pub by_key: Option<Lookup>,
    /// It may depend on more of the token than who the user is.
    pub reads_claims: bool,
    /// Where it reads the clock apart from any row.
    pub deadlines: Vec<Deadline>,
}

impl Access {
    pub fn watches(&self) -> impl Iterator<Item = &Watch> {
        self.sets
            .iter()
            .flat_map(|set| &set.watches)
            .chain(self.postgres_checks.iter().flat_map(|postgres_check| &postgres_check.watches))
    }

    pub fn reads_clock(&self) -> bool {
        !self.deadlines.is_empty()
            || !self.own_deadlines().is_empty()
            || self.watches().any(|watch| !watch.deadlines.is_empty())
    }

    /// Where it compares the row's own columns with the clock.
    pub fn own_deadlines(&self) -> Vec<Deadline> {
        let checked = self.postgres_checks.iter().flat_map(|check| check.deadlines.iter().cloned());
        Deadline::all_in(&self.rule).into_iter().chain(checked).collect()
    }

    /// The row's own columns that decide who reads it.
    pub fn topic(&self) -> BTreeSet<&str> {
        let checked = self
            .postgres_checks
            .iter()
            .flat_map(|postgres_check| &postgres_check.test.columns)
            .map(|(name, _)| name.as_str());
        self.rule.columns().into_iter().chain(checked).collect()
    }
}

/// Each place where `rule` names a set. It has a column if all that matters there is that the column's value is a member.
pub fn uses(rule: &Expr) -> Vec<(SetId, Option<&str>)> {
    match rule {
        Expr::And(terms) | Expr::Or(terms) => terms.iter().flat_map(uses).collect(),
        Expr::AnyOf(needle, array) if let (Expr::Column(column), Expr::Set(set)) = (&**needle, &**array) => {
            vec![(*set, Some(column))]
        }
        _ => {
            let mut all = Vec::new();
            rule.visit(&mut |part| all.extend(if let Expr::Set(set) = part { Some((*set, None)) } else { None }));
            all
        }
    }
}

/// `rule`, with each test of a column against a set replaced by what `replace` gives for it, if it gives anything. Only
/// those count that [`uses`] lists with a column.
pub fn replace_uses(rule: &Expr, replace: &mut impl FnMut(SetId, &str) -> Option<Expr>) -> Expr {
    match rule {
        Expr::And(_) | Expr::Or(_) => rule.map_children(|term| replace_uses(term, replace)),
        Expr::AnyOf(needle, array) if let (Expr::Column(column), Expr::Set(set)) = (&**needle, &**array) => {
            replace(*set, column).unwrap_or_else(|| rule.clone())
        }
        _ => rule.clone(),
    }
}

/// Values that depend on who is asking, and not on the row. Postgres computes them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Set {
    /// A `SELECT` of one column, to run as the caller.
    pub sql: String,
    /// Whether it takes the query's arguments, as `$1` and on.
    pub reads_arguments: bool,
    /// If present, `sql` only lists candidates.
    pub candidate_test: Option<CandidateTest>,
    /// Each place where that `SELECT` reads a table, also through functions and policies, but
    /// not through the sets that these watches' guards name: those have their own.
    pub watches: Vec<Watch>,
    pub lookup: Option<Lookup>,
    /// For the keys of an include: takes the arguments and then some values, and selects the members among those.
    pub among: Option<Search>,
    /// Present if it can be decided about a value without listing it. It then has a `lookup`, or a
    /// `candidate_test` with an `array`.
    pub definition: Option<Definition>,
}

/// A set as the values in one column of the rows of one table that meet a condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub relation: RelationId,
    pub column: String,
    /// Exact, as an [`Access`]'s rule is. Any `PostgresCheck` in it stands for something that only Postgres can decide,
    /// and that changes only with `checked`, the clock, or what the set's watches without `yields` see.
    pub condition: Expr,
    pub checked: Vec<String>,
    /// The condition is the table's row security and nothing else.
    pub is_all_readable: bool,
}

/// For a set of the values in one column of a table: how to read that table by an index. The table is that of the
/// set's one watch with `yields`.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    /// Both searches select that column, and then these, which the watch's guard reads.
    pub topics: Vec<String>,
    /// Takes values of that column.
    pub by_member: Search,
    /// If that column is the key: the same, past row security.
    pub by_key: Option<Search>,
    /// Takes the members of these sets, and finds every row that can contribute, perhaps more than once.
    pub by_topic: Option<(Search, Vec<SetId>)>,
    /// Takes values, and selects the members among them. Without it, each row that is found gives one.
    pub sift: Option<Search>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub sql: String,
    /// The oid of each parameter's type.
    pub arrays: Vec<u32>,
    /// It runs as the caller, or else as this owner of its table, past row security.
    pub owner: Option<u32>,
}

/// For a policy such as `role_in(workspace_id) = 'admin'`: the function's own query lists the
/// values that it can find a row for, and the policy is tested on each of them.
#[derive(Clone, Debug, PartialEq)]
pub struct CandidateTest {
    /// The candidates are listed as the function would run: as this role, with this `search_path`.
    pub role: u32,
    pub search_path: String,
    /// The oid of the type in which to pass some values, if the candidates among those can be listed.
    pub array: Option<u32>,
    pub test: Test,
}

/// A part of a policy with no set form. Postgres answers it once per identity and topic.
#[derive(Clone, Debug, PartialEq)]
pub struct PostgresCheck {
    pub test: Test,
    pub watches: Vec<Watch>,
    /// Where it compares the row's own columns with the clock.
    pub deadlines: Vec<Deadline>,
}

/// A condition on some of a row's columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    /// Each with the oid of its type.
    pub columns: Vec<(String, u32)>,
    /// Takes their values as `$1` and on, and selects true or false. It runs as the caller.
    pub sql: String,
}

/// Which changes to a table can alter a set or an answer.
///
/// A change counts if it inserts or deletes a row or alters one of `columns`, and `guard` is true
/// of the row before or after. Counting too many is only slow; too few is a leak.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub relation: RelationId,
    /// The columns read here, the guard's among them.
    pub columns: Vec<String>,
    /// Every column is read, or nothing tells which. Any update then counts, so `columns` has only those whose values
    /// are needed, and the others stay out of the log.
    pub is_whole: bool,
    /// True of every row that can contribute to the set at any time, or `Expr::TRUE` if nothing is known.
    pub guard: Expr,
    /// Set only if a row can add or remove no member but its own value in this column.
    pub yields: Option<String>,
    /// Where the row is compared with the clock.
    pub deadlines: Vec<Deadline>,
}
