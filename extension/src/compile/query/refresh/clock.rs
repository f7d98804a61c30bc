//! The uses of the clock for which Postgres can tell when the answer next changes.
//!
//! A query that has one also runs again at each full hour. That covers the date, and the jumps of a time zone or of
//! `now() - interval '1 month'`.

use pgrx::pg_sys::{self, Oid, SQLValueFunctionOp};
use shiprel::Value;

use super::columns::{Origin, origin};
use super::level::{Known, Level, filters, translated};
use crate::catalog::Catalog;
use crate::catalog::types::operator_name;
use crate::compile::ast::analyzer::{constant, expression_sql, type_of};
use crate::compile::ast::{CaseValue, Node, NodeKind, OpExpr, RelationEntry, SubLink, Var};
use crate::pg::oid::is_builtin;

/// Selects the seconds until the next full hour.
pub const NEXT_HOUR: &str = "SELECT extract(epoch FROM date_trunc('hour', now()) + interval '1 hour' - now())::float8";

const INSTANTS: [&str; 4] = ["clock_timestamp", "now", "statement_timestamp", "transaction_timestamp"];

/// A comparison of the clock with the rows of one table, or with none.
#[derive(Clone, PartialEq)]
pub struct Deadline {
    /// Takes the query's arguments, and selects the seconds until it next flips for some row.
    pub sql: String,
    /// The role that reads the table, unless that is the caller.
    pub reader: Option<Oid>,
}

/// Whether the node itself reads the clock.
pub fn is_clock(catalog: &Catalog, node: &Node) -> bool {
    match node.kind() {
        NodeKind::SqlValueFunction(call) => call.operation() < SQLValueFunctionOp::SVFOP_CURRENT_ROLE,
        _ => builtin_call(catalog, node).is_some_and(|(name, arguments)| {
            INSTANTS.contains(&&*name) || name == "timeofday" || (name == "age" && arguments.len() == 1)
        }),
    }
}

/// Whether it is the date or the hour that it is now.
pub fn is_hourly(catalog: &Catalog, node: &Node) -> bool {
    let is_coarse = |unit: &Node| {
        let units = ["hour", "day", "week", "month", "quarter", "year"];
        matches!(constant(unit).map(|unit| unit.value), Some(Value::Text(unit)) if units.contains(&&*unit.to_lowercase()))
    };
    match (node.kind(), builtin_call(catalog, node).as_ref().map(|(name, arguments)| (&**name, &arguments[..]))) {
        (NodeKind::SqlValueFunction(call), _) => call.operation() == SQLValueFunctionOp::SVFOP_CURRENT_DATE,
        (_, Some(("date", [instant]))) => is_instant(catalog, instant),
        (_, Some(("date_trunc", [unit, instant]))) => is_coarse(unit) && is_instant(catalog, instant),
        _ => false,
    }
}

/// For `<`, `<=`, `>` or `>=` between two values, of which one moves with the clock at its speed and the other stays.
pub fn deadline(catalog: &Catalog, level: &Level, node: &Node, reader: Option<Oid>, known: Known) -> Option<Deadline> {
    let test = node.get::<OpExpr>().filter(|test| is_builtin(test.operator()))?;
    let [left, right] = test.arguments()[..] else { return None };
    let parts = node.descendants();
    let is_simple = |part: &&Node| match part.get::<SubLink>() {
        Some(_) => part.bare_subquery().is_some(),
        None => part.called_function().is_none_or(|oid| is_builtin(oid) && part.called_plain_function().is_some()),
    };
    let is_followed = parts.iter().filter(|part| is_clock(catalog, part)).count() == 1
        && parts.iter().all(is_simple)
        && !parts.iter().any(|part| part.is::<CaseValue>())
        && (known.arguments || !node.has_parameters())
        && ["<", "<=", ">", ">="].contains(&&*operator_name(test.operator()));
    let (rising, other) = match is_followed.then(|| (direction(catalog, left), direction(catalog, right)))? {
        (Some(true), _) | (_, Some(false)) => (left, right),
        (Some(false), _) | (_, Some(true)) => (right, left),
        (None, None) => return None,
    };

    let vars: Vec<_> = parts.iter().filter_map(|part| part.get::<Var>()).collect();
    let is_one_entry = vars.iter().all(|var| (var.place(), var.levels_up()) == (vars[0].place(), vars[0].levels_up()));
    let (mut conditions, mut rows) = (Vec::new(), None);
    if let Some(var) = vars.first() {
        let (home, found) = (level.above(var.levels_up())?, origin(catalog, level, var)?);
        let entry = home.query.entry(var.place()).get::<RelationEntry>();
        let is_direct = entry.is_some_and(|entry| entry.relation() == found.table.oid.0);
        // Two columns of a subquery may come from two rows.
        (is_one_entry && vars.iter().all(|other| other.number() > 0 && (is_direct || other.number() == var.number())))
            .then_some(())?;
        let own = filters(home.query).into_iter().filter(|(term, places)| {
            is_direct && places.contains(&var.place()) && translated(catalog, term, var.place(), known).is_some()
        });
        conditions.extend(own.map(|(term, _)| expression_sql(&term.at_place(1), found.table.oid.0)));
        rows = Some((found, is_direct));
    }

    let sql = |side: &Node| {
        let (side, table) = match &rows {
            Some((Origin { table, number, .. }, false)) => (side.at_column(*number).at_place(1), table.oid.0),
            Some((Origin { table, .. }, true)) => (side.at_place(1), table.oid.0),
            None => (side.clone(), pg_sys::RelationRelationId),
        };
        expression_sql(&side, table)
    };
    let cast = if type_of(left) == type_of(right) { "" } else { "::timestamptz" };
    let (ours, theirs) = (sql(rising), sql(other));
    let seconds = |value: &str| format!("extract(epoch FROM ({value}){cast})");
    // An index can find the least value of a column.
    let wait = if rising.contains::<Var>() {
        format!("min({} - {})", seconds(&theirs), seconds(&ours))
    } else {
        format!("{} - {}", seconds(&format!("min({theirs})")), seconds(&ours))
    };
    // To subtract an infinite time is an error, and the query itself may leave such a row out.
    let is_time = |var: &&&Var| [pg_sys::TIMESTAMPTZOID, pg_sys::TIMESTAMPOID].contains(&var.type_oid());
    let times = vars.iter().filter(|_| !left.is::<Var>() && !right.is::<Var>()).filter(is_time);
    let finite: Vec<_> = times.map(|var| format!("isfinite({})", sql(var))).collect();
    let is_ahead = format!("({theirs}) >= ({ours})");
    conditions.push(match &finite[..] {
        [] => is_ahead,
        _ => format!("CASE WHEN {} THEN {is_ahead} END", finite.join(" AND ")),
    });
    let from = rows.as_ref().map(|(found, _)| format!("FROM {} ship_row", found.table.sql)).unwrap_or_default();
    Some(Deadline {
        sql: format!("SELECT ({wait})::float8 {from} WHERE ({})", conditions.join(") AND (")),
        reader: rows.and_then(|(found, _)| found.reader).or(reader),
    })
}

/// Whether a value that is the clock, give or take something else, rises with it or falls.
fn direction(catalog: &Catalog, node: &Node) -> Option<bool> {
    let is_timed =
        |node: &Node| [pg_sys::TIMESTAMPTZOID, pg_sys::TIMESTAMPOID, pg_sys::INTERVALOID].contains(&type_of(node));
    if is_instant(catalog, node) {
        return Some(true);
    }
    match (node.kind(), builtin_call(catalog, node)) {
        _ if !is_timed(node) => None,
        (NodeKind::OpExpr(call), _) => match (&*operator_name(call.operator()), &call.arguments()[..]) {
            ("+", [left, right]) => direction(catalog, left).or_else(|| direction(catalog, right)),
            ("-", [left, right]) => direction(catalog, left).or_else(|| direction(catalog, right).map(|rises| !rises)),
            _ => None,
        },
        (_, Some((name, arguments))) if ["timestamp", "timestamptz", "timezone"].contains(&&*name) => {
            direction(catalog, arguments.last()?)
        }
        _ => None,
    }
}

fn is_instant(catalog: &Catalog, node: &Node) -> bool {
    use SQLValueFunctionOp::{SVFOP_CURRENT_TIMESTAMP, SVFOP_LOCALTIMESTAMP};
    match node.kind() {
        NodeKind::SqlValueFunction(call) => [SVFOP_CURRENT_TIMESTAMP, SVFOP_LOCALTIMESTAMP].contains(&call.operation()),
        _ if let Some(value) = node.bare_subquery() => is_instant(catalog, value),
        _ => builtin_call(catalog, node).is_some_and(|(name, _)| INSTANTS.contains(&&*name)),
    }
}

fn builtin_call<'a>(catalog: &Catalog, node: &'a Node) -> Option<(String, Vec<&'a Node>)> {
    let NodeKind::FuncExpr(call) = node.kind() else { return None };
    is_builtin(call.function()).then(|| (catalog.function(call.function()).name.clone(), call.arguments()))
}
