//! A function that is called and not compiled: a `server` mutation, or one of `ship.query`.

use std::ffi::CString;

use pgrx::spi::{quote_identifier, quote_literal};
use pgrx::{PgSqlErrorCode, pg_sys};
use serde::Deserialize;
use shiprel::manifest::{Fetch, Param, Returns};

use super::parameter::Parameter;
use super::signature::{is_pseudo, parameters};
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::pg::convert::c_text;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

pub struct Callable {
    pub params: Vec<Param>,
    pub parameters: Vec<Parameter>,
    pub returns: Returns,
    /// Calls it with `$1` and on, and selects its result.
    pub sql: String,
    pub search_path: CString,
}

#[derive(Deserialize)]
struct Found {
    name: String,
    is_variadic: bool,
    /// The table or composite type that it returns.
    relation: Option<Id>,
    /// The name, type and modifier of each column, unless it returns one bare value.
    columns: Vec<(String, Id, i32)>,
}

impl Callable {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        Self::compile(catalog, declaration)
            .map_err(|problem| problem.within(format!("clients cannot call function \"{}\"", declaration.name)))
    }

    pub fn into_fetch(self, name: String) -> Fetch {
        Fetch { name, params: self.params, returns: self.returns }
    }

    /// Calls it, and selects what `to_json` makes of its result: a set is an array, and `void` is null.
    pub fn json_sql(&self) -> String {
        let (alias, value) = match &self.returns {
            Returns { columns, .. } if columns.is_empty() => ("", "NULL::pg_catalog.json"),
            Returns { is_scalar: true, .. } => (" (value)", "pg_catalog.to_json(result.value)"),
            _ => ("", "pg_catalog.to_json(result.*)"),
        };
        let rows = format!("SELECT {value} FROM ({}) result{alias}", self.sql);
        if self.returns.is_set && !self.returns.columns.is_empty() {
            return format!("SELECT pg_catalog.to_json(ARRAY({rows}))");
        }
        rows
    }

    /// Its problems do not yet say what the function was declared for.
    pub fn compile(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let function = catalog.function(declaration.function.0);
        if !function.is_plain {
            unsupported!("it is a procedure or an aggregate"; "Wrap it in a function.");
        }
        if declaration.purpose == Purpose::Query
            && function.is_definer
            && declaration.option("security_definer") != Some(true)
        {
            let message = "it is SECURITY DEFINER, so every signed-in user would read past row security";
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message).hint(format!(
                "Remove that clause. If the function checks access itself, run SELECT ship.query({}, security_definer => true).",
                quote_literal(&function.sql)
            )));
        }
        let (params, parameters) = parameters(catalog, &function)?;
        let mut found: Vec<Found> = select!(include_str!("call.sql"), function.oid.0);
        let Found { name, is_variadic, relation, mut columns } = found.remove(0);
        // A row of a synced table is the same to a client however it arrives.
        let synced = relation.and_then(|relation| catalog.table(relation.0).synced.clone());
        let list = synced.map(|synced| {
            columns.retain(|(name, ..)| synced.contains(name));
            columns.iter().map(|(name, ..)| quote_identifier(name)).collect::<Vec<_>>().join(", ")
        });

        let is_void = function.result.0 == pg_sys::VOIDOID;
        let is_scalar = columns.is_empty() && relation.is_none() && !is_void;
        if is_scalar {
            if is_pseudo(function.result.0) {
                unsupported!("its result has no fixed type"; "Use RETURNS TABLE, or name a type.");
            }
            columns.push((function.name.clone(), function.result, -1));
        }
        let columns = columns.into_iter().map(|(name, ty, modifier)| (name, catalog.type_of(ty.0, modifier))).collect();
        let argument = |n| format!("{}${n}", if is_variadic && n == params.len() { "VARIADIC " } else { "" });
        let arguments: Vec<_> = (1..=params.len()).map(argument).collect();
        let sql = format!(
            "SELECT {} FROM {name}({})",
            list.as_deref().unwrap_or(if is_void { "" } else { "*" }),
            arguments.join(", ")
        );
        Ok(Self {
            params,
            parameters,
            returns: Returns { columns, is_set: function.returns_set, is_scalar },
            sql,
            search_path: c_text(&declaration.search_path),
        })
    }
}
