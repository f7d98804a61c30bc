//! Comparisons with the clock, whose answers change with no write.

use crate::Expr;
use crate::expr::Clock;

/// Something that is compared with the clock. The answer can change only as the clock passes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Deadline {
    /// A `Column`, a `Param` or a `Const`. The date changes at midnight whatever it is compared with, so a clock that
    /// gives the date needs none, and may have null here.
    pub operand: Expr,
    pub clock: Clock,
}

impl Deadline {
    /// Those of a predicate or a rule.
    pub fn all_in(expr: &Expr) -> Vec<Self> {
        let mut all = Vec::new();
        expr.visit(&mut |part| {
            let Expr::Compare(left, _, right) = part else { return };
            for (operand, other) in [(left, right), (right, left)] {
                all.extend(clock_in(other).map(|clock| Self { operand: Expr::clone(operand), clock }));
            }
        });
        all
    }

    pub fn column(&self) -> Option<&str> {
        if let Expr::Column(name) = &self.operand { Some(name) } else { None }
    }
}

/// Bare `now()`.
pub const NOW: Clock = Clock::Instant { months: 0, days: 0, micros: 0 };

/// The clock that this expression is, if it is one.
pub fn clock_in(expr: &Expr) -> Option<Clock> {
    match expr {
        Expr::Now => Some(NOW),
        Expr::Clock(clock) => Some(*clock),
        _ => None,
    }
}

/// A condition on the row alone that is true wherever `expr` is, at any time and whatever rows are related to it. It
/// names all the sets that `expr` does.
pub fn timeless(expr: &Expr) -> Expr {
    fn replaced(expr: &Expr, by: bool) -> Expr {
        match expr {
            Expr::And(_) | Expr::Or(_) => expr.map_children(|term| replaced(term, by)),
            Expr::Not(_) => expr.map_children(|term| replaced(term, !by)),
            _ if matches!(expr, Expr::Related(_)) || expr.reads_clock() => Expr::Const(crate::Value::Bool(by)),
            _ => expr.clone(),
        }
    }
    replaced(expr, true)
}
