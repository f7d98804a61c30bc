//! Whether a grant outlasts some commits.

use shiprel::access::{Delivery, DirtyKeys, Grant};
use shiprel::log::commit::Effects;
use shiprel::view::Plan;

use crate::engine::position::Commit;

/// What these commits make dirty. Nothing, if they may have changed the query's rows without saying how.
pub fn raised<'a>(grant: &Grant, commits: impl Iterator<Item = &'a Commit> + Clone) -> Option<DirtyKeys> {
    let effects = commits.clone().map(|commit| &commit.effects);
    if matches!(&grant.delivery, Delivery::View(plan) if effects.clone().any(|effects| resets(effects, plan))) {
        return None;
    }
    let has_expired = grant.expires.is_some_and(|at| commits.clone().any(|it| it.cursor.time.cast_signed() >= at));
    DirtyKeys::raised(grant, effects).map(|raised| if has_expired { DirtyKeys::Total } else { raised })
}

/// Whether the grant may not be the same on both sides of the commit.
pub fn invalidates(commit: &Commit, grant: &Grant) -> bool {
    raised(grant, std::iter::once(commit)) != Some(DirtyKeys::NONE)
}

pub fn resets(effects: &Effects, plan: &Plan) -> bool {
    effects.has_resets() && plan.all_selections().any(|rows| effects.is_reset(rows.shape, &rows.filter))
}
