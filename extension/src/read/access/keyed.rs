//! A query that pins its rows' keys and not their topic. Only those rows' topics matter to it.

use shiprel::Row;
use shiprel::access::{Dependency, Lookup};
use shiprel::expr::Filter;

use super::search::Values;
use super::selector::PreparedSelector;
use crate::compile::access::selector::Selector;

pub struct Keyed {
    /// Those that the rows have now.
    pub topics: Filter,
    /// A change that gives one of the keys a row that those sets do not speak of.
    pub moved_rows: Dependency,
    /// The caller may read none of the rows. Whether there are any must not show.
    pub finds_none: bool,
}

impl Keyed {
    /// Nothing, if the caller may read some of the rows and not others.
    pub fn read(query: &PreparedSelector, wanted: &Filter) -> Option<Self> {
        let Selector { shape, key, access, .. } = &query.plan;
        let (lookup, (readable, all)) = access.by_key.as_ref().zip(query.by_key.as_ref())?;
        let open: Vec<_> = lookup.topics.iter().filter(|topic| wanted.pins(shape.cell(topic)).is_none()).collect();
        let keys = wanted.pins(shape.cell(&key[0])).filter(|_| !open.is_empty())?;
        let found = Some(readable.read([&keys])).filter(|rows| rows.is_empty() || rows.len() == keys.len())?;
        let finds_none = found.is_empty();
        let rows = if finds_none { all.read([&keys]) } else { found };

        let among = |column: &&String| Some(Filter::among(shape.cell(column), &values_in(column, lookup, &rows)?));
        let topics = open.iter().filter_map(among).reduce(|all, one| all.and(&one))?;
        let has_key = Filter::among(shape.cell(&key[0]), &keys);
        let guard = if finds_none { has_key } else { topics.clone().negated().and(&has_key) };
        let cells = access.topic().into_iter().chain([key[0].as_str()]).map(|column| shape.cell(column)).collect();
        Some(Self {
            topics,
            moved_rows: Dependency { shape: shape.id, cells: Some(cells), guard, yields: None },
            finds_none,
        })
    }
}

/// Of rows that `lookup` has found.
pub fn values_in(column: &str, lookup: &Lookup, rows: &[Row]) -> Option<Values> {
    let cell = 1 + lookup.topics.iter().position(|topic| topic == column)?;
    Some(rows.iter().map(|row| row[cell].clone()).collect())
}
