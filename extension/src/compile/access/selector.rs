//! Some rows of one table together with one role's access to them: all that a grant binds.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Expr;
use shiprel::access::{Access, Deadline, Definition, replace_uses};
use shiprel::log::fact::RelationId;

use super::Compiler;
use super::source::Source;
use crate::catalog::Catalog;
use crate::catalog::shape::Shape;
use crate::catalog::table::Table;
use crate::pg::problem::{Outcome, Problem};

/// A [`Selection`](shiprel::view::Selection) before the arguments and the caller are known.
pub struct Selector {
    pub relation: RelationId,
    pub shape: Shape,
    pub key: Vec<String>,
    pub predicate: Expr,
    /// What each `Expr::Related` of the predicate stands for.
    pub related: Vec<(Link, Selector)>,
    pub access: Access,
    /// Where its rule compares the rows with the clock.
    pub deadlines: Vec<Deadline>,
    /// The shape of its own table, and of each that `access` watches.
    pub watched: FxHashMap<RelationId, Shape>,
    /// Selects nothing from each of its rows.
    pub sql: String,
}

/// As in a [`Relation`](shiprel::view::Relation).
#[derive(Clone, Copy)]
pub struct Link {
    pub ours: usize,
    pub theirs: usize,
    pub is_negated: bool,
}

impl Selector {
    pub fn of(catalog: &Catalog, source: &Source, role: Oid) -> Outcome<Self> {
        let access = Compiler::new(catalog, source.table.owner.0, role).finish_for_query(&source.table)?;
        let shape = shape_with(&source.table, &source.table, source.columns())?;
        let mut related = Vec::new();
        for other in &source.related {
            let rows = Self::under(catalog, &other.rows, (&source.table, &other.ours, &other.theirs), role)?;
            let (ours, theirs) = (shape.cell(&other.ours), rows.shape.cell(&other.theirs));
            related.push((Link { ours, theirs, is_negated: other.is_negated }, rows));
        }
        Self::new(catalog, source, access, related)
    }

    /// For rows that count only where they have in `theirs` what a readable row of `parent` has in `ours`.
    ///
    /// A policy that asks for just such a row is met already, so it needs no set.
    pub fn under(
        catalog: &Catalog,
        source: &Source,
        (parent, ours, theirs): (&Table, &str, &str),
        role: Oid,
    ) -> Outcome<Self> {
        let mut selector = Self::of(catalog, source, role)?;
        let Access { rule, sets, by_key, .. } = &mut selector.access;
        let is_of_parents =
            |set: &Definition| set.is_all_readable && set.relation.0 == u32::from(parent.oid.0) && set.column == ours;
        let rest = replace_uses(rule, &mut |set, column| {
            (column == theirs && sets[set].definition.as_ref().is_some_and(is_of_parents)).then_some(Expr::TRUE)
        });
        if rest != *rule {
            (*rule, *by_key) = (rest, None);
        }
        Ok(selector)
    }

    /// Whether a filter made from it, or an answer to one of its Postgres checks, can differ with the time.
    pub fn is_timed(&self) -> bool {
        self.predicate.reads_clock()
            || self.access.rule.reads_clock()
            || (!self.access.postgres_checks.is_empty() && self.access.reads_clock())
    }

    /// The cells that one of its Postgres checks reads.
    pub fn topic(&self, check: usize) -> Vec<usize> {
        self.access.postgres_checks[check].test.columns.iter().map(|(name, _)| self.shape.cell(name)).collect()
    }

    pub(super) fn new(catalog: &Catalog, source: &Source, access: Access, related: Vec<(Link, Self)>) -> Outcome<Self> {
        let table = &*source.table;
        let relation = RelationId(table.oid.0.into());
        let shape = shape_with(table, table, access.topic())?;
        let mut watched = FxHashMap::from_iter([(relation, shape.clone())]);
        for watch in access.watches() {
            let columns = watch.columns.iter().map(String::as_str);
            watched.insert(watch.relation, shape_with(table, &catalog.table(watch.relation.0.into()), columns)?);
        }
        Ok(Self {
            relation,
            shape,
            key: table.key.clone(),
            predicate: source.predicate.clone(),
            related,
            deadlines: access.own_deadlines(),
            access,
            watched,
            sql: source.select(&[]),
        })
    }
}

impl Compiler<'_> {
    pub(super) fn finish_for_query(mut self, table: &Table) -> Outcome<Access> {
        let rule = self.rule(table)?;
        let by_key = self.by_key(table, &rule);
        Ok(Access { by_key, ..self.finish(table)? })
    }
}

/// The shape of `read`, of which the rows or the policies of `table` need these columns.
fn shape_with<'a>(table: &Table, read: &Table, columns: impl IntoIterator<Item = &'a str>) -> Outcome<Shape> {
    let has_all = |shape: &Shape| columns.into_iter().all(|name| shape.columns.iter().any(|captured| captured == name));
    Shape::of(read.oid.0).filter(has_all).ok_or_else(|| {
        let (name, other) = (&table.name, &read.name);
        let message = format!("the policies of table \"{name}\" read more of \"{other}\" than is captured");
        Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .hint(format!("Grant SELECT on {} to the role itself, then run ship.sync for it again.", table.sql))
    })
}
