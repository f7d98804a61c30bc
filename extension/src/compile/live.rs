//! An SQL function as a live query: one table, a predicate and an order.

use std::rc::Rc;

use pgrx::pg_sys::CmdType;
use shiprel::Expr;
use shiprel::expr::Comparison;
use shiprel::manifest::{Query, SortTerm};

use super::analyzer::{collation_of, expression_sql, type_of};
use super::catalog::{Catalog, Table};
use super::problem::{Outcome, unsupported};
use super::scalar::Scalars;
use super::select::{holds, select};
use super::signature::{Declaration, Signature};
use super::tree::Node;
use crate::plan::Parameter;

const FORM: &str = "Write it as SELECT t FROM some_table t WHERE ... ORDER BY ..., with RETURNS SETOF some_table.";

pub struct Live {
    pub query: Query,
    pub table: Rc<Table>,
    pub parameters: Vec<Parameter>,
    conditions: Vec<Node>,
}

impl Live {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        Self::compile(catalog, declaration)
            .map_err(|problem| problem.within(format!("function \"{}\" cannot be a live query", declaration.name)))
    }

    /// Selects the synced columns of the rows that match, and that meet `also`.
    pub fn sql(&self, also: Vec<String>) -> Outcome<String> {
        let columns: Vec<_> = self.table.synced_columns()?.iter().map(|column| column.sql.as_str()).collect();
        let own = self.conditions.iter().map(|condition| expression_sql(condition, self.table.oid.0));
        let conditions: String = own.chain(also).map(|condition| format!(" AND ({condition})")).collect();
        Ok(format!("SELECT {} FROM {} ship_row WHERE true{conditions}", columns.join(", "), self.table.sql))
    }

    fn compile(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let Signature { function, params, parameters, statements } = Signature::of(catalog, declaration)?;
        let select = match &statements[..] {
            [select] if select.is("commandType", CmdType::CMD_SELECT) => select,
            _ => unsupported!("its body is not one SELECT"; FORM),
        };
        let others = [("distinctClause", "DISTINCT"), ("rowMarks", "a locking clause")];
        let other = others.into_iter().find(|(field, _)| select.has(field)).map(|(_, name)| name);
        if let Some(clause) = select.reshaping_clause().or(other) {
            unsupported!("it uses {clause}"; "Select the rows, and fold or cut them on the client.");
        }
        let (entry, table) = match select.list("rtable")[..] {
            [entry] if let Some(relation) = entry.relation() => (entry, catalog.table(relation)),
            _ => unsupported!("it reads a join, a subquery or no table at all"; "Declare one live query per table."),
        };
        table.synced_columns()?;
        if entry.has("tablesample") || (table.kind == 'p' && !entry.has("inh")) {
            unsupported!("it uses TABLESAMPLE or ONLY");
        }
        let is_row =
            holds(select!("SELECT to_json(reltype = $2) FROM pg_class WHERE oid = $1", table.oid.0, function.result.0));
        if !function.returns_set || !is_row || !selects_rows(select, &table) {
            unsupported!("it does not return a set of whole rows of table \"{}\"", table.name; FORM);
        }

        let scalars = Scalars::over(catalog, &table, 1);
        let predicate = select.child("jointree").get("quals").map_or(Ok(Expr::TRUE), |all| scalars.translate(all))?;
        if predicate.contains(|part| *part == Expr::Now) {
            unsupported!("it reads the clock, so its rows would change with no write"; "Pass the time as a parameter.");
        }
        let order = select.list("sortClause").into_iter().map(|term| sort_term(scalars, select, term));
        let order = order.collect::<Outcome<Vec<_>>>()?;
        let mut read = predicate.columns().into_iter().chain(order.iter().map(|term| term.column.as_str()));
        if let Some(column) = read.find(|column| !table.syncs(column)) {
            unsupported!("it reads column \"{column}\", which does not sync";
                format!("Run ship.sync for {} again, with that column.", table.sql));
        }
        let query = Query { name: declaration.name.clone(), params, table: table.table_name(), predicate, order };
        Ok(Self { query, parameters, conditions: select.conditions().into_iter().cloned().collect(), table })
    }
}

/// `BEGIN ATOMIC` expands `*` once, so columns that were added since are missing from the end.
fn selects_rows(select: &Node, table: &Table) -> bool {
    let number = |target: &&Node| (target.tag() == "VAR").then(|| target.int("varattno"));
    let numbers = select.targets().iter().map(number).collect::<Option<Vec<_>>>().unwrap_or_default();
    let all: Vec<_> = table.columns.iter().map(|column| column.number).collect();
    numbers == [0] || (!numbers.is_empty() && all.starts_with(&numbers))
}

fn sort_term(scalars: Scalars, select: &Node, term: &Node) -> Outcome<SortTerm> {
    let mut entries = select.list("targetList").into_iter();
    let entry = entries.find(|entry| entry.int("ressortgroupref") == term.int("tleSortGroupRef"));
    let value = entry.expect("a sort clause names a target").child("expr");
    let types = [type_of(value); 2];
    let column = match scalars.translate(value) {
        // An enum's text sorts otherwise than the enum.
        Ok(Expr::Column(column)) if !value.contains("COERCEVIAIO") => column,
        _ => unsupported!("its ORDER BY has a term that is not a column"; "Order by columns, or sort on the client."),
    };
    let how = scalars.catalog.comparison(term.oid("sortop"), types, collation_of(value));
    let how = how.map_err(|problem| problem.within(format!("the client cannot order by column \"{column}\"")))?;
    Ok(SortTerm { column, descending: how == Comparison::Gt, nulls_first: term.has("nulls_first") })
}
