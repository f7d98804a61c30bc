//! All that one database declares.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Aggregate, Bag, Collab, Fetch, Migration, Mutation, Query, Refreshed, Room, Table, TableName, Template};

/// Every declaration of one database, each list sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub tables: Vec<Table>,
    pub queries: Vec<Query>,
    pub aggregates: Vec<Aggregate>,
    pub refreshed: Vec<Refreshed>,
    /// By the name of each live query, why it has its strategy.
    pub reasons: BTreeMap<String, Vec<String>>,
    pub fetches: Vec<Fetch>,
    pub mutations: Vec<Mutation>,
    /// The tables that have history.
    pub histories: Vec<TableName>,
    pub migrations: Vec<Migration>,
    pub bags: Vec<Bag>,
    pub templates: Vec<Template>,
    pub collabs: Vec<Collab>,
    pub rooms: Vec<Room>,
    pub claims: Claims,
}

/// The claims of a token that the database reads, beside those that name the user or the token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    pub names: Vec<String>,
    /// Some code reads claims without naming them.
    pub may_be_any: bool,
}
