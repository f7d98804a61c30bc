//! What the compiler asks of Postgres's parser and deparser. All of its `unsafe` is here.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgMemoryContexts, PgSqlErrorCode};
use shiprel::Value;
use shiprel::log::fact::is_transient;

use super::problem::{Outcome, Problem, unsupported};
use super::tree::Node;
use crate::c_text;
use crate::codec::{Codec, with_fixed_formats};
use crate::pg::error::in_subtransaction;
use crate::pg::session::{as_role, with_search_path};

unsafe extern "C-unwind" {
    fn prepare_sql_fn_parse_info(function: pg_sys::HeapTuple, call: *mut pg_sys::Node, collation: Oid) -> *mut c_void;
    fn sql_fn_parser_setup(state: *mut pg_sys::ParseState, info: *mut c_void);
}

/// Analyses the body of an SQL function that keeps it as a string.
pub fn statements(function: Oid, source: &str, role: Oid, search_path: &str) -> Outcome<Vec<Node>> {
    let source = c_text(source);
    // SAFETY: this is how Postgres validates such a function. The tuple is released once it has
    // been copied from, or by the rollback, and each list member is a `RawStmt`.
    let analyse = || unsafe {
        let tuple = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::PROCOID as _, function.into());
        assert!(!tuple.is_null(), "the function was dropped while it was being compiled");
        let info = pg_guard_ffi_boundary(|| prepare_sql_fn_parse_info(tuple, null_mut(), Oid::INVALID));
        pg_sys::ReleaseSysCache(tuple);
        let statements = members::<pg_sys::RawStmt>(pg_sys::pg_parse_query(source.as_ptr()));
        let analysed = statements.into_iter().map(|raw| {
            let query = pg_sys::parse_analyze_withcb(raw, source.as_ptr(), Some(sql_fn_parser_setup), info, null_mut());
            (*query).utilityStmt.is_null().then(|| owned(pg_sys::nodeToString(query.cast())))
        });
        analysed.collect::<Option<Vec<_>>>()
    };
    let path = c_text(search_path);
    let in_context = || as_role(role, || with_search_path(&path, || in_scratch(analyse)));
    match in_subtransaction(in_context) {
        Ok(Some(texts)) => texts.iter().map(|text| Node::read(text)).collect(),
        Ok(None) => unsupported!("it holds a statement other than SELECT, INSERT, UPDATE and DELETE"),
        Err(failure) if is_transient(&failure.sqlstate) => failure.caught.rethrow(),
        Err(failure) => Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, failure.message)),
    }
}

/// The members of a list of pointers.
///
/// # Safety
/// `list` must be null or valid.
pub unsafe fn members<T>(list: *mut pg_sys::List) -> Vec<*mut T> {
    // SAFETY: a list has as many cells as its length.
    unsafe {
        let Some(list) = list.as_ref() else { return Vec::new() };
        (0..list.length as usize).map(|index| (*list.elements.add(index)).ptr_value.cast()).collect()
    }
}

/// A query as SQL that means the same under any `search_path`.
pub fn query_sql(query: &Node) -> String {
    assert_eq!(query.tag(), "QUERY");
    // SAFETY: the node is a query.
    with_fixed_formats(|| with_raw(query, |raw| unsafe { owned(pg_sys::pg_get_querydef(raw.cast(), false)) }))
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
    let is_safe = |node: &&Node| match node.tag() {
        "FUNCEXPR" => node.int("funcid") < pg_sys::FirstNormalObjectId.into(),
        "OPEXPR" => node.int("opno") < pg_sys::FirstNormalObjectId.into(),
        "COERCEVIAIO" => node.int("resulttype") < pg_sys::FirstNormalObjectId.into(),
        tag => ["CONST", "RELABELTYPE", "COLLATEEXPR", "ARRAYEXPR", "ARRAYCOERCEEXPR", "CASETESTEXPR"].contains(&tag),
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

pub fn lock_definition(relation: Oid) {
    // SAFETY: any oid can be locked, and the transaction's end releases it.
    unsafe { pg_sys::LockRelationOid(relation, pg_sys::AccessShareLock as _) }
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

/// # Safety
/// `text` must be terminated.
pub unsafe fn owned(text: *const c_char) -> String {
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
