//! A query's totals, with its arguments and the caller's access filled in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::accumulator::Measure;
use super::group::{Column, Group, Layout};
use super::number::Excess;
use super::split::Split;
use crate::expr::Filter;
use crate::manifest::{Aggregate, Total};
use crate::value::Type;
use crate::view::{Part, Selection};
use crate::{Expr, Row, Value};

/// Of one subscription, those that fail `HAVING` included.
pub const MAX_GROUPS: usize = 50_000;
/// In the answer to one [`Select`](crate::view::Select).
pub const MAX_SUBTOTALS: usize = 4 * MAX_GROUPS;

/// A [`Select`](crate::view::Select) for it is answered with *subtotals*, any number to a group. Each covers rows whose
/// key is spelled the same, and whose summed `numeric`s have the same scale or are the same special value.
///
/// A subtotal has the key, the count of its rows, and two cells for each aggregate: the count of its values, and their
/// sum, least or greatest. The answer may cover more groups than were asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TotalsPlan {
    pub selection: Arc<Selection>,
    pub(super) layout: Arc<Layout>,
    pub(super) split: Option<Arc<Split>>,
}

impl TotalsPlan {
    /// `types` gives the type of a column of the table, and `fill` is as for [`Filter::bind`].
    pub fn new(
        query: &Aggregate,
        selection: Selection,
        types: &dyn Fn(&str) -> Type,
        fill: &mut dyn FnMut(&Expr) -> Expr,
    ) -> Self {
        let (mut key, mut measures, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for (_, total) in &query.totals {
            match total {
                Total::Group(column) => {
                    columns.push(Column::Key(key.len()));
                    key.push(cell(column, fill));
                }
                Total::Of { function, column, filter, conversions } => {
                    columns.push(Column::Measure(measures.len()));
                    measures.push(Measure {
                        function: *function,
                        input: column.as_ref().map(|column| (cell(column, fill), types(column))),
                        filter: Filter::bind(filter, &mut |input| fill(input)),
                        conversions: conversions.clone(),
                    });
                }
            }
        }
        let having = Filter::bind(&query.having, &mut |input| match input {
            Expr::Column(name) => {
                Expr::Cell(query.totals.iter().position(|(field, _)| field.name == *name).expect("it names a total"))
            }
            _ => fill(input),
        });
        Self {
            selection: Arc::new(selection),
            layout: Arc::new(Layout { key, measures, columns, having }),
            split: None,
        }
    }

    /// Its rows will be read in those parts.
    pub fn with_split(self, split: Option<Split>) -> Self {
        Self { split: split.map(Arc::new), ..self }
    }

    /// All that decides the answer to a select of that part.
    pub fn for_part(&self, part: Option<&Part>) -> Self {
        let is_common = part.is_some_and(|part| part.earlier.is_empty());
        let Some(split) = self.split.as_ref().filter(|_| is_common) else { return self.clone() };
        let selection = Selection { filter: split.common_filter.clone(), ..(*self.selection).clone() };
        Self { selection: Arc::new(selection), layout: self.layout.clone(), split: None }
    }

    /// The cells of the rows that travel which tell one group from another.
    pub fn key(&self) -> Vec<usize> {
        let columns = self.layout.columns.iter().enumerate();
        columns.filter(|(_, column)| matches!(column, Column::Key(_))).map(|(cell, _)| cell).collect()
    }

    /// The subtotal of one row of the table.
    pub fn subtotal(&self, row: &[Value]) -> Row {
        let mut subtotal = self.layout.key_of(row);
        subtotal.push(Value::BigInt(1));
        for value in self.layout.measures.iter().map(|measure| measure.value(row)) {
            subtotal.extend([Value::BigInt(value.is_some().into()), value.cloned().unwrap_or(Value::Null)]);
        }
        subtotal
    }

    /// The rows that travel for the groups of these subtotals.
    pub fn evaluate(&self, subtotals: &[Row]) -> Result<Vec<Row>, Excess> {
        let layout = &*self.layout;
        let mut groups = BTreeMap::from_iter(layout.key.is_empty().then(|| (&[][..], Group::new(layout))));
        for subtotal in subtotals {
            let group = groups.entry(&subtotal[..layout.key.len()]).or_insert_with(|| Group::new(layout));
            group.add_subtotal(layout, subtotal);
        }
        if groups.len() > MAX_GROUPS || subtotals.len() > MAX_SUBTOTALS {
            return Err(Excess::Groups(MAX_GROUPS));
        }
        groups.values().filter_map(|group| group.row(layout).transpose()).collect()
    }

    pub fn size_bytes(&self) -> usize {
        let filters = self.layout.measures.iter().map(|measure| &measure.filter).chain([&self.layout.having]);
        self.selection.size_bytes() + filters.map(Filter::size_bytes).sum::<usize>()
    }
}

fn cell(column: &str, fill: &mut dyn FnMut(&Expr) -> Expr) -> usize {
    let Expr::Cell(cell) = fill(&Expr::Column(column.to_owned())) else { unreachable!("a column becomes a cell") };
    cell
}
