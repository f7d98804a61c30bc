//! A row's revisions in the log, back through its changes of key to its insert.

use std::collections::VecDeque;
use std::ops::Range;

use shiprel::history::{Image, Position, Revision};
use shiprel::log::mark::{Mark, RowId};
use shiprel::log::note::{Author, Turn};

use super::log_rows::{Order, Times, places};
use super::row_view::RowView;
use crate::features::log_search::search;

/// How many rows of the log are listed at a time.
const BATCH: i64 = 64;

#[derive(Clone)]
pub struct Event {
    pub position: Position,
    pub at: i64,
    pub author: Author,
    pub revision: Revision,
}

/// The time for which a row had one key.
#[derive(Clone)]
pub struct Span {
    pub row: RowId,
    /// Its insert or its change of key, if the log has that.
    pub arrival: Option<Event>,
    /// Where the span after it begins.
    until: Position,
}

/// Newest first. A reader whom row security binds gets none of another row that once had this key.
pub fn spans<'a>(view: &'a RowView) -> impl Iterator<Item = Span> + 'a {
    let span = move |row: RowId, arrived_before: Position, until| {
        let arrives = |revision: &Revision| {
            id(&revision.after).as_ref() == Some(&row) && id(&revision.before) != id(&revision.after)
        };
        let arrival =
            find(view, row.arrival(), Position::MIN..arrived_before, view.times(), Order::NewestFirst, arrives).next();
        Span { row, arrival, until }
    };
    let first = view.row.clone().map(|row| span(row, Position::MAX, Position::MAX));
    std::iter::successors(first, move |later| {
        let Event { position, author, revision, .. } = later.arrival.as_ref()?;
        if let Some(before) = &revision.before {
            return Some(span(before.id(), *position, *position));
        }
        // One changeset can delete a row and insert another.
        let earlier = span(later.row.clone(), *position, Position(position.0 + 1));
        let last = earlier.changes(view, Position::MAX, view.times(), Order::NewestFirst).next();
        let last = last.as_ref().or(earlier.arrival.as_ref())?;
        let is_taken_back = last.revision.after.is_none() && is_turn_of(author, &last.author);
        (!view.is_bound || is_taken_back).then_some(earlier)
    })
}

impl Span {
    /// Its updates and its delete, without its arrival.
    pub fn changes<'a>(
        &'a self,
        view: &'a RowView,
        before: Position,
        times: Times,
        order: Order,
    ) -> impl Iterator<Item = Event> + 'a {
        let first = self.arrival.as_ref().map_or(Position::MIN, |arrival| Position(arrival.position.0 + 1));
        let is_ours = |revision: &Revision| id(&revision.before).as_ref() == Some(&self.row);
        find(view, self.row.change(), first..self.until.min(before), times, order, is_ours)
    }
}

fn find<'a>(
    view: &'a RowView,
    mark: Mark,
    positions: Range<Position>,
    times: Times,
    order: Order,
    is_wanted: impl Fn(&Revision) -> bool + 'a,
) -> impl Iterator<Item = Event> + 'a {
    let (mut ids, mut listed) = (positions.start.log_id()..=positions.end.log_id(), VecDeque::new());
    let next_place = move || {
        if listed.is_empty() && !ids.is_empty() {
            listed = places(mark, &ids, &times, order, BATCH).into();
            ids = match (listed.get(BATCH as usize - 1), order) {
                (Some((last, _)), Order::NewestFirst) => *ids.start()..=last - 1,
                (Some((last, _)), Order::OldestFirst) => last + 1..=*ids.end(),
                (None, _) => i64::MAX..=*ids.start(),
            };
        }
        listed.pop_front()
    };
    std::iter::from_fn(next_place).flat_map(move |(id, at)| {
        let (changesets, _) = search::changesets(id, |shape| view.logged.layouts.get(&shape).cloned());
        let mut events = Vec::new();
        for changeset in changesets.into_iter().filter(|changeset| positions.contains(&changeset.position)) {
            let event =
                |revision| Event { position: changeset.position, at, author: changeset.author.clone(), revision };
            events.extend(changeset.revisions.into_iter().filter(&is_wanted).map(event));
        }
        if order == Order::NewestFirst {
            events.reverse();
        }
        events
    })
}

pub fn id(image: &Option<Image>) -> Option<RowId> {
    image.as_ref().map(Image::id)
}

/// Whether `later` undid or redid the write of `earlier`.
fn is_turn_of(later: &Author, earlier: &Author) -> bool {
    let writes = later.write.as_ref().zip(earlier.write.as_ref());
    later.person == earlier.person
        && writes.is_some_and(|(later, earlier)| later.turn != Turn::First && later.id == earlier.id)
}
