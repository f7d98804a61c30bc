//! When an increment cannot break a check that the row already passes.

use std::cmp::Ordering;

use super::change::Change;
use crate::expr::Comparison;
use crate::manifest::FieldOp;
use crate::{Expr, Value};

impl Change<'_> {
    /// Whether `holds` is at least as true after this update as before it, with unknown between false and true.
    pub fn moves_away(&self, holds: &Expr) -> bool {
        match holds {
            _ if self.drift(holds) == Some(Ordering::Equal) => true,
            Expr::And(terms) | Expr::Or(terms) => terms.iter().all(|term| self.moves_away(term)),
            Expr::IsNull(inner) => self.drift(inner).is_some(),
            Expr::Not(inner) if let Expr::IsNull(inner) = &**inner => self.drift(inner).is_some(),
            Expr::Compare(low, Comparison::Lt | Comparison::Le, high)
            | Expr::Compare(high, Comparison::Gt | Comparison::Ge, low) => {
                self.drift(low).is_some_and(Ordering::is_le) && self.drift(high).is_some_and(Ordering::is_ge)
            }
            _ => false,
        }
    }

    /// How the new value of `expr` compares with its old one, if that is the same for every row.
    fn drift(&self, expr: &Expr) -> Option<Ordering> {
        if !expr.columns().into_iter().any(|column| self.touches(column)) {
            return Some(Ordering::Equal);
        }
        let Expr::Column(column) = expr else { return None };
        let FieldOp::Inc { by: Expr::Const(by), subtract } = self.field(column)? else { return None };
        let sign = match by {
            Value::Int(_) | Value::BigInt(_) => by.cmp(&Value::Int(0)),
            Value::Numeric(digits) if digits.ends_with(|last: char| last.is_ascii_digit()) => {
                by.cmp(&Value::Numeric("0".into()))
            }
            _ => return None,
        };
        Some(if *subtract { sign.reverse() } else { sign })
    }
}
