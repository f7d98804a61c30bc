//! `ship.live`, `ship.query` and their inverses.

use pgrx::{PgLogLevel, pg_extern};
use serde_json::json;

use super::arguments::required;
use super::functions::{declare, undeclare};
use crate::catalog::Catalog;
use crate::catalog::declaration::Purpose;
use crate::compile::query::advice;
use crate::compile::query::live::Live;

#[pg_extern(sql = false)]
fn live(function: Option<&str>, include: Option<Vec<Option<String>>>) {
    let include: Vec<_> = include.into_iter().flatten().map(|path| required(path, "include")).collect();
    declare_live(function, json!({ "include": include }));
}

pub fn declare_live(function: Option<&str>, options: serde_json::Value) {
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
