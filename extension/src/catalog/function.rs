//! A function. `compile/ast/function.rs` reads its trees.

use serde::Deserialize;

use crate::pg::oid::Id;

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
    /// These two are trees, as text.
    pub defaults: Option<String>,
    pub analysed: Option<String>,
    pub source: String,
}

impl Function {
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
