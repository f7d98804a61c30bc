//! Storing declarations, and keeping them true through DDL.

mod arming;
mod collab;
mod ddl;
mod depends;
mod functions;
mod history;
mod manifest;
mod migrations;
mod model;
mod mutations;
mod patterns;
mod pii;
mod properties;
mod queries;
pub mod recheck;
mod retention;
mod review;
mod tables;
mod templates;
mod trees;

use std::cell::Cell;

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, extension_sql_file};

pub use self::arming::ensure_armed;
pub use self::patterns::fill;
use crate::compile::access::has_rights_of;
use crate::compile::problem::{Outcome, Problem, or_raise};
use crate::pg::session::current_role;
use crate::pg::statement::{Statement, arguments};

extension_sql_file!("../../../sql/declarations.sql", name = "declarations");
extension_sql_file!("../../../sql/shorthands.sql", name = "shorthands", requires = ["declarations"]);
extension_sql_file!("../../../sql/policies.sql", name = "policies", requires = ["declarations"]);
extension_sql_file!("../../../sql/shares.sql", name = "shares", requires = ["declarations"]);
extension_sql_file!("../../../sql/captures.sql", name = "captures", requires = ["declarations"]);
extension_sql_file!("../../../sql/triggers.sql", name = "triggers");
extension_sql_file!("../../../sql/events.sql", name = "events", requires = ["declarations"]);

thread_local! {
    /// Our own DDL fires our event triggers, which must leave it alone.
    static IS_DECLARING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which changes or checks declarations. They are checked again if a concurrent migration commits first.
fn exclusively<T>(work: impl FnOnce() -> Outcome<T>) -> T {
    declaring(|| {
        arming::prepare();
        recheck::begin();
        or_raise(work())
    })
}

fn declaring<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_DECLARING.set(self.0);
        }
    }
    let _restore = Restore(IS_DECLARING.replace(true));
    work()
}

fn check_owner(noun: &str, name: &str, owner: Oid) -> Outcome<()> {
    if has_rights_of(current_role(), owner) {
        return Ok(());
    }
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, format!("must be owner of {noun} {name}")))
}

fn required<T>(argument: Option<T>, name: &str) -> T {
    let code = PgSqlErrorCode::ERRCODE_NULL_VALUE_NOT_ALLOWED;
    argument.unwrap_or_else(|| Problem::new(code, format!("argument \"{name}\" must not be null")).raise())
}

/// Looks a name up as the caller would, through a type such as `regclass`.
fn look_up(name: &str, through: &str) -> Oid {
    let sql = format!("SELECT $1::pg_catalog.{through}::pg_catalog.oid::pg_catalog.int8");
    match Statement::new(&sql, vec![pg_sys::TEXTOID]).read(arguments![name]).concat()[..] {
        [shiprel::Value::BigInt(oid)] => Oid::from(oid as u32),
        _ => unreachable!("the cast gives one oid or an error"),
    }
}
