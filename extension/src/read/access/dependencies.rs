//! The changes that would make a binding untrue.

use shiprel::access::{Dependency, SetName, Watch};
use shiprel::expr::{Filter, SetId};

use super::binding::Binding;
use super::expiry::Expiry;
use crate::compile::access::descent::{Descent, Lineage};
use crate::compile::access::selector::Selector;

/// With a `lineage`, they say which keys a change makes dirty. Those of a part are for adding to the dependencies of
/// the grant that it is spliced into.
pub fn of(binding: &Binding, lineage: Option<&Lineage>, expiry: &mut Expiry) -> Vec<Dependency> {
    let (Selector { access, watched, .. }, demand) = (&binding.selector.plan, &binding.demand);
    let dependency = |watch: &Watch, set: Option<SetId>, guard| {
        let of = &watched[&watch.relation];
        let name = set.and_then(|set| name_of(lineage?, binding, set));
        let yields = name.zip(watch.yields.as_ref().map(|column| of.cell(column)));
        let cells = (!watch.is_whole).then(|| watch.columns.iter().map(|name| of.cell(name)).collect());
        Dependency { shape: of.id, cells, guard, yields }
    };

    let mut all = Vec::from_iter(binding.keyed.as_ref().map(|keyed| keyed.moved_rows.clone()));
    let of_checks = binding.watches.iter().map(|watch| (*watch, None));
    let sets = access.sets.iter().enumerate().filter(|(id, _)| !demand.ignores(*id));
    let of_sets = sets.flat_map(|(id, set)| set.watches.iter().map(move |watch| (watch, Some(id))));
    for (watch, set) in of_checks.chain(of_sets).filter(|_| binding.is_guarded) {
        let of = &watched[&watch.relation];
        let pins = watch.yields.as_ref().zip(set.and_then(|set| demand.of(set)));
        let guard = match pins.map(|(column, pins)| Filter::among(of.cell(column), pins)) {
            Some(pinned) if set.is_some_and(|set| binding.lacking.contains(&set)) => pinned,
            Some(pinned) => binding.bind_guard(&watch.guard, of).and(&pinned),
            None => binding.bind_guard(&watch.guard, of),
        };
        watch.deadlines.iter().for_each(|deadline| expiry.watch(deadline, (watch.relation, of), &guard));
        all.push(dependency(watch, set, guard));
    }

    // The old guards lack what the sets have gained.
    if let Some((part, lineage)) = binding.part.zip(lineage) {
        for Descent { from, into, watch, column, .. } in &lineage.descents {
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
fn name_of(lineage: &Lineage, binding: &Binding, set: SetId) -> Option<SetName> {
    let is_whole =
        || binding.keyed.is_none() && lineage.linked.iter().chain([&set]).all(|&set| binding.demand.of(set).is_none());
    lineage.names[set].filter(|_| binding.selector.is_included() || binding.part.is_some() || is_whole())
}
