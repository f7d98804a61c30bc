//! Tables with their constraints and shorthands, in the form that the simulator runs.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;
use shiprel::Expr;
use shiprel::kinds::invariant::{Invariant, Nature};
use shiprel::model::{ForeignKey, OnDelete, Place, Relation, Rule, Tree};

use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::compile::mutation::invariants;
use crate::pg::oid::Id;
use crate::pg::problem::Outcome;
use crate::pg::select::select;

#[derive(Deserialize)]
struct Found {
    oid: Id,
    /// `pg_constraint.confdeltype`, by name.
    on_delete: BTreeMap<String, char>,
    /// Those with no expression and no predicate.
    plain_uniques: Vec<String>,
    shorthands: Vec<Shorthand>,
}

#[derive(Deserialize)]
struct Shorthand {
    kind: String,
    /// Otherwise it is another table's, whose members this one lists.
    is_own: bool,
    own_column: Option<String>,
    other: Option<Id>,
    other_column: Option<String>,
    user_column: Option<String>,
}

pub fn all(catalog: &Catalog) -> Outcome<Vec<Relation>> {
    let found: Vec<Found> = select!(include_str!("relations.sql"));
    let tables: Vec<_> = found.iter().map(|each| catalog.table(each.oid.0)).collect();
    found.iter().zip(&tables).map(|(found, table)| relation(catalog, &tables, table, found)).collect()
}

fn relation(catalog: &Catalog, tables: &[Rc<Table>], table: &Table, found: &Found) -> Outcome<Relation> {
    let invariants = invariants::of(catalog, table, false)?;
    let synced = table.columns.iter().map(|column| &column.name).filter(|name| table.syncs(name));
    let mut relation = Relation {
        name: table.table_name(),
        // A members list need not have a key.
        key: if table.key.is_empty() { (0..table.columns.len()).collect() } else { positions(table, &table.key) },
        synced: positions(table, synced),
        columns: invariants.columns,
        checks: Vec::new(),
        uniques: Vec::new(),
        foreign_keys: Vec::new(),
        tree: tree(table),
        rules: found.shorthands.iter().filter_map(|shorthand| shorthand.rule(tables, table)).collect(),
        left_out: Vec::new(),
    };
    let mut topic = Vec::new();
    for Invariant { name, columns, nature } in invariants.invariants {
        let noun = match nature {
            Nature::Check { holds: Some(holds), .. }
                if !holds.contains(|it| matches!(it, Expr::Now | Expr::Caller(_))) =>
            {
                relation.checks.push((name, relation.over_cells(&holds)));
                continue;
            }
            Nature::Unique { .. } if found.plain_uniques.contains(&name) => {
                relation.uniques.push((name, positions(table, &columns)));
                continue;
            }
            Nature::ForeignKey { parent, parent_columns, .. }
                if let Some(at) = tables.iter().position(|other| other.sql == parent) =>
            {
                let is_null_by_default =
                    positions(table, &columns).into_iter().all(|at| table.columns[at].default.is_none());
                let on_delete = match found.on_delete.get(&name) {
                    Some('c') => OnDelete::Cascade,
                    Some('n') => OnDelete::SetNull,
                    Some('d') if is_null_by_default => OnDelete::SetNull,
                    Some('d') => {
                        relation.left_out.push(format!("SET DEFAULT in foreign key \"{name}\""));
                        OnDelete::Refuse
                    }
                    _ => OnDelete::Refuse,
                };
                let parent = Place { relation: at, columns: positions(&tables[at], &parent_columns) };
                relation.foreign_keys.push(ForeignKey { columns: positions(table, &columns), name, parent, on_delete });
                continue;
            }
            Nature::ReadPolicy { .. } | Nature::WritePolicy { .. } if name.starts_with("ship_") => continue,
            Nature::ReadPolicy { .. } | Nature::WritePolicy { .. } => {
                topic.extend(positions(table, &columns));
                "policy".to_owned()
            }
            Nature::Check { .. } => "check".to_owned(),
            Nature::Unique { .. } | Nature::ComputedIndex => "index".to_owned(),
            Nature::ForeignKey { .. } | Nature::Referrer { .. } => "foreign key".to_owned(),
            Nature::Generated { .. } => "generated column".to_owned(),
            Nature::Trigger { .. } => "trigger".to_owned(),
            Nature::Hook { word, .. } => word,
            Nature::Partitioning => "the partitions of".to_owned(),
            Nature::Collaborative => "the copying of typed text into".to_owned(),
        };
        relation.left_out.push(format!("{noun} \"{name}\""));
    }
    relation.left_out.dedup();
    if found.shorthands.iter().any(|shorthand| shorthand.kind == "token") {
        relation.left_out.push("share links".to_owned());
    }
    if relation.rules.is_empty() {
        topic.sort_unstable();
        topic.dedup();
        relation.rules.push(Rule::Topic { columns: topic });
    }
    Ok(relation)
}

fn tree(table: &Table) -> Option<Tree> {
    let (tree, one) = (table.tree.as_ref()?, |name: Option<&String>| positions(table, name).pop());
    let (key, parent) = (one(table.key.first())?, one(Some(&tree.parent))?);
    Some(Tree { key, parent, scope: one(tree.scope.as_ref()), trash: one(table.soft_delete.as_ref()) })
}

impl Shorthand {
    fn rule(&self, tables: &[Rc<Table>], table: &Table) -> Option<Rule> {
        let column = positions(table, if self.is_own { &self.own_column } else { &self.other_column }).pop();
        let other = || {
            let at = tables.iter().position(|other| Some(other.oid) == self.other)?;
            Some(Place {
                relation: at,
                columns: positions(&tables[at], self.other_column.iter().chain(&self.user_column)),
            })
        };
        match &*self.kind {
            "members" => Some(Rule::Members { column: column?, list: other()?, may_write: self.is_own }),
            "via" => Some(Rule::Via { column: column?, parent: other()? }),
            "owner" => Some(Rule::Owner { column: column? }),
            "public" => Some(Rule::Public),
            _ => None,
        }
    }
}

fn positions<'a>(table: &Table, names: impl IntoIterator<Item = &'a String>) -> Vec<usize> {
    names.into_iter().filter_map(|name| table.columns.iter().position(|column| column.name == *name)).collect()
}
