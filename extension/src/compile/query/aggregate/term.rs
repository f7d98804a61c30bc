//! One value of a group: a column that it is grouped by, or an aggregate with what is done to its result.

use pgrx::pg_sys;
use shiprel::manifest::{Conversion, Fold, Total};
use shiprel::value::Type;
use shiprel::{Expr, Value};

use crate::catalog::Catalog;
use crate::catalog::table::{Attribute, Table};
use crate::catalog::types::{check_collation, integer_range, is_exact_widening};
use crate::compile::ast::analyzer::{constant, expression_sql, type_of};
use crate::compile::ast::{Aggregate, DomainCast, FuncExpr, Node, NodeKind, Var};
use crate::compile::expr::scalar::Scalars;
use crate::compile::query::columns::collation;
use crate::pg::problem::{Outcome, unsupported};

/// How far from the point `round` may cut.
const MAX_PLACES: u32 = 1000;
const AS_COLUMN: &str = "Use a plain column, which may be a generated one.";

pub struct Term {
    pub total: Total,
    pub ty: Type,
    pub nullable: bool,
    /// The condition of its `FILTER`, as SQL over `ship_row`.
    pub filter_sql: Option<String>,
}

/// Compiles the terms of one query.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub catalog: &'a Catalog,
    pub table: &'a Table,
    /// With `GROUP BY`, every group has a row.
    pub is_grouped: bool,
}

impl Terms<'_> {
    pub fn of(self, node: &Node) -> Outcome<Term> {
        match node.kind() {
            NodeKind::Var(var) => self.key(self.table.column(var.number())?),
            NodeKind::Aggregate(call) => self.aggregate(call),
            NodeKind::Collate(collate) => self.of(collate.operand()),
            NodeKind::Coalesce(call)
                if let [value, other] = call.arguments()[..]
                    && let Some(other) = constant(other) =>
            {
                let term = self.of(value)?;
                let (ty, nullable) = (self.type_of(node), term.nullable && other.value.is_null());
                Ok(Term { nullable, ..term.then(Conversion::Coalesce(other.value), ty)? })
            }
            NodeKind::FuncExpr(call) if let Some(places) = self.rounds(call) => {
                self.of(call.arguments()[0])?.then(Conversion::Round(places), Type::Numeric(None))
            }
            _ if let Some(inner) = node.cast_operand().filter(|_| !node.is::<DomainCast>()) => {
                // The function that applies a precision or a length takes that as its second argument.
                let modifier = match node.get().and_then(|call: &FuncExpr| call.arguments().get(1).copied()) {
                    None => -1,
                    Some(modifier) if let Some(Value::Int(modifier)) = constant(modifier).map(|it| it.value) => {
                        modifier
                    }
                    Some(_) => unsupported!("it casts a total in a way that only Postgres can"),
                };
                self.of(inner)?.cast(&self.catalog.type_of(type_of(node), modifier))
            }
            _ if node.contains::<Aggregate>() => {
                unsupported!("it computes with a total"; "Select the totals themselves, and compute on the client.")
            }
            _ => unsupported!("it gives or groups by an expression"; AS_COLUMN),
        }
    }

    /// What a client needs besides to predict it: the count of its values, and for an average their sum.
    pub fn parts(self, term: &Term) -> Vec<Term> {
        let Total::Of { function, column: Some(column), filter, .. } = &term.total else { return Vec::new() };
        let part = |function, ty| Term {
            total: Total::Of {
                function,
                column: Some(column.clone()),
                filter: filter.clone(),
                conversions: Vec::new(),
            },
            ty,
            nullable: function != Fold::Count,
            filter_sql: term.filter_sql.clone(),
        };
        let sum = || part(Fold::Sum, sum_type(&self.catalog.column(self.table.named(column)).ty));
        let count = (*function != Fold::Count).then(|| part(Fold::Count, Type::BigInt));
        count.into_iter().chain((*function == Fold::Avg).then(sum)).collect()
    }

    /// The value before any casts that keep it equal to itself, and in its order.
    pub fn without_widening(self, node: &Node) -> &Node {
        let widens = |inner: &&Node| {
            let (from, to) = (self.type_of(inner), self.type_of(node));
            let is_longer = integer_range(&from).zip(integer_range(&to)).is_some_and(|(from, to)| from.1 <= to.1);
            !node.is::<DomainCast>() && (is_longer || is_exact_widening(&from, &to))
        };
        node.cast_operand().filter(widens).map_or(node, |inner| self.without_widening(inner))
    }

    /// A column outside an aggregate. If `GROUP BY` lacks it then that has the primary key, and it splits no group.
    fn key(self, column: &Attribute) -> Outcome<Term> {
        let described = self.catalog.column(column);
        if !described.ty.has_plain_equality() {
            unsupported!("it groups by column \"{}\", whose type only Postgres can compare", column.name);
        }
        collation(self.table, column).map_or(Ok(()), |collation| check_collation(collation, false))?;
        Ok(Term {
            total: Total::Group(described.name),
            ty: described.ty,
            nullable: described.nullable,
            filter_sql: None,
        })
    }

    fn aggregate(self, call: &Aggregate) -> Outcome<Term> {
        let called = self.catalog.function(call.function());
        let (name, is_builtin) = (called.name.as_str(), called.is_builtin);
        let function = match name {
            "count" if is_builtin => Fold::Count,
            "sum" if is_builtin => Fold::Sum,
            "avg" if is_builtin => Fold::Avg,
            "min" if is_builtin => Fold::Min,
            "max" if is_builtin => Fold::Max,
            _ => {
                unsupported!("it uses the aggregate {name}()"; "Only count, sum, avg, min and max follow each commit.")
            }
        };
        if !call.distinct().is_empty() {
            unsupported!("it uses {name}(DISTINCT ...)"; "Group by that column too, and fold the groups on the client.");
        }
        let argument = call.arguments().first().map(|entry| entry.value());
        let is_present = |value: &Node| {
            value.get().map(Var::number) == Some(0) || constant(value).is_some_and(|it| !it.value.is_null())
        };
        let column = match argument.filter(|value| function != Fold::Count || !is_present(value)) {
            None => None,
            Some(value) if let Some(var) = self.variable(value) => {
                Some(self.catalog.column(self.table.column(var.number())?))
            }
            Some(_) => unsupported!("it takes {name}() of an expression";
                format!("{AS_COLUMN} To leave some rows out, use FILTER (WHERE ...).")),
        };
        let ty = match (function, column.as_ref().map(|column| &column.ty)) {
            (Fold::Count, _) | (_, None) => Type::BigInt,
            (Fold::Sum, Some(ty)) if is_exact(ty) => sum_type(ty),
            (Fold::Avg, Some(ty)) if is_exact(ty) => Type::Numeric(None),
            (Fold::Sum | Fold::Avg, Some(Type::Real | Type::Float)) => {
                unsupported!("it takes {name}() of floats, which depends on the order of the rows"; "Make the column numeric.")
            }
            (Fold::Min | Fold::Max, Some(ty)) if ty.has_plain_equality() => {
                if call.collation() != pg_sys::Oid::INVALID {
                    check_collation(call.collation(), true)?;
                }
                ty.clone()
            }
            (_, Some(ty)) => unsupported!("it takes {name}() of type {ty}, which only Postgres can"),
        };
        let condition = call.filter().map(Node::over_one_row);
        let scalars = Scalars::over(self.catalog, self.table, 1).with_clock();
        let filter = condition.as_ref().map_or(Ok(Expr::TRUE), |condition| scalars.translate(condition))?;
        let has_values = self.is_grouped && filter == Expr::TRUE && column.as_ref().is_some_and(|it| !it.nullable);
        let term = Term {
            total: Total::Of { function, column: column.map(|column| column.name), filter, conversions: Vec::new() },
            ty,
            nullable: function != Fold::Count && !has_values,
            filter_sql: condition.map(|condition| expression_sql(&condition, self.table.oid.0)),
        };
        term.cast(&self.catalog.type_of(call.result_type(), -1))
    }

    /// The column that an aggregate reads.
    fn variable(self, node: &Node) -> Option<&Var> {
        match self.without_widening(node).kind() {
            NodeKind::Var(var) => Some(var),
            NodeKind::Collate(collate) => self.variable(collate.operand()),
            NodeKind::Relabel(cast) => self.variable(cast.operand()),
            _ => None,
        }
    }

    /// To how many places, if it rounds a `numeric`.
    fn rounds(self, call: &FuncExpr) -> Option<i32> {
        let function = self.catalog.function(call.function());
        (function.is_builtin && function.name == "round" && function.result.0 == pg_sys::NUMERICOID).then_some(())?;
        match call.arguments().get(1).map_or(Some(Value::Int(0)), |places| Some(constant(places)?.value))? {
            Value::Int(places) if places.unsigned_abs() <= MAX_PLACES => Some(places),
            _ => None,
        }
    }

    fn type_of(self, node: &Node) -> Type {
        self.catalog.type_of(type_of(node), -1)
    }
}

impl Term {
    pub fn row_count() -> Self {
        let total = Total::Of { function: Fold::Count, column: None, filter: Expr::TRUE, conversions: Vec::new() };
        Self { total, ty: Type::BigInt, nullable: false, filter_sql: None }
    }

    pub fn counts_rows(&self) -> bool {
        let is_whole = |step: &Conversion| matches!(step, Conversion::Cast(ty) if integer_range(ty).is_some());
        matches!(&self.total, Total::Of { column: None, filter, conversions, .. }
            if *filter == Expr::TRUE && conversions.iter().all(is_whole))
    }

    /// The columns of the table that it reads, with repeats.
    pub fn columns(&self) -> Vec<&str> {
        match &self.total {
            Total::Group(column) => vec![column],
            Total::Of { column, filter, .. } => column.as_deref().into_iter().chain(filter.columns()).collect(),
        }
    }

    pub fn cast(self, to: &Type) -> Outcome<Self> {
        match (&self.ty, to) {
            (from, to) if from == to => Ok(self),
            // These travel the same.
            (Type::SmallInt, Type::Int)
            | (Type::Numeric(_), Type::Numeric(None))
            | (Type::Text(_) | Type::Enum { .. }, Type::Text(None)) => Ok(Self { ty: to.clone(), ..self }),
            (from, to) if is_exact(from) && (is_exact(to) || matches!(to, Type::Real | Type::Float)) => {
                self.then(Conversion::Cast(to.clone()), to.clone())
            }
            (from, to) => unsupported!("it casts a total from {from} to {to}"; "Give the total its own type."),
        }
    }

    fn then(mut self, conversion: Conversion, ty: Type) -> Outcome<Self> {
        match &mut self.total {
            Total::Of { conversions, .. } => conversions.push(conversion),
            Total::Group(column) => {
                unsupported!("it changes the type or the value of column \"{column}\", which it groups by"; AS_COLUMN)
            }
        }
        Ok(Self { ty, ..self })
    }
}

fn is_exact(ty: &Type) -> bool {
    matches!(ty, Type::SmallInt | Type::Int | Type::BigInt | Type::Numeric(_))
}

fn sum_type(of: &Type) -> Type {
    if matches!(of, Type::SmallInt | Type::Int) { Type::BigInt } else { Type::Numeric(None) }
}
