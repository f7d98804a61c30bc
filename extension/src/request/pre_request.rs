//! The function of `SHIP_PRE_REQUEST`, which derives other settings from a token's claims.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgList, PgSqlErrorCode, pg_guard};
use shiprel::Value;

use crate::pg::cache::{Cache, cache};
use crate::pg::catch::catch;
use crate::pg::error::raise;
use crate::pg::select::select;
use crate::pg::statement::{Statement, arguments};

cache!(static FUNCTIONS: Cache<String, (Oid, Statement)>);

thread_local! {
    /// Present while reads are being noted.
    static READ: RefCell<Option<Vec<Oid>>> = const { RefCell::new(None) };
    static NEXT_HOOK: OnceCell<pg_sys::ExecutorEnd_hook_type> = const { OnceCell::new() };
}

pub fn run(name: &str) {
    prepared(name).1.read(&[]);
}

/// Also fails if the function read a table that `ship.depends` does not list for it. A change
/// there could alter access, and nobody would be watching.
pub fn run_watched(name: &str) {
    let (function, statement) = &*prepared(name);
    let read = reads_of(|| drop(statement.read(&[])));
    if read.is_empty() {
        return;
    }
    let unlisted: Vec<String> = select!(
        "SELECT to_json(name) FROM (SELECT DISTINCT coalesce(pg_partition_root(oid), oid)::regclass::text FROM pg_class
         WHERE oid = ANY ($2) AND relkind <> 'v' AND oid >= 16384
           AND coalesce(pg_partition_root(oid), oid)::regclass::text <> ALL (coalesce(ship.declared_reads($1), '{}'))) unlisted (name)",
        *function,
        read
    );
    if !unlisted.is_empty() {
        let tables = unlisted.join(", ");
        let remedy: Vec<String> = select!(
            "SELECT to_json(format('SELECT ship.depends(%L, tables => %L)', $1::regprocedure, ship.declared_reads($1) || $2))",
            *function,
            unlisted
        );
        let message =
            format!("the pre-request function {name}() reads {tables}. To declare that, run {}", remedy.concat());
        raise(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message, None);
    }
}

fn prepared(name: &str) -> Rc<(Oid, Statement)> {
    let prepare = || {
        let sql = "SELECT found::pg_catalog.oid::pg_catalog.int8 FROM CAST($1 AS pg_catalog.regprocedure) found";
        let found = Statement::new(sql, vec![pg_sys::TEXTOID]).read(arguments![format!("{name}()")]);
        let [Value::BigInt(function)] = found.concat()[..] else { unreachable!("the cast gives one oid or an error") };
        let function = Oid::from(function as u32);
        let qualified: Vec<String> = select!("SELECT to_json($1::regprocedure::text)", function);
        ((function, Statement::new(&format!("SELECT {}", qualified.concat()), Vec::new())), Vec::new())
    };
    FUNCTIONS.with(|all| all.get(name.to_owned(), prepare))
}

/// Returns the relations of every statement that `work` ran.
fn reads_of(work: impl FnOnce()) -> Vec<Oid> {
    // SAFETY: a backend has one thread. The hook is installed for good, since others may chain to it.
    let install = || unsafe { std::ptr::replace(&raw mut pg_sys::ExecutorEnd_hook, Some(note)) };
    NEXT_HOOK.with(|next| *next.get_or_init(install));
    READ.set(Some(Vec::new()));
    let outcome = catch(work);
    let read = READ.take().unwrap_or_default();
    outcome.map_or_else(|failure| failure.caught.rethrow(), |()| read)
}

#[pg_guard]
unsafe extern "C-unwind" fn note(query: *mut pg_sys::QueryDesc) {
    // SAFETY: a statement that is ending has its plan, whose list of relations holds oids.
    unsafe {
        READ.with_borrow_mut(|read| {
            if let Some(read) = read {
                read.extend(PgList::<Oid>::from_pg((*(*query).plannedstmt).relationOids).iter_oid());
            }
        });
        match NEXT_HOOK.with(|next| next.get().copied().flatten()) {
            Some(next) => pg_guard_ffi_boundary(|| next(query)),
            None => pg_sys::standard_ExecutorEnd(query),
        }
    }
}
