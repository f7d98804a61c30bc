//! Seeded calls, with arguments that name rows which exist and pass the checks.

use shiprel::manifest::{FieldOp, Mutation, Op, Param, Patch, Table};
use shiprel::model::{Relation, cells};
use shiprel::value::Type;
use shiprel::{Expr, Value};

use crate::database::call::Inputs;
use crate::database::declared::Declared;
use crate::database::generator::Generator;
use crate::database::hints::{guard_of, near_constants};
use crate::database::state::{Right, State};
use crate::values::cast::cast;
use crate::values::spelling::object;

/// Small, so that a few rows fill a window.
const LIMITS: std::ops::Range<i32> = 0..4;

/// Makes the JSON of one user's arguments, as an app would give them.
pub struct Caller<'a, 'h> {
    pub generator: &'a mut Generator<'h>,
    pub state: &'a State<'a>,
    pub user: &'a str,
}

/// Arguments so far. The first value that is offered for a parameter stands.
struct Draft<'a> {
    params: &'a [Param],
    values: Vec<Option<Value>>,
    /// The arrays of the op at hand, and the position in them.
    each: (&'a [Expr], usize),
}

impl Caller<'_, '_> {
    pub fn query(&mut self, query: &Declared) -> String {
        let (mut draft, sources) = (Draft::new(query.params), query.sources());
        for source in &sources {
            source.limit.iter().for_each(|limit| draft.offer(limit, &Value::Int(self.generator.rng.i32(LIMITS))));
        }
        // Half of the optional filters are left out.
        for (at, param) in query.params.iter().enumerate() {
            let is_null = Expr::IsNull(Expr::Param(at).into());
            let is_optional = sources.iter().any(|source| source.predicate.contains(|part| *part == is_null));
            if is_optional && param.default.is_some() && self.generator.chance(50) {
                draft.offer(&Expr::Param(at), &Value::Null);
            }
        }
        for source in &sources {
            if let Some(at) = self.state.model.position(source.table)
                && let Some(row) = self.generator.existing(self.state, at, self.user, Right::Read)
            {
                draft.satisfy(source.predicate, self.state.relation(at), &row);
            }
        }
        spell(query.params, &self.complete(draft, &Vec::from_iter(sources.iter().map(|source| source.predicate))))
    }

    /// Gives nothing if the arguments that it came up with break a check.
    pub fn mutation(&mut self, mutation: &Mutation) -> Option<String> {
        let mut draft = Draft::new(&mutation.params);
        let length = if self.generator.chance(5) { 0 } else { self.generator.rng.usize(1..4) };
        for op in &mutation.ops {
            let Some(at) = self.state.model.position(op.table()) else { continue };
            for position in 0..if op.each().is_empty() { 1 } else { length } {
                draft.each = (op.each(), position);
                self.offer(&mut draft, op, at);
            }
            op.each().iter().for_each(|array| draft.offer(array, &Value::Array(Vec::new())));
        }
        let args = self.complete(draft, &Vec::from_iter(mutation.checks.iter().map(|check| &check.holds)));
        let inputs = Inputs { args: &args, user: Some(self.user), ..Inputs::default() };
        inputs.broken(&mutation.checks).is_none().then(|| spell(&mutation.params, &args))
    }

    pub fn patch(&mut self, table: &Table, patch: &Patch) -> Option<String> {
        let at = self.state.model.position(&table.name)?;
        let relation = self.state.relation(at);
        let old = self.generator.existing(self.state, at, self.user, Right::Write)?;
        let new = self.generator.row(self.state, at, self.user);
        let (mut set, mut inc) = (Vec::new(), Vec::new());
        let count = self.generator.rng.usize(1..3);
        for field in self.generator.rng.choose_multiple(&patch.fields, count) {
            let column = relation.position(&field.column)?;
            let inputs = Inputs { args: &new[column..=column], user: Some(self.user), ..Inputs::default() };
            if field.inc.is_some() && self.generator.chance(50) {
                inc.push((&field.column, cast(&self.amount(), &relation.columns[column].ty)?));
            } else if inputs.broken(&field.checks).is_none()
                && (relation.columns[column].nullable || !new[column].is_null())
            {
                set.push((&field.column, new[column].clone()));
            } else {
                return None;
            }
        }
        let key = object(table.key.iter().zip(cells(&old, &relation.key)));
        let [set, inc] = [set, inc].map(|part| object(part.iter().map(|(name, value)| (*name, value))));
        Some(format!(r#"{{"key":{key},"set":{set},"inc":{inc}}}"#))
    }

    /// Takes the op's key and guard from a row that exists, and its values from one that could.
    fn offer(&mut self, draft: &mut Draft, op: &Op, at: usize) {
        let relation = self.state.relation(at);
        let new = self.generator.row(self.state, at, self.user);
        let old =
            self.generator.existing(self.state, at, self.user, Right::Write).unwrap_or_else(|| new.clone().into());
        match op {
            Op::Update { key, .. } | Op::Delete { key, .. } => {
                key.iter().zip(cells(&old, &relation.key)).for_each(|(part, value)| draft.offer(part, value));
            }
            Op::Insert { values, on_conflict, .. } => {
                let collides = self.generator.chance(if on_conflict.is_some() { 50 } else { 3 });
                for (column, value) in values.iter().filter_map(|(name, value)| Some((relation.position(name)?, value)))
                {
                    draft.offer(
                        value,
                        if collides && relation.key.contains(&column) { &old[column] } else { &new[column] },
                    );
                }
            }
        }
        if let Some(guard) = guard_of(op) {
            draft.satisfy(guard, relation, &old);
        }
        for (name, field) in op.fields() {
            match (field, relation.position(name)) {
                (FieldOp::Set(value), Some(column)) => draft.offer(value, &new[column]),
                _ => draft.offer(field.operand(), &self.amount()),
            }
        }
    }

    fn amount(&mut self) -> Value {
        Value::Int([-2, -1, 1, 1, 3][self.generator.rng.usize(..5)])
    }

    /// Makes up what no row has suggested, near the constants of the `conditions` that read it.
    fn complete(&mut self, draft: Draft, conditions: &[&Expr]) -> Vec<Value> {
        let value = |(position, (param, value)): (usize, (&Param, Option<Value>))| {
            let reads = conditions.iter().filter(|condition| condition.contains(|part| *part == Expr::Param(position)));
            let hints: Vec<_> = reads.flat_map(|condition| near_constants(condition, &param.ty)).collect();
            let offered = value.filter(|_| hints.is_empty() || self.generator.chance(80));
            offered.unwrap_or_else(|| self.generator.value(&param.ty, &hints))
        };
        draft.params.iter().zip(draft.values).enumerate().map(value).collect()
    }
}

impl<'a> Draft<'a> {
    fn new(params: &'a [Param]) -> Self {
        Self { params, values: vec![None; params.len()], each: (&[], 0) }
    }

    /// Has `expr` give `value`, if it is a parameter or an element of one that is still open.
    fn offer(&mut self, expr: &Expr, value: &Value) {
        let (each, position) = self.each;
        match expr {
            Expr::Param(at) if self.values[*at].is_none() => {
                let Param { ty, default, .. } = &self.params[*at];
                self.values[*at] = cast(value, ty).filter(|value| !value.is_null() || *default == Some(Value::Null));
            }
            Expr::Item(array) => match &each[*array] {
                Expr::Array(listed) => listed.get(position).into_iter().for_each(|item| self.offer(item, value)),
                Expr::Param(at) => {
                    if let Type::Array(element) = &self.params[*at].ty
                        && let Value::Array(items) = self.values[*at].get_or_insert(Value::Array(Vec::new()))
                        && items.len() == position
                    {
                        items.extend(cast(value, element));
                    }
                }
                _ => {}
            },
            Expr::Apply(_, inner) | Expr::Rank(inner, _) => self.offer(inner, value),
            _ => {}
        }
    }

    /// Offers each parameter the cell of `row` that `condition` compares it with.
    fn satisfy(&mut self, condition: &Expr, relation: &Relation, row: &[Value]) {
        let cell = |side: &Expr| Some(&row[relation.position(side.columns().first()?)?]);
        condition.visit(&mut |part| {
            let (Expr::Compare(left, _, right) | Expr::AnyOf(left, right)) = part else { return };
            for (open, value) in [(left, cell(right)), (right, cell(left))] {
                let Some(value) = value else { continue };
                self.offer(open, value);
                self.offer(open, &Value::Array(vec![value.clone()]));
                open.children().into_iter().take(1).for_each(|listed| self.offer(listed, value));
            }
        });
    }
}

fn spell(params: &[Param], values: &[Value]) -> String {
    object(params.iter().map(|param| &param.name).zip(values))
}
