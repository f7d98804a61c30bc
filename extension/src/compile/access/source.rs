//! Some rows of one table, as a predicate and as SQL.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use shiprel::manifest::{Related, SortTerm};
use shiprel::{Expr, Value};

use crate::catalog::table::{Attribute, Table};
use crate::pg::problem::{Outcome, Problem};

/// Some rows of one table.
#[derive(Clone)]
pub struct Source {
    pub table: Rc<Table>,
    pub predicate: Expr,
    /// What each `Expr::Related` of the predicate stands for.
    pub related: Vec<RelatedSource>,
    /// The predicate's terms, as SQL over `ship_row`.
    pub conditions: Vec<String>,
    /// As it is written, without the key that breaks ties.
    pub order: Vec<SortTerm>,
    /// The value of each of those terms, as SQL over `ship_row`. It keeps the collation that an index may have too.
    pub order_sql: Vec<String>,
    /// A `Const` or a `Param`.
    pub limit: Option<Expr>,
}

/// Holds for a row if one of `rows` has in `theirs` what it has in `ours`, or if none has and it `is_negated`.
#[derive(Clone)]
pub struct RelatedSource {
    pub ours: String,
    pub theirs: String,
    pub is_negated: bool,
    pub rows: Source,
}

impl Source {
    /// Trashed rows are left out, unless the predicate speaks of the trash.
    pub fn new(table: Rc<Table>, predicate: Expr, conditions: Vec<String>) -> Self {
        Self { predicate, conditions, ..Self::all(table) }.without_trash()
    }

    /// Every row, trashed or not.
    pub fn all(table: Rc<Table>) -> Self {
        let (related, conditions, order, order_sql) = Default::default();
        Self { table, predicate: Expr::TRUE, related, conditions, order, order_sql, limit: None }
    }

    /// Leaves trashed rows out, unless the predicate speaks of the trash.
    pub fn without_trash(mut self) -> Self {
        let table = self.table.clone();
        if let Some(trash) = table.soft_delete.as_deref().filter(|trash| !self.predicate.columns().contains(trash)) {
            let is_kept = Expr::IsNull(Expr::Column(trash.to_owned()).into());
            let others = self.predicate;
            self.predicate = if others == Expr::TRUE { is_kept } else { Expr::And(vec![is_kept, others]) };
            self.conditions.push(format!("ship_row.{} IS NULL", table.named(trash).sql));
        }
        self
    }

    /// It has no order and no limit, and ends in a condition.
    pub fn select(&self, columns: &[&Attribute]) -> String {
        let columns: Vec<_> = columns.iter().map(|column| format!("ship_row.{}", column.sql)).collect();
        let conditions: String = self.conditions.iter().map(|condition| format!(" AND ({condition})")).collect();
        format!("SELECT {} FROM {} ship_row WHERE true{conditions}", columns.join(", "), self.table.sql)
    }

    /// Whether more than a row's own cells decide if it is among them.
    pub fn needs_view(&self) -> bool {
        !self.related.is_empty() || self.limit.is_some()
    }

    /// Itself and the rows that it is related to, at any depth.
    pub fn sources(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.related.iter().flat_map(|related| related.rows.sources())).collect()
    }

    /// The columns of its own table that its predicate, its relations and its order read, with repeats.
    pub fn columns(&self) -> Vec<&str> {
        let links = self.related.iter().map(|related| related.ours.as_str());
        let sorted = self.order.iter().map(|term| term.column.as_str());
        self.predicate.columns().into_iter().chain(links).chain(sorted).collect()
    }

    pub fn manifest_related(&self) -> Vec<Related> {
        let describe = |RelatedSource { ours, theirs, is_negated, rows }: &RelatedSource| Related {
            on: (ours.clone(), theirs.clone()),
            is_negated: *is_negated,
            table: rows.table.table_name(),
            predicate: rows.predicate.clone(),
            related: rows.manifest_related(),
        };
        self.related.iter().map(describe).collect()
    }

    /// Its order, and then the columns of the key that the order lacks. No two rows tie in these.
    pub fn sort_terms(&self) -> Vec<SortTerm> {
        let lacking = self.table.key.iter().filter(|name| self.order.iter().all(|term| term.column != **name));
        let ties = lacking.map(|name| SortTerm { column: name.clone(), descending: false, nulls_first: false });
        self.order.iter().cloned().chain(ties).collect()
    }

    /// Its limit for a call with these arguments. As in Postgres, null is no limit.
    pub fn bound_limit(&self, arguments: &[Value]) -> Outcome<Option<usize>> {
        match &self.limit {
            Some(Expr::Const(value)) => row_count(value),
            Some(Expr::Param(position)) => row_count(&arguments[*position]),
            _ => Ok(None),
        }
    }
}

impl RelatedSource {
    /// As a condition on `ship_row`. Postgres pulls the inner query up, and plans a semi-join.
    pub fn sql(&self, table: &Table) -> String {
        format!(
            "{}EXISTS (SELECT FROM ({}) ship_related (link) WHERE ship_related.link = ship_row.{})",
            if self.is_negated { "NOT " } else { "" },
            self.rows.select(&[self.rows.table.named(&self.theirs)]),
            table.named(&self.ours).sql
        )
    }
}

/// The value of a `LIMIT`.
pub fn row_count(value: &Value) -> Outcome<Option<usize>> {
    let count = match value {
        Value::Int(count) => i64::from(*count),
        Value::BigInt(count) => *count,
        _ => return Ok(None),
    };
    let code = PgSqlErrorCode::ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE;
    usize::try_from(count).map(Some).map_err(|_| Problem::new(code, "LIMIT must not be negative"))
}
