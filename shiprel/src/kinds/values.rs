//! The rules for each new value by itself: that the client knows it, and that it is not a forbidden null.

use super::invariant::Verb;
use super::judge::Judge;
use crate::manifest::{Column, FieldOp};
use crate::value::Type;
use crate::{Expr, Value};

impl Judge<'_> {
    pub(super) fn values(&mut self) {
        for column in &self.table.columns {
            match self.change.written(&column.name) {
                Some(field) => self.field(column, field),
                None if self.change.verb == Verb::Insert => {
                    self.unknown(column, "takes a value that only the server knows")
                }
                None => {}
            }
        }
    }

    /// Whether `value` cannot be null, if need be once the client has looked at its arrays.
    pub(super) fn is_present(&mut self, column: &str, value: &Expr) -> bool {
        if self.may_be_null(value, false) {
            return false;
        }
        if self.may_be_null(value, true) {
            self.require(&format!("{column} is not null"), Expr::Not(Expr::IsNull(value.clone().into()).into()));
        }
        true
    }

    fn field(&mut self, column: &Column, field: &FieldOp) {
        let name = Some(column.name.as_str());
        if !column.nullable && !self.is_present(&column.name, field.operand()) {
            self.object(name, "can violate its not-null constraint");
            self.proof.advise(format!("Give column \"{}\" a value that cannot be null.", column.name));
        }
        if field.operand().contains(|part| *part == Expr::Now) {
            self.unknown(column, "reads the server's clock");
        }
        if matches!((field, &column.ty), (FieldOp::Inc { .. }, Type::Real | Type::Float)) {
            self.object(name, "rounds differently in each order");
            self.proof.advise(format!("Make column \"{}\" an integer or a numeric.", column.name));
        }
    }

    fn unknown(&mut self, column: &Column, trouble: &str) {
        if !column.server_fills {
            self.object(Some(&column.name), trouble);
            self.advise_filling(&column.name);
        }
    }

    fn may_be_null(&self, value: &Expr, items_may_be: bool) -> bool {
        match value {
            Expr::Array(_) | Expr::IsNull(_) => false,
            Expr::AnyOf(..) => true,
            Expr::Item(_) => items_may_be,
            Expr::Const(value) => value.is_null(),
            Expr::Param(position) => self.params[*position].default.as_ref().is_some_and(Value::is_null),
            _ => value.children().into_iter().any(|child| self.may_be_null(child, items_may_be)),
        }
    }
}
