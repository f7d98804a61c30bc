//! An SQL function as a live query: one table, a predicate and an order.

use pgrx::pg_sys::{CmdType, Oid};
use shiprel::Expr;
use shiprel::expr::Comparison;
use shiprel::manifest::{self, Room, SortTerm};

use super::{include, room};
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::Table;
use crate::compile::access::source::Source;
use crate::compile::ast::analyzer::{collation_of, expression_sql, type_of};
use crate::compile::ast::{CastViaText, Node, Query, RelationEntry, SortClause, Var};
use crate::compile::expr::scalar::Scalars;
use crate::compile::function::parameter::Parameter;
use crate::compile::function::signature::Signature;
use crate::pg::problem::{Outcome, unsupported};
use crate::pg::select::{holds, select};

const FORM: &str = "Write it as SELECT t FROM some_table t WHERE ... ORDER BY ..., with RETURNS SETOF some_table.";
const OTHERWISE: &str = "Declare it with ship.query to run it once, on request.";

pub struct Live {
    pub query: manifest::Query,
    pub parameters: Vec<Parameter>,
    pub own: Source,
    /// One for each of the query's includes.
    pub included: Vec<Source>,
    /// Present if it was declared with `ship.presence`.
    pub room: Option<Room>,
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
            [select] if select.command() == CmdType::CMD_SELECT => select.clone(),
            _ => unsupported!("its body is not one SELECT"; format!("{FORM} {OTHERWISE}")),
        };
        // A function that returns one row takes the first anyway.
        let is_one = !function.returns_set;
        let select = &if is_one { select.without_limit_one() } else { select };
        let distinct = (!select.distinct().is_empty()).then_some("DISTINCT");
        let locking = (!select.row_locks().is_empty()).then_some("a locking clause");
        if let Some(clause) = select.reshaping_clause().or(distinct).or(locking) {
            unsupported!("it uses {clause}"; format!("Select the rows, and fold or cut them on the client. {OTHERWISE}"));
        }
        let (entry, table) = match select.range_table()[..] {
            [entry] if let Some(entry) = entry.get::<RelationEntry>() => (entry, catalog.table(entry.relation())),
            _ => {
                unsupported!("it reads a join, a subquery or no table at all"; format!("Select from one table, and add the others with include. {OTHERWISE}"))
            }
        };
        table.synced_columns()?;
        if entry.sample().is_some() || (table.kind == 'p' && !entry.has_descendants()) {
            unsupported!("it uses TABLESAMPLE or ONLY");
        }
        let is_row =
            holds(select!("SELECT to_json(reltype = $2) FROM pg_class WHERE oid = $1", table.oid.0, function.result.0));
        if !is_row || !selects_rows(select, &table) {
            unsupported!("it does not return whole rows of table \"{}\"", table.name; format!("{FORM} {OTHERWISE}"));
        }

        let scalars = Scalars::over(catalog, &table, 1);
        let predicate = select.join_tree().condition().map_or(Ok(Expr::TRUE), |all| scalars.translate(all))?;
        if predicate.contains(|part| *part == Expr::Now) {
            unsupported!("it reads the clock, so its rows would change with no write"; "Pass the time as a parameter.");
        }
        let order = select.order_by().into_iter().map(|term| sort_term(scalars, select, term));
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
        let query = manifest::Query {
            name,
            params,
            table: table.table_name(),
            predicate,
            related: Vec::new(),
            order,
            is_one,
            includes,
            limit: None,
            projection: None,
        };
        Ok(Self { query, parameters, own, included, room: room::of(catalog, declaration, is_one)? })
    }
}

/// `BEGIN ATOMIC` expands `*` once, so columns that were added since are missing from the end.
fn selects_rows(select: &Query, table: &Table) -> bool {
    let number = |target: &&Node| target.get().map(Var::number);
    let numbers = select.targets().iter().map(number).collect::<Option<Vec<_>>>().unwrap_or_default();
    let all: Vec<_> = table.columns.iter().map(|column| column.number).collect();
    numbers == [0] || (!numbers.is_empty() && all.starts_with(&numbers))
}

fn sort_term(scalars: Scalars, select: &Query, term: &SortClause) -> Outcome<SortTerm> {
    let entry = select.target_list().into_iter().find(|entry| entry.sort_reference() == term.sort_reference());
    let value = entry.expect("a sort clause names a target").value();
    let types = [type_of(value); 2];
    let column = match scalars.translate(value) {
        // An enum's text sorts otherwise than the enum.
        Ok(Expr::Column(column)) if !value.contains::<CastViaText>() => column,
        _ => unsupported!("its ORDER BY has a term that is not a column"; "Order by columns, or sort on the client."),
    };
    let how = scalars.catalog.comparison(term.operator(), types, collation_of(value));
    let how = how.map_err(|problem| problem.within(format!("the client cannot order by column \"{column}\"")))?;
    Ok(SortTerm { column, descending: how == Comparison::Gt, nulls_first: term.nulls_first() })
}
