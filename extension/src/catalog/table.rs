//! A table or a view, with what is declared about it.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use serde::Deserialize;
use shiprel::manifest::{TableName, Tree};

use crate::pg::oid::{Id, is_builtin};
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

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
    /// Whether the owner still has the privileges to.
    pub owner_may_read: bool,
    is_partition: bool,
    is_temporary: bool,
    pub row_security: bool,
    pub forces_row_security: bool,
    pub is_invoker_view: bool,
    /// A view's query.
    pub definition: Option<String>,
    /// Itself and its partitions.
    pub(super) family: Vec<Id>,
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

    /// The columns of each unique index over plain columns of all rows, with the index.
    pub fn unique_keys(&self) -> Vec<(Id, Vec<String>)> {
        select!(
            "SELECT json_build_array(indexrelid, ARRAY(
               SELECT attname FROM pg_attribute WHERE attrelid = $1 AND attnum = ANY (indkey[:indnkeyatts - 1])))
             FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
             ORDER BY indisprimary DESC, indexrelid",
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
