//! The rules for which row an op is about: that an old key is found, and that a new one is free.

use super::change::Change;
use super::invariant::{Invariant, Invariants, Nature, Verb};
use super::judge::Judge;
use crate::Expr;
use crate::manifest::{Conflict, Op};
use crate::value::Type;

impl Judge<'_> {
    pub(super) fn keys(&mut self) {
        match self.change.op {
            Op::Update { key, guard, .. } | Op::Delete { key, guard, .. } => {
                let table = self.table;
                let is_exact = |(name, value): (&String, &Expr)| *value != Expr::Now && self.is_present(name, value);
                if guard.is_some() || !table.key.iter().zip(key).all(is_exact) {
                    self.object(None, "can match no row, since its WHERE clause does more than give the key");
                }
                if self.change.op.needs_distinct_keys() {
                    self.distinct(key.iter());
                }
            }
            Op::Insert { on_conflict, .. } if self.change.verb == Verb::Insert => self.new_key(on_conflict.as_ref()),
            Op::Insert { on_conflict: Some(Conflict::DoUpdate { guard: Some(_), .. }), .. } => {
                self.object(None, "depends on the stored row, since its ON CONFLICT has a WHERE clause");
            }
            Op::Insert { .. } => {}
        }
        if self.earlier.iter().any(|earlier| earlier.verb == Verb::Delete && self.is_reached_from(earlier.table)) {
            self.object(None, "can need a row that this mutation has just deleted");
        }
    }

    /// Whether an earlier op inserts the row that `foreign` will point to.
    pub(super) fn has_new_parent(&self, foreign: &Invariant) -> bool {
        let Nature::ForeignKey { parent, parent_columns, .. } = &foreign.nature else { return false };
        let inserts = self.earlier.iter().filter(|earlier| earlier.verb == Verb::Insert && earlier.table.id == *parent);
        inserts.into_iter().any(|insert| {
            let is_same = |(own, its): (&String, &String)| match (self.change.value(own), insert.value(its)) {
                (Some(own), Some(its)) => self.change.origin(own) == insert.origin(its),
                _ => false,
            };
            // An insert over arrays makes no row at all if they are empty.
            let is_made =
                insert.op.each().is_empty() || parent_columns.iter().filter_map(|its| insert.value(its)).any(has_item);
            is_made && foreign.columns.iter().zip(parent_columns).all(is_same)
        })
    }

    fn new_key(&mut self, on_conflict: Option<&Conflict>) {
        let (change, table) = (self.change, self.table);
        let Some(key) = table.key.iter().map(|name| change.value(name)).collect::<Option<Vec<_>>>() else {
            return self.object(None, "gives the row a key that only the server knows");
        };
        if on_conflict.is_none() && !table.key.iter().zip(&key).any(|(name, value)| self.is_fresh(name, value)) {
            self.object(None, "can violate its primary key, which is not a uuid that the client makes");
            self.proof.advise("Take the key from a uuid parameter, or add ON CONFLICT.".to_owned());
        } else if on_conflict != Some(&Conflict::DoNothing) && !change.op.each().is_empty() {
            self.distinct(key.into_iter());
        }
    }

    /// Only a uuid that the client has just made is sure to be free, and only once.
    fn is_fresh(&self, column: &String, value: &Expr) -> bool {
        let origin = self.change.origin(value);
        let Expr::Param(position) = origin else { return false };
        let ty = &self.params[position].ty;
        let is_uuid = if has_item(value) { *ty == Type::Array(Type::Uuid.into()) } else { *ty == Type::Uuid };
        let uses_it = |earlier: &Change| {
            let key: Vec<_> = match earlier.op {
                Op::Insert { .. } => earlier.value(column).into_iter().collect(),
                Op::Update { key, .. } | Op::Delete { key, .. } => key.iter().collect(),
            };
            key.into_iter().any(|part| earlier.origin(part).contains(|inner| *inner == origin))
        };
        let is_taken = self.earlier.iter().filter(|earlier| earlier.table.id == self.table.id).any(uses_it);
        let mut references = self.table.foreign_keys().filter(|foreign| foreign.columns.contains(column));
        // The parent of an upsert may be an old one, whose key is not fresh.
        let follows_upsert = self.earlier.iter().any(Change::is_upsert);
        is_uuid && !is_taken && references.all(|foreign| !follows_upsert && self.has_new_parent(foreign))
    }

    /// Has the client verify that its arrays list no key twice.
    fn distinct<'e>(&mut self, key: impl Iterator<Item = &'e Expr>) {
        let array = |(name, part): (&String, &Expr)| {
            let column = self.table.columns.iter().find(|column| column.name == *name)?;
            (matches!(part, Expr::Item(_)) && column.ty.has_plain_equality()).then(|| self.change.origin(part))
        };
        let varying = self.table.key.iter().zip(key).filter(|(_, part)| has_item(part));
        match varying.map(array).collect::<Option<Vec<_>>>().filter(|arrays| !arrays.is_empty()) {
            Some(arrays) => self.require(&format!("keys of {} are distinct", self.table.table), Expr::Distinct(arrays)),
            None => self.object(None, "can meet one key twice among its arrays"),
        }
    }

    /// Whether deleting from `other` can remove this op's row, or the one that it points to.
    fn is_reached_from(&self, other: &Invariants) -> bool {
        let is_referred = other.invariants.iter().any(|invariant| matches!(invariant.nature, Nature::Referrer { .. }));
        other.id == self.table.id || (is_referred && self.table.foreign_keys().next().is_some())
    }
}

fn has_item(value: &Expr) -> bool {
    value.contains(|part| matches!(part, Expr::Item(_)))
}
