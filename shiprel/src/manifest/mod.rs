//! What a database declares, as the generator sees it.

mod mutation;
mod pattern;
mod query;
mod table;

use serde::{Deserialize, Serialize};

pub use self::mutation::*;
pub use self::pattern::*;
pub use self::query::*;
pub use self::table::*;

/// Every declaration of one database, each list sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub tables: Vec<Table>,
    pub queries: Vec<Query>,
    pub fetches: Vec<Fetch>,
    pub mutations: Vec<Mutation>,
    /// The tables that have history.
    pub histories: Vec<TableName>,
    pub migrations: Vec<Migration>,
    pub bags: Vec<Bag>,
    pub templates: Vec<Template>,
    pub collabs: Vec<Collab>,
    pub rooms: Vec<Room>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    /// The constant used when the argument is left out. Only a null default admits null.
    pub default: Option<crate::Value>,
}

/// What a function returns. One that returns `void` has no columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Returns {
    /// In the order of the cells of each row.
    pub columns: Vec<(String, Type)>,
    /// It returns any number of rows, and not just one.
    pub is_set: bool,
    /// Each row is a bare value, and not a record.
    pub is_scalar: bool,
}
