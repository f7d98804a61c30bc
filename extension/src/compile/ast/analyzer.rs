//! What the compiler asks of Postgres's parser and deparser.

use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
#[cfg(any(feature = "pg15", feature = "pg16"))]
use pgrx::pg_sys::nodeToString as with_locations;
#[cfg(not(any(feature = "pg15", feature = "pg16")))]
use pgrx::pg_sys::nodeToStringWithLocations as with_locations;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgList, PgMemoryContexts, PgSqlErrorCode};
use shiprel::Value;
use shiprel::log::fact::is_transient;

use super::moments;
use super::nodes::{NodeKind, Query};
use super::text::Node;
use crate::pg::catch::in_subtransaction;
use crate::pg::codec::datum::{Codec, with_fixed_formats};
use crate::pg::convert::{c_text, owned};
use crate::pg::oid::is_builtin;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::session::{as_role, with_search_path};

unsafe extern "C-unwind" {
    fn prepare_sql_fn_parse_info(function: pg_sys::HeapTuple, call: *mut pg_sys::Node, collation: Oid) -> *mut c_void;
    fn sql_fn_parser_setup(state: *mut pg_sys::ParseState, info: *mut c_void);
}

/// Analyses the body of an SQL function that keeps it as a string.
pub fn statements(function: Oid, source: &str, role: Oid, search_path: &str) -> Outcome<Vec<Query>> {
    let checked = |text: &String| Query::read(text).and_then(|query| moments::check(&query, source).map(|()| query));
    let source = c_text(source);
    // SAFETY: this is how Postgres validates such a function. The tuple is released once it has
    // been copied from, or by the rollback, and each list member is a `RawStmt`.
    let analyse = || unsafe {
        let tuple = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::PROCOID as _, function.into());
        assert!(!tuple.is_null(), "the function was dropped while it was being compiled");
        let info = pg_guard_ffi_boundary(|| prepare_sql_fn_parse_info(tuple, null_mut(), Oid::INVALID));
        pg_sys::ReleaseSysCache(tuple);
        let statements = PgList::<pg_sys::RawStmt>::from_pg(pg_sys::pg_parse_query(source.as_ptr()));
        let analysed = statements.iter_ptr().map(|raw| {
            let query = pg_sys::parse_analyze_withcb(raw, source.as_ptr(), Some(sql_fn_parser_setup), info, null_mut());
            (*query).utilityStmt.is_null().then(|| owned(with_locations(query.cast())))
        });
        analysed.collect::<Option<Vec<_>>>()
    };
    let path = c_text(search_path);
    let in_context = || as_role(role, || with_search_path(&path, || in_scratch(analyse)));
    match in_subtransaction(in_context) {
        Ok(Some(texts)) => texts.iter().map(checked).collect(),
        Ok(None) => unsupported!("it holds a statement other than SELECT, INSERT, UPDATE and DELETE"),
        Err(failure) if is_transient(&failure.sqlstate) => failure.caught.rethrow(),
        Err(failure) => Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, failure.message)),
    }
}

/// A query as SQL that means the same under any `search_path`.
pub fn query_sql(query: &Query) -> String {
    let query = query.qualified();
    // SAFETY: the node is a query.
    with_fixed_formats(|| with_raw(&query, |raw| unsafe { owned(pg_sys::pg_get_querydef(raw.cast(), false)) }))
}

/// An expression as SQL. It may read the columns of `table`, which it calls `ship_row`.
pub fn expression_sql(expression: &Node, table: Oid) -> String {
    // SAFETY: Postgres raises an error for a node that is no expression over that table.
    let deparse = |raw| unsafe {
        owned(pg_sys::deparse_expression(raw, pg_sys::deparse_context_for(c"ship_row".as_ptr(), table), true, true))
    };
    with_fixed_formats(|| with_raw(expression, deparse))
}

pub fn type_of(expression: &Node) -> Oid {
    // SAFETY: Postgres raises an error for a node that is no expression.
    with_raw(expression, |raw| unsafe { pg_sys::exprType(raw) })
}

pub fn collation_of(expression: &Node) -> Oid {
    // SAFETY: as for `type_of`.
    with_raw(expression, |raw| unsafe { pg_sys::exprCollation(raw) })
}

/// Whether the expression can give another answer for the same row.
pub fn is_mutable(expression: &Node) -> bool {
    // SAFETY: as for `type_of`.
    with_raw(expression, |raw| unsafe { pg_sys::contain_mutable_functions(raw) })
}

/// Whether every function and operator in the expression gives null for null.
pub fn is_strict(expression: &Node) -> bool {
    // SAFETY: as for `type_of`.
    with_raw(expression, |raw| unsafe { !pg_sys::contain_nonstrict_functions(raw) })
}

pub struct Constant {
    pub value: Value,
    /// As its type's input function reads it. Null has none.
    pub text: Option<String>,
}

/// The value of an expression that always has the same one.
pub fn constant(expression: &Node) -> Option<Constant> {
    // Folding runs functions, with the rights of whoever compiles. So it runs only Postgres's own.
    let is_safe = |node: &&Node| match node.kind() {
        NodeKind::FuncExpr(call) => is_builtin(call.function()),
        NodeKind::OpExpr(call) => is_builtin(call.operator()),
        NodeKind::CastViaText(cast) => is_builtin(cast.type_oid()),
        NodeKind::Const(_) | NodeKind::Relabel(_) | NodeKind::Collate(_) => true,
        NodeKind::ArrayExpr(_) | NodeKind::ArrayCast(_) | NodeKind::CaseValue(_) => true,
        _ => false,
    };
    // SAFETY: the result is read as a constant only if it is one, and with the codec of its type.
    let fold = |raw| unsafe {
        let folded = pg_sys::eval_const_expressions(null_mut(), raw);
        let constant = pgrx::is_a(folded, pg_sys::NodeTag::T_Const).then(|| &*folded.cast::<pg_sys::Const>())?;
        let datum = (!constant.constisnull).then_some(constant.constvalue);
        let (mut output, mut is_varlena) = (Oid::INVALID, false);
        pg_sys::getTypeOutputInfo(constant.consttype, &mut output, &mut is_varlena);
        let text = datum.map(|datum| with_fixed_formats(|| owned(pg_sys::OidOutputFunctionCall(output, datum))));
        Some(Constant { value: Codec::of(constant.consttype).read(datum), text })
    };
    expression.descendants().iter().all(is_safe).then(|| with_raw(expression, fold))?
}

/// The `search_path` that sessions of this database start with.
pub fn default_search_path() -> String {
    // SAFETY: the setting exists, and everybody may read it.
    unsafe { owned(pg_sys::GetConfigOptionResetString(c"search_path".as_ptr())) }
}

fn with_raw<T>(node: &Node, work: impl FnOnce(*mut pg_sys::Node) -> T) -> T {
    let text = c_text(&node.to_string());
    // SAFETY: a `Node` is only ever made from what Postgres printed, or from parts of that.
    in_scratch(|| work(unsafe { pg_sys::stringToNode(text.as_ptr()) }.cast()))
}

/// Frees what `work` allocates, since one statement may compile thousands of declarations.
fn in_scratch<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: every caller returns owned Rust values.
    unsafe { PgMemoryContexts::new("ship_sync compiler").switch_to(|_| work()) }
}
