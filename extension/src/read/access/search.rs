//! Statements that look for some values in a column.

use std::collections::BTreeSet;

use pgrx::pg_sys::{Oid, TEXTOID, UUIDOID};
use pgrx::{IntoDatum, Uuid};
use shiprel::access::{self, Lookup};
use shiprel::value::json;
use shiprel::{Row, Value};

use crate::pg::session::as_table_owner;
use crate::pg::statement::{Argument, Statement};
use crate::request::arguments::Input;

pub type Values = BTreeSet<Value>;

const ROWS_PER_FETCH: u32 = 64;

pub struct Search {
    statement: Statement,
    inputs: Vec<Input>,
    owner: Option<Oid>,
}

impl Search {
    pub fn new(search: &access::Search) -> Self {
        Self::after(Vec::new(), search)
    }

    /// One that takes a query's arguments, of these types, before its arrays.
    pub fn after(mut types: Vec<Oid>, search: &access::Search) -> Self {
        let arrays = search.arrays.iter().copied().map(Oid::from);
        types.extend(arrays.clone());
        let statement = Statement::new(&search.sql, types).planned_once();
        Self { statement, inputs: arrays.map(Input::of_cell).collect(), owner: search.owner.map(Oid::from) }
    }

    pub fn by_key(lookup: &Lookup) -> Option<Self> {
        lookup.by_key.as_ref().map(Self::new)
    }

    pub fn read<'a>(&self, arrays: impl IntoIterator<Item = &'a Values>) -> Vec<Row> {
        self.read_with(&[], arrays)
    }

    pub fn read_with<'a>(&self, arguments: &[Argument], arrays: impl IntoIterator<Item = &'a Values>) -> Vec<Row> {
        self.run(|| self.statement.read(&self.with(arguments, arrays)))
    }

    /// Nothing, if there are more than `most` rows. It reads no further.
    pub fn read_up_to<'a>(&self, arrays: impl IntoIterator<Item = &'a Values>, most: usize) -> Option<Vec<Row>> {
        let mut rows = Vec::new();
        self.run(|| {
            let cursor = self.statement.open(&self.with(&[], arrays), true);
            cursor.fetch(u32::try_from(most + 1).unwrap_or(u32::MAX), |row| rows.push(row));
            cursor.close();
        });
        (rows.len() <= most).then_some(rows)
    }

    /// Nothing, if the rows take more than `budget_bytes`. What was read is taken off that.
    pub fn read_within(&self, arguments: &[Argument], values: &Values, budget_bytes: &mut usize) -> Option<Vec<Row>> {
        let (mut rows, mut has_more) = (Vec::new(), true);
        self.run(|| {
            let cursor = self.statement.open(&self.with(arguments, [values]), true);
            while has_more && *budget_bytes > 0 {
                let take = |row: Row| {
                    *budget_bytes = budget_bytes.saturating_sub(row.iter().map(Value::size_bytes).sum());
                    rows.push(row);
                };
                has_more = cursor.fetch(ROWS_PER_FETCH, take) == u64::from(ROWS_PER_FETCH);
            }
            cursor.close();
        });
        (*budget_bytes > 0).then_some(rows)
    }

    fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.owner {
            Some(owner) => as_table_owner(owner, work),
            None => work(),
        }
    }

    fn with<'a>(&self, arguments: &[Argument], arrays: impl IntoIterator<Item = &'a Values>) -> Vec<Argument> {
        let arrays = self.inputs.iter().zip(arrays).map(|(input, values)| as_array(input, values));
        arguments.iter().copied().chain(arrays).collect()
    }
}

/// Values to look for in a column. A `numeric` can equal an integer only if it is one.
pub fn as_array<'a>(input: &Input, values: impl IntoIterator<Item = &'a Value>) -> Argument {
    let fitted = values.into_iter().filter_map(|value| match value {
        Value::Numeric(text) => {
            Some(Value::BigInt(text.split('.').next()?.parse().ok()?)).filter(|whole| whole == value)
        }
        _ => Some(value.clone()),
    });
    let fitted = Vec::from_iter(fitted);
    as_key_array(input.element(), &fitted).unwrap_or_else(|| input.cell(&json::array_text(&fitted)))
}

/// Most keys have one of these types, and parsing their text would be a quarter of a lookup's time.
fn as_key_array(element: Oid, values: &[Value]) -> Option<Argument> {
    fn array<'a, T: IntoDatum>(values: &'a [Value], item: impl Fn(&'a Value) -> Option<T>) -> Option<Argument> {
        Some(values.iter().map(item).collect::<Option<Vec<_>>>()?.into_datum())
    }
    match element {
        UUIDOID => array(values, |it| if let Value::Uuid(bytes) = it { Some(Uuid::from_bytes(*bytes)) } else { None }),
        TEXTOID => array(values, |it| if let Value::Text(text) = it { Some(text.as_str()) } else { None }),
        _ => None,
    }
}
