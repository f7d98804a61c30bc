//! How much an op writes, once its arguments are known.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Op;
use crate::expr::eval::unnest;
use crate::value::json;
use crate::{Expr, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// How many positions its arrays have, or one if it has none.
    pub rows: usize,
    /// How many different rows an update or a delete names.
    pub keys: usize,
    /// The size, as JSON, of the arguments and items that its largest row is made from.
    pub largest_bytes: usize,
}

impl Op {
    /// Takes time linear in the arguments.
    pub fn extent(&self, args: &[Value]) -> Extent {
        let arrays: Vec<_> = self.each().iter().map(|array| bind(array, args).eval(&[]).into_owned()).collect();
        let rows = if arrays.is_empty() { vec![Vec::new()] } else { unnest(arrays.iter()) };

        let key: Vec<_> =
            self.key().iter().filter(|part| !items([*part]).is_empty()).map(|part| bind(part, args)).collect();
        let key_of = |row: &Vec<&Value>| {
            let row: Vec<_> = row.iter().copied().cloned().collect();
            key.iter().map(|part| part.eval(&row).into_owned()).collect::<Vec<_>>()
        };
        let keys = rows.iter().map(key_of).collect::<FxHashSet<_>>().len();

        let params =
            positions(self.operands(), |part| if let Expr::Param(position) = part { Some(*position) } else { None });
        let shared = json_bytes(params.into_iter().map(|position| &args[position]));
        let largest_bytes = rows.iter().map(|row| shared + json_bytes(row.iter().copied())).max().unwrap_or(0);
        Extent { rows: rows.len(), keys, largest_bytes }
    }

    /// Whether a key that is listed twice could come with other values the second time, so that
    /// Postgres would be free to pick either.
    pub fn needs_distinct_keys(&self) -> bool {
        let bare = self.key().iter().filter(|part| matches!(part, Expr::Item(_)));
        matches!(self, Self::Update { .. }) && !items(self.operands()).is_subset(&items(bare))
    }

    fn key(&self) -> &[Expr] {
        match self {
            Self::Update { key, .. } | Self::Delete { key, .. } => key,
            Self::Insert { .. } => &[],
        }
    }

    /// Its key, its guard and all that it stores.
    fn operands(&self) -> impl Iterator<Item = &Expr> {
        let own: Vec<_> = match self {
            Self::Insert { values, .. } => values.iter().map(|(_, value)| value).collect(),
            Self::Update { key, guard, .. } | Self::Delete { key, guard, .. } => key.iter().chain(guard).collect(),
        };
        own.into_iter().chain(self.fields().iter().map(|(_, field)| field.operand()))
    }
}

/// `expr` as a function of one position's items.
fn bind(expr: &Expr, args: &[Value]) -> Expr {
    match expr {
        Expr::Param(position) => Expr::Const(args[*position].clone()),
        Expr::Item(position) => Expr::Cell(*position),
        _ => expr.map_children(|child| bind(child, args)),
    }
}

fn items<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> BTreeSet<usize> {
    positions(exprs, |part| if let Expr::Item(position) = part { Some(*position) } else { None })
}

fn positions<'a>(exprs: impl IntoIterator<Item = &'a Expr>, of: fn(&Expr) -> Option<usize>) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    exprs.into_iter().for_each(|expr| expr.visit(&mut |part| found.extend(of(part))));
    found
}

fn json_bytes<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    let mut json = Vec::new();
    values.for_each(|value| json::write_value(&mut json, value));
    json.len()
}
