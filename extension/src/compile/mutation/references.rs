//! Refuses a foreign key whose target the caller cannot read, exactly as if the target were missing.
//!
//! Postgres checks foreign keys past row security. Left at that, anybody could attach a row to a
//! stranger's, and learn which keys exist.

use pgrx::spi::quote_literal;
use shiprel::manifest::{FieldOp, Op};
use shiprel::{Expr, Value};

use super::addresses::Rows;
use crate::catalog::keys::{Foreign, Part};

pub struct Reference<'a> {
    pub rows: Rows<'a>,
    pub foreign: &'a Foreign,
}

impl Reference<'_> {
    /// The SQL for each way that the op can set the key, and whether it must follow the statement.
    pub fn checks(&self) -> Vec<(String, bool)> {
        let inserted = match self.rows.op {
            Op::Insert { values, .. } => values.iter().map(|(name, value)| (name, Some(value))).collect(),
            _ => Vec::new(),
        };
        let updated = self.rows.op.fields().iter().map(|(name, field)| match field {
            FieldOp::Set(value) => (name, Some(value)),
            FieldOp::Inc { .. } => (name, None),
        });
        [inserted, updated.collect()].iter().filter_map(|given| self.check(given)).collect()
    }

    /// `given` has the columns that are written, each with its value unless that takes the stored row.
    fn check(&self, given: &[(&String, Option<&Expr>)]) -> Option<(String, bool)> {
        let parent = self.rows.catalog.table(self.foreign.parent.0);
        let found = |part: &Part| given.iter().find(|(name, _)| **name == part.name).map(|(_, value)| *value);
        let parts = || self.foreign.parts.iter().map(|(part, _)| found(part));
        if parts().all(|value| value.is_none()) || parts().any(|value| value == Some(Some(&Expr::Const(Value::Null)))) {
            return None;
        }
        let inserts = matches!(self.rows.op, Op::Insert { .. });
        // An insert may bring its own parent.
        let mut must_follow = inserts && parent.oid == self.rows.table.oid;
        let (mut reads_row, mut conditions, mut matches) = (false, Vec::new(), Vec::new());
        for (part, its) in &self.foreign.parts {
            let value = found(part).flatten().and_then(|value| part.spell(value)).unwrap_or_else(|| {
                reads_row = true;
                must_follow |= inserts || found(part).is_some();
                format!("own.{}", self.rows.table.named(&part.name).sql)
            });
            conditions.push(format!("{value} IS NOT NULL"));
            matches.push(format!("parent.{} {} {value}", parent.named(its).sql, part.equals));
        }
        let mut from = Vec::from_iter(self.rows.items());
        if reads_row {
            from.push(format!("{} own", self.rows.table.sql));
            conditions.extend(self.rows.address());
        }
        conditions.push(format!("NOT EXISTS (SELECT FROM {} parent WHERE {})", parent.sql, matches.join(" AND ")));
        let names =
            [&self.rows.table.schema, &self.rows.table.name, &self.foreign.name, &parent.name].map(quote_literal);
        let from = if from.is_empty() { String::new() } else { format!("FROM {}", from.join(", ")) };
        let sql =
            format!("SELECT ship.refuse_reference({}) {from} WHERE {}", names.join(", "), conditions.join(" AND "));
        Some((sql, must_follow))
    }
}
