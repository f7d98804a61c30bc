//! The totals of an `aggregate` query. The arithmetic is ShipRel's own, over all the rows each time.

use shiprel::Row;
use shiprel::expr::Filter;
use shiprel::manifest::{Aggregate, Column, SortTerm, Total};
use shiprel::model::Model;
use shiprel::view::Selection;
use shiprel::view::totals::TotalsPlan;

use super::query::{Bound, compare};
use super::shape::Shape;
use super::state::State;

/// Without a `selection`, the plan is only good for working out totals.
pub fn plan(model: &Model, query: &Bound, aggregate: &Aggregate, selection: Option<Selection>) -> TotalsPlan {
    let at = query.scopes[0].relation;
    let (relation, shape) = (&model.relations[at], Shape::of(model, at));
    let none = || Selection { shape: shape.id, filter: Filter::NONE, related: Vec::new(), checked: Vec::new() };
    let type_of = |name: &str| relation.columns[relation.position(name).expect("a total's column exists")].ty.clone();
    TotalsPlan::new(aggregate, selection.unwrap_or_else(none), &type_of, &mut |input| {
        shape.condition(&query.fill(input, &relation.columns))
    })
}

/// One for each row that the query counts.
pub fn subtotals(state: &State, user: &str, query: &Bound, plan: &TotalsPlan) -> Vec<Row> {
    let shape = Shape::of(state.model, query.scopes[0].relation);
    query.scopes[0].rows(state, user).iter().map(|row| plan.subtotal(&shape.row(row))).collect()
}

/// The groups in the query's order, unless a total is out of range.
pub fn groups(state: &State, user: &str, query: &Bound, aggregate: &Aggregate) -> Option<Vec<Row>> {
    let plan = plan(state.model, query, aggregate, None);
    let mut groups = plan.evaluate(&subtotals(state, user, query, &plan)).ok()?;
    let keys = aggregate.totals.iter().filter(|(_, total)| matches!(total, Total::Group(_)));
    let by_key = keys.map(|(field, _)| SortTerm { column: field.name.clone(), descending: false, nulls_first: false });
    let order: Vec<_> = aggregate.order.iter().cloned().chain(by_key).collect();
    let template = &state.relation(query.scopes[0].relation).columns[0];
    let fields = aggregate.totals.iter().map(|(field, _)| field);
    let columns: Vec<_> =
        fields.map(|field| Column { name: field.name.clone(), ty: field.ty.clone(), ..template.clone() }).collect();
    groups.sort_by(|a, b| compare(&order, &columns, a, b));
    Some(groups)
}
