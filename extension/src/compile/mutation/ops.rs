//! The statements of a mutation as ops.

use std::rc::Rc;

use pgrx::pg_sys::{CmdType, CoercionForm, OverridingKind};
use shiprel::expr::Comparison;
use shiprel::manifest::{FieldOp, Op};
use shiprel::value::Type;
use shiprel::{Expr, Value};

use super::row_source::RowSource;
use crate::catalog::Catalog;
use crate::catalog::table::{Attribute, Table};
use crate::catalog::types::{integer_range, is_comparable, operator_name};
use crate::compile::ast::analyzer::{constant, type_of};
use crate::compile::ast::{DomainCast, Node, NodeKind, OpExpr, Query, RelationEntry, SetToDefault, TargetEntry, Var};
use crate::compile::expr::scalar::{Binding, Scalars};
use crate::pg::oid::is_builtin;
use crate::pg::problem::{Outcome, unsupported};

/// One `INSERT`, `UPDATE` or `DELETE`.
pub struct Write {
    pub table: Rc<Table>,
    pub ops: Vec<Op>,
}

impl Write {
    pub fn of(catalog: &Catalog, statement: &Query) -> Outcome<Self> {
        let Some(table) = target(catalog, statement) else {
            unsupported!("it holds a statement other than INSERT, UPDATE and DELETE");
        };
        let returning = (!statement.returning().is_empty()).then_some("RETURNING");
        if let Some(clause) = returning.or((!statement.ctes().is_empty()).then_some("WITH")) {
            unsupported!("it uses {clause}");
        }
        let RowSource { mut each, items, rows } = RowSource::of(catalog, statement)?;
        let writer = Writer { catalog, table: &table, bound: &items };
        let ops = match statement.command() {
            CmdType::CMD_INSERT if rows.is_empty() => vec![writer.insert(statement, &[], &each)?],
            CmdType::CMD_INSERT => {
                rows.iter().map(|row| writer.insert(statement, row, &each)).collect::<Outcome<_>>()?
            }
            CmdType::CMD_UPDATE => {
                let (key, guard) = writer.address(statement, &mut each)?;
                let fields = writer.fields(statement.target_list())?;
                vec![Op::Update { table: table.table_name(), each, key, guard, fields }]
            }
            _ => {
                let (key, guard) = writer.address(statement, &mut each)?;
                vec![Op::Delete { table: table.table_name(), each, key, guard }]
            }
        };
        Ok(Self { table, ops })
    }
}

/// The table of an `INSERT`, `UPDATE` or `DELETE`, which comes first in its range table.
pub fn target(catalog: &Catalog, statement: &Query) -> Option<Rc<Table>> {
    let writes = matches!(statement.command(), CmdType::CMD_INSERT | CmdType::CMD_UPDATE | CmdType::CMD_DELETE);
    let entry = writes.then(|| statement.entry(1))?.get::<RelationEntry>()?;
    Some(catalog.table(entry.relation()))
}

pub fn all_of(mut terms: Vec<Expr>) -> Option<Expr> {
    if terms.len() > 1 { Some(Expr::And(terms)) } else { terms.pop() }
}

pub struct Writer<'a> {
    pub catalog: &'a Catalog,
    pub table: &'a Table,
    /// The variables in scope that are not columns of the stored row.
    pub bound: &'a [Binding],
}

impl Writer<'_> {
    /// The assignments of a `SET` clause.
    pub fn fields(&self, entries: Vec<&TargetEntry>) -> Outcome<Vec<(String, FieldOp)>> {
        let mut fields = Vec::new();
        for (column, value) in self.assignments(entries)? {
            let name = &column.name;
            if self.table.key.contains(name) {
                unsupported!("it changes key column \"{name}\""; "Delete the row and insert another.");
            }
            let (stored, value) = (value.without_domain(), self.unconverted(value));
            let field = match value.kind() {
                NodeKind::SetToDefault(_) if let Some(default) = self.catalog.column(column).default => {
                    FieldOp::Set(default)
                }
                NodeKind::SetToDefault(_) => {
                    unsupported!("it sets column \"{name}\" to a default that only the server knows")
                }
                _ if let Some((by, subtract)) = self.increment(value, column) => {
                    FieldOp::Inc { by: self.value(by, column)?, subtract }
                }
                _ => FieldOp::Set(self.value(value, column)?),
            };
            // Postgres fits any other constant to its column before we see it, but not one from `EXCLUDED`.
            if matches!(field, FieldOp::Set(Expr::Const(_))) && stored != value {
                unsupported!("it converts a constant from EXCLUDED for column \"{name}\""; "Write the constant itself.");
            }
            fields.push((name.clone(), field));
        }
        Ok(fields)
    }

    pub fn conditions(&self, terms: Vec<&Node>) -> Outcome<Vec<Expr>> {
        terms.into_iter().map(|term| self.over_row().translate(term)).collect()
    }

    /// `row` is one of several in `VALUES`, or what a `SELECT` gives. The target list then refers to it.
    fn insert(&self, statement: &Query, row: &[&Node], each: &[Expr]) -> Outcome<Op> {
        let from_row = |node: &Node| {
            let position = (node.get::<Var>()?.number() as usize).checked_sub(1)?;
            row.get(position).copied().cloned()
        };
        let mut values = Vec::new();
        for (column, value) in self.assignments(statement.target_list())? {
            let value = value.replacing(&from_row);
            if !value.is::<SetToDefault>() {
                values.push((column.name.clone(), self.value(self.unconverted(&value), column)?));
            }
        }
        if statement.overriding() == OverridingKind::OVERRIDING_USER_VALUE {
            unsupported!("it uses OVERRIDING USER VALUE");
        }
        let is_drawn = |column: &&Attribute| {
            let given = values.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value.clone());
            let value = given.or_else(|| self.catalog.column(column).default);
            self.table.key.contains(&column.name) && matches!(value, None | Some(Expr::Now | Expr::Const(Value::Null)))
        };
        if let Some(column) = self.table.columns.iter().find(is_drawn) {
            unsupported!("it leaves key column \"{}\" of table \"{}\" to the server", column.name, self.table.name;
                "Pass the key as a parameter: a uuid that the client makes.");
        }
        let on_conflict = statement.on_conflict().map(|clause| self.conflict(clause, &values)).transpose()?;
        Ok(Op::Insert { table: self.table.table_name(), each: each.to_vec(), values, on_conflict })
    }

    /// The key that the `WHERE` clause gives, and the rest of that clause. An array of keys is added to `each`.
    fn address(&self, statement: &Query, each: &mut Vec<Expr>) -> Outcome<(Vec<Expr>, Option<Expr>)> {
        let mut rest = self.conditions(statement.conditions())?;
        let mut key = Vec::new();
        for name in &self.table.key {
            let own = Expr::Column(name.clone());
            let equal = |condition: &Expr| {
                let Expr::Compare(left, Comparison::Eq, right) = condition else { return None };
                let mut sides = [(left, right), (right, left)].into_iter();
                sides
                    .find(|(side, value)| ***side == own && value.columns().is_empty())
                    .map(|(_, value)| (**value).clone())
            };
            let among = |condition: &Expr| match condition {
                Expr::AnyOf(needle, array) if **needle == own && is_given(array) => Some((**array).clone()),
                _ => None,
            };
            if let Some(value) = take(&mut rest, equal) {
                key.push(value);
            } else if let Some(array) = take(&mut rest, among).filter(|_| each.is_empty()) {
                each.push(array);
                key.push(Expr::Item(0));
            } else {
                unsupported!("it does not address rows of table \"{}\" by its primary key", self.table.name;
                    format!("Compare column \"{name}\" with a parameter in the WHERE clause."));
            }
        }
        Ok((key, all_of(rest)))
    }

    fn assignments<'n>(&self, entries: Vec<&'n TargetEntry>) -> Outcome<Vec<(&Attribute, &'n Node)>> {
        if entries.iter().any(|entry| entry.is_junk()) {
            unsupported!("it assigns from a subquery");
        }
        entries.into_iter().map(|entry| Ok((self.table.column(entry.number())?, entry.value()))).collect()
    }

    fn over_row(&self) -> Scalars<'_> {
        Scalars::over(self.catalog, self.table, 1).with(self.bound)
    }

    /// A value before Postgres fits it to its column's domain, length, scale or integer range.
    fn unconverted<'n>(&self, value: &'n Node) -> &'n Node {
        let value = value.without_domain();
        let is_implicit = match value.kind() {
            NodeKind::FuncExpr(cast) => cast.format() == CoercionForm::COERCE_IMPLICIT_CAST,
            NodeKind::ArrayCast(cast) => {
                cast.format() == CoercionForm::COERCE_IMPLICIT_CAST && !cast.contains::<DomainCast>()
            }
            _ => false,
        };
        match value.cast_operand() {
            Some(inner) if is_implicit && constant(value).is_none() => {
                let [from, to] = [inner, value].map(|node| self.catalog.type_of(type_of(node), -1));
                let is_fitting = from == to || (integer_range(&from).is_some() && is_comparable(&from, &to));
                if is_fitting { self.unconverted(inner) } else { value }
            }
            _ => value,
        }
    }

    fn value(&self, node: &Node, column: &Attribute) -> Outcome<Expr> {
        let value = Scalars::without_row(self.catalog).with(self.bound).translate(node);
        value.map_err(|problem| {
            problem.within(format!("the new value of column \"{}\" is not predictable", column.name))
        })
    }

    /// The amount of `column + amount` or `column - amount`, and whether it is the latter.
    fn increment<'n>(&self, value: &'n Node, column: &Attribute) -> Option<(&'n Node, bool)> {
        let call = value.get::<OpExpr>()?;
        let [left, right] = call.arguments()[..] else { return None };
        let ty = self.catalog.type_of(column.type_oid.0, -1);
        let is_alike = |side: &Node| is_comparable(&ty, &self.catalog.type_of(type_of(side), -1));
        if !is_builtin(call.operator()) || !is_number(&ty) || !is_alike(left) || !is_alike(right) {
            return None;
        }
        let scalars = self.over_row();
        let is_own = |side| scalars.translate(side).is_ok_and(|side| side == Expr::Column(column.name.clone()));
        match operator_name(call.operator()).as_str() {
            name @ ("+" | "-") if is_own(left) => Some((right, name == "-")),
            "+" if is_own(right) => Some((left, false)),
            _ => None,
        }
    }
}

pub fn is_number(ty: &Type) -> bool {
    integer_range(ty).is_some() || matches!(ty, Type::Numeric(_) | Type::Real | Type::Float)
}

/// Removes the first condition that `read` makes something of.
fn take(conditions: &mut Vec<Expr>, read: impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
    let (position, found) = conditions.iter().enumerate().find_map(|(position, one)| Some((position, read(one)?)))?;
    conditions.remove(position);
    Some(found)
}

/// Whether the arguments alone tell what an array holds.
fn is_given(array: &Expr) -> bool {
    let is_plain = |value: &Expr| matches!(value, Expr::Param(_) | Expr::Const(_));
    if let Expr::Array(elements) = array { elements.iter().all(is_plain) } else { is_plain(array) }
}
