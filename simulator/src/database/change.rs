//! Ops with their values filled in, and what each does to one row.

use shiprel::log::fact::Refusal;
use shiprel::manifest::{Conflict, FieldOp, Op};
use shiprel::model::{Model, Relation, cells};
use shiprel::{Expr, Row, Value};

use super::call::Inputs;
use crate::values::cast::{add, cast};

/// One op, at one position of its arrays.
pub struct Change {
    pub relation: usize,
    pub key: Vec<Value>,
    pub action: Action,
}

pub enum Action {
    /// The columns in `unknown` are null in `row`, and Postgres's to fill.
    Insert {
        row: Row,
        unknown: Vec<usize>,
        instead: Option<Edit>,
    },
    Update(Edit),
    Delete(Edit),
}

#[derive(Default)]
pub struct Edit {
    /// Over the cells of the row.
    pub guard: Option<Expr>,
    pub fields: Vec<(usize, Field)>,
}

pub enum Field {
    Set(Value),
    Inc { by: Value, subtract: bool },
}

impl Change {
    pub fn all(model: &Model, ops: &[Op], inputs: Inputs) -> Result<Vec<Self>, Refusal> {
        let mut changes: Vec<Self> = Vec::new();
        for op in ops {
            let Some(at) = model.position(op.table()) else { continue };
            let first = changes.len();
            for items in &inputs.positions(op.each()) {
                let change = Self::of(&model.relations[at], at, op, Inputs { items, ..inputs })?;
                // An update or a delete reaches a row once, however often its key is listed.
                if matches!(op, Op::Insert { .. }) || changes[first..].iter().all(|other| other.key != change.key) {
                    changes.push(change);
                }
            }
        }
        Ok(changes)
    }

    /// An insert of the `given` cells. The others get their defaults.
    pub fn insert(relation: &Relation, at: usize, given: &[(usize, Value)], inputs: Inputs) -> Result<Self, Refusal> {
        let (mut row, mut unknown) = (Row::new(), Vec::new());
        for (position, column) in relation.columns.iter().enumerate() {
            let given = given.iter().find(|(other, _)| *other == position).map(|(_, value)| value.clone());
            let default = column.default.as_ref().map(|default| inputs.value(default));
            let value = given.or(default.filter(|default| !(column.server_fills && default.is_null())));
            unknown.extend(value.is_none().then_some(position));
            row.push(stored(relation, position, &value.unwrap_or(Value::Null))?);
        }
        let key = cells(&row, &relation.key).cloned().collect();
        Ok(Self { relation: at, key, action: Action::Insert { row, unknown, instead: None } })
    }

    fn of(relation: &Relation, at: usize, op: &Op, inputs: Inputs) -> Result<Self, Refusal> {
        let edit = |guard: &Option<Expr>| Edit::of(relation, guard.as_ref(), op.fields(), inputs);
        let (key, action) = match op {
            Op::Update { key, guard, .. } => (key, Action::Update(edit(guard))),
            Op::Delete { key, guard, .. } => (key, Action::Delete(edit(guard))),
            Op::Insert { values, on_conflict, .. } => {
                let given =
                    values.iter().filter_map(|(name, value)| Some((relation.position(name)?, inputs.value(value))));
                let mut change = Self::insert(relation, at, &given.collect::<Vec<_>>(), inputs)?;
                if let Action::Insert { instead, .. } = &mut change.action {
                    *instead = on_conflict.as_ref().map(|conflict| match conflict {
                        Conflict::DoNothing => edit(&Some(Expr::FALSE)),
                        Conflict::DoUpdate { guard, .. } => edit(guard),
                    });
                }
                return Ok(change);
            }
        };
        Ok(Self { relation: at, key: key.iter().map(|part| inputs.value(part)).collect(), action })
    }
}

impl Edit {
    fn of(relation: &Relation, guard: Option<&Expr>, fields: &[(String, FieldOp)], inputs: Inputs) -> Self {
        let field = |field: &FieldOp| match field {
            FieldOp::Set(value) => Field::Set(inputs.value(value)),
            FieldOp::Inc { by, subtract } => Field::Inc { by: inputs.value(by), subtract: *subtract },
        };
        let fields = fields.iter().filter_map(|(name, each)| Some((relation.position(name)?, field(each))));
        Self { guard: guard.map(|guard| inputs.fill(guard, &relation.columns)), fields: fields.collect() }
    }

    pub fn admits(&self, row: &[Value]) -> bool {
        self.guard.as_ref().is_none_or(|guard| guard.truth(row) == Some(true))
    }

    pub fn apply(&self, relation: &Relation, row: &[Value]) -> Result<Row, Refusal> {
        let mut next = row.to_vec();
        for (at, field) in &self.fields {
            next[*at] = match field {
                Field::Set(value) => stored(relation, *at, value)?,
                Field::Inc { by, subtract } => {
                    add(&row[*at], by, *subtract, &relation.columns[*at].ty).ok_or_else(|| misfit(relation, *at))?
                }
            };
        }
        Ok(next)
    }
}

fn stored(relation: &Relation, at: usize, value: &Value) -> Result<Value, Refusal> {
    cast(value, &relation.columns[at].ty).ok_or_else(|| misfit(relation, at))
}

fn misfit(relation: &Relation, at: usize) -> Refusal {
    Refusal::new(
        "22003",
        format!("a value does not fit column \"{}\" of \"{}\"", relation.columns[at].name, relation.name.name),
    )
}
