//! The trees of a function: its body and its defaults.

use pgrx::pg_sys::Oid;

use super::analyzer;
use super::nodes::Query;
use super::text::Node;
use crate::catalog::function::Function;
use crate::pg::problem::{Outcome, unsupported};

/// Of a function's body, whose tree can take a thousand times as much.
const MAX_SOURCE_BYTES: usize = 256 << 10;

impl Function {
    /// The statements of an SQL function. A string is read as `role` would read it under `search_path`.
    pub fn body(&self, role: Oid, search_path: &str) -> Outcome<Vec<Query>> {
        if self.source.len() > MAX_SOURCE_BYTES {
            unsupported!("the body of {}() has over {} KB", self.name, MAX_SOURCE_BYTES >> 10);
        }
        match &self.analysed {
            Some(text) => Query::read_all(text),
            None => analyzer::statements(self.oid.0, &self.source, role, self.search_path().unwrap_or(search_path)),
        }
    }

    /// The defaults of the last parameters.
    pub fn defaults(&self) -> Outcome<Vec<Node>> {
        self.defaults.as_deref().map_or(Ok(Vec::new()), Node::read_all)
    }
}
