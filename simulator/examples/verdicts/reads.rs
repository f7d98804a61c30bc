//! Which rows a query selects, and in what order.

use ship_simulator::database::call::Call;
use ship_simulator::database::query::compare;
use ship_simulator::values::parse::Json;
use shiprel::expr::Filter;
use shiprel::{Expr, Value};

use crate::{Session, named};

impl Session {
    /// The truth for each row, by `Expr::eval` alone and as the fanout finds it.
    pub fn select(&self, call: &Call) -> String {
        let query = named(&self.manifest.queries, &call.name(), |query| &query.name);
        let args = call.values(&query.params, Json::Inline).expect("the client checked them");
        let fill = |expr: &Expr| self.inputs(&args).fill(expr, &self.columns);
        let plain = fill(&query.predicate);
        let filter = Filter::bind(&query.predicate, &mut |leaf| fill(leaf));
        let anchors = filter.anchors();
        let bound = Expr::from(filter);
        let is_routed = |row: &[Value]| anchors.iter().all(|all| all.iter().any(|(at, value)| row[*at] == *value));
        let by_eval: String = self.rows.iter().map(|row| letter(plain.truth(row))).collect();
        let routed = |row: &[Value]| bound.truth(row).map(|matches| matches && is_routed(row));
        let by_filter: String = self.rows.iter().map(|row| letter(routed(row))).collect();
        format!(r#"["{by_eval}","{by_filter}"]"#)
    }

    /// The positions of the rows, which were loaded in the order of their key.
    pub fn sort(&self, query: &str) -> Vec<usize> {
        let query = named(&self.manifest.queries, query, |query| &query.name);
        let mut positions: Vec<usize> = (0..self.rows.len()).collect();
        positions.sort_by(|a, b| compare(&query.order, &self.columns, &self.rows[*a], &self.rows[*b]));
        positions
    }
}

fn letter(truth: Option<bool>) -> char {
    truth.map_or('n', |truth| if truth { 't' } else { 'f' })
}
