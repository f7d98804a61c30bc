//! `ship.live`, `ship.query` and their inverses.

use std::ops::RangeInclusive;

use pgrx::datum::Interval;
use pgrx::{PgLogLevel, PgSqlErrorCode, pg_extern};
use serde_json::json;
use shiprel::manifest::Strategy;

use super::arguments::required;
use super::functions::{declare, undeclare};
use crate::catalog::Catalog;
use crate::catalog::declaration::Purpose;
use crate::compile::query::advice;
use crate::compile::query::live::Live;
use crate::pg::problem::Problem;

const EVERY_MS: RangeInclusive<i128> = 1000..=31 * 24 * 3_600_000;

#[pg_extern(sql = false)]
fn live(
    function: Option<&str>,
    include: Option<Vec<Option<String>>>,
    strategy: Option<&str>,
    every: Option<Interval>,
    security_definer: Option<bool>,
) {
    let include: Vec<_> = include.into_iter().flatten().map(|path| required(path, "include")).collect();
    let strategy = strategy.map(|name| {
        let known = Strategy::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name.trim()));
        known.unwrap_or_else(|| refuse("strategy must be 'rows', 'window', 'aggregate' or 'refresh'"))
    });
    let every_ms = every.map(|every| match every.as_micros() / 1000 {
        every_ms if EVERY_MS.contains(&every_ms) => every_ms as u64,
        _ => refuse("every must be between 1 second and 31 days"),
    });
    let options =
        json!({ "include": include, "strategy": strategy, "every_ms": every_ms, "security_definer": security_definer });
    declare_live(function, options);
}

pub fn declare_live(function: Option<&str>, options: serde_json::Value) {
    declare(Purpose::Live, function, options, |declaration| {
        let catalog = Catalog::default();
        let live = Live::of(&catalog, declaration)?;
        if live.strategy() == Strategy::Refresh && declaration.option::<Strategy>("strategy").is_none() {
            let message = format!("live query \"{}\" has the strategy refresh", live.name);
            let notice = Problem::new(PgSqlErrorCode::ERRCODE_SUCCESSFUL_COMPLETION, message);
            notice.detail(live.reasons.join("\n")).report(PgLogLevel::NOTICE);
        }
        advice::on(&catalog, &live).into_iter().for_each(|advice| advice.report(PgLogLevel::WARNING));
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

fn refuse(message: &str) -> ! {
    Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message).raise()
}
