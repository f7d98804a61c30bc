//! Gives the copies their new keys, and points them at each other.

use pgrx::pg_sys;
use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::manifest::Link;

use super::cells::{Cells, Original};
use crate::features::templates::plan::{Column, Fill, Step};
use crate::pg::problem::{Outcome, unsupported};
use crate::pg::session::as_table_owner;
use crate::pg::statement::{Statement, arguments};

/// The rows to insert, for each step. `given` has the values that the caller sets in the first.
pub fn copies(
    steps: &[Step],
    originals: &[Vec<Original>],
    given: &[(usize, Option<String>)],
) -> Outcome<Vec<Vec<Cells>>> {
    let kept = |position: usize| originals[position].iter().filter(|row| row.is_copied).map(|row| &row.cells);
    let fresh = |(position, step)| renewed(step, kept(position).cloned().collect());
    let mut copies: Vec<_> = steps.iter().enumerate().map(fresh).collect();
    given.iter().for_each(|(place, value)| copies[0][0][*place].clone_from(value));
    follow_scope(&steps[0], &originals[0][0].cells, &mut copies[0], given);

    let mut links: Vec<_> =
        steps.iter().enumerate().flat_map(|(at, step)| step.links.iter().map(move |link| (at, link))).collect();
    links.sort_by_key(|(position, link)| link.step > *position);
    let mut is_placed: Vec<_> = copies.iter().map(|rows| vec![false; rows.len()]).collect();
    is_placed[0][0] = true;
    for (position, link) in links {
        let step = &steps[position];
        let targets = Targets::of(steps, step, link, originals);
        for (at, original) in kept(position).enumerate() {
            let is_source = (position, at) == (0, 0);
            if is_source && (link.is_under || targets.own.iter().any(|place| given.iter().any(|it| it.0 == *place))) {
                continue;
            }
            let target = targets.find(original);
            is_placed[position][at] |= link.is_under && matches!(target, Some(Some(_)));
            for (((name, _), own), its) in link.on.iter().zip(&targets.own).zip(&targets.its) {
                copies[position][at][*own] = match target {
                    Some(Some(target)) => copies[link.step][target][*its].clone(),
                    Some(None) if !step.table.named(name).not_null => None,
                    // A parent that the caller cannot read stays in the source's tree.
                    None if link.is_parent => None,
                    _ => continue,
                };
            }
        }
    }
    if let Some((step, _)) = steps.iter().zip(is_placed).find(|(_, rows)| rows.contains(&false)) {
        unsupported!("a foreign key of table \"{}\" is spelled otherwise than its target", step.table.name;
            "Make the two the same, or leave the table out.");
    }
    Ok(copies)
}

/// The rows that a link can point to.
pub struct Targets {
    /// The places of the link's columns, here and there.
    own: Vec<usize>,
    its: Vec<usize>,
    /// For each, where its copy comes among the step's.
    rows: FxHashMap<Vec<String>, Option<usize>>,
}

impl Targets {
    pub fn of(steps: &[Step], step: &Step, link: &Link, originals: &[Vec<Original>]) -> Self {
        let (own, its): (Vec<_>, Vec<_>) =
            link.on.iter().map(|(own, its)| (step.place(own), steps[link.step].place(its))).unzip();
        let mut copies = 0..;
        let entry = |row: &Original| {
            let copy = row.is_copied.then(|| copies.next()).flatten();
            Some((pick(&row.cells, &its)?, copy))
        };
        Self { rows: originals[link.step].iter().filter_map(entry).collect(), own, its }
    }

    /// `None` if the row points nowhere or out of the fork, and `Some(None)` if to a row that is not copied.
    pub fn find(&self, row: &Cells) -> Option<Option<usize>> {
        self.rows.get(&pick(row, &self.own)?).copied()
    }
}

fn pick(row: &Cells, places: &[usize]) -> Option<Vec<String>> {
    places.iter().map(|place| row[*place].clone()).collect()
}

fn renewed(step: &Step, mut rows: Vec<Cells>) -> Vec<Cells> {
    for (place, Column { name, fill, default_sql, type_sql, .. }) in step.columns.iter().enumerate() {
        let value = match fill {
            Fill::Copy | Fill::Default => continue,
            Fill::Null => {
                rows.iter_mut().for_each(|row| row[place] = None);
                continue;
            }
            Fill::Fresh => "pg_catalog.gen_random_uuid()",
            Fill::Caller => "ship.user_id()",
            Fill::Drawn => default_sql,
        };
        let sql = format!("SELECT ({value})::{type_sql}::pg_catalog.text FROM pg_catalog.generate_series(1, $1)");
        let draw = || Statement::new(&sql, vec![pg_sys::INT4OID]).write(arguments![rows.len() as i32]);
        // An insert needs no right to the sequence of an identity column.
        let drawn = if step.table.named(name).is_identity { as_table_owner(step.table.owner.0, draw) } else { draw() };
        for (row, value) in rows.iter_mut().zip(drawn.into_iter().flatten().map(Value::into_text)) {
            // With no user, as in a migration, rows keep their owners.
            if value.is_some() || *fill != Fill::Caller {
                row[place] = value;
            }
        }
    }
    rows
}

/// A part of a tree that is copied into another scope goes there whole, and cannot keep its parent.
fn follow_scope(root: &Step, source: &Cells, copies: &mut [Cells], given: &[(usize, Option<String>)]) {
    let Some((parent, Some(scope))) = root.table.tree.as_ref().map(|tree| (&tree.parent, &tree.scope)) else { return };
    let Some(scope) = root.columns.iter().position(|column| column.name == *scope) else { return };
    let (parent, new) = (root.place(parent), copies[0][scope].clone());
    if new != source[scope] && given.iter().all(|(place, _)| *place != parent) {
        copies[0][parent] = None;
    }
    copies.iter_mut().for_each(|copy| copy[scope].clone_from(&new));
}
