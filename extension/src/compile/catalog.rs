//! The definitions that a declaration is compiled from, and the record of which ones it read.

use std::cell::RefCell;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use shiprel::manifest::{TableName, Tree};

use super::analyzer;
use super::problem::{Outcome, Problem, unsupported};
use super::select::{Id, select};
use super::tree::Node;
use super::types::TypeEntry;

/// Of a function's body, whose tree can take a thousand times as much.
const MAX_SOURCE_BYTES: usize = 256 << 10;

/// Serves one compilation, so it never outlives a change to what it has read.
#[derive(Default)]
pub struct Catalog {
    tables: Memo<Table>,
    functions: Memo<Function>,
    types: Memo<TypeEntry>,
    others: RefCell<FxHashSet<Oid>>,
    locks: bool,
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
            analyzer::lock_definition(oid);
        }
        recall(&self.tables, oid, || select!(include_str!("queries/table.sql"), oid))
    }

    pub fn function(&self, oid: Oid) -> Rc<Function> {
        recall(&self.functions, oid, || select!(include_str!("queries/function.sql"), oid))
    }

    pub fn type_entry(&self, oid: Oid) -> Rc<TypeEntry> {
        recall(&self.types, oid, || select!(include_str!("queries/type.sql"), oid))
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

pub fn is_builtin(oid: Oid) -> bool {
    u32::from(oid) < pgrx::pg_sys::FirstNormalObjectId
}

#[derive(Deserialize)]
pub struct Table {
    pub oid: Id,
    pub schema: String,
    pub name: String,
    /// Qualified and quoted.
    pub sql: String,
    /// `pg_class.relkind`.
    pub kind: char,
    pub owner: Id,
    /// Whether he has left himself the privileges to.
    pub owner_may_read: bool,
    is_partition: bool,
    is_temporary: bool,
    pub row_security: bool,
    pub forces_row_security: bool,
    pub is_invoker_view: bool,
    /// A view's query.
    pub definition: Option<String>,
    /// Itself and its partitions.
    family: Vec<Id>,
    has_unseen_rows: bool,
    /// The columns that sync, if the table does.
    pub synced: Option<Vec<String>>,
    pub writable: Option<Vec<String>>,
    pub server_fills: Option<Vec<String>>,
    /// The column that is not null in trashed rows.
    pub soft_delete: Option<String>,
    pub has_pii: bool,
    pub tree: Option<Tree>,
    pub key: Vec<String>,
    pub columns: Vec<Attribute>,
    pub policies: Vec<Policy>,
}

#[derive(Deserialize)]
pub struct Attribute {
    pub number: i64,
    pub name: String,
    pub sql: String,
    pub type_oid: Id,
    pub modifier: i32,
    pub not_null: bool,
    pub is_generated: bool,
    pub is_identity: bool,
    pub default: Option<String>,
}

#[derive(Deserialize)]
pub struct Policy {
    pub name: String,
    /// `pg_policy.polcmd`.
    pub command: char,
    pub is_permissive: bool,
    pub roles: Vec<Id>,
    pub using: Option<String>,
    pub with_check: Option<String>,
}

impl Table {
    /// Whether `relation` is this table or one of its partitions.
    pub fn has_member(&self, relation: Oid) -> bool {
        self.family.contains(&Id(relation))
    }

    pub fn table_name(&self) -> TableName {
        TableName { schema: self.schema.clone(), name: self.name.clone() }
    }

    pub fn column(&self, number: i64) -> Outcome<&Attribute> {
        match self.columns.iter().find(|column| column.number == number) {
            Some(column) => Ok(column),
            None if number == 0 => unsupported!("it reads a whole row of table \"{}\" as one value", self.name),
            None => unsupported!("it reads a system column of table \"{}\"", self.name),
        }
    }

    /// The names of the columns with these numbers, where zero stands for them all.
    pub fn names(&self, numbers: &[i64]) -> Vec<String> {
        let read = self.columns.iter().filter(|column| numbers.contains(&column.number) || numbers.contains(&0));
        read.map(|column| column.name.clone()).collect()
    }

    /// The columns that sync, in the shape's order.
    pub fn synced_columns(&self) -> Outcome<Vec<&Attribute>> {
        let Some(names) = &self.synced else {
            let code = PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
            let problem = Problem::new(code, format!("table \"{}\" does not sync", self.name));
            return Err(problem.hint(format!("Run ship.sync for {} first.", self.sql)));
        };
        names.iter().map(|name| self.attribute(name)).collect()
    }

    /// A column that a declaration names, which a restore may not have brought back.
    pub fn attribute(&self, name: &str) -> Outcome<&Attribute> {
        let missing = || Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_COLUMN, format!("column \"{name}\" is gone"));
        self.columns.iter().find(|column| column.name == name).ok_or_else(missing)
    }

    /// A column that the catalog or a compiled expression has named.
    pub fn named(&self, name: &str) -> &Attribute {
        self.columns.iter().find(|column| column.name == name).expect("the name came from this table")
    }

    /// The first column of each index.
    pub fn leading_columns(&self) -> Vec<String> {
        select!(
            "SELECT to_json(attname) FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
             WHERE indrelid = $1 AND indisvalid",
            self.oid.0
        )
    }

    pub fn syncs(&self, column: &str) -> bool {
        self.synced.iter().flatten().any(|name| name == column)
    }

    pub fn is_server_filled(&self, column: &str) -> bool {
        self.server_fills.iter().flatten().any(|name| name == column)
    }

    /// Whether a trigger here would see every change to what a `SELECT` from here returns.
    pub fn check_capturable(&self) -> Outcome<()> {
        let name = &self.name;
        if !matches!(self.kind, 'r' | 'p') || self.is_temporary || is_builtin(self.oid.0) || self.schema == "ship" {
            let message = format!("\"{name}\" is not an ordinary table, so its changes cannot be captured");
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_WRONG_OBJECT_TYPE, message));
        }
        if self.is_partition {
            unsupported!("table \"{name}\" is a partition"; "Use the partitioned table that it belongs to.");
        }
        if self.has_unseen_rows {
            unsupported!("table \"{name}\" has inheritance children or foreign partitions"; "Use local partitions.");
        }
        Ok(())
    }
}

#[derive(Deserialize)]
pub struct Function {
    pub oid: Id,
    pub name: String,
    /// Qualified and quoted, with the types of its parameters.
    pub sql: String,
    pub owner: Id,
    pub language: String,
    pub is_builtin: bool,
    pub is_user_id: bool,
    /// Not an aggregate, a window function or a procedure.
    pub is_plain: bool,
    /// `pg_proc.provolatile`.
    pub volatility: char,
    pub is_definer: bool,
    pub is_strict: bool,
    pub returns_set: bool,
    pub result: Id,
    settings: Vec<String>,
    pub types: Vec<Id>,
    pub names: Vec<String>,
    /// Some parameter is not a plain `IN`.
    pub has_modes: bool,
    defaults: Option<String>,
    analysed: Option<String>,
    source: String,
}

impl Function {
    /// The statements of an SQL function. A string is read as `role` would read it under `search_path`.
    pub fn body(&self, role: Oid, search_path: &str) -> Outcome<Vec<Node>> {
        if self.source.len() > MAX_SOURCE_BYTES {
            unsupported!("the body of {}() has over {} KB", self.name, MAX_SOURCE_BYTES >> 10);
        }
        match &self.analysed {
            Some(text) => Node::read_all(text),
            None => analyzer::statements(self.oid.0, &self.source, role, self.search_path().unwrap_or(search_path)),
        }
    }

    /// The defaults of the last parameters.
    pub fn defaults(&self) -> Outcome<Vec<Node>> {
        self.defaults.as_deref().map_or(Ok(Vec::new()), Node::read_all)
    }

    pub fn search_path(&self) -> Option<&str> {
        self.settings.iter().find_map(|setting| setting.strip_prefix("search_path="))
    }

    pub fn changes_role(&self) -> bool {
        self.settings
            .iter()
            .any(|setting| setting.starts_with("role=") || setting.starts_with("session_authorization="))
    }

    /// Whether it has a `SET` clause for anything but the `search_path`.
    pub fn changes_settings(&self) -> bool {
        self.settings.len() > usize::from(self.search_path().is_some())
    }
}
