//! Seeded values and rows that fit a schema.

use std::rc::Rc;

use fastrand::Rng;
use shiprel::model::{Tree, cells};
use shiprel::value::{MICROS_PER_DAY, Type};
use shiprel::{Expr, Row, Value};

use super::hints::Hints;
use super::state::{Right, State};
use crate::values::cast::cast;
use crate::values::clock::QUERY_TIME;
use crate::values::parse;

/// They sort in another order by UTF-16 unit than by code point, and some need escaping.
const WORDS: [&str; 9] = ["door", "Roof", "gate", "tile", "a b", "q\"\\", "x\ndata:", "\u{ff5e}", "\u{1f6aa}"];
const DOCUMENTS: [&str; 4] = ["{}", r#"{"a": 1}"#, r#"[1, "b"]"#, r#""text""#];
const ATTEMPTS: usize = 30;

pub struct Generator<'h> {
    pub rng: Rng,
    pub hints: &'h Hints,
}

impl Generator<'_> {
    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<'a, T>(&mut self, items: impl IntoIterator<Item = &'a T>) -> Option<&'a T> {
        self.rng.choice(Vec::from_iter(items))
    }

    /// A value of `ty` that is not null.
    pub fn value(&mut self, ty: &Type, hints: &[Value]) -> Value {
        if let Some(hint) = self.pick(hints).filter(|_| self.chance(60)) {
            return hint.clone();
        }
        let small = if self.chance(70) { self.rng.i32(0..4) } else { self.rng.i32(-2..100) };
        let moment = QUERY_TIME + i64::from(small) * MICROS_PER_DAY + self.rng.i64(0..3) * 1_000_001;
        let value = match ty {
            Type::Bool => Value::Bool(self.rng.bool()),
            Type::BigInt if self.chance(20) => Value::BigInt((1 << 53) + i64::from(small)),
            Type::SmallInt | Type::Int | Type::BigInt => Value::Int(small),
            Type::Real | Type::Float | Type::Numeric(_) => Value::Numeric(format!("{}", f64::from(small) / 2.0).into()),
            Type::Text(_) | Type::Citext | Type::Other(_) => {
                let word = format!("{}{}", WORDS[self.rng.usize(..WORDS.len())], self.rng.u8(..10));
                let limit = if let Type::Text(Some(limit)) = ty { *limit as usize } else { usize::MAX };
                Value::Text(word.chars().take(limit).collect())
            }
            Type::Uuid => Value::Uuid(self.rng.u128(..).to_le_bytes()),
            Type::Date | Type::Timestamp | Type::TimestampTz => Value::TimestampTz(moment),
            Type::Time => Value::Time(self.rng.i64(0..24) * 3_600_000_000),
            Type::Bytes => Value::Bytes([self.rng.u8(..), 0].into()),
            Type::Json | Type::Jsonb => Value::Text(DOCUMENTS[self.rng.usize(..DOCUMENTS.len())].into()),
            Type::Interval => Value::Text(format!("P{}D", self.rng.u8(1..9)).into()),
            Type::Enum { labels, .. } => self.pick(labels).map_or(Value::Null, |label| Value::Text(label.into())),
            Type::Array(element) => Value::Array((0..self.rng.u8(..4)).map(|_| self.value(element, hints)).collect()),
        };
        cast(&value, ty).or_else(|| cast(&Value::Int(0), ty)).unwrap_or(Value::Null)
    }

    /// Mostly a row that `user` may reach, and now and then anyone's.
    pub fn existing(&mut self, state: &State, relation: usize, user: &str, right: Right) -> Option<Rc<Row>> {
        let own = self.pick(state.permitted(user, right, relation)).filter(|_| self.chance(95));
        own.or_else(|| self.pick(state.tables[relation].iter())).cloned()
    }

    /// A row that `user` could well insert.
    pub fn row(&mut self, state: &State, at: usize, user: &str) -> Row {
        let relation = state.relation(at);
        let mut row = vec![Value::Null; relation.columns.len()];
        let mut free: Vec<_> = (0..row.len()).collect();
        for key in &relation.foreign_keys {
            let is_optional = key.columns.iter().any(|column| relation.columns[*column].nullable);
            let parent = self.existing(state, key.parent.relation, user, Right::Write);
            if let Some(parent) = parent.filter(|_| !is_optional || self.chance(60)) {
                key.columns
                    .iter()
                    .zip(cells(&parent, &key.parent.columns))
                    .for_each(|(at, value)| row[*at] = value.clone());
            }
            free.retain(|column| !key.columns.contains(column));
        }
        if let Some(Tree { parent, scope: Some(scope), .. }) = relation.tree
            && let Some(above) = state.find(at, &row[parent..=parent])
        {
            row[scope] = above[scope].clone();
            free.retain(|column| *column != scope);
        }
        for (_, column) in self.hints.user_columns.range((at, 0)..(at + 1, 0)) {
            row[*column] = parse::text(&relation.columns[*column].ty, user).unwrap_or(Value::Null);
            free.retain(|other| other != column);
        }
        self.fill(state, at, row, &free)
    }

    /// `row` with values in its `free` columns, which pass the checks and are not taken if that can be had.
    pub fn fill(&mut self, state: &State, at: usize, mut row: Row, free: &[usize]) -> Row {
        let relation = state.relation(at);
        let mut unsettled = free.to_vec();
        for _ in 0..ATTEMPTS {
            if unsettled.is_empty() {
                break;
            }
            for position in unsettled {
                let column = &relation.columns[position];
                let is_null = column.nullable && !column.server_fills && self.chance(60);
                row[position] =
                    if is_null { Value::Null } else { self.value(&column.ty, &self.hints.values[at][position]) };
            }
            let broken: Vec<_> = relation.checks.iter().filter(|(_, holds)| holds.truth(&row) == Some(false)).collect();
            let is_taken = |columns: &&Vec<usize>| {
                state.tables[at].iter().any(|other| cells(other, columns).eq(cells(&row, columns)))
            };
            let taken: Vec<_> =
                relation.uniques.iter().map(|(_, columns)| columns).chain([&relation.key]).filter(is_taken).collect();
            let is_at_fault = |position: &usize| {
                taken.iter().any(|columns| columns.contains(position))
                    || broken.iter().any(|(_, holds)| holds.contains(|part| *part == Expr::Cell(*position)))
            };
            unsettled = free.iter().copied().filter(is_at_fault).collect();
        }
        row
    }
}
