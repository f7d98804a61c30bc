//! Hashes of what a client and the server must agree on, for the client to make the right result of the rows it is sent.
//!
//! A generated client has its own copy, so how they are worked out must stay the same from release to release.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Aggregate, Include, Param, Query, SortTerm, Total};
use crate::Expr;
use crate::value::json;

impl Query {
    /// Nothing, if the client shows all the rows that it is sent, as they are.
    pub fn definition(&self) -> Option<String> {
        let limit = self.limit.as_ref().filter(|_| !self.is_one).map(|limit| count(limit, &self.params));
        let order = (limit.is_some() || (self.is_one && !self.order.is_empty())).then(|| terms(&self.order));
        let fields = self.projection.as_ref().map(|projection| &projection.fields);
        (order.is_some() || fields.is_some()).then(|| hash(&json!([order, limit, fields])))
    }
}

impl Include {
    /// `params` are the query's.
    pub fn definition(&self, params: &[Param]) -> Option<String> {
        Some(hash(&json!([terms(&self.order), count(self.limit.as_ref()?, params)])))
    }
}

impl Aggregate {
    pub fn definition(&self) -> String {
        let totals = self.totals.iter().map(|(field, total)| match total {
            Total::Group(column) => json!([field.name, column]),
            Total::Of { function, column, .. } => json!([field.name, column, function]),
        });
        hash(&json!([terms(&self.order), Vec::from_iter(totals)]))
    }
}

fn terms(order: &[SortTerm]) -> Vec<(&str, bool, bool)> {
    order.iter().map(|term| (&*term.column, term.descending, term.nulls_first)).collect()
}

fn count(limit: &Expr, params: &[Param]) -> String {
    match limit {
        Expr::Param(at) => params[*at].name.clone(),
        Expr::Const(value) => json::array_text([value]).replace('"', ""),
        _ => unreachable!("a limit is a constant or a parameter"),
    }
}

fn hash(parts: &serde_json::Value) -> String {
    const_hex::encode(&Sha256::digest(parts.to_string())[..4])
}
