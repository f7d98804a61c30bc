//! What live queries and mutations have in common: a declared SQL function with parameters.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use pgrx::spi::quote_identifier;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use shiprel::Value;
use shiprel::manifest::Param;

use super::access::role_name;
use super::analyzer::constant;
use super::catalog::{Catalog, Function};
use super::problem::{Outcome, Problem, unsupported};
use super::scalar::without_domain;
use super::select::{Id, holds, select};
use super::tree::Node;
use crate::plan::{Omitted, Parameter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Live,
    Query,
    Mutation,
    Migrate,
}

impl Purpose {
    /// As `ship.functions` has it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Query => "query",
            Self::Mutation => "mutation",
            Self::Migrate => "migrate",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Live => "live query",
            Self::Query => "query",
            Self::Mutation => "mutation",
            Self::Migrate => "migration",
        }
    }
}

/// A row of `ship.functions`.
#[derive(Deserialize)]
pub struct Declaration {
    pub purpose: Purpose,
    pub name: String,
    pub function: Id,
    pub search_path: String,
    options: serde_json::Value,
}

impl Declaration {
    /// An argument that the declaration was given, other than null.
    pub fn option<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        Option::deserialize(&self.options[name]).expect("the declaration stored it with this type")
    }

    /// We never call the function itself, so Postgres does not check that `role` may.
    pub fn callable(purpose: Purpose, name: &str, role: Oid) -> Outcome<Self> {
        let found = Self::find(purpose, name)?;
        if holds(select!("SELECT to_json(has_function_privilege($1, $2, 'EXECUTE'))", role, found.function.0)) {
            return Ok(found);
        }
        let function = Catalog::default().function(found.function.0);
        let message = format!("permission denied for {} \"{name}\"", purpose.noun());
        Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message).hint(format!(
            "Run GRANT EXECUTE ON FUNCTION {} TO {}.",
            function.sql,
            quote_identifier(role_name(role))
        )))
    }

    pub fn find(purpose: Purpose, name: &str) -> Outcome<Self> {
        let mut found: Vec<Self> = select!(
            "SELECT json_build_object('purpose', purpose, 'name', name, 'function', function, 'options', options, 'search_path',
               array_to_string(ARRAY(SELECT quote_ident(unnest(search_path))) || 'pg_temp'::text, ', '))
             FROM ship.declared_functions WHERE (purpose, name) = ($1, $2) AND function IS NOT NULL",
            purpose.key(),
            name
        );
        found.pop().ok_or_else(|| {
            let message = format!("{} \"{name}\" does not exist", purpose.noun());
            Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_FUNCTION, message)
                .hint(format!("Declare it with ship.{}.", purpose.key()))
        })
    }
}

pub struct Signature {
    pub function: Rc<Function>,
    pub params: Vec<Param>,
    pub parameters: Vec<Parameter>,
    pub statements: Vec<Node>,
}

impl Signature {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let function = catalog.function(declaration.function.0);
        if function.language != "sql" || !function.is_plain {
            unsupported!("it is not a function in LANGUAGE sql"; "Write it as plain SQL statements.");
        }
        if function.is_definer || function.changes_settings() {
            unsupported!("it is SECURITY DEFINER, or sets more than the search_path";
                "Remove that clause: the statements run as the caller, under row security.");
        }
        if function.has_modes {
            unsupported!("it has an OUT or VARIADIC parameter, or RETURNS TABLE");
        }
        let (params, parameters) = parameters(catalog, &function)?;
        if let Some(Param { name, .. }) =
            params.iter().find(|param| function.is_strict && param.default == Some(Value::Null))
        {
            unsupported!("it is STRICT, and parameter \"{name}\" may be null"; "Remove STRICT.");
        }
        let statements = function.body(function.owner.0, &declaration.search_path)?;
        Ok(Self { function, params, parameters, statements })
    }
}

/// A function's inputs, for the generator and for the parser of arguments.
pub fn parameters(catalog: &Catalog, function: &Function) -> Outcome<(Vec<Param>, Vec<Parameter>)> {
    let defaults = function.defaults()?;
    let required = function.types.len() - defaults.len();
    let (mut params, mut parameters) = (Vec::new(), Vec::new());
    for (position, &Id(type_oid)) in function.types.iter().enumerate() {
        let given = function.names.get(position).filter(|name| !name.is_empty());
        let name = given.cloned().unwrap_or_else(|| format!("${}", position + 1));
        if is_pseudo(type_oid) {
            unsupported!("parameter \"{name}\" has a pseudo-type");
        }
        let default = match position.checked_sub(required).map(|index| constant(without_domain(&defaults[index]))) {
            Some(None) => unsupported!("the default of parameter \"{name}\" is not a constant"),
            default => default.flatten(),
        };
        let omitted = match &default {
            None => Omitted::Refused,
            Some(default) => default.text.clone().map_or(Omitted::Null, Omitted::Default),
        };
        let (ty, default) = (catalog.type_of(type_oid, -1), default.map(|default| default.value));
        params.push(Param { name: name.clone(), ty, default });
        parameters.push(Parameter { name, type_oid, omitted });
    }
    Ok((params, parameters))
}

pub fn is_pseudo(type_oid: Oid) -> bool {
    holds(select!("SELECT to_json(typtype = 'p') FROM pg_type WHERE oid = $1", type_oid))
}
