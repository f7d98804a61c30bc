//! A row as it was at one time.

use pgrx::PgSqlErrorCode;
use serde_json::{Map, json};
use shiprel::history::{Image, Position, Revision};

use super::events::{Event, spans};
use super::log_rows::{Order, Times, resets};
use super::row_view::RowView;
use crate::pg::error::raise;

/// Of the versions that one transaction made of the row, which are all held to find its first and its last.
const MAX_STEPS_BYTES: usize = 256 << 20;

/// The row on one side of a transaction, and where in the log that is.
struct Version {
    image: Option<Image>,
    position: Position,
    at: i64,
}

/// As JSON: each column's value, or null if there was no such row.
pub fn row(view: &RowView, at: i64) -> String {
    let each = |value: &dyn Fn(&str) -> serde_json::Value| {
        json!(view.columns().iter().map(|column| (column.clone(), value(column))).collect::<Map<_, _>>())
    };
    let json = match find(view, at) {
        None => each(&|_| json!({ "state": "expired" })),
        Some(Version { image: None, .. }) => serde_json::Value::Null,
        Some(Version { image: Some(image), position, .. }) => {
            let image = Some(&image).filter(|image| view.admits(image, position));
            each(&|column| view.value(image, column, position))
        }
    };
    json.to_string()
}

/// Nothing, if the log cannot tell.
fn find(view: &RowView, at: i64) -> Option<Version> {
    let absent = Version { image: None, position: Position::MAX, at };
    if view.row.is_none() {
        return Some(absent);
    }
    if at < view.since {
        return None;
    }
    let mut next = Version { image: view.current.clone(), position: Position::MAX, at: i64::MAX };
    for span in spans(view) {
        if let Some(arrival) = span.arrival.clone().filter(|arrival| arrival.at > at) {
            next = Version { image: arrival.revision.before, position: arrival.position, at: arrival.at };
            continue;
        }
        let later = span.changes(view, Position::MAX, at.saturating_add(1)..=i64::MAX, Order::OldestFirst);
        let next = nearest(later, Order::OldestFirst).unwrap_or(next);
        let is_unbroken = |times: Times| resets(&view.logged, &(Position::MIN..Position::MAX), &times, 1).is_empty();
        if is_unbroken(at.saturating_add(1)..=next.at) {
            return Some(next);
        }
        let earlier =
            span.changes(view, Position::MAX, view.since..=at, Order::NewestFirst).chain(span.arrival.clone());
        return nearest(earlier, Order::NewestFirst).filter(|last| is_unbroken(last.at..=at));
    }
    Some(absent)
}

/// The near side of the first transaction among `events`. Triggers can log its steps out of order.
fn nearest(mut events: impl Iterator<Item = Event>, order: Order) -> Option<Version> {
    let Event { position, at, revision, .. } = events.next()?;
    let steps = [revision].into_iter().chain(events.take_while(|event| event.at == at).map(|event| event.revision));
    let mut total_bytes = 0;
    let steps = steps.inspect(|step| {
        total_bytes +=
            size_of::<Revision>() + step.before.iter().chain(&step.after).map(Image::size_bytes).sum::<usize>();
        if total_bytes > MAX_STEPS_BYTES {
            let message = format!("one transaction wrote over {} MB of versions of this row", MAX_STEPS_BYTES >> 20);
            raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None);
        }
    });
    let whole = Revision::net(steps.collect()).into_iter().next();
    let image = whole.and_then(|whole| if order == Order::OldestFirst { whole.before } else { whole.after });
    Some(Version { image, position, at })
}
