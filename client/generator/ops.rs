//! A mutation's checks and ops, as the functions that predict it.

use shiprel::Expr;
use shiprel::manifest::{Check, Column, Conflict, FieldOp, Op, Param, Table};

use crate::Problem;
use crate::expression::{Names, inputs};
use crate::syntax::{list, member, object, property, string};
use crate::tables::{Labelled, Tables, column};

pub fn checks(params: &[Param], checks: &[Check]) -> Result<String, Problem> {
    let written = checks.iter().map(|Check { constraint, holds, each }| {
        let code = Names::of(params).repeated("sql.all", each, |names| names.code(holds))?;
        let holds = format!("({}) => {code}", inputs(each.iter().chain([holds])).unwrap_or_default());
        Ok(object([property("constraint", &string(constraint)), property("holds", &holds)]))
    });
    Ok(list(written.collect::<Result<Vec<_>, _>>()?))
}

pub fn ops(params: &[Param], ops: &[Op], tables: &Tables) -> Result<String, Problem> {
    let (mut read, mut written) = (Vec::new(), Vec::new());
    for op in ops {
        let (Op::Insert { table, each, .. } | Op::Update { table, each, .. } | Op::Delete { table, each, .. }) = op;
        // No replica holds a table that does not sync, so there is nothing to predict.
        let Ok(Labelled { label, table }) = tables.get(table) else { continue };
        read.extend(each);
        let write = |names| OpWriter { names, table, read: &mut read }.op(op, label);
        written.push(Names::of(params).repeated("sql.each", each, write)?);
    }
    Ok(format!("({}) => {}", inputs(read).unwrap_or_default(), list(written)))
}

/// What an insert of `values` is predicted to store in `column`, unless only the server can tell.
pub fn inserted<'a>(column: &'a Column, values: &'a [(String, Expr)]) -> Option<&'a Expr> {
    let given = values.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value);
    let is_placeholder = |default: &&Expr| column.server_fills && matches!(default, Expr::Const(it) if it.is_null());
    given.or(column.default.as_ref().filter(|default| !is_placeholder(default)))
}

struct OpWriter<'a, 'r> {
    names: Names<'a>,
    table: &'a Table,
    /// Every expression written so far.
    read: &'r mut Vec<&'a Expr>,
}

impl<'a> OpWriter<'a, '_> {
    fn op(&mut self, op: &'a Op, label: &str) -> Result<String, Problem> {
        let (verb, parts) = match op {
            Op::Insert { values, on_conflict, .. } => ("insert", self.insert(values, on_conflict.as_ref())?),
            Op::Update { key, guard, fields, .. } => {
                ("update", [vec![self.key(key)?], self.change(guard.as_ref(), fields)?].concat())
            }
            Op::Delete { key, guard, .. } => {
                ("delete", [vec![self.key(key)?], self.change(guard.as_ref(), &[])?].concat())
            }
        };
        let head = [property("verb", &string(verb)), property("table", &member("tables", label))];
        Ok(object(head.into_iter().chain(parts)))
    }

    fn insert(&mut self, values: &'a [(String, Expr)], conflict: Option<&'a Conflict>) -> Result<Vec<String>, Problem> {
        let mut cells = Vec::new();
        for column in &self.table.columns {
            if let Some(value) = inserted(column, values) {
                cells.push(property(&column.name, &self.value(value)?));
            }
        }
        let instead = match conflict {
            None => None,
            Some(Conflict::DoNothing) => Some(Vec::new()),
            Some(Conflict::DoUpdate { guard, fields }) => Some(self.change(guard.as_ref(), fields)?),
        };
        let instead = instead.map(|change| property("conflict", &object(change)));
        Ok([property("set", &object(cells))].into_iter().chain(instead).collect())
    }

    fn key(&mut self, key: &'a [Expr]) -> Result<String, Problem> {
        let values = key.iter().map(|value| self.value(value)).collect::<Result<Vec<_>, _>>()?;
        Ok(property("key", &list(values)))
    }

    fn change(&mut self, guard: Option<&'a Expr>, fields: &'a [(String, FieldOp)]) -> Result<Vec<String>, Problem> {
        let table = self.table;
        let mut properties = Vec::new();
        match guard.map(|guard| self.names.over(table).code(guard)) {
            // The client cannot judge a guard on a column that it lacks, so it predicts that the guard holds.
            None | Some(Err(Problem::UnknownColumn(_))) => {}
            Some(code) => {
                properties.push(property("guard", &format!("(row) => {}", code?)));
                self.read.extend(guard);
            }
        }
        let mut groups = [("set", Vec::new()), ("add", Vec::new()), ("subtract", Vec::new())];
        for (name, change) in fields.iter().filter(|(name, _)| column(table, name).is_ok()) {
            let (group, value) = match change {
                FieldOp::Set(value) => (0, value),
                FieldOp::Inc { by, subtract } => (1 + usize::from(*subtract), by),
            };
            groups[group].1.push(property(name, &self.value(value)?));
        }
        let groups = groups.into_iter().filter(|(_, group)| !group.is_empty());
        properties.extend(groups.map(|(name, group)| property(name, &object(group))));
        Ok(properties)
    }

    fn value(&mut self, expr: &'a Expr) -> Result<String, Problem> {
        self.read.push(expr);
        self.names.code(expr)
    }
}
