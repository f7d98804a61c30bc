//! Applies changes as Postgres would: under row security and every constraint that the model has.

use std::collections::BTreeSet;
use std::rc::Rc;

use shiprel::log::fact::Refusal;
use shiprel::model::{ForeignKey, OnDelete, Place, Relation, cells};
use shiprel::{Row, Value};

use super::change::{Action, Change, Edit, Field};
use super::generator::Generator;
use super::state::{Right, State};
use super::tree;

/// The state after all of `changes`. With no `user`, row security is bypassed.
pub fn apply<'m>(
    state: &State<'m>,
    user: Option<&str>,
    changes: &[Change],
    generator: &mut Generator,
) -> Result<State<'m>, Refusal> {
    let mut transaction = Transaction { state: state.clone(), user, references: Vec::new() };
    for change in changes {
        transaction.change(change, generator)?;
    }
    transaction.commit(changes)
}

struct Transaction<'m, 'u> {
    state: State<'m>,
    user: Option<&'u str>,
    /// The foreign keys that were set, each with its relation and values. A parent may come after its child.
    references: Vec<(usize, &'m ForeignKey, Vec<Value>)>,
}

impl<'m> Transaction<'m, '_> {
    fn change(
        &mut self,
        Change { relation: at, key, action }: &Change,
        generator: &mut Generator,
    ) -> Result<(), Refusal> {
        let relation = self.state.relation(*at);
        let is_mine = |row: &Rc<Row>| self.permits(Right::Write, *at, row);
        match (action, self.state.find(*at, key).cloned()) {
            (Action::Insert { instead: Some(edit), .. }, Some(old)) if !edit.admits(&old) => {
                self.permits(Right::Read, *at, &old).then_some(()).ok_or_else(|| missing(relation))
            }
            (Action::Insert { instead: Some(edit), .. } | Action::Update(edit), Some(old))
                if is_mine(&old) && edit.admits(&old) =>
            {
                self.store(*at, Some(&old), edit.apply(relation, &old)?)
            }
            (Action::Insert { instead: None, row, unknown }, _) | (Action::Insert { row, unknown, .. }, None) => {
                self.store(*at, None, generator.fill(&self.state, *at, row.clone(), unknown))
            }
            (Action::Delete(edit), Some(old)) if is_mine(&old) && edit.admits(&old) => self.delete(*at, &old),
            _ => Err(missing(relation)),
        }
    }

    fn store(&mut self, at: usize, old: Option<&Rc<Row>>, new: Row) -> Result<(), Refusal> {
        let relation = self.state.relation(at);
        if !self.permits(Right::Write, at, &new) {
            let message = format!("new row violates row-level security policy for table \"{}\"", relation.name.name);
            return Err(Refusal::new("42501", message));
        }
        if let Some((column, _)) =
            relation.columns.iter().zip(&new).find(|(column, cell)| !column.nullable && cell.is_null())
        {
            return Err(Refusal::new(
                "23502",
                format!("null value in column \"{}\" of \"{}\"", column.name, relation.name.name),
            ));
        }
        if let Some((name, _)) = relation.checks.iter().find(|(_, holds)| holds.truth(&new) == Some(false)) {
            return Err(violation("23514", relation, name));
        }
        let primary = (format!("{}_pkey", relation.name.name), relation.key.clone());
        for (name, columns) in [&primary].into_iter().chain(&relation.uniques) {
            let place = Place { relation: at, columns: columns.clone() };
            if self.state.matching(&place, cells(&new, columns)).any(|row| old.is_none_or(|old| !Rc::ptr_eq(row, old)))
            {
                return Err(violation("23505", relation, name));
            }
        }
        if let (Some(tree), Some(old), Some(_)) = (relation.tree, old, &self.user)
            && tree::enters_trash(tree, &self.state.tables[at], old, &new)
        {
            return Err(violation("23514", relation, "trashed"));
        }
        let is_changed = |columns: &[usize]| old.is_none_or(|old| cells(old, columns).ne(cells(&new, columns)));
        for key in relation.foreign_keys.iter().filter(|key| is_changed(&key.columns)) {
            self.references.push((at, key, cells(&new, &key.columns).cloned().collect()));
        }
        for (child, key) in self.referrers(at).filter(|(_, key)| is_changed(&key.parent.columns)) {
            self.references.extend(old.map(|old| (child, key, cells(old, &key.parent.columns).cloned().collect())));
        }
        let new = Rc::new(new);
        self.state.replace(at, old, Some(new.clone()));
        old.map_or(Ok(()), |old| self.follow(at, old, Some(&new)))
    }

    fn follow(&mut self, at: usize, old: &Row, new: Option<&Row>) -> Result<(), Refusal> {
        let followers = self.state.relation(at).tree.map(|tree| tree::followers(tree, &self.state, at, old, new));
        followers.into_iter().flatten().try_for_each(|(child, next)| self.store_as_owner(at, &child, next))
    }

    /// Referential actions and a tree's triggers are not under row security.
    fn store_as_owner(&mut self, at: usize, old: &Rc<Row>, new: Row) -> Result<(), Refusal> {
        let user = self.user.take();
        self.store(at, Some(old), new)?;
        self.user = user;
        Ok(())
    }

    fn delete(&mut self, at: usize, old: &Rc<Row>) -> Result<(), Refusal> {
        self.state.replace(at, Some(old), None);
        self.follow(at, old, None)?;
        for (child, key) in self.referrers(at) {
            let place = Place { relation: child, columns: key.columns.clone() };
            let values: Vec<_> = cells(old, &key.parent.columns).cloned().collect();
            loop {
                let Some(row) = self.state.matching(&place, values.iter()).next().cloned() else { break };
                match key.on_delete {
                    OnDelete::Cascade => self.delete(child, &row)?,
                    OnDelete::SetNull => {
                        let fields = key.columns.iter().map(|at| (*at, Field::Set(Value::Null))).collect();
                        let cleared = Edit { guard: None, fields }.apply(self.state.relation(child), &row)?;
                        self.store_as_owner(child, &row, cleared)?;
                    }
                    OnDelete::Refuse => {
                        self.references.push((child, key, values));
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn commit(self, changes: &[Change]) -> Result<State<'m>, Refusal> {
        for (child, key, values) in &self.references {
            let place = Place { relation: *child, columns: key.columns.clone() };
            let is_readable = |row: &Rc<Row>| {
                self.state.relation(key.parent.relation).synced.is_empty()
                    || self.permits(Right::Read, key.parent.relation, row)
            };
            if self.state.matching(&place, values.iter()).next().is_some()
                && !self.state.matching(&key.parent, values.iter()).any(is_readable)
            {
                return Err(violation("23503", self.state.relation(*child), &key.name));
            }
        }
        for at in changes.iter().map(|change| change.relation).collect::<BTreeSet<_>>() {
            let relation = self.state.relation(at);
            if let Some(flaw) = relation.tree.and_then(|tree| tree::flaw(tree, &self.state.tables[at])) {
                return Err(violation("23514", relation, flaw));
            }
        }
        Ok(self.state)
    }

    fn permits(&self, right: Right, relation: usize, row: &[Value]) -> bool {
        self.user.is_none_or(|user| self.state.permits(user, right, relation, row))
    }

    fn referrers(&self, parent: usize) -> impl Iterator<Item = (usize, &'m ForeignKey)> + use<'m> {
        let relations = self.state.model.relations.iter().enumerate();
        let keys = relations.flat_map(|(at, relation)| relation.foreign_keys.iter().map(move |key| (at, key)));
        keys.filter(move |(_, key)| key.parent.relation == parent)
    }
}

pub fn missing(relation: &Relation) -> Refusal {
    Refusal::new("P0002", format!("found no such row in \"{}\": it is missing, or not yours", relation.name.name))
}

fn violation(sqlstate: &str, relation: &Relation, constraint: &str) -> Refusal {
    let message = format!("a row of \"{}\" violates constraint \"{constraint}\"", relation.name.name);
    Refusal { constraint: Some(constraint.to_owned()), ..Refusal::new(sqlstate, message) }
}
