//! The strategy that each live query had at its last check, which `ship.queries` shows.

use pgrx::{PgLogLevel, PgSqlErrorCode};
use serde_json::json;
use shiprel::manifest::Strategy;

use crate::catalog::declaration::Declaration;
use crate::compile::query::live::Live;
use crate::log;
use crate::pg::problem::Problem;
use crate::pg::select::perform;

/// Stores the strategy. If a migration has changed it, subscribers resync.
pub fn follow(declaration: &Declaration, live: &Live) {
    let (before, now) = (declaration.option::<Strategy>("chosen"), live.strategy());
    if before == Some(now) && declaration.option("reasons").as_ref() == Some(&live.reasons) {
        return;
    }
    perform!(
        "UPDATE ship.functions SET options = options || $2::jsonb WHERE (purpose, name) = ('live', $1)",
        live.name.as_str(),
        json!({ "chosen": now, "reasons": live.reasons }).to_string()
    );
    let Some(before) = before.filter(|before| *before != now) else { return };
    log::redeclared();
    let message = format!("live query \"{}\" now has the strategy {}, not {}", live.name, now.name(), before.name());
    let problem = Problem::new(PgSqlErrorCode::ERRCODE_WARNING, message).hint("Generate the client again.");
    if live.reasons.is_empty() { problem } else { problem.detail(live.reasons.join("\n")) }.report(PgLogLevel::WARNING);
}
