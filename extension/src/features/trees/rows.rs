//! The statements that read and write a tree's rows. Cells travel as text, which is exact for the types allowed.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};
use shiprel::value::Type;
use shiprel::{Row, Value};

use super::columns::{self, ParentKey};
use crate::catalog::Catalog;
use crate::pg::convert::owned;
use crate::pg::problem::or_raise;
use crate::pg::session::{as_table_owner, with_latest_snapshot, with_search_path, with_settings};
use crate::pg::statement::{Argument, Statement, arguments};

/// The most levels that a tree has, with its roots as the first.
pub const MAX_DEPTH: i32 = 1000;

/// A plan that was made while the table was small must still serve once a statement has filled it.
const SETTINGS: [(&CStr, &CStr); 3] =
    [(c"plan_cache_mode", c"force_generic_plan"), (c"enable_seqscan", c"off"), (c"jit", c"off")];

#[derive(PartialEq)]
pub struct Node {
    pub key: String,
    pub parent: Option<String>,
    pub scope: Option<String>,
}

pub enum Flaw {
    Cycle,
    Missing,
    ParentScope,
    ChildScope,
    Depth,
    TrashedParent,
}

pub struct Rows {
    pub relation: Oid,
    pub name: String,
    pub parent_key: ParentKey,
    schema: String,
    owner: Oid,
    /// The numbers of the key, parent, scope and trash columns.
    numbers: [Option<i64>; 4],
    ancestry: Statement,
    children: Statement,
    is_visible: Statement,
    is_trashed: Statement,
    first_flaw: Statement,
    lock: Statement,
    trash: Statement,
    trash_one: Statement,
    remark: Statement,
    lock_children: Statement,
    free_children: Statement,
}

impl Rows {
    pub fn of(relation: Oid) -> Option<Self> {
        let catalog = Catalog::default();
        let table = catalog.table(relation);
        let parent_key = or_raise(columns::check(&catalog, &table))?;
        let tree = table.tree.as_ref()?;
        let names = [table.key.first(), Some(&tree.parent), tree.scope.as_ref(), table.soft_delete.as_ref()];
        let columns = names.map(|name| name.map(|name| or_raise(table.attribute(name))));
        let [key, parent, scope, trash] = columns.map(|column| column.map_or("NULL::pg_catalog.text", |it| &it.sql));
        let ty = format!("pg_catalog.{}", base_name(&catalog.type_of(columns[0]?.type_oid.0, -1)));
        let (sql, is) = (&table.sql, "OPERATOR(pg_catalog.=)");
        // Under names of our own, the user's columns can be called anything.
        let nodes = format!("(SELECT {key}, {parent}, {scope}, {trash} FROM {sql}) node (id, up, scope, trash)");
        let cells = "id::pg_catalog.text, up::pg_catalog.text, scope::pg_catalog.text";
        let copy_mark = format!("UPDATE {sql} SET {trash} = (SELECT trash FROM {nodes} WHERE id {is} $1::{ty})");
        // Gives the descendants for which `of_others` holds the mark that the root has now.
        let below = |of_root: &str, of_others: &str| {
            format!(
                "{copy_mark} WHERE {key} {is} ANY (ARRAY(
                   WITH RECURSIVE under AS (
                     SELECT id FROM {nodes} WHERE id {is} $1::{ty} AND {of_root}
                     UNION SELECT child.id FROM under, LATERAL (
                       SELECT node.id FROM {nodes} WHERE up {is} under.id AND {} OFFSET 0) child)
                   TABLE under)) AND {}",
                of_others.replace("$trash", "trash"),
                of_others.replace("$trash", trash)
            )
        };
        let statement = |sql: String, types: &[Oid]| Statement::new(&sql, types.to_vec());
        let (text, texts) = (pg_sys::TEXTOID, pg_sys::TEXTARRAYOID);
        Some(Self {
            ancestry: statement(
                format!(
                    "WITH RECURSIVE path AS (
                       SELECT id, up, scope, 1 AS steps FROM {nodes} WHERE id {is} $1::{ty}
                       UNION ALL SELECT above.*, steps OPERATOR(pg_catalog.+) 1 FROM path, LATERAL (
                         SELECT id, up, scope FROM {nodes} WHERE id {is} path.up OFFSET 0) above
                       WHERE steps OPERATOR(pg_catalog.<) $2)
                     SELECT {cells} FROM path"
                ),
                &[text, pg_sys::INT4OID],
            ),
            children: statement(format!("SELECT {cells} FROM {nodes} WHERE up {is} ANY ($1::{ty}[])"), &[texts]),
            is_visible: statement(format!("SELECT FROM {sql} WHERE {key} {is} $1::{ty}"), &[text]),
            is_trashed: statement(
                format!(
                    "SELECT FROM {sql} WHERE {key} {is} $1::{ty} AND {trash} IS NOT NULL
                       AND NOT xmin {is} $2::pg_catalog.xid"
                ),
                &[text, text],
            ),
            first_flaw: statement(
                include_str!("first_flaw.sql").replace("$limit", &MAX_DEPTH.to_string()).replace("$nodes", &nodes),
                &[],
            ),
            lock: statement(format!("SELECT FROM {sql} WHERE {key} {is} $1::{ty} FOR UPDATE"), &[text]),
            trash: statement(below("trash IS NOT NULL", "$trash IS NULL"), &[text]),
            trash_one: statement(format!("{copy_mark} WHERE {key} {is} $2::{ty} AND {trash} IS NULL"), &[text, text]),
            remark: statement(
                below("true", &format!("$trash IS NOT NULL AND pg_catalog.concat($trash) {is} $2")),
                &[text, text],
            ),
            lock_children: statement(format!("SELECT FROM {sql} WHERE {parent} {is} $1::{ty} FOR UPDATE"), &[text]),
            free_children: statement(
                format!("UPDATE {sql} SET {parent} = NULL WHERE {parent} {is} $1::{ty} AND {trash} IS NULL"),
                &[text],
            ),
            numbers: columns.map(|column| column.map(|column| column.number)),
            relation,
            name: table.name.clone(),
            parent_key,
            schema: table.schema.clone(),
            owner: table.owner.0,
        })
    }

    /// # Safety
    /// `tuple` must be a row of the table, and `description` the table's.
    pub unsafe fn node(&self, tuple: pg_sys::HeapTuple, description: pg_sys::TupleDesc) -> Node {
        // SAFETY: the caller's promise.
        let [key, parent, scope] = [0, 1, 2].map(|part| unsafe { cell(tuple, description, self.numbers[part]?) });
        Node { key: key.unwrap_or_default(), parent, scope }
    }

    /// The value that marks the row as trashed.
    ///
    /// # Safety
    /// As for [`Self::node`].
    pub unsafe fn trash(&self, tuple: pg_sys::HeapTuple, description: pg_sys::TupleDesc) -> Option<String> {
        // SAFETY: the caller's promise.
        unsafe { cell(tuple, description, self.numbers[3]?) }
    }

    pub fn has_scope(&self) -> bool {
        self.numbers[2].is_some()
    }

    /// A row and those above it, nearest first, and `count` at most.
    pub fn ancestry(&self, key: &str, count: i32) -> Vec<Node> {
        self.ancestry.read(arguments![key, count]).into_iter().map(node).collect()
    }

    pub fn children(&self, parents: Vec<String>) -> Vec<Node> {
        self.children.read(arguments![parents]).into_iter().map(node).collect()
    }

    /// Whether a row is in the trash, as another transaction than `writer` left it.
    pub fn is_trashed(&self, key: &str, writer: pg_sys::TransactionId) -> bool {
        let read = || self.is_trashed.read(arguments![key, writer.into_inner().to_string()]);
        self.numbers[3].is_some() && !self.reading(read).is_empty()
    }

    /// A sentence about some row that has no place in a tree.
    pub fn first_flaw(&self) -> Option<String> {
        let rows = self.reading(|| with_search_path(c"pg_catalog, pg_temp", || self.first_flaw.read(&[])));
        rows.concat().pop().and_then(Value::into_text)
    }

    pub fn trash_descendants(&self, key: &str) {
        // The foreign key of a new child locks this row too. So either that child is trashed here, or it finds its
        // parent trashed.
        self.write(&self.lock, arguments![key]);
        self.write(&self.trash, arguments![key]);
    }

    /// Leaves a row as it would be had it been there when its parent was trashed.
    pub fn trash_with_parent(&self, row: &Node) {
        self.write(&self.trash_one, arguments![row.parent.as_deref(), row.key.as_str()]);
    }

    /// Those that were trashed with the row, and so have its old `mark`, are restored with it or get its new mark.
    pub fn remark_descendants(&self, key: &str, mark: &str) {
        self.write(&self.remark, arguments![key, mark]);
    }

    /// Makes roots of the children of a purged row that are not in the trash.
    pub fn free_live_children(&self, key: &str) {
        // The lock waits for a restore that is under way, whose row the foreign key would otherwise delete.
        if self.numbers[3].is_some() && self.write(&self.lock_children, arguments![key]) > 0 {
            self.write(&self.free_children, arguments![key]);
        }
    }

    /// A parent that the writer may not read is refused as a missing one, whatever else is wrong with it.
    pub fn refuse(&self, row: &Node, flaw: Flaw) -> ! {
        // SAFETY: a catalog lookup.
        let is_bound = unsafe { pg_sys::check_enable_rls(self.relation, Oid::INVALID, true) }
            == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32;
        let is_hidden = |parent: &str| self.is_visible.count(arguments![parent]) == 0;
        let (schema, name) = (self.schema.as_str(), self.name.as_str());
        let call = |sql: &str, given: &[Argument]| Statement::new(sql, vec![pg_sys::TEXTOID; given.len()]).count(given);
        let (constraint, trouble, detail) = match flaw {
            _ if matches!(flaw, Flaw::Missing) || (is_bound && row.parent.as_deref().is_some_and(is_hidden)) => {
                let foreign_key = self.parent_key.name.as_str();
                call("SELECT ship.refuse_reference($1, $2, $3, $2)", arguments![schema, name, foreign_key]);
                unreachable!("the function raises")
            }
            Flaw::Cycle => ("cycle", "a cycle".to_owned(), "A row cannot be under itself."),
            Flaw::Depth => ("depth", format!("more than {MAX_DEPTH} levels"), "That is the limit of a tree."),
            Flaw::TrashedParent => ("trashed", "a parent in the trash".to_owned(), "Restore the parent first."),
            Flaw::ChildScope => {
                ("scope", "a child in another scope".to_owned(), "One statement must move a row and all under it.")
            }
            _ => ("scope", "a parent in another scope".to_owned(), "A row must have the scope of its parent."),
        };
        let message = format!("the tree of table \"{name}\" would have {trouble}");
        call("SELECT ship.refuse_tree($1, $2, $3, $4, $5)", arguments![schema, name, constraint, message, detail]);
        unreachable!("the function raises")
    }

    /// Lets `work` read every row, all in one snapshot, which is the latest.
    pub fn reading<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: it lets the next snapshot see what the triggering statement wrote.
        unsafe { pg_sys::CommandCounterIncrement() };
        self.as_owner(|| with_latest_snapshot(work))
    }

    fn write(&self, statement: &Statement, arguments: &[Argument]) -> u64 {
        self.as_owner(|| statement.count(arguments))
    }

    fn as_owner<T>(&self, work: impl FnOnce() -> T) -> T {
        as_table_owner(self.owner, || with_settings(&SETTINGS, work))
    }
}

/// The widest type of the key's kind, which the indexes of both the key and the parent can serve.
fn base_name(ty: &Type) -> &'static str {
    match ty {
        Type::Uuid => "uuid",
        Type::Text(_) => "text",
        _ => "int8",
    }
}

fn node(row: Row) -> Node {
    let mut cells = row.into_iter().map(Value::into_text);
    let mut next = || cells.next().flatten();
    Node { key: next().unwrap_or_default(), parent: next(), scope: next() }
}

unsafe fn cell(tuple: pg_sys::HeapTuple, description: pg_sys::TupleDesc, number: i64) -> Option<String> {
    // SAFETY: the column is one of the tuple's, and its text is null or terminated.
    unsafe {
        let text = pg_sys::SPI_getvalue(tuple, description, number as i32);
        (!text.is_null()).then(|| owned(text))
    }
}
