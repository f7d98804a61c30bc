//! A row's revisions in the log, back through its changes of key to its insert.

use std::collections::VecDeque;
use std::ops::Range;

use shiprel::history::{Changeset, Image, Position, Revision};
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
    pub device_at: Option<i64>,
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

    /// What was done to the values of its properties, newest first.
    pub fn values<'a>(&'a self, values: &'a RowView, before: Position) -> impl Iterator<Item = Event> + 'a {
        let first = self.arrival.as_ref().map_or(Position::MIN, |arrival| arrival.position);
        let is_ours = |revision: &Revision| RowId::new(self.row.table, revision.image().get("row_id")) == self.row;
        find(values, self.row.property(), first..self.until.min(before), values.times(), Order::NewestFirst, is_ours)
    }

    /// Whether the reader may see the row as it was at a position. A reset may lie on either side, so both count.
    pub fn is_admitted_at(&self, view: &RowView, position: Position) -> bool {
        let after = Position(position.0 + 1);
        let last = self.changes(view, after, view.times(), Order::NewestFirst).next().or_else(|| self.arrival.clone());
        let is_ours = |revision: &Revision| id(&revision.before).as_ref() == Some(&self.row);
        let next = find(view, self.row.change(), after..self.until, view.times(), Order::OldestFirst, is_ours).next();
        last.is_none_or(|last| view.admits(last.revision.image(), last.position))
            && next.is_none_or(|next| next.revision.before.is_some_and(|before| view.admits(&before, next.position)))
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
            let Changeset { position, device_at, author, revisions, .. } = changeset;
            let event = |revision| Event { position, at, device_at, author: author.clone(), revision };
            events.extend(revisions.into_iter().filter(&is_wanted).map(event));
        }
        if order == Order::NewestFirst {
            events.reverse();
        }
        events
    })
}

/// Merges two lists that are newest first. At one position, those of `first` come first.
pub fn merged(first: impl Iterator<Item = Event>, second: impl Iterator<Item = Event>) -> impl Iterator<Item = Event> {
    let (mut first, mut second) = (first.peekable(), second.peekable());
    std::iter::from_fn(move || {
        let rival = second.peek().map(|event| event.position);
        first.next_if(|event| Some(event.position) >= rival).or_else(|| second.next())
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
