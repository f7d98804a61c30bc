//! All that one database declares.

use serde::{Deserialize, Serialize};

use super::{Bag, Collab, Fetch, Migration, Mutation, Query, Room, Table, TableName, Template};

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
