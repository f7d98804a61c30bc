//! Leaves trashed rows out of each table that a query's own SQL reads, as the other strategies do.

use pgrx::pg_sys::Oid;

use super::columns::origin;
use super::level::{Level, plain_var};
use crate::catalog::Catalog;
use crate::compile::ast::{Entry, Node, Query, RelationEntry, TargetEntry, Var};
use crate::pg::problem::Outcome;

/// Where the query tests a table's `soft_delete` column or computes with it, and so decides about the trash itself.
#[derive(Default)]
struct Mentions {
    entries: Vec<(*const Query, i64)>,
    /// Those whose column it reads through a subquery or a `WITH` query.
    tables: Vec<Oid>,
}

pub fn left_out(catalog: &Catalog, query: &Query, analyse: impl Fn(&str) -> Outcome<Query>) -> Outcome<Query> {
    let mut mentions = Mentions::default();
    mentions.find(catalog, query, &Level::bare(query, None));
    let mut conditions = Vec::new();
    for entry in query.descendants().into_iter().filter_map(Node::get::<RelationEntry>) {
        let table = catalog.table(entry.relation());
        if let Some(trash) = table.soft_delete.as_deref().filter(|_| !mentions.tables.contains(&table.oid.0)) {
            let kept = analyse(&format!("SELECT FROM {} WHERE {} IS NULL", table.sql, table.attribute(trash)?.sql))?;
            conditions.push((table.oid.0, kept.conditions()[0].clone()));
        }
    }
    Ok(query.restricted(&|query, place| {
        let table = query.entry(place).get::<RelationEntry>()?.relation();
        let (_, condition) = conditions.iter().find(|(other, _)| *other == table)?;
        (!mentions.entries.contains(&(query, place))).then(|| condition.clone())
    }))
}

impl Mentions {
    fn find(&mut self, catalog: &Catalog, node: &Node, level: &Level) {
        if let Some(var) = node.get::<Var>()
            && let Some(found) = origin(catalog, level, node)
            && found.table.soft_delete.as_ref().is_some_and(|trash| found.table.named(trash).number == found.number)
            && let Some(home) = level.above(var.levels_up())
        {
            match home.query.entry(var.place()).get::<RelationEntry>() {
                Some(_) => self.entries.push((home.query, var.place())),
                None => self.tables.push(found.table.oid.0),
            }
        }
        let is_query = node.is::<Query>();
        for child in node.children() {
            // A join lists every column of its tables, and a query may show a column without deciding by it.
            let is_shown = child.get::<TargetEntry>().is_some_and(|entry| plain_var(entry.value()).is_some());
            match child.get::<Query>() {
                _ if (is_query && is_shown) || (child.is::<Var>() && node.is::<Entry>()) => {}
                Some(query) => self.find(catalog, child, &Level::bare(query, Some(level))),
                None => self.find(catalog, child, level),
            }
        }
    }
}
