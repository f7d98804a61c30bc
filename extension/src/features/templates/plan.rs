//! What copying a row with everything under it takes: which tables, in what order, and what becomes of each column.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use serde::Deserialize;
use shiprel::Expr;
use shiprel::manifest::Link;
use shiprel::value::Type;

use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::select;

/// One table of a fork. The source's is the first, and each other comes after one that it is under.
pub struct Step {
    pub table: Rc<Table>,
    /// Those that the role may select.
    pub columns: Vec<Column>,
    /// Those to this step come last, since their targets' other columns must be known first.
    pub links: Vec<Link>,
}

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    /// With no length, to which a cast would cut a value short.
    pub type_sql: String,
    pub limited_type_sql: String,
    pub default_sql: String,
    #[serde(skip)]
    pub fill: Fill,
    may_insert: bool,
    is_owner: bool,
    is_unique: bool,
}

/// What a copy has in a column, unless a link or the caller says otherwise.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fill {
    #[default]
    Copy,
    Null,
    /// A random uuid.
    Fresh,
    /// Whoever forks.
    Caller,
    /// The insert leaves it out.
    Default,
    /// Its default, evaluated before the insert, since something else needs the value.
    Drawn,
}

#[derive(Deserialize)]
struct Found {
    foreign: Vec<Foreign>,
    children: Vec<Id>,
    /// The tables that its policies read.
    deciders: Vec<Id>,
    columns: Vec<Column>,
}

#[derive(Deserialize)]
struct Foreign {
    parent: Id,
    on: Vec<(String, String)>,
    is_under: bool,
}

/// `given` names the columns of the first row that the caller sets.
pub fn plan(catalog: &Catalog, root: Oid, role: Oid, given: &[String], left_out: &[Oid]) -> Outcome<Vec<Step>> {
    catalog.table(root).synced_columns()?;
    let found = in_order(reach(root, role, left_out));
    let tables: Vec<_> = found.iter().map(|(table, _)| *table).collect();
    let mut steps = Vec::new();
    for (position, (table, Found { foreign, columns, .. })) in found.into_iter().enumerate() {
        let table = catalog.table(table.0);
        let link = |Foreign { parent, on, is_under }: &Foreign| {
            let step = tables.iter().position(|table| table == parent)?;
            let is_parent = step == position && table.tree.as_ref().is_some_and(|tree| tree.parent == on[0].0);
            Some(Link { step, on: on.clone(), is_under: *is_under && step <= position, is_parent })
        };
        let mut links: Vec<_> = foreign.iter().filter_map(link).collect();
        links.sort_by_key(|link| link.step == position);
        let mut step = Step { table, columns, links };
        let fills: Vec<_> = step.columns.iter().map(|column| step.fill(catalog, position, column, &foreign)).collect();
        step.columns.iter_mut().zip(fills).for_each(|(column, fill)| column.fill = fill);
        steps.push(step);
    }
    draw_targets(&mut steps)?;
    steps[0].give(given)?;
    Ok(steps)
}

/// The tables under `root`. One that decides who reads a table above it lists members, and is not copied.
fn reach(root: Oid, role: Oid, left_out: &[Oid]) -> Vec<(Id, Found)> {
    let (mut found, mut waiting): (Vec<(Id, Found)>, _) = (Vec::new(), vec![(Id(root), Vec::new())]);
    while let Some((table, mut deciders)) = waiting.pop() {
        if found.iter().any(|(known, _)| *known == table) {
            continue;
        }
        let facts: Found = select!(include_str!("plan.sql"), table.0, role).remove(0);
        deciders.extend(&facts.deciders);
        let children = facts.children.iter().filter(|child| !deciders.contains(*child) && !left_out.contains(&child.0));
        waiting.extend(children.rev().map(|child| (*child, deciders.clone())));
        found.push((table, facts));
    }
    found
}

/// Puts each table after those that it points to, as far as cycles among their keys allow.
fn in_order(mut waiting: Vec<(Id, Found)>) -> Vec<(Id, Found)> {
    let mut placed = vec![waiting.remove(0)];
    while !waiting.is_empty() {
        let waits = |(own, found): &(Id, Found), counts: fn(&Foreign) -> bool| {
            let is_waiting = |parent| parent != *own && waiting.iter().any(|(other, _)| *other == parent);
            found.foreign.iter().any(|key| counts(key) && is_waiting(key.parent))
        };
        let first_free = |counts| waiting.iter().position(|table| !waits(table, counts));
        let next = first_free(|_| true).or_else(|| first_free(|key| key.is_under));
        placed.push(waiting.remove(next.unwrap_or(0)));
    }
    placed
}

/// A copy must know the new value of each column that finds a row.
fn draw_targets(steps: &mut [Step]) -> Outcome<()> {
    let mut needed = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        needed.extend(step.table.key.iter().map(|name| (position, name.clone(), true)));
        for Link { step, on, .. } in &step.links {
            needed
                .extend(on.iter().flat_map(|(own, its)| [(position, own.clone(), false), (*step, its.clone(), true)]));
        }
    }
    for (position, name, is_target) in needed {
        let step = &mut steps[position];
        let is_computed = step.table.named(&name).is_generated;
        let column = step.readable(&name)?;
        if is_target && column.fill == Fill::Default && !is_computed {
            column.fill = Fill::Drawn;
        }
    }
    Ok(())
}

impl Step {
    /// Where a column that is known to be readable comes among them.
    pub fn place(&self, name: &str) -> usize {
        self.columns.iter().position(|column| column.name == name).expect("the plan has checked the column")
    }

    /// The columns that the insert names.
    pub fn stored(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.fill != Fill::Default)
    }

    /// The unique columns that have no other value to take.
    pub fn copied_uniques(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().filter(|column| column.is_unique && column.fill == Fill::Copy).map(|column| &column.name)
    }

    /// The quoted name of the column at a place.
    pub fn sql(&self, place: usize) -> &str {
        &self.table.named(&self.columns[place].name).sql
    }

    /// The clause that lets an insert merge rows whose keys are made of a new parent's. Two of those can
    /// differ only in their owners, who are now both the caller.
    pub fn on_conflict(&self) -> String {
        let is_under = |name| self.links.iter().any(|link| link.is_under && link.on.iter().any(|(own, _)| own == name));
        let key: Vec<_> = self.table.key.iter().map(|name| self.sql(self.place(name))).collect();
        let clause = || format!(" ON CONFLICT ({}) DO NOTHING", key.join(", "));
        self.table.key.iter().any(is_under).then(clause).unwrap_or_default()
    }

    fn fill(&self, catalog: &Catalog, position: usize, column: &Column, foreign: &[Foreign]) -> Fill {
        let (table, name) = (&self.table, &column.name);
        let attribute = table.named(name);
        let shiprel::manifest::Column { ty, nullable, default, .. } = catalog.column(attribute);
        let names = |on: &[(String, String)], name: &String| on.iter().any(|(own, _)| own == name);
        let is_linked = |name: &String| self.links.iter().any(|link| names(&link.on, name));
        let is_under = |name: &String| self.links.iter().any(|link| link.is_under && names(&link.on, name));
        let is_foreign = foreign.iter().any(|key| names(&key.on, name));
        let has_new_parent = position > 0 && table.key.iter().any(is_under);
        let is_own_key = table.key.contains(name) && !is_foreign && !has_new_parent;
        let is_callers = default.as_ref().is_some_and(|value| value.contains(|part| matches!(part, Expr::Caller(_))));
        match () {
            () if attribute.is_generated || !column.may_insert || table.is_server_filled(name) => Fill::Default,
            () if table.soft_delete.as_ref() == Some(name) => Fill::Default,
            () if is_linked(name) => Fill::Copy,
            () if column.is_owner || is_callers => Fill::Caller,
            () if is_own_key && ty == Type::Uuid => Fill::Fresh,
            () if attribute.is_identity || ((is_own_key || column.is_unique) && default.is_none()) => Fill::Default,
            () if column.is_unique && nullable => Fill::Null,
            () if column.is_unique && ty == Type::Uuid && !is_foreign => Fill::Fresh,
            () => Fill::Copy,
        }
    }

    fn give(&mut self, given: &[String]) -> Outcome<()> {
        let has_others = self.links.iter().any(|link| link.is_under);
        for name in given {
            let is_key = self.table.key.contains(name);
            let column = self.readable(name)?;
            column.fill = match column.fill {
                Fill::Default if has_others => Fill::Drawn,
                fill if has_others || is_key => fill,
                _ => Fill::Copy,
            };
        }
        Ok(())
    }

    fn readable(&mut self, name: &str) -> Outcome<&mut Column> {
        let table = &self.table.name;
        let (code, message) = match self.table.attribute(name) {
            Ok(_) => (PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, "may not be selected"),
            Err(_) => (PgSqlErrorCode::ERRCODE_UNDEFINED_COLUMN, "does not exist"),
        };
        let problem = || Problem::new(code, format!("column \"{name}\" of table \"{table}\" {message}"));
        self.columns.iter_mut().find(|column| column.name == name).ok_or_else(problem)
    }
}
