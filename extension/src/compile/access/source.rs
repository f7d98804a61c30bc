//! Some rows of one table, as a predicate and as SQL.

use std::rc::Rc;

use shiprel::Expr;

use crate::catalog::table::{Attribute, Table};

/// Some rows of one table.
#[derive(Clone)]
pub struct Source {
    pub table: Rc<Table>,
    pub predicate: Expr,
    /// The predicate's terms, as SQL over `ship_row`.
    pub conditions: Vec<String>,
}

impl Source {
    /// Trashed rows are left out, unless the predicate speaks of the trash.
    pub fn new(table: Rc<Table>, mut predicate: Expr, mut conditions: Vec<String>) -> Self {
        if let Some(trash) = table.soft_delete.as_deref().filter(|trash| !predicate.columns().contains(trash)) {
            let is_kept = Expr::IsNull(Expr::Column(trash.to_owned()).into());
            predicate = if predicate == Expr::TRUE { is_kept } else { Expr::And(vec![is_kept, predicate]) };
            conditions.push(format!("ship_row.{} IS NULL", table.named(trash).sql));
        }
        Self { table, predicate, conditions }
    }

    pub fn select(&self, columns: &[&Attribute]) -> String {
        let columns: Vec<_> = columns.iter().map(|column| format!("ship_row.{}", column.sql)).collect();
        let conditions: String = self.conditions.iter().map(|condition| format!(" AND ({condition})")).collect();
        format!("SELECT {} FROM {} ship_row WHERE true{conditions}", columns.join(", "), self.table.sql)
    }
}
