//! `ship.live`, `ship.presence`, `ship.query` and their inverses.

use pgrx::pg_sys::Oid;
use pgrx::{PgLogLevel, extension_sql_file, pg_extern};
use serde_json::json;

use super::functions::{declare, undeclare};
use super::required;
use crate::compile::advice;
use crate::compile::catalog::Catalog;
use crate::compile::live::Live;
use crate::compile::select::select;
use crate::compile::signature::Purpose;

extension_sql_file!("../../../sql/queries.sql", name = "queries", requires = ["functions"]);
extension_sql_file!("../../../sql/presence.sql", name = "presence", requires = ["functions", "fanout"]);

#[pg_extern(sql = false)]
fn live(function: Option<&str>, include: Option<Vec<Option<String>>>) {
    let include: Vec<_> = include.into_iter().flatten().map(|path| required(path, "include")).collect();
    declare_live(function, json!({ "include": include }));
}

#[pg_extern(sql = false)]
fn presence(function: Option<&str>, state: Option<Oid>) {
    let state: Vec<(String, String)> = select!(
        "SELECT json_build_array(nspname, typname) FROM pg_type type JOIN pg_namespace space ON space.oid = typnamespace
         WHERE type.oid = $1",
        required(state, "state")
    );
    declare_live(function, json!({ "include": [], "state": required(state.first(), "state") }));
}

fn declare_live(function: Option<&str>, options: serde_json::Value) {
    declare(Purpose::Live, function, options, |declaration| {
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
fn query(function: Option<&str>, security_definer: Option<bool>) {
    declare(Purpose::Query, function, json!({ "security_definer": security_definer }), |_| Ok(()));
}

#[pg_extern(sql = false)]
fn drop_query(function: Option<&str>) {
    undeclare(Purpose::Query, function);
}
