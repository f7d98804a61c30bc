//! A declaration that is made of ordinary tables and functions: a property bag, a template or a collaborative column.

use pgrx::pg_sys::Oid;
use serde::Deserialize;

use crate::pg::oid::{Id, oids};
use crate::pg::select::select;

/// A row of `ship.patterns`.
#[derive(Deserialize)]
pub struct Pattern {
    pub kind: Kind,
    pub name: String,
    pub relation: Id,
    pub given: Vec<String>,
    pub left_out: Vec<Id>,
    /// For text: the table of its edits, then that of the rows whose column lags.
    pub text_tables: Vec<Id>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Properties,
    Template,
    Collab,
}

impl Kind {
    /// As `ship.patterns` has it, and as its declaring function is called.
    pub fn key(self) -> &'static str {
        match self {
            Self::Properties => "properties",
            Self::Template => "template",
            Self::Collab => "collab",
        }
    }
}

impl Pattern {
    pub fn new(kind: Kind, name: String, relation: Id) -> Self {
        Self { kind, name, relation, given: Vec::new(), left_out: Vec::new(), text_tables: Vec::new() }
    }

    pub fn of(relation: Oid) -> Vec<Self> {
        select!(
            "SELECT json_build_object('kind', kind, 'name', name, 'relation', relation::oid, 'given', given,
               'left_out', left_out::oid[], 'text_tables', sidecars::oid[])
             FROM ship.patterns WHERE relation = $1 ORDER BY name COLLATE \"C\"",
            relation
        )
    }

    pub fn of_kind(relation: Oid, kind: Kind) -> impl Iterator<Item = Self> {
        Self::of(relation).into_iter().filter(move |pattern| pattern.kind == kind)
    }

    pub fn named(kind: Kind, name: &str) -> Option<Self> {
        let tables = oids(select!(
            "SELECT to_json(relation::oid) FROM ship.patterns WHERE (kind, name) = ($1, $2)",
            kind.key(),
            name
        ));
        Self::of(*tables.first()?).into_iter().find(|pattern| pattern.kind == kind && pattern.name == name)
    }

    pub fn of_text(relation: Oid, column: &str) -> Option<Self> {
        Self::of(relation).into_iter().find(|pattern| pattern.text_column() == Some(column))
    }

    pub fn text_column(&self) -> Option<&str> {
        self.given.first().filter(|_| self.kind == Kind::Collab).map(String::as_str)
    }
}
