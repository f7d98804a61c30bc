//! One commit, and the effects that the extension would log for it.

use std::rc::Rc;

use shiprel::log::commit::{self, Effects};
use shiprel::log::fact::Receipt;
use shiprel::model::cells;
use shiprel::{Row, Value};

use super::shape::{Shape, TOPICS_SHAPE};
use super::state::State;

/// About what the real log counts for a short row.
const CHANGE_BYTES: usize = 256;

pub struct Commit<'m> {
    pub state: State<'m>,
    /// Microseconds since 2000, as is `visible_from`.
    pub micros: i64,
    /// When snapshots begin to see it.
    pub visible_from: i64,
    pub changes: Vec<RowChange>,
    /// The users who have lost or regained a topic.
    pub regranted: Vec<String>,
    pub receipt: Option<Receipt>,
    pub barrier: Option<u128>,
}

pub struct RowChange {
    pub relation: usize,
    pub old: Option<Rc<Row>>,
    pub new: Option<Rc<Row>>,
    key: Vec<Value>,
}

impl<'m> Commit<'m> {
    pub fn new(before: &State<'m>, state: State<'m>, now: i64) -> Self {
        let changes = (0..state.tables.len()).flat_map(|at| row_changes(before, &state, at)).collect();
        let topics = before.revoked.iter().chain(state.revoked.iter());
        let toggled = topics.filter(|topic| before.revoked.contains(topic) != state.revoked.contains(topic));
        let regranted = toggled.map(|topic| topic.user.clone()).collect();
        Self { state, micros: now, visible_from: now, changes, regranted, receipt: None, barrier: None }
    }

    /// Whether both would lock one row, so that no snapshot can see the later without the earlier.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let is_shared =
            |own: &RowChange| other.changes.iter().any(|its| (its.relation, &its.key) == (own.relation, &own.key));
        self.changes.iter().any(is_shared)
            || (!self.regranted.is_empty() && !other.regranted.is_empty())
            || self.receipt.as_ref().zip(other.receipt.as_ref()).is_some_and(|(own, its)| own.author() == its.author())
    }

    pub fn effects(&self) -> Effects {
        let of_row = |RowChange { relation, old, new, .. }: &RowChange| {
            let shape = Shape::of(self.state.model, *relation);
            let [old, new] = [old, new].map(|row| row.as_ref().map(|row| shape.row(row)));
            commit::Change { shape: shape.id, old, new }
        };
        let of_topic = |user: &String| commit::Change {
            shape: TOPICS_SHAPE,
            old: None,
            new: Some(vec![Value::Text(user.into())]),
        };
        let changes: Vec<_> = self.changes.iter().map(of_row).chain(self.regranted.iter().map(of_topic)).collect();
        Effects {
            size_bytes: changes.len() * CHANGE_BYTES,
            changes,
            receipts: self.receipt.iter().cloned().collect(),
            barriers: self.barrier.into_iter().collect(),
            ..Effects::default()
        }
    }
}

fn row_changes(before: &State, after: &State, relation: usize) -> Vec<RowChange> {
    let (old, new) = (&before.tables[relation], &after.tables[relation]);
    if Rc::ptr_eq(old, new) {
        return Vec::new();
    }
    let key = |row: &Row| Vec::from_iter(cells(row, &after.relation(relation).key).cloned());
    let lacks = |rows: &[Rc<Row>], row: &Rc<Row>| !rows.iter().any(|other| Rc::ptr_eq(other, row));
    let gone = old.iter().filter(|row| lacks(new, row));
    let mut changes: Vec<_> =
        gone.map(|row| RowChange { relation, old: Some(row.clone()), new: None, key: key(row) }).collect();
    for row in new.iter().filter(|row| lacks(old, row)) {
        let (key, new) = (key(row), Some(row.clone()));
        match changes.iter_mut().find(|change| change.key == key && change.new.is_none()) {
            Some(update) => update.new = new,
            None => changes.push(RowChange { relation, old: None, new, key }),
        }
    }
    changes
}
