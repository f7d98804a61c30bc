//! The statement that gives a query's result, with just the columns that travel.
//!
//! Where it can, it holds the function's body and not a call. Postgres then plans it for the arguments, returns its
//! first rows before it has read the last, and asks for no privilege on a column that does not sync.

use std::rc::Rc;

use pgrx::pg_sys::Oid;
use shiprel::Value;

use super::sources::check_read_only;
use crate::catalog::Catalog;
use crate::catalog::function::Function;
use crate::catalog::table::Table;
use crate::compile::ast::analyzer::{query_sql, type_of};
use crate::compile::ast::{Node, Query, RelationEntry, Var};
use crate::compile::function::call::Callable;
use crate::pg::oid::Id;
use crate::pg::problem::Outcome;
use crate::pg::select::select;

pub struct Layout {
    /// Present if the function returns a synced table's rows.
    pub table: Option<Rc<Table>>,
    /// Whether the function returns a table's rows, or a composite type.
    is_composite: bool,
    /// Every column that the function returns.
    columns: Vec<Column>,
    /// The positions of those that travel, in order.
    sent: Vec<usize>,
}

#[derive(serde::Deserialize)]
struct Column {
    name: String,
    sql: String,
    /// With its modifier.
    type_sql: String,
}

impl Layout {
    pub fn of(catalog: &Catalog, function: &Function) -> Self {
        let mut found: Vec<(Option<Id>, Vec<Column>)> = select!(
            concat!(
                "SELECT json_build_array(found->'relation', ARRAY(
                   SELECT json_build_object('name', part->>0, 'sql', quote_ident(part->>0),
                     'type_sql', format_type((part->>1)::oid, (part->>2)::int))
                   FROM json_array_elements(CASE json_array_length(found->'columns')
                     WHEN 0 THEN json_build_array(json_build_array('value', $2, -1)) ELSE found->'columns' END) part))
                 FROM (",
                include_str!("../../function/call.sql"),
                ") result (found)"
            ),
            function.oid.0,
            function.result.0
        );
        let (relation, columns) = found.remove(0);
        let table = relation.map(|relation| catalog.table(relation.0)).filter(|table| table.synced.is_some());
        let position = |name: &String| columns.iter().position(|column| column.name == *name);
        let synced = table.as_ref().map(|table| table.synced.iter().flatten().filter_map(position).collect());
        Self {
            sent: synced.unwrap_or_else(|| (0..columns.len()).collect()),
            is_composite: relation.is_some(),
            table,
            columns,
        }
    }

    /// The names of the columns that travel.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sent.iter().map(|at| self.columns[*at].name.as_str())
    }

    pub fn calling(&self, callable: &Callable) -> String {
        if self.table.is_none() {
            return callable.sql.clone();
        }
        let names: Vec<_> = self.sent.iter().map(|at| self.columns[*at].sql.as_str()).collect();
        format!("SELECT {} FROM ({}) ship_result", names.join(", "), callable.sql)
    }

    /// Nothing, if the body's columns become the function's in a way that is not followed here.
    pub fn inlining(&self, catalog: &Catalog, body: &Query, result: Oid, is_scalar: bool) -> Option<String> {
        let targets = body.targets();
        let is_row = self.is_row(body, result, is_scalar);
        let (mut body, mut count) = (body.clone(), targets.len());
        let values: Vec<_> = if let Some((var, numbers)) = self.stored_row(catalog, &body, is_row) {
            (body, count) = (body.returning_columns(&var, &numbers), numbers.len());
            (0..count).map(|at| format!("c{at}")).collect()
        } else if is_row {
            self.sent.iter().map(|at| format!("(c0).{}", self.columns[*at].sql)).collect()
        } else {
            let is_record = !is_scalar && targets.iter().any(|target| type_of(target) == pgrx::pg_sys::RECORDOID);
            (count == self.columns.len() && !is_record)
                .then(|| self.sent.iter().map(|at| format!("c{at}")).collect())?
        };
        let cast = |(value, at): (&String, &usize)| format!("CAST({value} AS {})", self.columns[*at].type_sql);
        let values: Vec<_> = values.iter().zip(&self.sent).map(cast).collect();
        let names: Vec<_> = (0..count).map(|at| format!("c{at}")).collect();
        Some(format!("SELECT {} FROM ({}) ship_result ({})", values.join(", "), query_sql(&body), names.join(", ")))
    }

    pub fn has_stored_rows(&self, catalog: &Catalog, body: &Query, result: Oid, is_scalar: bool) -> bool {
        self.stored_row(catalog, body, self.is_row(body, result, is_scalar)).is_some()
    }

    /// The lone column of `RETURNS TABLE` also has the function's type.
    fn is_row(&self, body: &Query, result: Oid, is_scalar: bool) -> bool {
        !is_scalar && self.is_composite && matches!(body.targets()[..], [only] if type_of(only) == result)
    }

    /// For `SELECT t` or `SELECT t.*` of the synced table: a variable of that row, and the columns that sync.
    fn stored_row(&self, catalog: &Catalog, body: &Query, is_row: bool) -> Option<(Var, Vec<i64>)> {
        let table = self.table.as_ref().filter(|_| body.distinct().is_empty() || body.has_distinct_on())?;
        let vars: Vec<_> = body.targets().into_iter().map(Node::get::<Var>).collect::<Option<_>>()?;
        let first = *vars.first()?;
        let entry = body.entry(first.place()).get::<RelationEntry>()?;
        // `BEGIN ATOMIC` expands `*` once, so columns that were added since are missing from the end.
        let is_star = vars.len() <= table.columns.len()
            && vars
                .iter()
                .zip(&table.columns)
                .all(|(var, it)| (var.place(), var.number()) == (first.place(), it.number));
        let is_whole = if is_row { first.number() == 0 } else { is_star };
        let is_grouped = !body.group_by().is_empty();
        // Postgres lets a group show a table's other columns only if it has the table's key.
        let has_key = table.key.iter().all(|name| {
            let is_key = |var: &Var| (var.place(), var.number()) == (first.place(), table.named(name).number);
            body.group_by().into_iter().any(|term| body.sorted_value(term).get().is_some_and(is_key))
        });
        let is_same = catalog.table(entry.relation()).oid == table.oid;
        (is_whole && is_same && (has_key || !is_grouped) && body.grouping_sets().is_empty())
            .then(|| (first.clone(), self.names().map(|name| table.named(name).number).collect()))
    }
}

/// The function's one `SELECT`, if it has no other statement.
pub fn only_select(function: &Function, search_path: &str) -> Outcome<Option<Query>> {
    if function.language != "sql" {
        return Ok(None);
    }
    let mut statements = function.body(function.owner.0, search_path)?;
    let nodes = statements.iter().flat_map(|statement| statement.descendants());
    nodes.filter_map(Node::get).try_for_each(check_read_only)?;
    Ok(statements.pop().filter(|_| statements.is_empty()))
}

/// Whether to run its body is the same as to call it.
pub fn is_inlinable(function: &Function, callable: &Callable) -> bool {
    let skips_body = function.is_strict && callable.params.iter().any(|param| param.default == Some(Value::Null));
    !function.is_definer && !function.changes_settings() && !skips_body
}

/// The parameter that is the query's `LIMIT`, if nothing else reads it.
pub fn limit_parameter(body: &Query) -> Option<usize> {
    let limit = body.limit()?;
    let position = limit.cast_operand().unwrap_or(limit).parameter()?;
    let uses = body.descendants().into_iter().filter(|node| node.parameter() == Some(position));
    (uses.count() == 1).then_some(position)
}
