//! The `include` paths of a live query, as foreign keys to follow.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use serde::Deserialize;
use shiprel::Expr;
use shiprel::manifest::Include;

use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::catalog::types::is_comparable;
use crate::compile::access::source::Source;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

const MAX_STEPS: usize = 32;

/// A foreign key, seen from one of its ends.
#[derive(Deserialize)]
struct Link {
    name: String,
    constraint: String,
    other: Id,
    on: Vec<(String, String)>,
    is_backward: bool,
    is_exact: bool,
}

/// Every step of `paths`, once, each after the step before it.
pub fn resolve(catalog: &Catalog, root: &Rc<Table>, paths: &[String]) -> Outcome<(Vec<Include>, Vec<Source>)> {
    let (mut includes, mut sources): (Vec<Include>, Vec<Source>) = Default::default();
    for path in paths {
        let mut parent = None;
        let steps: Vec<String> = select!("SELECT to_json(unnest(parse_ident($1)))", path.as_str());
        for step in steps {
            let from = parent.map_or(root, |parent: usize| &sources[parent].table).clone();
            let within = |problem: Problem| problem.within(format!("it cannot include \"{path}\""));
            let Link { name, other, on, is_backward, .. } = link(catalog, &from, &step).map_err(within)?;
            let known = includes.iter().position(|known| known.parent == parent && known.name == name);
            if known.is_none() {
                let path = parent.map_or(name.clone(), |parent| format!("{}.{name}", includes[parent].path));
                let source = Source::new(catalog.table(other.0), Expr::TRUE, Vec::new());
                let (table, predicate) = (source.table.table_name(), source.predicate.clone());
                includes.push(Include {
                    path,
                    name,
                    parent,
                    table,
                    on,
                    is_many: is_backward,
                    predicate,
                    related: Vec::new(),
                    order: Vec::new(),
                    limit: None,
                });
                sources.push(source);
            }
            parent = known.or(Some(includes.len() - 1));
            if includes.len() > MAX_STEPS {
                let message = format!("it includes rows along more than {MAX_STEPS} foreign keys");
                return Err(Problem::new(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message));
            }
        }
    }
    Ok((includes, sources))
}

fn link(catalog: &Catalog, from: &Table, step: &str) -> Outcome<Link> {
    let mut links: Vec<Link> = select!(include_str!("links.sql"), from.oid.0, step);
    if links.iter().any(|link| link.name == step) {
        links.retain(|link| link.name == step);
    }
    let link = match <[Link; 1]>::try_from(links) {
        Ok([link]) => link,
        Err(links) if links.is_empty() => {
            let message = format!("no foreign key leads from table \"{}\" by \"{step}\"", from.name);
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message)
                .hint("Name a column that has a foreign key, or a table that has one to this table."));
        }
        Err(links) => {
            let names: Vec<_> = links.iter().map(|link| link.constraint.as_str()).collect();
            return Err(Problem::new(
                PgSqlErrorCode::ERRCODE_AMBIGUOUS_COLUMN,
                format!("\"{step}\" fits several foreign keys"),
            )
            .hint(format!("Name one of the constraints instead: {}.", names.join(", "))));
        }
    };
    let to = catalog.table(link.other.0);
    to.synced_columns()?;
    for (ours, theirs) in &link.on {
        if let Some((table, column)) =
            [(from, ours), (&to, theirs)].into_iter().find(|(table, column)| !table.syncs(column))
        {
            unsupported!("column \"{column}\" of table \"{}\" does not sync", table.name;
                format!("Run ship.sync for {} again, with that column.", table.sql));
        }
        let [left, right] = [from.named(ours), to.named(theirs)].map(|column| catalog.type_of(column.type_oid.0, -1));
        if !link.is_exact || !is_comparable(&left, &right) {
            unsupported!("columns \"{ours}\" and \"{theirs}\" cannot be compared outside Postgres");
        }
    }
    Ok(link)
}
