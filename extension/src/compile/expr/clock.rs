//! Recognises the clock, and the comparisons with it for which we can tell when the answer changes.

use pgrx::pg_sys::{self, SQLValueFunctionOp};
use shiprel::access::{Deadline, NOW};
use shiprel::expr::Clock;
use shiprel::value::Type;
use shiprel::{Expr, Value};

use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::catalog::types::operator_name;
use crate::compile::ast::analyzer::{constant, type_of};
use crate::compile::ast::{Coalesce, Node, NodeKind, OpExpr, Query, Relabel, Var};
use crate::pg::oid::is_builtin;
use crate::pg::problem::Problem;
use crate::pg::select::select;

/// For any use of the clock but those that are recognised here.
pub fn unfollowed() -> Problem {
    Problem::unsupported("it reads the clock otherwise than to compare it with a column").hint(
        "Compare a timestamptz column of a table with now(), or with now() plus or minus a constant interval, \
         or a date column with current_date.",
    )
}

/// The clock that this expression is, if it is one.
pub fn clock_of(catalog: &Catalog, node: &Node) -> Option<Clock> {
    match node.kind() {
        NodeKind::SqlValueFunction(call) => match call.operation() {
            SQLValueFunctionOp::SVFOP_CURRENT_TIMESTAMP => Some(NOW),
            SQLValueFunctionOp::SVFOP_CURRENT_DATE => Some(Clock::Date { days: 0 }),
            _ => None,
        },
        NodeKind::SubLink(_) => clock_of(catalog, node.bare_subquery()?),
        NodeKind::FuncExpr(call) if is_builtin(call.function()) => {
            match (catalog.function(call.function()).name.as_str(), &call.arguments()[..]) {
                ("now" | "transaction_timestamp", []) => Some(NOW),
                ("date", [time]) => (clock_of(catalog, time)? == NOW).then_some(Clock::Date { days: 0 }),
                _ => None,
            }
        }
        NodeKind::OpExpr(call) => {
            let (clock, amount, is_first) = beside_clock(catalog, call)?;
            let sign = match operator_name(call.operator()).as_str() {
                "+" => 1,
                "-" if is_first => -1,
                _ => return None,
            };
            shifted(clock, amount, sign)
        }
        _ => None,
    }
}

/// The operands of a comparison that has the clock on one side, and a value of the clock's own type on the other.
pub fn compared<'a>(catalog: &Catalog, test: &'a OpExpr) -> Option<(&'a Node, Clock)> {
    let (clock, mut operand, _) = beside_clock(catalog, test)?;
    let own_type = if matches!(clock, Clock::Date { .. }) { Type::Date } else { Type::TimestampTz };
    let is_comparison = ["<", "<=", "=", "<>", ">=", ">"].contains(&operator_name(test.operator()).as_str());
    (is_comparison && catalog.type_of(type_of(operand), -1) == own_type).then_some(())?;
    while let Some(cast) = operand.get::<Relabel>() {
        operand = cast.operand();
    }
    Some((operand, clock))
}

/// For the date, and for a comparison of the clock with a constant.
pub fn fixed_deadline(catalog: &Catalog, node: &Node) -> Option<Deadline> {
    if let Some(clock @ Clock::Date { .. }) = clock_of(catalog, node) {
        return Some(Deadline { operand: Expr::Const(Value::Null), clock });
    }
    let (operand, clock) = compared(catalog, node.get()?)?;
    Some(Deadline { operand: Expr::Const(constant(operand)?.value), clock })
}

/// A comparison of a table's column with the clock.
pub struct Timed<'a> {
    pub node: &'a Node,
    /// Its other side.
    pub operand: &'a Node,
    pub deadline: Deadline,
}

/// Those anywhere in a query or a condition, for the table at one place of its range table.
pub fn comparisons<'a>(catalog: &Catalog, root: &'a Node, table: &Table, place: i64) -> Vec<Timed<'a>> {
    let mut all = Vec::new();
    let mut pending = vec![(root, -i64::from(root.is::<Query>()))];
    while let Some((node, levels)) = pending.pop() {
        pending.extend(node.children().into_iter().map(|child| (child, levels + i64::from(node.is::<Query>()))));
        let Some((operand, clock)) = node.get().and_then(|test| compared(catalog, test)) else { continue };
        let leaf = |value: &Node| match value.get::<Var>() {
            Some(var) if (var.place(), var.levels_up()) == (place, levels) => {
                Some(Expr::Column(table.column(var.number()).ok()?.name.clone()))
            }
            _ => Some(Expr::Const(constant(value)?.value)),
        };
        // `COALESCE(ends_at, 'infinity')` is one of its arguments.
        let values = operand.get::<Coalesce>().map_or_else(|| vec![operand], Coalesce::arguments);
        let leaves = values.into_iter().map(leaf).collect::<Option<Vec<_>>>().unwrap_or_default();
        if leaves.iter().any(|leaf| matches!(leaf, Expr::Column(_))) {
            all.extend(leaves.into_iter().map(|leaf| Timed {
                node,
                operand,
                deadline: Deadline { operand: leaf, clock },
            }));
        }
    }
    all
}

/// A copy of the tree that these were found in, with the clock taken out of them. It is for walking, not for running.
pub fn without(root: &Node, timed: &[Timed]) -> Node {
    root.replacing(&|node| Some(timed.iter().find(|found| std::ptr::eq(found.node, node))?.operand.clone()))
}

/// The clock on one side of a built-in operator, the other side, and whether the clock comes first.
fn beside_clock<'a>(catalog: &Catalog, call: &'a OpExpr) -> Option<(Clock, &'a Node, bool)> {
    let [left, right] = call.arguments()[..] else { return None };
    is_builtin(call.operator()).then_some(())?;
    match clock_of(catalog, left) {
        Some(clock) => Some((clock, right, true)),
        None => Some((clock_of(catalog, right)?, left, false)),
    }
}

fn shifted(clock: Clock, amount: &Node, sign: i32) -> Option<Clock> {
    let value = constant(amount)?;
    match (clock, type_of(amount), value.value) {
        (Clock::Date { days }, pg_sys::INT4OID, Value::Int(more)) => {
            Some(Clock::Date { days: days.checked_add(more.checked_mul(sign)?)? })
        }
        (NOW, pg_sys::INTERVALOID, _) => {
            let mut parts: Vec<(i32, i32, i64)> = select!(
                "SELECT json_build_array(
                   (extract(year FROM span) * 12 + extract(month FROM span))::int, extract(day FROM span)::int,
                   ((extract(hour FROM span) * 60 + extract(minute FROM span)) * 60000000
                     + extract(microseconds FROM span))::bigint)
                 FROM (SELECT CASE $2 WHEN 1 THEN $1::interval ELSE -$1::interval END) signed (span) WHERE isfinite(span)",
                value.text?.as_str(),
                sign
            );
            parts.pop().map(|(months, days, micros)| Clock::Instant { months, days, micros })
        }
        _ => None,
    }
}
