//! The queries that are sure to hold every row with some value, in the form of `runtime/features/shared/coverage.ts`.

use shiprel::expr::Comparison;
use shiprel::manifest::{Include, Query, Table};
use shiprel::{Expr, Manifest};

use crate::syntax::{list, member, object, property, string};

/// The list of those that hold every live row of `table` with some value in a column.
pub fn covers(manifest: &Manifest, table: &Table) -> String {
    list(manifest.queries.iter().flat_map(|query| parts(query, table)))
}

/// The terms that must all hold for `predicate` to.
pub fn conjuncts(predicate: &Expr) -> Vec<&Expr> {
    if let Expr::And(all) = predicate { all.iter().flat_map(conjuncts).collect() } else { vec![predicate] }
}

fn parts(query: &Query, table: &Table) -> Vec<String> {
    let own = member("queries", &query.name);
    let at = |step: Option<usize>| step.map_or(own.clone(), |step| format!("{own}.includes.steps[{step}].query"));
    let cover = |step, by: Vec<String>| object([property("query", &at(step))].into_iter().chain(by));
    let is_whole = |step: &Include| {
        step.table == table.name && step.limit.is_none() && conditions(&step.predicate, table).is_empty()
    };
    let mut all = Vec::from_iter(selection(query, table).map(|by| cover(None, by)));
    for (position, include) in query.includes.iter().enumerate().filter(|(_, step)| is_whole(step)) {
        if let [(earlier, here)] = &include.on[..] {
            let parent = property("parent", &list([at(include.parent), string(earlier)]));
            all.push(cover(Some(position), vec![property("column", &string(here)), parent]));
        }
    }
    all
}

/// What `predicate` asks of a row, besides that it is not in the trash.
fn conditions<'a>(predicate: &'a Expr, table: &Table) -> Vec<&'a Expr> {
    let is_kept = table.soft_delete.clone().map(|trash| Expr::IsNull(Expr::Column(trash).into()));
    let mut terms = conjuncts(predicate);
    terms.retain(|term| **term != Expr::TRUE && Some(*term) != is_kept.as_ref());
    terms
}

/// The column and parameter that the query's predicate compares, if it does no more than that.
fn selection(query: &Query, table: &Table) -> Option<Vec<String>> {
    if query.table != table.name || query.limit.is_some() || query.projection.is_some() {
        return None;
    }
    let sides = match conditions(&query.predicate, table)[..] {
        [] => return Some(Vec::new()),
        [Expr::Compare(left, Comparison::Eq, right) | Expr::AnyOf(left, right)] => (&**left, &**right),
        _ => return None,
    };
    let ((Expr::Column(column), Expr::Param(param)) | (Expr::Param(param), Expr::Column(column))) = sides else {
        return None;
    };
    Some(vec![property("column", &string(column)), property("param", &string(&query.params[*param].name))])
}
