//! Declarations that are made of ordinary tables, queries and mutations, for which the client has helpers.

use serde::{Deserialize, Serialize};

use super::TableName;

/// The user-defined fields of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bag {
    /// It begins the name of each of its tables and functions.
    pub name: String,
    pub table: TableName,
}

impl Bag {
    pub const TABLES: [&str; 3] = ["properties", "options", "values"];
    pub const QUERIES: [&str; 2] = ["properties_in", "values_of"];
    pub const MUTATIONS: [&str; 5] = ["add_property", "add_option", "set_value", "choose", "retype"];

    /// The name of one of its tables or functions.
    pub fn part(&self, part: &str) -> String {
        format!("{}_{part}", self.name)
    }
}

/// A column of collaborative text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collab {
    /// It begins the name of each of its tables and functions.
    pub name: String,
    pub table: TableName,
    pub column: String,
}

impl Collab {
    pub const QUERIES: [&str; 3] = ["edits_of", "edits_from", "room"];
}

/// A way for clients to copy a row with everything under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// Also that of the `server` mutation which does it.
    pub name: String,
    /// Present if a client can make the same copy from rows that it holds.
    pub expansion: Option<Expansion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expansion {
    /// The mutation that inserts the copies.
    pub mutation: String,
    /// The source's table comes first.
    pub steps: Vec<CopyStep>,
}

/// The rows that are copied from one table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyStep {
    pub table: TableName,
    /// Each column that the mutation takes, with the array parameter for it.
    pub params: Vec<(String, String)>,
    /// Those of them that get a new uuid.
    pub fresh: Vec<String>,
    /// Those of them that get null.
    pub cleared: Vec<String>,
    pub links: Vec<Link>,
}

/// A foreign key between tables that are copied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The position of the step that it points to.
    pub step: usize,
    /// Each column here, with the one there.
    pub on: Vec<(String, String)>,
    /// A row is copied because its target is.
    pub is_under: bool,
    /// It is the parent column of a tree.
    pub is_parent: bool,
}
