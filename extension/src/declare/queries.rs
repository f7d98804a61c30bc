//! `ship.live`, `ship.query` and their inverses.

use pgrx::{PgLogLevel, PgSqlErrorCode, extension_sql_file, pg_extern};
use serde_json::json;

use super::functions::{declare, undeclare};
use super::required;
use crate::compile::advice;
use crate::compile::catalog::Catalog;
use crate::compile::live::Live;
use crate::compile::problem::Problem;
use crate::compile::signature::Purpose;

extension_sql_file!("../../../sql/queries.sql", name = "queries", requires = ["functions"]);

#[pg_extern(sql = false)]
fn live(function: Option<&str>, include: Option<Vec<Option<String>>>) {
    let include: Vec<_> = include.into_iter().flatten().map(|path| required(path, "include")).collect();
    declare(Purpose::Live, function, json!({ "include": include }), |declaration| {
        let catalog = Catalog::default();
        advice::on(&catalog, &Live::of(&catalog, declaration)?)
            .into_iter()
            .for_each(|advice| advice.report(PgLogLevel::WARNING));
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn drop_live(function: Option<&str>) {
    undeclare(Purpose::Live, function);
}

#[pg_extern(sql = false)]
fn query(function: Option<&str>) {
    declare(Purpose::Query, function, json!({}), |declaration| {
        if Catalog::default().function(declaration.function.0).is_definer {
            let message = format!("query \"{}\" is SECURITY DEFINER", declaration.name);
            Problem::new(PgSqlErrorCode::ERRCODE_WARNING, message)
                .detail("Every signed-in user can call it, and it reads with its owner's rights, not under the caller's row security.")
                .report(PgLogLevel::WARNING);
        }
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn drop_query(function: Option<&str>) {
    undeclare(Purpose::Query, function);
}
