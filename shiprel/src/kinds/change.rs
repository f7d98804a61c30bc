//! What an op does to each column of a row.

use super::invariant::{Invariants, Nature, Verb};
use crate::manifest::{Conflict, FieldOp, Op};
use crate::value::Type;
use crate::{Expr, Value};

/// One way that an op can go. An upsert has two.
pub struct Change<'a> {
    pub op: &'a Op,
    pub table: &'a Invariants,
    pub verb: Verb,
    /// What the statement writes. An insert also has every default that the client knows.
    written: Vec<(&'a str, FieldOp)>,
    /// The columns that the server may then give a value of its own.
    filled: Vec<&'a str>,
    /// For the update of an upsert: the parts of the key that are uuids, which are spelled as the insert has them.
    found_by: Vec<(&'a str, FieldOp)>,
}

impl<'a> Change<'a> {
    pub fn of(op: &'a Op, table: &'a Invariants) -> Vec<Self> {
        let change =
            |verb, written| Self { op, table, verb, written, filled: Vec::new(), found_by: Vec::new() }.with_fills();
        let update =
            || change(Verb::Update, op.fields().iter().map(|(name, field)| (&**name, field.clone())).collect());
        match op {
            Op::Insert { values, on_conflict, .. } => {
                let by_trigger = |name| table.has_trigger(Verb::Insert) && table.trigger_fills.contains(name);
                let written = table.columns.iter().filter_map(|column| {
                    let given = values.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value);
                    let default = column.default.as_ref().filter(|_| !by_trigger(&column.name));
                    Some((column.name.as_str(), FieldOp::Set(given.or(default)?.clone())))
                });
                let insert = change(Verb::Insert, written.collect());
                let is_exact = |name: &str| {
                    let is_uuid = table.columns.iter().any(|column| column.name == name && column.ty == Type::Uuid);
                    is_uuid && table.key.iter().any(|part| part == name)
                };
                let found_by = insert.written.iter().filter(|(name, _)| is_exact(name)).cloned().collect();
                let merge =
                    matches!(on_conflict, Some(Conflict::DoUpdate { .. })).then(|| Self { found_by, ..update() });
                [insert].into_iter().chain(merge).collect()
            }
            Op::Update { .. } => vec![update()],
            Op::Delete { .. } => vec![change(Verb::Delete, Vec::new())],
        }
    }

    pub fn is_upsert(&self) -> bool {
        matches!(self.op, Op::Insert { on_conflict: Some(_), .. })
    }

    /// What the statement itself does to the column.
    pub fn written(&self, column: &str) -> Option<&FieldOp> {
        self.written.iter().find(|(name, _)| *name == column).map(|(_, field)| field)
    }

    /// The same, if the server leaves it at that.
    pub fn field(&self, column: &str) -> Option<&FieldOp> {
        self.written(column).filter(|_| !self.filled.contains(&column))
    }

    /// The column's new value, if the client knows it exactly.
    pub fn value(&self, column: &str) -> Option<&Expr> {
        match self.field(column).or_else(|| self.conflicting(column))? {
            FieldOp::Set(value) if !value.contains(|part| *part == Expr::Now) => Some(value),
            _ => None,
        }
    }

    /// `value` with each item replaced by its array, so that it can be compared with another op's.
    pub fn origin(&self, value: &Expr) -> Expr {
        match value {
            Expr::Item(position) => self.op.each()[*position].clone(),
            _ => value.map_children(|child| self.origin(child)),
        }
    }

    pub fn touches(&self, column: &str) -> bool {
        self.verb == Verb::Insert || self.written(column).is_some() || self.filled.contains(&column)
    }

    /// One of `columns` that can change, and one that the statement writes if there is any.
    pub fn touched<'c>(&self, columns: &'c [String]) -> Option<&'c str> {
        let names = || columns.iter().map(String::as_str);
        names().find(|column| self.written(column).is_some()).or_else(|| names().find(|column| self.touches(column)))
    }

    pub fn is_null(&self, column: &str) -> bool {
        self.value(column) == Some(&Expr::Const(Value::Null))
    }

    fn conflicting(&self, column: &str) -> Option<&FieldOp> {
        self.found_by.iter().find(|(name, _)| *name == column).map(|(_, field)| field)
    }

    fn with_fills(mut self) -> Self {
        let table = self.table;
        if self.verb != Verb::Delete && table.has_trigger(self.verb) {
            self.filled.extend(table.trigger_fills.iter().map(String::as_str));
        }
        for invariant in &table.invariants {
            if matches!(invariant.nature, Nature::Generated { .. }) && self.touched(&invariant.columns).is_some() {
                self.filled.push(&invariant.name);
            }
        }
        self
    }
}
