//! How a table is named.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl fmt::Display for TableName {
    /// Quotes a part that has a dot or a quote, so that no two tables are spelled alike.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [schema, name] = [&self.schema, &self.name].map(|part| {
            if part.contains(['.', '"']) { format!("\"{}\"", part.replace('"', "\"\"")) } else { part.clone() }
        });
        write!(out, "{schema}.{name}")
    }
}
