//! The SQL by which a view reads some rows of a query or of a step of its includes.

use pgrx::pg_sys::{self, Oid};
use shiprel::Value;
use shiprel::manifest::SortTerm;

use super::columns::collation;
use crate::catalog::keys::Keys;
use crate::catalog::table::Attribute;
use crate::catalog::types::check_collation;
use crate::compile::access::lookup::array_type;
use crate::compile::access::source::Source;
use crate::pg::problem::Outcome;

/// The parts that each statement over one source is made of.
pub struct Reading {
    pub source: Source,
    /// The list of a `SELECT`.
    cells: String,
    link: Option<Link>,
    /// Each column of the primary key, with the operator that its index knows, and the type of an array of its values.
    key: Vec<(String, String, Oid)>,
    order: Vec<Sorted>,
}

struct Link {
    sql: String,
    cell: usize,
    array: Oid,
}

struct Sorted {
    term: SortTerm,
    sql: String,
    type_oid: Oid,
    not_null: bool,
}

/// A statement as it is being written, with the arguments that follow the query's own.
#[derive(Clone)]
pub struct Draft {
    first: usize,
    pub conditions: Vec<String>,
    pub arguments: Vec<(Oid, Value)>,
}

impl Draft {
    /// Gives the `$n` of a new argument.
    fn pass(&mut self, type_oid: Oid, value: Value) -> String {
        self.arguments.push((type_oid, value));
        format!("${}", self.first + self.arguments.len())
    }
}

impl Reading {
    /// `link` is the column by which the rows hang under the rows before.
    pub fn of(source: &Source, link: Option<&str>) -> Outcome<Self> {
        let table = &*source.table;
        let link = link.and_then(|name| {
            let (column, cell) = (table.named(name), table.synced.iter().flatten().position(|other| other == name)?);
            Some(Link { sql: format!("ship_row.{}", column.sql), cell, array: array_type(column)? })
        });
        let key = Keys::of(table).primary.into_iter().map(|part| {
            let column = table.named(&part.name);
            // SAFETY: a catalog lookup.
            (column.sql.clone(), part.equals, unsafe { pg_sys::get_array_type(base_type(column)) })
        });
        let order = source.sort_terms().into_iter().enumerate().map(|(position, term)| {
            let column = table.named(&term.column);
            // The column's own collation stays where it can, since an index has that one.
            let tie = || match collation(table, column).map(|collation| check_collation(collation, true)) {
                Some(Err(_)) => format!("(ship_row.{} COLLATE pg_catalog.\"C\")", column.sql),
                _ => format!("ship_row.{}", column.sql),
            };
            let sql = source.order_sql.get(position).cloned().unwrap_or_else(tie);
            Sorted { term, sql, type_oid: base_type(column), not_null: column.not_null }
        });
        Ok(Self { cells: source.cells()?, link, key: key.collect(), order: order.collect(), source: source.clone() })
    }

    /// The cell of the link in the rows that its statements give.
    pub fn link_cell(&self) -> Option<usize> {
        self.link.as_ref().map(|link| link.cell)
    }

    /// For the rows of a call with these arguments, or for those among them that have one of `keys`.
    pub fn draft(&self, arguments: &[Value], keys: Option<&[Vec<Value>]>) -> Draft {
        let conditions = self.source.conditions_for(arguments);
        let mut draft = Draft { first: arguments.len(), conditions, arguments: Vec::new() };
        let Some(keys) = keys else { return draft };
        let column = |at: usize| Value::Array(keys.iter().map(|key| key[at].clone()).collect());
        let arrays: Vec<_> = self.key.iter().zip(0..).map(|((.., array), at)| draft.pass(*array, column(at))).collect();
        draft.conditions.push(if let [(name, equals, _)] = &self.key[..] {
            format!("ship_row.{name} {equals} ANY ({})", arrays[0])
        } else {
            let lists: Vec<_> = arrays.iter().map(|array| format!("pg_catalog.unnest({array})")).collect();
            let names: Vec<_> = self.key.iter().map(|(name, ..)| name.as_str()).collect();
            let terms = self.key.iter().map(|(name, equals, _)| format!("ship_row.{name} {equals} ship_key.{name}"));
            let (lists, names, terms) = (lists.join(", "), names.join(", "), terms.collect::<Vec<_>>().join(" AND "));
            format!("EXISTS (SELECT FROM ROWS FROM ({lists}) ship_key ({names}) WHERE {terms})")
        });
        draft
    }

    /// The rows that sort after one with these values, as ranges that follow each other in that order.
    ///
    /// An index can start at any one of them, which is not so of their `OR`. A comparison of rows would be wrong for
    /// nulls, and for terms that sort in different directions.
    pub fn ranges(&self, draft: &Draft, after: &[Value]) -> Vec<Draft> {
        let (mut tied, mut ranges) = (draft.clone(), Vec::new());
        for (Sorted { term, sql, type_oid, not_null }, value) in self.order.iter().zip(after) {
            let with = |tied: &Draft, condition: String| Draft {
                conditions: [&tied.conditions[..], &[condition]].concat(),
                ..tied.clone()
            };
            if value.is_null() {
                ranges.extend(term.nulls_first.then(|| with(&tied, format!("{sql} IS NOT NULL"))));
                tied.conditions.push(format!("{sql} IS NULL"));
                continue;
            }
            ranges.extend((!term.nulls_first && !not_null).then(|| with(&tied, format!("{sql} IS NULL"))));
            let value = tied.pass(*type_oid, value.clone());
            ranges.push(with(&tied, format!("{sql} {} {value}", if term.descending { "<" } else { ">" })));
            tied.conditions.push(format!("{sql} = {value}"));
        }
        ranges.reverse();
        ranges
    }

    /// The statement, and its further arguments. If there is a link, it reads up to `limit` rows under each parent.
    pub fn finish(&self, mut draft: Draft, parents: &[Value], limit: Option<usize>) -> (String, Vec<(Oid, Value)>) {
        let mut tail = String::new();
        if self.source.limit.is_some() || limit.is_some() {
            let terms = self.order.iter().map(|Sorted { term, sql, .. }| {
                let direction = if term.descending { "DESC" } else { "ASC" };
                format!("{sql} {direction} NULLS {}", if term.nulls_first { "FIRST" } else { "LAST" })
            });
            tail = format!(" ORDER BY {}", terms.collect::<Vec<_>>().join(", "));
        }
        if let Some(limit) = limit {
            let count = Value::BigInt(limit.try_into().unwrap_or(i64::MAX));
            tail += &format!(" LIMIT {}", draft.pass(pg_sys::INT8OID, count));
        }
        let mut each = None;
        if let Some(Link { sql, array, .. }) = &self.link {
            let parents = draft.pass(*array, Value::Array(parents.to_vec()));
            let among = if limit.is_some() { "ship_parent.value".to_owned() } else { format!("ANY ({parents})") };
            draft.conditions.push(format!("{sql} = {among}"));
            each = limit.map(|_| parents);
        }
        let rows = self.source.select_where(&self.cells, &draft.conditions) + &tail;
        let sql = match each {
            Some(parents) => {
                format!(
                    "SELECT ship_found.* FROM pg_catalog.unnest({parents}) ship_parent (value), LATERAL ({rows}) ship_found"
                )
            }
            None => rows,
        };
        (sql, draft.arguments)
    }
}

fn base_type(column: &Attribute) -> Oid {
    // SAFETY: a catalog lookup.
    unsafe { pg_sys::getBaseType(column.type_oid.0) }
}
