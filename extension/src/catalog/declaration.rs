//! A declared function, as `ship.functions` has it.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use pgrx::spi::quote_identifier;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Catalog;
use super::roles::role_name;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{holds, select};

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
