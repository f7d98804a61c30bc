//! A row of `pg_type`, with the checks of a domain.

use serde::Deserialize;

use crate::pg::oid::Id;

#[derive(Deserialize)]
pub struct TypeEntry {
    pub(super) name: String,
    pub sql: String,
    /// What a domain is over.
    pub base: Option<Id>,
    pub(super) modifier: i32,
    pub element: Option<Id>,
    pub(super) labels: Option<Vec<String>>,
    pub(super) is_citext: bool,
    pub not_null: bool,
    pub default: Option<String>,
    pub checks: Vec<DomainCheck>,
}

#[derive(Deserialize)]
pub struct DomainCheck {
    pub name: String,
    pub tree: String,
    pub is_validated: bool,
}
