//! The `include` paths of a live query, as foreign keys and functions to follow.

use pgrx::PgSqlErrorCode;
use serde::Deserialize;
use shiprel::manifest::Include;

use super::columns::check_link;
use super::step::{self, FunctionStep};
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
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

/// Every step of a declaration's paths, once, each after the step before it.
#[derive(Clone, Default)]
pub struct Steps {
    pub includes: Vec<Include>,
    /// One for each of the includes.
    pub included: Vec<Source>,
}

impl Steps {
    pub fn of(catalog: &Catalog, declaration: &Declaration, root: &Table) -> Outcome<Self> {
        Self::starting(catalog, declaration, |name| follow(catalog, declaration, root, name))
    }

    /// `first` resolves the first step of each path.
    pub fn starting(
        catalog: &Catalog,
        declaration: &Declaration,
        first: impl Fn(&str) -> Outcome<(Include, Source)>,
    ) -> Outcome<Self> {
        let mut all = Self::default();
        for path in paths(declaration) {
            let mut parent: Option<usize> = None;
            let steps: Vec<String> = select!("SELECT to_json(unnest(parse_ident($1)))", path.as_str());
            for step in steps {
                let found = match parent {
                    Some(parent) => follow(catalog, declaration, &all.included[parent].table, &step),
                    None => first(&step),
                };
                let (include, source) = found.map_err(|why| why.within(format!("it cannot include \"{path}\"")))?;
                parent = Some(all.add(Include { parent, ..include }, source)?);
            }
        }
        Ok(all)
    }

    /// A view finds each step's rows by one value of the rows before. `is_view` says that the query's own rows need one.
    pub fn check_links(&self, root: &Table, is_view: bool) -> Outcome<()> {
        let path = |last: usize| std::iter::successors(Some(last), |step| self.includes[*step].parent);
        let needs_view = |last: &usize| is_view || path(*last).any(|step| self.included[step].needs_view());
        for step in (0..self.includes.len()).filter(needs_view).flat_map(path) {
            let Include { path, parent, on, .. } = &self.includes[step];
            let (from, to) = (parent.map_or(root, |parent| &self.included[parent].table), &self.included[step].table);
            let [(ours, theirs)] = &on[..] else { unsupported!("include \"{path}\" follows a key of several columns") };
            check_link(from, from.named(ours))?;
            check_link(to, to.named(theirs))?;
        }
        Ok(())
    }

    /// Returns the step's position.
    fn add(&mut self, step: Include, source: Source) -> Outcome<usize> {
        let known = self.includes.iter().position(|known| (known.parent, &known.name) == (step.parent, &step.name));
        if let Some(known) = known {
            return Ok(known);
        }
        if self.includes.len() == MAX_STEPS {
            let message = format!("it includes rows along more than {MAX_STEPS} foreign keys");
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message));
        }
        let path = step.parent.map_or(step.name.clone(), |at| format!("{}.{}", self.includes[at].path, step.name));
        self.includes.push(Include { path, ..step });
        self.included.push(source);
        Ok(self.includes.len() - 1)
    }
}

pub fn paths(declaration: &Declaration) -> Vec<String> {
    declaration.option("include").unwrap_or_default()
}

/// One step, as if it were the first. A foreign key comes before a function of the same name.
pub fn follow(catalog: &Catalog, declaration: &Declaration, from: &Table, name: &str) -> Outcome<(Include, Source)> {
    let links: Vec<Link> = select!(include_str!("links.sql"), from.oid.0, name);
    let (name, source, on, is_many) = if links.is_empty()
        && let Some(function) = step::find(declaration, from, name)
    {
        let FunctionStep { rows, on, is_many } = step::compile(catalog, declaration, from, function)?;
        (name.to_owned(), rows, vec![on], is_many)
    } else {
        let Link { name, other, on, is_backward, .. } = link(catalog, from, name, links)?;
        (name, Source::all(catalog.table(other.0)).without_trash(), on, is_backward)
    };
    let include = Include {
        path: name.clone(),
        name,
        parent: None,
        table: source.table.table_name(),
        on,
        is_many,
        predicate: source.predicate.clone(),
        related: source.manifest_related(),
        order: source.order.clone(),
        limit: source.limit.clone(),
    };
    Ok((include, source))
}

fn link(catalog: &Catalog, from: &Table, step: &str, mut links: Vec<Link>) -> Outcome<Link> {
    if links.iter().any(|link| link.name == step) {
        links.retain(|link| link.name == step);
    }
    let link = match <[Link; 1]>::try_from(links) {
        Ok([link]) => link,
        Err(links) if links.is_empty() => {
            let message = format!("no foreign key leads from table \"{}\" by \"{step}\"", from.name);
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message)
                .hint("Name a column that has a foreign key, a table that has one to this table, or a function that takes a row of this table."));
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
