//! The changes that would make a binding untrue.

use shiprel::access::{Dependency, Scope, SetName, Watch};
use shiprel::expr::{Filter, SetId};

use super::binding::Binding;
use super::dirty_keys::DirtyPart;
use super::prepared::Prepared;
use crate::compile::access::descent::Descent;
use crate::compile::query::plan::LiveQuery;

/// Those of a `part` are for adding to the dependencies of the grant that it is spliced into.
pub fn of(query: &Prepared, binding: &Binding, part: Option<&DirtyPart>, scope: &Scope) -> Vec<Dependency> {
    let (LiveQuery { access, watched, .. }, Binding { inputs, demand, .. }) = (&query.plan, binding);
    let dependency = |watch: &Watch, set: Option<SetId>, guard| {
        let of = &watched[&watch.relation];
        let name = set.filter(|_| scope.postgres_checks.is_none()).and_then(|set| name_of(query, binding, part, set));
        let yields = name.zip(watch.yields.as_ref().map(|column| of.cell(column)));
        let cells = (!watch.is_whole).then(|| watch.columns.iter().map(|name| of.cell(name)).collect());
        Dependency { shape: of.id, cells, guard, yields }
    };

    let mut all = Vec::from_iter(binding.moved_rows.clone());
    let of_checks = access.postgres_checks.iter().flat_map(|check| &check.watches).map(|watch| (watch, None));
    let of_sets = access.sets.iter().enumerate().flat_map(|(id, set)| set.watches.iter().map(move |it| (it, Some(id))));
    for (watch, set) in of_checks.chain(of_sets).filter(|_| binding.is_guarded) {
        let of = &watched[&watch.relation];
        let pins = watch.yields.as_ref().zip(set.and_then(|set| demand.of(set)));
        let guard = match pins.map(|(column, pins)| Filter::among(of.cell(column), pins)) {
            Some(pinned) if set.is_some_and(|set| binding.lacking.contains(&set)) => pinned,
            Some(pinned) => inputs.bind(&watch.guard, of).and(&pinned),
            None => inputs.bind(&watch.guard, of),
        };
        all.push(dependency(watch, set, guard));
    }

    // The old guards lack what the sets have gained.
    if let Some((part, tracer)) = part.zip(query.tracer.as_ref()) {
        for Descent { from, into, watch, column, .. } in &tracer.lineage.descents {
            let (set, values) = (&access.sets[*into], &part.dirty[from[0]]);
            let watch = &set.watches[*watch];
            all.push(dependency(watch, Some(*into), Filter::among(watched[&watch.relation].cell(column), values)));
        }
    }
    all.retain(|dependency| dependency.guard != Filter::NONE);
    all
}

/// The name under which a set's values may become dirty one by one.
///
/// A set that was narrowed rests on the rows that were found. A partial resync finds those anew for an include. Any
/// other query that narrows its parents has few, and is granted again whole.
fn name_of(query: &Prepared, binding: &Binding, part: Option<&DirtyPart>, set: SetId) -> Option<SetName> {
    let lineage = &query.tracer.as_ref()?.lineage;
    let is_whole = || {
        binding.moved_rows.is_none() && lineage.linked.iter().chain([&set]).all(|&set| binding.demand.of(set).is_none())
    };
    lineage.names[set].filter(|_| query.is_included() || part.is_some() || is_whole())
}
