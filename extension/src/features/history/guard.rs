//! Whether a table has history, and the function that says who may read it.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Oid};

use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{holds, select};

pub fn is_declared(table: Oid) -> bool {
    holds(select!("SELECT to_json(true) FROM ship.historied WHERE relation = $1", table))
}

/// The call of the function that says who may read the history of the row `own`, if one is declared.
pub fn allow_sql(catalog: &Catalog, table: &Table) -> Outcome<Option<String>> {
    let mut found: Vec<(String, Option<Id>, Option<String>)> = select!(
        "SELECT json_build_array(allow, oid, pronamespace::regnamespace || '.' || quote_ident(proname))
         FROM ship.historied LEFT JOIN pg_proc ON oid = to_regprocedure(allow) WHERE relation = $1 AND allow IS NOT NULL",
        table.oid.0
    );
    let Some((name, oid, sql)) = found.pop() else { return Ok(None) };
    let refuse = |flaw: String| {
        let message = format!("function {name} cannot guard the history of table \"{}\"", table.name);
        Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message).detail(flaw).hint(
            "Give ship.history a STABLE function that returns boolean, and whose parameters are named for columns.",
        )
    };
    let (Id(oid), sql) = oid.zip(sql).ok_or_else(|| refuse("It does not exist.".to_owned()))?;
    let function = catalog.function(oid);
    if function.result.0 != pg_sys::BOOLOID || function.returns_set || function.has_modes || !function.is_plain {
        return Err(refuse("It does not return one boolean.".to_owned()));
    }
    if function.volatility == 'v' {
        return Err(refuse("It is VOLATILE.".to_owned()));
    }
    let argument = |(position, type_oid): (usize, &Id)| {
        let name = function.names.get(position).map_or("", String::as_str);
        let column = table.attribute(name).ok().filter(|column| column.type_oid == *type_oid);
        let flaw = || refuse(format!("No column has the name and the type of its parameter {}.", position + 1));
        Ok(format!("own.{}", column.ok_or_else(flaw)?.sql))
    };
    let arguments = function.types.iter().enumerate().map(argument).collect::<Outcome<Vec<_>>>()?;
    Ok(Some(format!("{sql}({})", arguments.join(", "))))
}
