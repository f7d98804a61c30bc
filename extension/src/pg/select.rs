//! The extension's own SQL, with rows that come back as Rust types.

use std::cell::OnceCell;
use std::ffi::CStr;

use pgrx::IntoDatum;
use pgrx::pg_sys::Oid;
use serde::de::DeserializeOwned;
use shiprel::Value;

use super::session::{reading_catalog, with_settings, without_predicate_locks};
use super::statement::{Argument, Statement};

/// Reads the latest catalog as the extension's owner. The one column of each row is JSON.
macro_rules! select {
    ($($all:tt)*) => { $crate::pg::select::prepared!(Read, $($all)*) };
}

/// Like [`select`], but it takes no predicate lock, so that our bookkeeping makes no `SERIALIZABLE` transaction fail.
/// It may miss a row that another transaction is updating.
macro_rules! peek {
    ($($all:tt)*) => { $crate::pg::select::prepared!(Peek, $($all)*) };
}

/// Like [`select`], for a statement that writes.
macro_rules! change {
    ($($all:tt)*) => { $crate::pg::select::prepared!(Write, $($all)*) };
}

/// Like [`change`], for a statement whose rows do not matter.
macro_rules! perform {
    ($($all:tt)*) => {{ let _: Vec<serde::de::IgnoredAny> = $crate::pg::select::prepared!(Write, $($all)*); }};
}

macro_rules! prepared {
    ($mode:ident, $sql:expr $(, $argument:expr)* $(,)?) => {{
        thread_local!(static PLAN: $crate::pg::select::Plan = const { std::cell::OnceCell::new() });
        let arguments = [$($crate::pg::select::typed($argument)),*];
        PLAN.with(|plan| $crate::pg::select::run(plan, $sql, &arguments, $crate::pg::select::Mode::$mode))
    }};
}
pub(crate) use {change, peek, perform, prepared, select};

/// Each of these statements looks up a few rows by key, in tables that one migration can grow a
/// thousandfold before they are analysed. So it is planned once, and for an index.
const SETTINGS: [(&CStr, &CStr); 7] = [
    (c"plan_cache_mode", c"force_generic_plan"),
    (c"enable_seqscan", c"off"),
    (c"enable_hashjoin", c"off"),
    (c"enable_mergejoin", c"off"),
    (c"jit", c"off"),
    // Names that these statements spell are stored and compared, and their patterns hold backslashes.
    (c"quote_all_identifiers", c"off"),
    (c"standard_conforming_strings", c"on"),
];

pub enum Mode {
    Read,
    Peek,
    Write,
}

pub type Plan = OnceCell<&'static Statement>;

pub fn typed<T: IntoDatum>(value: T) -> (Oid, Argument) {
    (T::type_oid(), value.into_datum())
}

pub fn run<T: DeserializeOwned>(plan: &Plan, sql: &str, arguments: &[(Oid, Argument)], mode: Mode) -> Vec<T> {
    let (types, values): (Vec<_>, Vec<_>) = arguments.iter().copied().unzip();
    let statement = plan.get_or_init(|| Box::leak(Box::new(Statement::new(sql, types).unlimited())));
    let execute = || match mode {
        Mode::Read => statement.read(&values),
        Mode::Peek => without_predicate_locks(|| statement.read(&values)),
        Mode::Write => statement.write(&values),
    };
    let rows = reading_catalog(|| with_settings(&SETTINGS, execute));
    let parse = |row: &Vec<Value>| {
        let json = match row.first() {
            Some(Value::Text(json)) if !json.is_empty() => json,
            _ => "null",
        };
        serde_json::from_str(json).unwrap_or_else(|error| panic!("the catalog gave {json}: {error}"))
    };
    rows.iter().map(parse).collect()
}

/// Whether a query's one row says yes.
pub fn holds(rows: Vec<Option<bool>>) -> bool {
    rows == [Some(true)]
}
