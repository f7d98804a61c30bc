//! An SQL function as a live query: one table, a predicate and an order.

use std::rc::Rc;

use pgrx::pg_sys::{CmdType, Oid};
use shiprel::expr::Comparison;
use shiprel::manifest::{Query, Room, SortTerm};
use shiprel::{Expr, Value};

use super::analyzer::{collation_of, constant, expression_sql, type_of};
use super::catalog::{Attribute, Catalog, Table};
use super::problem::{Outcome, unsupported};
use super::scalar::Scalars;
use super::select::{holds, select};
use super::signature::{Declaration, Signature};
use super::tree::{Field, Node};
use super::{include, room};
use crate::plan::Parameter;

const FORM: &str = "Write it as SELECT t FROM some_table t WHERE ... ORDER BY ..., with RETURNS SETOF some_table.";
const OTHERWISE: &str = "Declare it with ship.query to run it once, on request.";

pub struct Live {
    pub query: Query,
    pub parameters: Vec<Parameter>,
    pub own: Source,
    /// One for each of the query's includes.
    pub included: Vec<Source>,
    /// Present if it was declared with `ship.presence`.
    pub room: Option<Room>,
}

/// Some rows of one table.
#[derive(Clone)]
pub struct Source {
    pub table: Rc<Table>,
    pub predicate: Expr,
    /// The predicate's terms, as SQL over `ship_row`.
    pub conditions: Vec<String>,
}

impl Source {
    /// Trashed rows are left out, unless the predicate speaks of the trash.
    pub fn new(table: Rc<Table>, mut predicate: Expr, mut conditions: Vec<String>) -> Self {
        if let Some(trash) = table.soft_delete.as_deref().filter(|trash| !predicate.columns().contains(trash)) {
            let is_kept = Expr::IsNull(Expr::Column(trash.to_owned()).into());
            predicate = if predicate == Expr::TRUE { is_kept } else { Expr::And(vec![is_kept, predicate]) };
            conditions.push(format!("ship_row.{} IS NULL", table.named(trash).sql));
        }
        Self { table, predicate, conditions }
    }

    pub fn select(&self, columns: &[&Attribute]) -> String {
        let columns: Vec<_> = columns.iter().map(|column| format!("ship_row.{}", column.sql)).collect();
        let conditions: String = self.conditions.iter().map(|condition| format!(" AND ({condition})")).collect();
        format!("SELECT {} FROM {} ship_row WHERE true{conditions}", columns.join(", "), self.table.sql)
    }
}

impl Live {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        Self::compile(catalog, declaration)
            .map_err(|problem| problem.hint(OTHERWISE))
            .map_err(|problem| problem.within(format!("function \"{}\" cannot be a live query", declaration.name)))
    }

    pub fn tables(&self) -> Vec<Oid> {
        self.included.iter().chain([&self.own]).map(|source| source.table.oid.0).collect()
    }

    fn compile(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let Signature { function, params, parameters, statements } = Signature::of(catalog, declaration)?;
        let select = match &statements[..] {
            [select] if select.is("commandType", CmdType::CMD_SELECT) => select.clone(),
            _ => unsupported!("its body is not one SELECT"; format!("{FORM} {OTHERWISE}")),
        };
        // A function that returns one row takes the first anyway.
        let limit = select.get("limitCount").and_then(constant).map(|limit| limit.value);
        let is_one = !function.returns_set;
        let select =
            &if is_one && limit == Some(Value::BigInt(1)) { select.with("limitCount", Field::Absent) } else { select };
        let others = [("distinctClause", "DISTINCT"), ("rowMarks", "a locking clause")];
        let other = others.into_iter().find(|(field, _)| select.has(field)).map(|(_, name)| name);
        if let Some(clause) = select.reshaping_clause().or(other) {
            unsupported!("it uses {clause}"; format!("Select the rows, and fold or cut them on the client. {OTHERWISE}"));
        }
        let (entry, table) = match select.list("rtable")[..] {
            [entry] if let Some(relation) = entry.relation() => (entry, catalog.table(relation)),
            _ => {
                unsupported!("it reads a join, a subquery or no table at all"; format!("Select from one table, and add the others with include. {OTHERWISE}"))
            }
        };
        table.synced_columns()?;
        if entry.has("tablesample") || (table.kind == 'p' && !entry.has("inh")) {
            unsupported!("it uses TABLESAMPLE or ONLY");
        }
        let is_row =
            holds(select!("SELECT to_json(reltype = $2) FROM pg_class WHERE oid = $1", table.oid.0, function.result.0));
        if !is_row || !selects_rows(select, &table) {
            unsupported!("it does not return whole rows of table \"{}\"", table.name; format!("{FORM} {OTHERWISE}"));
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
        let conditions = select.conditions().into_iter().map(|term| expression_sql(term, table.oid.0)).collect();
        let own = Source::new(table.clone(), predicate, conditions);
        let (includes, included) =
            include::resolve(catalog, &table, &declaration.option::<Vec<_>>("include").unwrap_or_default())?;
        let (name, predicate) = (declaration.name.clone(), own.predicate.clone());
        let query = Query { name, params, table: table.table_name(), predicate, order, is_one, includes };
        Ok(Self { query, parameters, own, included, room: room::of(catalog, declaration, is_one)? })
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
