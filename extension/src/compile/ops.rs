//! The statements of a mutation as ops.

use std::rc::Rc;

use pgrx::pg_sys::{CmdType, CoercionForm, RTEKind};
use shiprel::expr::Comparison;
use shiprel::manifest::{FieldOp, Op, Type};
use shiprel::{Expr, Value};

use super::analyzer::{constant, type_of};
use super::catalog::{Attribute, Catalog, Table, is_builtin};
use super::problem::{Outcome, unsupported};
use super::scalar::{Scalars, cast_operand, without_domain};
use super::tree::Node;
use super::types::{integer_range, is_comparable, operator_name};

/// One `INSERT`, `UPDATE` or `DELETE`.
pub struct Write {
    pub table: Rc<Table>,
    pub ops: Vec<Op>,
}

impl Write {
    pub fn of(catalog: &Catalog, statement: &Node) -> Outcome<Self> {
        let command = statement.int("commandType") as u32;
        if !matches!(command, CmdType::CMD_INSERT | CmdType::CMD_UPDATE | CmdType::CMD_DELETE) {
            unsupported!("it holds a statement other than INSERT, UPDATE and DELETE");
        }
        let clauses = [("onConflict", "ON CONFLICT"), ("returningList", "RETURNING"), ("cteList", "WITH")];
        if let Some((_, clause)) = clauses.into_iter().find(|(field, _)| statement.has(field)) {
            unsupported!("it uses {clause}");
        }
        let (target, rows) = match statement.list("rtable")[..] {
            [target] => (target, Vec::new()),
            [target, values] if command == CmdType::CMD_INSERT && values.is("rtekind", RTEKind::RTE_VALUES) => {
                (target, values.rows("values_lists"))
            }
            _ => unsupported!("it takes rows from a SELECT, FROM or USING clause"; "Write one statement per row."),
        };
        let table = catalog.table(target.oid("relid"));
        table.synced_columns()?;
        let writer = Writer { catalog, table: &table, statement };
        let ops = match command {
            CmdType::CMD_INSERT if rows.is_empty() => vec![writer.insert(&[])?],
            CmdType::CMD_INSERT => rows.iter().map(|row| writer.insert(row)).collect::<Outcome<_>>()?,
            CmdType::CMD_UPDATE => vec![writer.update()?],
            _ => vec![writer.address().map(|(key, guard)| Op::Delete {
                table: table.table_name(),
                each: Vec::new(),
                key,
                guard,
            })?],
        };
        Ok(Self { table, ops })
    }
}

struct Writer<'a> {
    catalog: &'a Catalog,
    table: &'a Table,
    statement: &'a Node,
}

impl Writer<'_> {
    /// `row` is one of several in `VALUES`, which the target list then refers to.
    fn insert(&self, row: &[&Node]) -> Outcome<Op> {
        let mut values = Vec::new();
        for (column, value) in self.assignments()? {
            let value = if value.tag() == "VAR" { row[value.int("varattno") as usize - 1] } else { value };
            if value.tag() != "SETTODEFAULT" {
                values.push((column.name.clone(), self.value(self.unconverted(value), column)?));
            }
        }
        let is_drawn = |column: &&Attribute| {
            self.table.key.contains(&column.name)
                && values.iter().all(|(name, _)| *name != column.name)
                && matches!(self.catalog.column(column).default, None | Some(Expr::Now | Expr::Const(Value::Null)))
        };
        if let Some(column) = self.table.columns.iter().find(is_drawn) {
            unsupported!("it leaves key column \"{}\" of table \"{}\" to the server", column.name, self.table.name;
                "Pass the key as a parameter: a uuid that the client makes.");
        }
        Ok(Op::Insert { table: self.table.table_name(), each: Vec::new(), values, on_conflict: None })
    }

    fn update(&self) -> Outcome<Op> {
        let (key, guard) = self.address()?;
        let mut fields = Vec::new();
        for (column, value) in self.assignments()? {
            let name = &column.name;
            if self.table.key.contains(name) {
                unsupported!("it changes key column \"{name}\""; "Delete the row and insert another.");
            }
            let value = self.unconverted(value);
            let field = match value.tag() {
                "SETTODEFAULT" if let Some(default) = self.catalog.column(column).default => FieldOp::Set(default),
                "SETTODEFAULT" => unsupported!("it sets column \"{name}\" to a default that only the server knows"),
                _ if let Some((by, subtract)) = self.increment(value, column) => {
                    FieldOp::Inc { by: self.value(by, column)?, subtract }
                }
                _ => FieldOp::Set(self.value(value, column)?),
            };
            fields.push((name.clone(), field));
        }
        Ok(Op::Update { table: self.table.table_name(), each: Vec::new(), key, guard, fields })
    }

    /// The key that the `WHERE` clause gives, and the rest of that clause.
    fn address(&self) -> Outcome<(Vec<Expr>, Option<Expr>)> {
        let scalars = Scalars::over(self.catalog, self.table, 1);
        let conditions = self.statement.conditions().into_iter().map(|condition| scalars.translate(condition));
        let mut rest = conditions.collect::<Outcome<Vec<_>>>()?;
        let mut key = Vec::new();
        for name in &self.table.key {
            let given = |condition: &Expr| {
                let Expr::Compare(left, Comparison::Eq, right) = condition else { return None };
                let mut sides = [(left, right), (right, left)].into_iter();
                let found =
                    sides.find(|(own, value)| ***own == Expr::Column(name.clone()) && value.columns().is_empty());
                found.map(|(_, value)| (**value).clone())
            };
            let found = rest.iter().enumerate().find_map(|(position, condition)| Some((position, given(condition)?)));
            let Some((position, value)) = found else {
                unsupported!("it does not address one row of table \"{}\" by its primary key", self.table.name;
                    format!("Compare column \"{name}\" with a parameter in the WHERE clause."));
            };
            rest.remove(position);
            key.push(value);
        }
        Ok((key, if rest.len() > 1 { Some(Expr::And(rest)) } else { rest.pop() }))
    }

    fn assignments(&self) -> Outcome<Vec<(&Attribute, &Node)>> {
        let entries = self.statement.list("targetList");
        if entries.iter().any(|entry| entry.has("resjunk")) {
            unsupported!("it assigns from a subquery");
        }
        entries.into_iter().map(|entry| Ok((self.table.column(entry.int("resno"))?, entry.child("expr")))).collect()
    }

    /// A value before Postgres fits it to its column's domain, length, scale or integer range.
    fn unconverted<'n>(&self, value: &'n Node) -> &'n Node {
        let value = without_domain(value);
        let is_implicit = value.tag() == "FUNCEXPR" && value.is("funcformat", CoercionForm::COERCE_IMPLICIT_CAST);
        match cast_operand(value) {
            Some(inner) if is_implicit && constant(value).is_none() => {
                let [from, to] = [inner, value].map(|node| self.catalog.type_of(type_of(node), -1));
                let is_fitting = from == to || (integer_range(&from).is_some() && is_comparable(&from, &to));
                if is_fitting { self.unconverted(inner) } else { value }
            }
            _ => value,
        }
    }

    fn value(&self, node: &Node, column: &Attribute) -> Outcome<Expr> {
        let value = Scalars::without_row(self.catalog).translate(node);
        value.map_err(|problem| {
            problem.within(format!("the new value of column \"{}\" is not predictable", column.name))
        })
    }

    /// The amount of `column + amount` or `column - amount`, and whether it is the latter.
    fn increment<'n>(&self, value: &'n Node, column: &Attribute) -> Option<(&'n Node, bool)> {
        let [left, right] = value.list("args")[..] else { return None };
        let ty = self.catalog.type_of(column.type_oid.0, -1);
        let is_number = integer_range(&ty).is_some() || matches!(ty, Type::Numeric(_) | Type::Real | Type::Float);
        let is_alike = |side: &Node| is_comparable(&ty, &self.catalog.type_of(type_of(side), -1));
        if value.tag() != "OPEXPR"
            || !is_builtin(value.oid("opno"))
            || !is_number
            || !is_alike(left)
            || !is_alike(right)
        {
            return None;
        }
        let scalars = Scalars::over(self.catalog, self.table, 1);
        let is_own = |side| scalars.translate(side).is_ok_and(|side| side == Expr::Column(column.name.clone()));
        match operator_name(value.oid("opno")).as_str() {
            name @ ("+" | "-") if is_own(left) => Some((right, name == "-")),
            "+" if is_own(right) => Some((left, false)),
            _ => None,
        }
    }
}
