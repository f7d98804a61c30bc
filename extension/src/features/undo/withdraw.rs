//! Undoing inserts and restores: each row goes unless someone has edited it or hung a row under it.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use shiprel::history::{Columns, Image};
use shiprel::log::mark::RowId;
use shiprel::log::note::Turn;
use shiprel::undo::{Fate, Later, Plan, Removal, Withdrawal};

use super::find;
use super::jobs::{Job, delete, in_any_order};
use super::refusal::{Refuser, too_large};
use super::report::Report;
use super::rows::{Rows, by_table, current, logged};
use crate::catalog::Catalog;
use crate::compile::mutation::undo::trash_value;
use crate::features::log_search::table::LoggedTable;
use crate::log;
use crate::pg::oid::Id;
use crate::pg::select::select;
use crate::pg::session::as_table_owner;

/// How many rows may point at the inserted ones through one foreign key.
const MAX_CHILDREN: usize = 500_000;

/// A foreign key that points at a table.
#[derive(Deserialize)]
struct Referrer {
    table: Id,
    sql: String,
    owner: Id,
    /// Over `parent` and `child`.
    condition: String,
    targets: Vec<String>,
    /// It leads from a row of a tree to its parent.
    is_tree: bool,
}

/// A row that points at one of ours.
struct Link {
    parent: RowId,
    /// Its key and its trash column, if its table syncs.
    child: Option<Image>,
}

pub fn run(withdrawals: &[Withdrawal], refuser: Refuser, later: &Later) -> Report {
    let (mut stored, mut removal) =
        (current(withdrawals.iter().map(|withdrawal| &withdrawal.image)), Removal::default());
    let (mut report, mut passengers) = (Report::default(), FxHashSet::default());
    for withdrawal in withdrawals {
        let row = withdrawal.image.id();
        let Some(image) = stored.get(&row) else {
            if !withdrawal.is_passenger {
                report.missing(&logged(&withdrawal.image).table.name);
            }
            continue;
        };
        let is_untouched = withdrawal.is_untouched(image, &later.contest(&row, refuser.0.latest().position));
        removal.add(row.clone(), image.table().trash.is_some(), is_untouched);
        passengers.extend(withdrawal.is_passenger.then_some(row));
    }
    let mut links = links_to(stored.values(), |_| true);
    if stored.values().any(|image| image.table().trash.is_none()) {
        links.extend(add_withdrawn(&links, &mut stored, &mut removal, refuser));
    }
    let mut fates = fates(removal, &links);
    fates.retain(|row, _| !passengers.contains(row));
    let with_fate = |fate| {
        stored.iter().filter(|(row, _)| fates.get(row) == Some(&fate)).map(|(_, image)| image).collect::<Vec<_>>()
    };

    for (logged, images) in by_table(with_fate(Fate::Keep).into_iter().filter(|image| !image.is_trashed())) {
        images.into_iter().for_each(|image| report.changed(&logged.table.name, image, Columns::new()));
    }
    let mut jobs: Vec<Job> = Vec::new();
    for (logged, images) in by_table(with_fate(Fate::Trash).into_iter().filter(|image| !image.is_trashed())) {
        jobs.push(Box::new(move || trash(&logged, &images, refuser)));
    }
    // The user may have no right to purge, and need none where the key cascades.
    let mut to_delete = by_table(with_fate(Fate::Delete));
    to_delete.sort_by_key(|(logged, _)| (logged.table.soft_delete.is_some(), logged.layout.table.id));
    for (_, images) in to_delete {
        jobs.push(Box::new(move || delete(&images, refuser)));
    }
    report += in_any_order(jobs, refuser);
    report
}

/// Of the rows that the write took out of the trash, those that would take someone else's work back in with them.
pub fn spared(plan: &Plan, refuser: Refuser, later: &Later) -> FxHashSet<RowId> {
    if plan.untrashed.is_empty() {
        return FxHashSet::default();
    }
    // What the same write put under them is about to be taken back too.
    let (mut stored, mut removal) = (current(plan.contestable()), Removal::default());
    stored.retain(|_, image| !image.is_trashed());
    for row in stored.keys() {
        removal.add(row.clone(), true, !later.contest(row, refuser.0.latest().position).is_touched);
    }
    // The trash spreads along no other foreign key.
    let fates = fates(removal, &links_to(stored.values(), |referrer| referrer.is_tree));
    plan.untrashed.iter().map(Image::id).filter(|row| fates.get(row) == Some(&Fate::Keep)).collect()
}

fn fates(mut removal: Removal, links: &[Link]) -> FxHashMap<RowId, Fate> {
    for Link { parent, child } in links {
        removal.link(child.as_ref().map(Image::id).as_ref(), child.as_ref().is_some_and(Image::is_trashed), parent);
    }
    removal.fates()
}

/// Takes in the rows under these that are in the trash only because the user has undone their
/// inserts too, so that they do not hold their parents back. Returns the links to them.
fn add_withdrawn(
    links: &[Link],
    stored: &mut FxHashMap<RowId, Image>,
    removal: &mut Removal,
    refuser: Refuser,
) -> Vec<Link> {
    let (mut found, mut seen) = (Vec::new(), 0);
    let trashed = |links: &[Link], removal: &Removal| -> Vec<Image> {
        let children = links.iter().filter_map(|link| link.child.as_ref());
        children.filter(|child| child.is_trashed() && !removal.has(&child.id())).cloned().collect()
    };
    let mut candidates = trashed(links, removal);
    while !candidates.is_empty() {
        by_table(&candidates).into_iter().for_each(|(logged, images)| Rows::keys(&logged, images).lock());
        log::flush();
        let later = find::since(candidates.iter().map(Image::id).collect(), refuser.0.first().position.log_id());
        let mut mine = current(candidates.iter().filter(|child| later.is_withdrawn(&child.id())));
        mine.retain(|_, image| image.is_trashed());
        mine.keys().for_each(|row| removal.add(row.clone(), true, true));
        found.extend(links_to(mine.values(), |_| true));
        stored.extend(mine);
        candidates = trashed(&found[seen..], removal);
        seen = found.len();
    }
    found
}

/// Every row that points at one of these by a key that `counts`, whoever can see it.
fn links_to<'a>(parents: impl IntoIterator<Item = &'a Image>, counts: fn(&Referrer) -> bool) -> Vec<Link> {
    let mut links = Vec::new();
    for (logged, images) in by_table(parents) {
        let (key, id) = (&logged.table.key, logged.layout.table.id);
        let referrers: Vec<Referrer> = select!(include_str!("referrers.sql"), logged.table.oid.0);
        for Referrer { table, sql, owner, condition, targets, .. } in referrers.into_iter().filter(counts) {
            let columns = || key.iter().chain(&targets);
            let stored = Rows::keys(&logged, images.iter().copied()).stored(&logged.partial(columns()));
            let (parents, own) = (Rows::new(&logged, &stored, columns()), logged.list("parent.", key));
            let layout = LoggedTable::of(table.0).map(|child| {
                let columns = || child.table.key.iter().chain(&child.table.soft_delete);
                (child.partial(columns()), child.list("child.", columns()))
            });
            let query = match &layout {
                Some((_, list)) => {
                    format!("SELECT {own}, {list} FROM pg_catalog.unnest($1) parent JOIN {sql} child ON {condition}")
                }
                None => format!(
                    "SELECT {own} FROM pg_catalog.unnest($1) parent WHERE EXISTS (SELECT FROM {sql} child WHERE {condition})"
                ),
            };
            let found =
                as_table_owner(owner.0, || parents.query_latest(&format!("{query} LIMIT {}", MAX_CHILDREN + 1)));
            if found.len() > MAX_CHILDREN {
                too_large(&format!("is of rows that over {MAX_CHILDREN} others point at"), Turn::Undo);
            }
            links.extend(found.into_iter().map(|mut cells| {
                let child = cells.split_off(key.len());
                Link {
                    parent: RowId::new(id, &cells),
                    child: layout.as_ref().map(|(layout, _)| Image::new(layout, child)),
                }
            }));
        }
    }
    links
}

fn trash(logged: &LoggedTable, images: &[&Image], refuser: Refuser) -> Report {
    let Some((column, value)) = trash_value(&Catalog::default(), &logged.table) else {
        refuser.impossible("the soft_delete column of its table is neither a time nor a boolean")
    };
    if Rows::keys(logged, images.iter().copied()).trash(column, value) < images.len() as u64 {
        refuser.out_of_reach();
    }
    Report::applied(images.len())
}
