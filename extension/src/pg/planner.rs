//! Helps the planner with a query on one tenant, among tenants that differ in size.
//!
//! A plan for the average tenant may walk all the rows of the largest, so these queries are planned for their very
//! arguments. That is not enough under a policy such as `tenant = ANY (ARRAY (…))`. Postgres takes that and the query's
//! own `tenant = $1` to be independent, and finds a tenant smaller by as many times as there are tenants. So the
//! policy's term becomes `tenant = $1 AND $1 = ANY (…)`. That implies the old term, and equals it on the query's rows.

use std::cell::Cell;
use std::ffi::{c_char, c_int};

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, Node, NodeTag};
use pgrx::{PgList, is_a, pg_guard};

use super::session::with_custom_plan;

thread_local! {
    /// The hook that ours stands in for.
    static OTHER: Cell<pg_sys::planner_hook_type> = const { Cell::new(None) };
}

/// Applies to the first statement that `work` plans.
pub fn for_tenant<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(pg_sys::planner_hook_type);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: a backend has one thread.
            unsafe { pg_sys::planner_hook = self.0 };
        }
    }
    // SAFETY: as above.
    let other = Restore(unsafe { std::ptr::replace(&raw mut pg_sys::planner_hook, Some(plan)) });
    OTHER.set(other.0);
    with_custom_plan(work)
}

#[pg_guard]
unsafe extern "C-unwind" fn plan(
    query: *mut pg_sys::Query,
    sql: *const c_char,
    options: c_int,
    parameters: pg_sys::ParamListInfo,
) -> *mut pg_sys::PlannedStmt {
    // SAFETY: the planner may change the tree that it is given, and these are the arguments of a hook.
    unsafe {
        pg_sys::planner_hook = OTHER.get();
        pin_policies(query);
        match OTHER.get() {
            Some(other) => pg_guard_ffi_boundary(|| other(query, sql, options, parameters)),
            None => pg_sys::standard_planner(query, sql, options, parameters),
        }
    }
}

/// # Safety
/// The query has been rewritten, and is the caller's to change.
unsafe fn pin_policies(query: *mut pg_sys::Query) {
    unsafe {
        pg_sys::check_stack_depth();
        let conditions = (*query).jointree.as_ref().map_or(Vec::new(), |tree| conjuncts(tree.quals));
        for entry in PgList::<pg_sys::RangeTblEntry>::from_pg((*query).rtable).iter_ptr() {
            if !(*entry).subquery.is_null() {
                pin_policies((*entry).subquery);
            }
            for level in 0..PgList::<Node>::from_pg((*entry).securityQuals).len() {
                let policy = &mut (*(*(*entry).securityQuals).elements.add(level)).ptr_value;
                let mut terms = PgList::<Node>::new();
                for term in conjuncts(policy.cast()) {
                    conditions.iter().find_map(|pin| pinned(term, *pin)).into_iter().for_each(|pin| terms.push(pin));
                    terms.push(term);
                }
                *policy = pg_sys::make_ands_explicit(terms.into_pg()).cast();
            }
        }
    }
}

/// If `term` is `column = ANY (…)` and `pin` is `column = value`: puts the value in `term`, and gives a copy of `pin`.
unsafe fn pinned(term: *mut Node, pin: *mut Node) -> Option<*mut Node> {
    unsafe {
        (is_a(term, NodeTag::T_ScalarArrayOpExpr) && is_a(pin, NodeTag::T_OpExpr)).then_some(())?;
        let (any, equality) = (&*term.cast::<pg_sys::ScalarArrayOpExpr>(), &*pin.cast::<pg_sys::OpExpr>());
        let (column, sides) = (&mut (*(*any.args).elements).ptr_value, PgList::<Node>::from_pg(equality.args));
        let mut orders = [(0, 1), (1, 0)].into_iter().filter_map(|(a, b)| sides.get_ptr(a).zip(sides.get_ptr(b)));
        let (_, value) = orders.find(|(side, _)| pg_sys::equal(side.cast(), *column))?;
        let bare = pg_sys::strip_implicit_coercions(value);
        let is_fixed = is_a(bare, NodeTag::T_Param) || is_a(bare, NodeTag::T_Const);
        let is_column = is_a(pg_sys::strip_implicit_coercions(column.cast()), NodeTag::T_Var);
        let is_same_equality = any.useOr
            && (any.opno, any.inputcollid) == (equality.opno, equality.inputcollid)
            && pg_sys::exprType(value) == pg_sys::exprType(column.cast())
            && pg_sys::op_mergejoinable(any.opno, pg_sys::exprType(value));
        (is_column && is_fixed && is_same_equality).then(|| {
            *column = pg_sys::copyObjectImpl(value.cast());
            pg_sys::copyObjectImpl(pin.cast()).cast()
        })
    }
}

unsafe fn conjuncts(condition: *mut Node) -> Vec<*mut Node> {
    unsafe {
        let logic = condition.cast::<pg_sys::BoolExpr>();
        if !is_a(condition, NodeTag::T_BoolExpr) || (*logic).boolop != pg_sys::BoolExprType::AND_EXPR {
            return Vec::from_iter((!condition.is_null()).then_some(condition));
        }
        PgList::<Node>::from_pg((*logic).args).iter_ptr().flat_map(|term| conjuncts(term)).collect()
    }
}
