//! What `ship.depends` says of functions whose bodies we cannot read.

use pgrx::pg_sys::Oid;
use shiprel::Value;
use shiprel::access::Watch;

use super::{Compiler, Rights};
use crate::compile::analyzer::constant;
use crate::compile::catalog::Function;
use crate::compile::problem::Outcome;
use crate::compile::select::{Id, oids, select};
use crate::compile::tree::Node;
use crate::identity::{CLAIMS, SHARE};

impl Compiler<'_> {
    /// The tables that the function is declared to read, if it is declared at all.
    pub(super) fn declared_reads(&self, function: &Function) -> Option<Vec<Oid>> {
        if function.is_builtin || function.is_user_id {
            return None;
        }
        let mut found: Vec<Option<Vec<Id>>> = select!("SELECT to_json(ship.declared_reads($1))", function.oid.0);
        found.pop().flatten().map(oids)
    }

    /// Watches every column of every row, since nothing tells which of them are read.
    pub(super) fn watch_declared(&mut self, tables: Vec<Oid>, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        tables.into_iter().try_for_each(|table| self.watch_whole(&self.catalog.table(table), rights, into))
    }

    /// Any setting but those that the fanout makes may come from the pre-request function. Which
    /// one that is, only the fanout knows, so each declared function of that form counts.
    pub(super) fn watch_settings(&mut self, into: &mut Vec<Watch>) -> Outcome<()> {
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
                let tables = self.declared_reads(&function).unwrap_or_default();
                self.inside(oid, rights.user, |compiler| compiler.watch_declared(tables, &rights, into))?;
            }
        }
        Ok(())
    }
}

/// Whether a call reads a setting that does not come straight from the request.
pub(super) fn reads_derived_setting(function: &Function, call: &Node) -> bool {
    let name = || call.list("args").first().and_then(|name| constant(name)).map(|name| name.value);
    let is_given =
        |name: &str| [CLAIMS, SHARE].iter().any(|given| given.to_bytes().eq_ignore_ascii_case(name.as_bytes()));
    function.is_builtin
        && function.name == "current_setting"
        && !matches!(name(), Some(Value::Text(name)) if is_given(&name))
}
