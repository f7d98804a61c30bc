//! A function that rewrites writes that were queued under earlier contracts.

use std::collections::BTreeMap;

use pgrx::{PgSqlErrorCode, pg_sys};
use shiprel::manifest;

use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::function::call::Callable;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::select;

pub struct Migration {
    pub function: String,
    pub callable: Callable,
    /// Each contract that it takes, with its spelling in the declaration, which the function is given.
    pub from: BTreeMap<String, String>,
    /// The mutation or derived update whose arguments it returns.
    pub mutation: String,
    /// The contract that this had at the declaration, by column for a derived update. Should that
    /// change too, the result is an old write in its turn, and is never read under the new meaning.
    pub to: BTreeMap<String, String>,
}

impl Migration {
    pub fn all(catalog: &Catalog) -> Outcome<Vec<Self>> {
        let names: Vec<String> = select!(
            "SELECT to_json(name) FROM ship.declared_functions WHERE purpose = 'migrate' AND function IS NOT NULL"
        );
        names.iter().map(|name| Self::of(catalog, &Declaration::find(Purpose::Migrate, name)?)).collect()
    }

    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let function = catalog.function(declaration.function.0);
        let refuse = |why: &str, hint: &str| {
            let problem = Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, why).hint(hint);
            Err(problem.within(format!("function \"{}\" cannot be a migration", declaration.name)))
        };
        let types: Vec<_> = function.types.iter().chain([&function.result]).map(|id| id.0).collect();
        if types != [pg_sys::TEXTOID, pg_sys::JSONBOID, pg_sys::JSONBOID] || function.returns_set {
            return refuse(
                "it has other parameters or another result",
                "Use (contract text, args jsonb) RETURNS jsonb.",
            );
        }
        if function.is_definer {
            return refuse("it is SECURITY DEFINER", "Remove that clause: it runs as the write's author.");
        }
        if function.volatility == 'v' {
            return refuse("it is VOLATILE, and may run more than once for a write", "Make it IMMUTABLE or STABLE.");
        }
        Ok(Self {
            function: declaration.name.clone(),
            callable: Callable::of(catalog, declaration)?,
            from: declaration.option("from").unwrap_or_default(),
            mutation: declaration.option("mutation").unwrap_or_default(),
            to: declaration.option("to").unwrap_or_default(),
        })
    }

    pub fn into_manifest(self) -> manifest::Migration {
        let Self { function, from, mutation, to, .. } = self;
        manifest::Migration { function, from: from.into_keys().collect(), mutation, to: to.into_values().collect() }
    }
}
