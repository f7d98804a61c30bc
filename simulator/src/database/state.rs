//! The rows at one commit, and who may read and write them.

use std::rc::Rc;

use shiprel::model::{Model, Place, Relation, Rule, cells};
use shiprel::{Row, Value};

use crate::values::parse;

/// Copies share their rows, so a row is unchanged exactly if it is the same `Rc`.
#[derive(Clone)]
pub struct State<'m> {
    pub model: &'m Model,
    pub tables: Vec<Rc<Vec<Rc<Row>>>>,
    /// What [`Rule::Topic`] denies.
    pub revoked: Rc<Vec<Topic>>,
}

#[derive(Clone, PartialEq)]
pub struct Topic {
    pub user: String,
    pub relation: usize,
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Right {
    Read,
    Write,
}

impl<'m> State<'m> {
    pub fn empty(model: &'m Model) -> Self {
        Self { model, tables: vec![Rc::default(); model.relations.len()], revoked: Rc::default() }
    }

    pub fn relation(&self, at: usize) -> &'m Relation {
        &self.model.relations[at]
    }

    pub fn find(&self, relation: usize, key: &[Value]) -> Option<&Rc<Row>> {
        self.tables[relation].iter().find(|row| cells(row, &self.relation(relation).key).eq(key))
    }

    /// The rows that have these values in `place`. As in SQL, a null matches nothing.
    pub fn matching<'a>(
        &'a self,
        place: &'a Place,
        values: impl Iterator<Item = &'a Value> + Clone,
    ) -> impl Iterator<Item = &'a Rc<Row>> {
        let is_known = !values.clone().any(Value::is_null);
        self.tables[place.relation].iter().filter(move |row| is_known && cells(row, &place.columns).eq(values.clone()))
    }

    pub fn permitted(&self, user: &str, right: Right, relation: usize) -> impl Iterator<Item = &Rc<Row>> {
        self.tables[relation].iter().filter(move |row| self.permits(user, right, relation, row))
    }

    pub fn permits(&self, user: &str, right: Right, relation: usize, row: &[Value]) -> bool {
        let as_cell = |relation: usize, column: usize| parse::text(&self.relation(relation).columns[column].ty, user);
        self.relation(relation).rules.iter().any(|rule| match rule {
            Rule::Public => right == Right::Read,
            Rule::Owner { column } => as_cell(relation, *column).as_ref() == Some(&row[*column]),
            Rule::Via { column, parent } => (self.matching(parent, [&row[*column]].into_iter()))
                .any(|found| self.permits(user, right, parent.relation, found)),
            Rule::Members { column, list, may_write } => {
                let user = as_cell(list.relation, list.columns[1]).unwrap_or(Value::Null);
                (*may_write || right == Right::Read)
                    && self.matching(list, [&row[*column], &user].into_iter()).next().is_some()
            }
            Rule::Topic { columns } => !self
                .revoked
                .iter()
                .any(|topic| topic.user == user && topic.relation == relation && cells(row, columns).eq(&topic.values)),
        })
    }

    /// Puts `new` in the place of `old`. Either may be absent.
    pub fn replace(&mut self, relation: usize, old: Option<&Rc<Row>>, new: Option<Rc<Row>>) {
        let rows = Rc::make_mut(&mut self.tables[relation]);
        rows.retain(|row| old.is_none_or(|old| !Rc::ptr_eq(row, old)));
        rows.extend(new);
    }
}
