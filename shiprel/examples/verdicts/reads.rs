//! Which rows a query selects, and in what order.

use std::cmp::Ordering;

use shiprel::filter::Filter;
use shiprel::manifest::{SortTerm, Type};
use shiprel::{Expr, Value};

use crate::{Call, Session, named};

impl Session {
    /// The truth for each row, by `Expr::eval` alone and as the fanout finds it.
    pub fn select(&self, call: &Call) -> String {
        let query = named(&self.manifest.queries, call.name, |query| &query.name);
        let args = call.values(&query.params);
        let plain = self.fill(&query.predicate, &args, &[]);
        let filter = Filter::bind(&query.predicate, &mut |leaf| self.fill(leaf, &args, &[]));
        let anchors = filter.anchors();
        let bound = Expr::from(filter);
        let is_routed =
            |row: &[Value]| anchors.as_ref().is_none_or(|all| all.iter().any(|(at, value)| row[*at] == *value));
        let by_eval: String = self.rows.iter().map(|row| letter(plain.truth(row))).collect();
        let routed = |row: &[Value]| bound.truth(row).map(|matches| matches && is_routed(row));
        let by_filter: String = self.rows.iter().map(|row| letter(routed(row))).collect();
        format!(r#"["{by_eval}","{by_filter}"]"#)
    }

    /// The positions of the rows, which were loaded in the order of their key.
    pub fn sort(&self, query: &str) -> Vec<usize> {
        let query = named(&self.manifest.queries, query, |query| &query.name);
        let table = named(&self.manifest.tables, &query.table.name, |table| &table.name.name);
        let sort_key = |term: &SortTerm| {
            let cell = self.fill(&Expr::Column(term.column.clone()), &[], &[]);
            match table.columns.iter().find(|column| column.name == term.column).map(|column| &column.ty) {
                Some(Type::Enum { labels, .. }) => Expr::Rank(cell.into(), labels.clone()),
                _ => cell,
            }
        };
        let mut positions: Vec<usize> = (0..self.rows.len()).collect();
        for term in query.order.iter().rev() {
            let key = sort_key(term);
            positions.sort_by(|a, b| compare(term, &key.eval(&self.rows[*a]), &key.eval(&self.rows[*b])));
        }
        positions
    }
}

fn compare(term: &SortTerm, a: &Value, b: &Value) -> Ordering {
    let is_reversed = if a.is_null() || b.is_null() { term.nulls_first } else { term.descending };
    if is_reversed { b.cmp(a) } else { a.cmp(b) }
}

fn letter(truth: Option<bool>) -> char {
    truth.map_or('n', |truth| if truth { 't' } else { 'f' })
}
