//! Some rows of one table, as a predicate and as SQL.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use shiprel::access::Presentation;
use shiprel::expr::Filter;
use shiprel::manifest::{Related, SortTerm};
use shiprel::{Expr, Value};

use crate::catalog::Catalog;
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
    /// Those of the conditions that some arguments turn off.
    pub optional: Vec<Optional>,
    /// The columns that travel, unless all that sync do.
    pub sent: Option<Vec<String>>,
    /// As it is written, without the key that breaks ties.
    pub order: Vec<SortTerm>,
    /// The value of each of those terms, as SQL over `ship_row`. It keeps the collation that an index may have too.
    pub order_sql: Vec<String>,
    /// A `Const` or a `Param`.
    pub limit: Option<Expr>,
}

/// A condition such as `label IS NULL OR EXISTS (…)`. Postgres plans well only what is left of it in one call.
#[derive(Clone)]
pub struct Optional {
    /// Among the conditions.
    pub position: usize,
    /// Over the parameters alone.
    pub unless: Expr,
    /// The rest, as SQL.
    pub sql: String,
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
    /// Every row, trashed or not.
    pub fn all(table: Rc<Table>) -> Self {
        let (related, conditions, optional, order, order_sql) = Default::default();
        Self { table, predicate: Expr::TRUE, related, conditions, optional, sent: None, order, order_sql, limit: None }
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
        self.select_where(&columns.join(", "), &self.conditions)
    }

    pub fn select_where(&self, list: &str, conditions: &[String]) -> String {
        let conditions: String = conditions.iter().map(|condition| format!(" AND ({condition})")).collect();
        format!("SELECT {list} FROM {} ship_row WHERE true{conditions}", self.table.sql)
    }

    /// The list of a `SELECT` of the cells that sync, with null for those that do not travel.
    pub fn cells(&self) -> Outcome<String> {
        let cell = |column: &Attribute| match &self.sent {
            Some(sent) if !sent.contains(&column.name) => "NULL::pg_catalog.bool".to_owned(),
            _ => format!("ship_row.{}", column.sql),
        };
        Ok(self.table.synced_columns()?.into_iter().map(cell).collect::<Vec<_>>().join(", "))
    }

    /// Its conditions, with each optional one left out or made plain for these arguments.
    pub fn conditions_for(&self, arguments: &[Value]) -> Vec<String> {
        let mut fill = |input: &Expr| {
            if let Expr::Param(at) = input { Expr::Const(arguments[*at].clone()) } else { input.clone() }
        };
        let plain = |(position, condition): (usize, &String)| {
            let Some(optional) = self.optional.iter().find(|optional| optional.position == position) else {
                return Some(condition.clone());
            };
            (!Filter::bind(&optional.unless, &mut fill).matches(&[])).then(|| optional.sql.clone())
        };
        self.conditions.iter().enumerate().filter_map(plain).collect()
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

    pub fn presentation(&self, catalog: &Catalog, definition: Option<String>) -> Presentation {
        let typed = |SortTerm { column, .. }| (String::clone(&column), catalog.column(self.table.named(&column)).ty);
        Presentation::new(definition, self.sort_terms().into_iter().map(typed))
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
