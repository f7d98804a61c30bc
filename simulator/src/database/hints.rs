//! What a schema's expressions give away about the values that matter to it.

use std::collections::BTreeSet;

use shiprel::manifest::{Conflict, Op};
use shiprel::model::{Model, Rule};
use shiprel::value::Type;
use shiprel::{Expr, Value};

use super::declared::Declared;
use crate::values::cast::{add, cast};

/// Longer texts would only make traces hard to read.
const LONGEST_TEXT: i32 = 600;

pub struct Hints {
    /// For each relation and column, values at and beside the constants that it is held against.
    pub values: Vec<Vec<Vec<Value>>>,
    /// The relations and columns that hold a user.
    pub user_columns: BTreeSet<(usize, usize)>,
    /// Ids that fit those columns.
    pub users: [&'static str; 3],
}

impl Hints {
    pub fn of(model: &Model) -> Self {
        let conditions = conditions(model);
        let mut values: Vec<Vec<_>> = model.relations.iter().map(|each| vec![Vec::new(); each.columns.len()]).collect();
        let mut user_columns = BTreeSet::new();
        for (at, condition) in &conditions {
            let relation = &model.relations[*at];
            condition.visit(&mut |part| {
                if !matches!(part, Expr::Compare(..) | Expr::AnyOf(..)) {
                    return;
                }
                part.visit(&mut |leaf| {
                    let column = match leaf {
                        Expr::Cell(column) => Some(*column),
                        Expr::Column(name) => relation.position(name),
                        _ => None,
                    };
                    let Some(column) = column else { return };
                    values[*at][column].extend(near_constants(part, &relation.columns[column].ty));
                    if part.contains(|other| matches!(other, Expr::Caller(_))) {
                        user_columns.insert((*at, column));
                    }
                });
            });
        }
        for (at, relation) in model.relations.iter().enumerate() {
            user_columns.extend(relation.rules.iter().filter_map(|rule| match rule {
                Rule::Owner { column } => Some((at, *column)),
                Rule::Members { list, .. } => Some((list.relation, list.columns[1])),
                _ => None,
            }));
        }
        for (at, relation) in model.relations.iter().enumerate() {
            let pairs = relation.foreign_keys.iter().flat_map(|key| {
                key.columns.iter().zip(&key.parent.columns).map(|(own, its)| (*own, (key.parent.relation, *its)))
            });
            let parents: Vec<_> = pairs.filter(|(own, _)| user_columns.contains(&(at, *own))).collect();
            user_columns.extend(parents.into_iter().map(|(_, parent)| parent));
        }
        let has = |wanted: &[Type]| {
            user_columns.iter().any(|(at, column)| wanted.contains(&model.relations[*at].columns[*column].ty))
        };
        let users = match () {
            () if has(&[Type::SmallInt, Type::Int, Type::BigInt]) => ["1", "2", "3"],
            () if has(&[Type::Uuid]) => [
                "aaaaaaaa-0000-4000-8000-000000000000",
                "bbbbbbbb-0000-4000-8000-000000000000",
                "cccccccc-0000-4000-8000-000000000000",
            ],
            () => ["ana", "ben", "cat"],
        };
        Self { values, user_columns, users }
    }
}

/// The values of `ty` at and beside each constant in `expr`. A number also stands for the length of a text.
pub fn near_constants(expr: &Expr, ty: &Type) -> Vec<Value> {
    let mut constants = Vec::new();
    expr.visit(&mut |part| match part {
        Expr::Const(Value::Array(items)) => constants.extend(items),
        Expr::Const(value) => constants.push(value),
        _ => {}
    });
    let near = |constant: &Value, step: i32| match (constant, ty) {
        (Value::Int(length @ 0..LONGEST_TEXT), Type::Text(_)) => {
            cast(&Value::Text("x".repeat((length + step).max(0) as usize).into()), ty)
        }
        (Value::Date(day), _) => cast(&Value::Date(day.saturating_add(step)), ty),
        _ if step == 0 => cast(constant, ty),
        _ => add(&cast(constant, ty)?, &Value::Int(step), false, ty),
    };
    let found = constants.into_iter().flat_map(|constant| [-1, 0, 1].map(|step| near(constant, step))).flatten();
    found.filter(|value| !value.is_null()).collect()
}

/// Each condition on a relation's rows. What an op or a default stores counts as an equality.
fn conditions(model: &Model) -> Vec<(usize, Expr)> {
    let equal = |name: &String, value: &Expr| {
        Expr::Compare(Expr::Column(name.clone()).into(), shiprel::expr::Comparison::Eq, value.clone().into())
    };
    let mut all = Vec::new();
    for relation in &model.relations {
        all.extend(relation.checks.iter().map(|(_, holds)| (&relation.name, holds.clone())));
        let defaults = relation.columns.iter().filter_map(|column| Some(equal(&column.name, column.default.as_ref()?)));
        all.extend(defaults.map(|default| (&relation.name, default)));
    }
    let sources = Declared::all(&model.manifest).flat_map(|query| query.sources());
    all.extend(sources.map(|source| (source.table, source.predicate.clone())));
    for op in model.manifest.mutations.iter().flat_map(|mutation| &mutation.ops) {
        if let Op::Insert { values, .. } = op {
            all.extend(values.iter().map(|(name, value)| (op.table(), equal(name, value))));
        }
        all.extend(guard_of(op).map(|guard| (op.table(), guard.clone())));
    }
    all.into_iter().filter_map(|(table, condition)| Some((model.position(table)?, condition))).collect()
}

pub fn guard_of(op: &Op) -> Option<&Expr> {
    match op {
        Op::Update { guard, .. }
        | Op::Delete { guard, .. }
        | Op::Insert { on_conflict: Some(Conflict::DoUpdate { guard, .. }), .. } => guard.as_ref(),
        Op::Insert { .. } => None,
    }
}
