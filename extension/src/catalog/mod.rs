//! The definitions that a declaration is compiled from, and the record of which ones it read.

pub mod declaration;
pub mod function;
pub mod keys;
pub mod pattern;
pub mod roles;
pub mod shape;
pub mod subscriber;
pub mod table;
pub mod type_entry;
pub mod types;

use std::cell::RefCell;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::{FxHashMap, FxHashSet};

use self::function::Function;
use self::table::Table;
use self::type_entry::TypeEntry;
use crate::pg::oid::{self, is_builtin};
use crate::pg::problem::Problem;
use crate::pg::select::select;

/// Serves one compilation, so it never outlives a change to what it has read.
#[derive(Default)]
pub struct Catalog {
    tables: Memo<Table>,
    functions: Memo<Function>,
    types: Memo<TypeEntry>,
    others: RefCell<FxHashSet<Oid>>,
    locks: bool,
    /// Lets a query sort text in any collation. What is compiled with it describes the query, and is never run.
    pub sorts_any_text: bool,
}

type Memo<T> = RefCell<FxHashMap<Oid, Rc<T>>>;

fn recall<T>(memo: &Memo<T>, oid: Oid, read: impl FnOnce() -> Vec<T>) -> Rc<T> {
    let dropped = || Problem::new(PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE, "an object in use was dropped");
    memo.borrow_mut().entry(oid).or_insert_with(|| Rc::new(read().pop().unwrap_or_else(|| dropped().raise()))).clone()
}

impl Catalog {
    /// For a plan that is about to run: waits for DDL on each table, and keeps more away until the
    /// transaction ends. A declaration must not, since it would deadlock as it raised these locks.
    pub fn locking() -> Self {
        Self { locks: true, ..Self::default() }
    }

    /// A table or a view.
    pub fn table(&self, oid: Oid) -> Rc<Table> {
        if self.locks {
            oid::lock_definition(oid);
        }
        recall(&self.tables, oid, || select!(include_str!("table.sql"), oid))
    }

    pub fn function(&self, oid: Oid) -> Rc<Function> {
        recall(&self.functions, oid, || select!(include_str!("function.sql"), oid))
    }

    pub fn type_entry(&self, oid: Oid) -> Rc<TypeEntry> {
        recall(&self.types, oid, || select!(include_str!("type.sql"), oid))
    }

    /// Notes a relation that was read some other way.
    pub fn depend_on(&self, relation: Oid) {
        self.others.borrow_mut().insert(relation);
    }

    pub fn relations(&self) -> Vec<Oid> {
        let tables = self.tables.borrow();
        let families = tables.values().flat_map(|table| &table.family).map(|id| id.0);
        families.chain(self.others.borrow().iter().copied()).collect()
    }

    /// Everything that was read and that DDL can change.
    pub fn objects(&self) -> Vec<Oid> {
        let mut all = self.relations();
        all.extend(self.functions.borrow().keys().chain(self.types.borrow().keys()));
        all.retain(|oid| !is_builtin(*oid));
        all
    }
}
