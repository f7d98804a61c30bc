//! What `ship.depends` says of functions whose bodies we cannot read.

use std::ffi::CStr;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::Value;
use shiprel::access::Watch;

use super::{Compiler, Rights};
use crate::catalog::function::Function;
use crate::compile::ast::analyzer::constant;
use crate::compile::ast::{FuncExpr, Node};
use crate::pg::oid::{Id, oids};
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::select;
use crate::pg::session::{CLAIMS, SHARE, own_table};

/// What a table depends on, in place of the functions and views that its access may turn on but we cannot name.
pub fn unseen_code() -> Oid {
    own_table(c"reads")
}

/// The tables that the function is declared to read, if it is declared at all.
pub fn declared_reads(function: &Function) -> Option<Vec<String>> {
    if function.is_builtin || function.is_user_id {
        return None;
    }
    let mut found: Vec<Option<Vec<String>>> = select!("SELECT to_json(ship.declared_reads($1))", function.oid.0);
    found.pop().flatten()
}

/// One of those tables.
pub fn declared_table(function: &Function, name: &str) -> Outcome<Oid> {
    let mut found: Vec<Option<Id>> = select!("SELECT to_json(to_regclass($1)::oid)", name);
    let Some(Id(table)) = found.pop().flatten() else {
        let message = format!("{}() is declared to read {name}, which does not exist", function.name);
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_TABLE, message)
            .hint("In one transaction, run ship.depends without that table, change it, and run ship.depends again."));
    };
    Ok(table)
}

impl Compiler<'_> {
    /// Watches every change to every row, since nothing tells which of them are read.
    pub(super) fn watch_declared(
        &mut self,
        function: &Function,
        rights: &Rights,
        into: &mut Vec<Watch>,
    ) -> Outcome<()> {
        for name in declared_reads(function).unwrap_or_default() {
            self.watch_whole(&self.catalog.table(declared_table(function, &name)?), rights, into)?;
        }
        Ok(())
    }

    /// Any setting but those that the fanout makes may come from the pre-request function. Which
    /// one that is, only the fanout knows, so each declared function of that form counts.
    pub(super) fn watch_settings(&mut self, into: &mut Vec<Watch>) -> Outcome<()> {
        self.catalog.depend_on(unseen_code());
        let candidates = oids(select!(
            "SELECT to_json(function) FROM ship.depending_functions JOIN pg_proc ON oid = function
             WHERE pronargs = 0 AND prorettype = 'void'::regtype"
        ));
        for oid in candidates {
            let function = self.catalog.function(oid);
            // The policies of those tables may read settings too, and lead back here.
            if !self.open.iter().any(|(open, _)| *open == oid) {
                // No set can stand for these tables' rules: they are applied before the settings exist.
                let rights = Rights { is_callers: false, ..self.caller.inside(&function) };
                self.inside(oid, rights.user, |compiler| compiler.watch_declared(&function, &rights, into))?;
            }
        }
        Ok(())
    }
}

/// Whether a call reads a setting that does not come straight from the request.
pub fn reads_derived_setting(function: &Function, call: &Node) -> bool {
    reads_setting_other_than(&[CLAIMS, SHARE], function, call)
}

/// Whether a call reads the token's claims, or a setting that may be derived from them.
pub fn reads_claims(function: &Function, call: &Node) -> bool {
    reads_setting_other_than(&[SHARE], function, call)
}

/// A name that is not a constant may be any.
fn reads_setting_other_than(known: &[&CStr], function: &Function, call: &Node) -> bool {
    let name = || Some(constant(call.get::<FuncExpr>()?.arguments().first()?)?.value);
    let is_known = |name: &str| known.iter().any(|known| known.to_bytes().eq_ignore_ascii_case(name.as_bytes()));
    function.is_builtin
        && function.name == "current_setting"
        && !matches!(name(), Some(Value::Text(name)) if is_known(&name))
}
