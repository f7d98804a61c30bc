//! Predicates with everything but the row filled in.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Comparison;
use super::eval::settle;
use crate::{Expr, Value};

const MAX_TERMS: usize = 32;
/// What the fanout's index needs for a filter, and for each of its values, beside two more copies of that value.
const INDEX_BYTES: (usize, usize) = (512, 128);

/// A predicate over the cells of a row, simplified so that equal meanings tend to be equal values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Filter(Expr);

/// A cell, and a value that it may hold.
pub type Anchor = (usize, Value);

impl Filter {
    pub const NONE: Self = Self(Expr::FALSE);

    /// Fills in `predicate`. `input` turns each column into a `Cell`, and each parameter, caller
    /// and set into a `Const`. It may leave a `PostgresCheck` or a `Related` as it is.
    pub fn bind(predicate: &Expr, input: &mut impl FnMut(&Expr) -> Expr) -> Self {
        Self(fill(predicate, input))
    }

    /// The rows whose `cell` is one of `values`, where a null among them admits null.
    pub fn among(cell: usize, values: &BTreeSet<Value>) -> Self {
        let known = values.iter().filter(|value| !value.is_null()).cloned().collect();
        let mut terms = vec![simplify(Expr::OneOf(Expr::Cell(cell).into(), known))];
        if values.contains(&Value::Null) {
            terms.push(Expr::IsNull(Expr::Cell(cell).into()));
        }
        Self(simplify(Expr::Or(terms)))
    }

    pub fn matches(&self, row: &[Value]) -> bool {
        self.0.truth(row) == Some(true)
    }

    /// Like `matches`, given what is known of each Postgres check. Only those that can matter are looked up.
    pub fn decide(&self, row: &[Value], answer: &mut dyn FnMut(usize) -> Option<bool>) -> Option<bool> {
        self.decide_terms(row, &mut |term| if let Expr::PostgresCheck(check) = term { answer(*check) } else { None })
    }

    /// The same, given what is known of each `PostgresCheck` and each `Related`.
    pub fn decide_terms(&self, row: &[Value], answer: &mut impl FnMut(&Expr) -> Option<bool>) -> Option<bool> {
        decide(&self.0, row, &mut |_| None).or_else(|| decide(&self.0, row, answer))
    }

    /// The same, where it costs nothing to ask.
    pub fn decide_given(&self, row: &[Value], answer: &mut impl FnMut(&Expr) -> Option<bool>) -> Option<bool> {
        decide(&self.0, row, answer)
    }

    /// Whether the row matches, or would if each `PostgresCheck` and each `Related` held.
    pub fn may_match(&self, row: &[Value]) -> bool {
        decide(&self.0, row, &mut |_| None) != Some(false)
    }

    /// The rows that [may match](Self::may_match).
    pub fn loosened(&self) -> Self {
        Self::bind(&self.0, &mut |_| Expr::TRUE)
    }

    pub fn expr(&self) -> &Expr {
        &self.0
    }

    pub fn postgres_checks(&self) -> bool {
        self.0.contains(|part| matches!(part, Expr::PostgresCheck(_)))
    }

    /// The rows that match both. Where `self` pins a cell, `other` keeps only what it says about
    /// the pinned values, so users with different access still share the scope of one topic.
    pub fn and(&self, other: &Self) -> Self {
        Self(simplify(Expr::And(vec![self.0.clone(), self.narrow(&other.0)])))
    }

    /// This filter, but as `part` says where `cell` is one of `values`. Those are the only rows that `part` matches.
    ///
    /// The values go into the lists that are there already where they can, which gives what binding anew would.
    pub fn spliced(&self, cell: usize, values: &BTreeSet<Value>, part: &Self) -> Self {
        let given = |expr: &Expr, is_listed: bool| relist(expr, cell, &|_| Expr::Const(Value::Bool(is_listed)));
        let terms = if let Expr::Or(terms) = &self.0 { &terms[..] } else { std::slice::from_ref(&self.0) };
        // What a row must meet besides, for each term and then for each that is added, with the values that gain it.
        let mut rests: Vec<_> = terms.iter().map(|term| (given(term, true), Vec::new())).collect();
        let unlisted = given(&self.0, false);
        for value in values {
            let rest = relist(&part.0, cell, &|list| Expr::Const(Value::Bool(list.binary_search(value).is_ok())));
            match rests.iter_mut().find(|(known, _)| *known == rest) {
                _ if rest == unlisted => {}
                Some((_, gained)) => gained.push(value.clone()),
                None => rests.push((rest, vec![value.clone()])),
            }
        }
        let listing = |list: Vec<Value>| simplify(Expr::OneOf(Expr::Cell(cell).into(), list));
        let term = |(at, (rest, gained)): (usize, (Expr, Vec<Value>))| match terms.get(at) {
            Some(term) => relist(term, cell, &|list| listing(spliced(list, values, &gained))),
            None => simplify(Expr::And(vec![listing(gained), rest])),
        };
        Self(simplify(Expr::Or(rests.into_iter().enumerate().map(term).collect())))
    }

    /// Whether partial resyncs have left it with too many terms to try on each row.
    pub fn has_too_many_terms(&self) -> bool {
        matches!(&self.0, Expr::Or(terms) if terms.len() > MAX_TERMS)
    }

    /// How many values it lists.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.0.visit(&mut |part| size += if let Expr::OneOf(_, list) = part { list.len() } else { 0 });
        size
    }

    /// About the memory that it takes, with its place in an index.
    pub fn size_bytes(&self) -> usize {
        let mut size_bytes = INDEX_BYTES.0;
        self.0.visit(&mut |part| {
            size_bytes += size_of::<Expr>()
                + match part {
                    Expr::OneOf(_, list) => list.iter().map(|value| 3 * value.size_bytes() + INDEX_BYTES.1).sum(),
                    Expr::Const(value) => value.size_bytes(),
                    Expr::Rank(_, labels) => labels.iter().map(|label| size_of_val(label) + label.len()).sum(),
                    _ => 0,
                }
        });
        size_bytes
    }

    /// The rows of which this is false, which leaves out those of which it is unknown.
    pub fn negated(self) -> Self {
        Self(simplify(Expr::Not(self.0.into())))
    }

    /// The only values that a matching row can have in `cell`, if there is such a list.
    pub fn pins(&self, cell: usize) -> Option<BTreeSet<Value>> {
        let anchors = anchors(&self.0, &|found, _| found == cell)?;
        Some(anchors.into_iter().map(|(_, value)| value).collect())
    }

    /// The ways to index this filter, with its access first. Every matching row has at least one anchor of each.
    pub fn anchors(&self) -> Vec<BTreeSet<Anchor>> {
        let (mut ways, mut terms) = (Vec::new(), vec![&self.0]);
        while let Some(term) = terms.pop() {
            match term {
                Expr::And(inner) => terms.extend(inner),
                _ => ways.extend(anchors(term, &|_, _| true)),
            }
        }
        ways
    }

    /// One such way, in these cells alone and with no null.
    pub fn anchors_in(&self, cells: &[usize]) -> Option<BTreeSet<Anchor>> {
        anchors(&self.0, &|cell, is_null| !is_null && cells.contains(&cell))
    }

    fn narrow(&self, expr: &Expr) -> Expr {
        if let Expr::OneOf(needle, values) = expr
            && let Expr::Cell(cell) = **needle
            && let Some(pins) = self.pins(cell)
            && !pins.contains(&Value::Null)
        {
            let kept = values.iter().filter(|value| value.is_null() || pins.contains(value));
            return simplify(Expr::OneOf(needle.clone(), kept.cloned().collect()));
        }
        simplify(expr.map_children(|child| self.narrow(child)))
    }
}

impl From<Filter> for Expr {
    fn from(filter: Filter) -> Self {
        filter.0
    }
}

fn decide(expr: &Expr, row: &[Value], answer: &mut impl FnMut(&Expr) -> Option<bool>) -> Option<bool> {
    match expr {
        Expr::PostgresCheck(_) | Expr::Related(_) => answer(expr),
        Expr::And(terms) => settle(false, terms.iter().map(|term| decide(term, row, answer))),
        Expr::Or(terms) => settle(true, terms.iter().map(|term| decide(term, row, answer))),
        _ => Some(expr.truth(row) == Some(true)),
    }
}

/// Replaces each list of `cell`'s values that stands under nothing but `And` and `Or`.
fn relist(expr: &Expr, cell: usize, replace: &impl Fn(&[Value]) -> Expr) -> Expr {
    match expr {
        Expr::OneOf(needle, list) if **needle == Expr::Cell(cell) => replace(list),
        Expr::And(_) | Expr::Or(_) => simplify(expr.map_children(|term| relist(term, cell, replace))),
        _ => expr.clone(),
    }
}

/// A sorted list that has, of `values`, only those that are `kept`.
fn spliced(mut list: &[Value], values: &BTreeSet<Value>, kept: &[Value]) -> Vec<Value> {
    let mut result = Vec::with_capacity(list.len() + kept.len());
    for value in values {
        let (before, rest) = list.split_at(list.partition_point(|listed| listed < value));
        result.extend_from_slice(before);
        result.extend(kept.binary_search(value).is_ok().then(|| value.clone()));
        list = rest.strip_prefix(std::slice::from_ref(value)).unwrap_or(rest);
    }
    result.extend_from_slice(list);
    result
}

fn fill(expr: &Expr, input: &mut impl FnMut(&Expr) -> Expr) -> Expr {
    match expr {
        Expr::Column(_)
        | Expr::Param(_)
        | Expr::Item(_)
        | Expr::Caller(_)
        | Expr::Now
        | Expr::Clock(_)
        | Expr::Set(_)
        | Expr::PostgresCheck(_)
        | Expr::Related(_) => input(expr),
        _ => simplify(expr.map_children(|child| fill(child, input))),
    }
}

/// Simplifies one node whose operands are already simple, keeping all three truth values.
fn simplify(expr: Expr) -> Expr {
    if expr.children().iter().all(|child| matches!(child, Expr::Const(_)))
        && !matches!(expr, Expr::Cell(_) | Expr::PostgresCheck(_) | Expr::Related(_))
    {
        return Expr::Const(expr.eval(&[]).into_owned());
    }
    match expr {
        Expr::Compare(left, Comparison::Eq, right) => match (*left, *right) {
            (needle, Expr::Const(value)) | (Expr::Const(value), needle) => Expr::OneOf(needle.into(), vec![value]),
            (left, right) => Expr::Compare(left.into(), Comparison::Eq, right.into()),
        },
        Expr::AnyOf(needle, array) => match *array {
            Expr::Const(array) => {
                let mut values = BTreeSet::new();
                flatten(array, &mut values);
                simplify(Expr::OneOf(needle, values.into_iter().collect()))
            }
            array => Expr::AnyOf(needle, array.into()),
        },
        Expr::OneOf(_, values) if values.is_empty() => Expr::FALSE,
        Expr::And(terms) => junction(terms, Expr::FALSE, Expr::TRUE, Expr::And),
        Expr::Or(terms) => junction(terms, Expr::TRUE, Expr::FALSE, Expr::Or),
        other => other,
    }
}

fn flatten(value: Value, into: &mut BTreeSet<Value>) {
    match value {
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, into)),
        item => drop(into.insert(item)),
    }
}

fn junction(mut terms: Vec<Expr>, decisive: Expr, neutral: Expr, join: fn(Vec<Expr>) -> Expr) -> Expr {
    if terms.contains(&decisive) {
        return decisive;
    }
    terms.retain(|term| *term != neutral);
    terms.dedup();
    match <[Expr; 1]>::try_from(terms) {
        Ok([only]) => only,
        Err(terms) => join(terms),
    }
}

/// `usable` is given a cell, and whether the anchor would be its null.
fn anchors(expr: &Expr, usable: &impl Fn(usize, bool) -> bool) -> Option<BTreeSet<Anchor>> {
    let cell_of = |operand: &Expr| match *operand {
        Expr::Cell(cell) if usable(cell, matches!(expr, Expr::IsNull(_))) => Some(cell),
        _ => None,
    };
    match expr {
        Expr::Const(value) => (*value != Value::Bool(true)).then(BTreeSet::new),
        Expr::IsNull(inner) => Some([(cell_of(inner)?, Value::Null)].into()),
        Expr::OneOf(needle, values) => {
            let cell = cell_of(needle)?;
            Some(values.iter().filter(|value| !value.is_null()).map(|value| (cell, value.clone())).collect())
        }
        Expr::Or(terms) => {
            let each = terms.iter().map(|term| anchors(term, usable)).collect::<Option<Vec<_>>>()?;
            Some(each.into_iter().flatten().collect())
        }
        // Access comes last in a scope and is what sets one tenant's rows apart from another's,
        // while an earlier `status = 'open'` would put every tenant under one key.
        Expr::And(terms) => terms.iter().rev().find_map(|term| anchors(term, usable)),
        _ => None,
    }
}
