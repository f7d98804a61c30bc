//! Where the layers below `features/` call into it.
//!
//! Each feature implements the methods of [`Feature`] that it needs, and `features/mod.rs` lists them all.

use std::sync::OnceLock;

use pgrx::pg_sys::Oid;
use shiprel::Manifest;
use shiprel::protocol::rpc::Call;

use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::pg::problem::Outcome;

static FEATURES: OnceLock<&[&dyn Feature]> = OnceLock::new();

pub trait Feature: Sync {
    /// Whether what the feature has declared on a synced table still holds. DDL on what it reads through `catalog`
    /// calls it again.
    fn check_table(&self, _catalog: &Catalog, _table: &Table) -> Outcome<()> {
        Ok(())
    }

    /// Ends a table's review: brings the feature's rows and triggers in step with the table, which may be gone.
    fn settle_table(&self, _catalog: &Catalog, _relation: Oid, _is_synced: bool) -> Outcome<()> {
        Ok(())
    }

    /// Whether the table may stop syncing.
    fn check_unsync(&self, _table: &Table) -> Outcome<()> {
        Ok(())
    }

    /// Adds what the feature has declared on a synced table to the manifest.
    fn describe_table(&self, _catalog: &Catalog, _table: &Table, _manifest: &mut Manifest) -> Outcome<()> {
        Ok(())
    }

    /// Makes what an earlier version or a restore has left the same as what its declarations would make now.
    fn renew(&self) {}

    /// A row has just been inserted into `ship.log`.
    fn row_logged(&self, _id: i64, _row: &[u8]) {}

    /// The feature's own write with this name.
    fn builtin_write(&self, _name: &str) -> Option<BuiltinWrite> {
        None
    }

    /// The feature's own fetch with this name. It takes the arguments, and returns rows as JSON.
    fn builtin_fetch(&self, _name: &str) -> Option<fn(&str) -> String> {
        None
    }

    /// A column has become PII, or is no longer.
    fn pii_changed(&self, _table: &Table, _column: &str) {}

    /// `ship.shred` was called for the subject `name` of a row of `ship.subjects`.
    fn before_shred(&self, _subjects: i32, _name: &str) {}
}

/// A write that no function is declared for.
pub struct BuiltinWrite {
    /// It needs a transaction to itself, as a `server` mutation does.
    pub must_be_alone: bool,
    /// Returns the result, if there is one: for a client, rows as JSON. A refusal is an error.
    pub run: fn(&Call, Caller) -> Option<String>,
}

/// Who makes a write: a client of the fanout, or a caller of `ship.mutate`.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Client,
    Sql,
}

/// Call it as the library loads.
pub fn register(features: &'static [&'static dyn Feature]) {
    FEATURES.get_or_init(|| features);
}

pub fn features() -> impl Iterator<Item = &'static dyn Feature> {
    FEATURES.get().expect("loading the library registers them").iter().copied()
}

pub fn builtin_write(name: &str) -> Option<BuiltinWrite> {
    features().find_map(|feature| feature.builtin_write(name))
}
