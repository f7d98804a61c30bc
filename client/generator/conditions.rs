//! A predicate as a list of conditions, in the form of `runtime/replica/local/conditions.ts`. From those the client
//! tells whether one query has all the rows of another.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use shiprel::expr::Comparison;
use shiprel::manifest::{Include, Related, Table, TableName};
use shiprel::value::Type;
use shiprel::{Expr, Manifest, Value};

use crate::expression::{Names, inputs};
use crate::syntax::{list, string};
use crate::tables::column;
use crate::{Problem, types};

/// The function that gives the conditions of `predicate` for a call.
pub fn code(names: Names, predicate: &Expr, related: &[Related]) -> Result<String, Problem> {
    let mut read = Vec::new();
    let code = list(conditions(names, predicate, related, &mut read)?);
    Ok(format!("({}) => {code}", inputs(&read).unwrap_or_default()))
}

/// The terms that must all hold for `predicate` to.
pub fn conjuncts(predicate: &Expr) -> Vec<&Expr> {
    if let Expr::And(all) = predicate { all.iter().flat_map(conjuncts).collect() } else { vec![predicate] }
}

/// The columns by whose values some query finds rows of `table`, unless its key does that.
pub fn indexed(manifest: &Manifest, table: &Table) -> Vec<String> {
    let mut columns = BTreeSet::new();
    let mut add = |name: &TableName, predicate: &Expr, links: Vec<&String>| {
        if *name != table.name {
            return;
        }
        let mut own = BTreeSet::from_iter(links.into_iter().cloned());
        predicate.visit(&mut |part| own.extend(equality(part).map(|(name, _)| name.to_owned())));
        if !table.key.iter().all(|name| own.contains(name)) {
            columns.append(&mut own);
        }
    };
    for query in manifest.queries.iter().chain(manifest.refreshed.iter().flat_map(|it| &it.collated)) {
        add(&query.table, &query.predicate, Vec::new());
        for Include { table, predicate, on, .. } in &query.includes {
            add(table, predicate, on.iter().map(|(_, here)| here).collect());
        }
    }
    manifest.aggregates.iter().for_each(|query| add(&query.table, &query.predicate, Vec::new()));
    columns.into_iter().collect()
}

/// It adds the values that it writes to `read`.
fn conditions(
    names: Names,
    predicate: &Expr,
    related: &[Related],
    read: &mut Vec<Expr>,
) -> Result<Vec<String>, Problem> {
    let mut all = Vec::new();
    for term in conjuncts(predicate).into_iter().filter(|term| **term != Expr::TRUE) {
        if let Some((unless, rest)) = optional(term) {
            let rest = list(conditions(names, &rest, related, read)?);
            all.push(format!("...({} ? [] : {rest})", names.code(&unless)?));
            read.push(unless);
            continue;
        }
        let known = match term {
            Expr::IsNull(inner) if let Expr::Column(name) = &**inner => Some((name.as_str(), Vec::new())),
            _ => equality(term).filter(|(name, values)| is_spelled_alike(names, name, values)),
        };
        let is_known = known.is_some();
        let (subject, values) = known.map_or_else(|| opaque(term, related), |(name, values)| (name.into(), values));
        let spelled = values.iter().map(|value| names.code(value)).collect::<Result<Vec<_>, _>>()?;
        let condition = list([string(&subject)].into_iter().chain(spelled));
        all.push(if is_known { condition } else { list([condition]) });
        read.extend(values);
    }
    Ok(all)
}

/// For a filter such as `$1 IS NULL OR …`: when it is off, and what it asks otherwise.
fn optional(term: &Expr) -> Option<(Expr, Expr)> {
    let Expr::Or(terms) = term else { return None };
    let (unless, mut rest): (Vec<_>, Vec<_>) = terms.iter().cloned().partition(is_fixed);
    let rest = if rest.len() == 1 { rest.remove(0) } else { Expr::Or(rest) };
    (!unless.is_empty()).then_some((Expr::Or(unless), rest))
}

/// The column that a term compares, and the values or arrays of values that it may have.
fn equality(term: &Expr) -> Option<(&str, Vec<Expr>)> {
    match term {
        Expr::Column(name) => Some((name, vec![Expr::TRUE])),
        Expr::Not(inner) if let Expr::Column(name) = &**inner => Some((name, vec![Expr::Const(Value::Bool(false))])),
        Expr::Compare(a, Comparison::Eq, b) | Expr::AnyOf(a, b) => match (&**a, &**b) {
            (Expr::Column(name), value) if is_fixed(value) => Some((name, vec![value.clone()])),
            (value, Expr::Column(name)) if is_fixed(value) && matches!(term, Expr::Compare(..)) => {
                Some((name, vec![value.clone()]))
            }
            _ => None,
        },
        Expr::Or(terms) => {
            let (names, values): (Vec<_>, Vec<_>) = terms.iter().map(equality).collect::<Option<_>>()?;
            let name = *names.first()?;
            names.iter().all(|other| *other == name).then(|| (name, values.concat()))
        }
        _ => None,
    }
}

/// Whether a call's arguments and its user decide the value.
fn is_fixed(value: &Expr) -> bool {
    !value.reads_clock() && !value.contains(|part| matches!(part, Expr::Column(_) | Expr::Related(_)))
}

/// Whether the client holds these values in the same form as the equal values of the column.
fn is_spelled_alike(names: Names, name: &str, values: &[Expr]) -> bool {
    let Some(own) = names.table.and_then(|table| column(table, name).ok()) else { return false };
    let is_alike = |ty: &Type| types::widening(ty, &own.ty).or(types::widening(&own.ty, ty)).is_none();
    let mut is_all = !matches!(own.ty, Type::Array(_));
    for value in values {
        value.visit(&mut |part| is_all &= names.type_of(part).is_ok_and(|ty| ty.as_ref().is_none_or(is_alike)));
    }
    is_all
}

/// A name that the same term has in every query, and the parameters that it reads.
fn opaque(term: &Expr, related: &[Related]) -> (String, Vec<Expr>) {
    fn hash(expr: &Expr, related: &[Related], hasher: &mut DefaultHasher, params: &mut Vec<Expr>) {
        match expr {
            Expr::Param(_) => params.push(expr.clone()),
            Expr::Related(at) if let Some(term) = related.get(*at) => {
                (&term.on, term.is_negated, term.table.to_string()).hash(hasher);
                hash(&term.predicate, &term.related, hasher, params);
            }
            _ => expr.map_children(|_| Expr::TRUE).hash(hasher),
        }
        std::mem::discriminant(expr).hash(hasher);
        expr.children().into_iter().for_each(|child| hash(child, related, hasher, params));
    }
    let (mut hasher, mut params) = (DefaultHasher::new(), Vec::new());
    hash(term, related, &mut hasher, &mut params);
    (format!("{:016x}", hasher.finish()), params)
}
