//! A page of a row's changes, newest first.

use serde::Serialize;
use serde_json::{Map, json};
use shiprel::Value;
use shiprel::history::{Image, Position};
use shiprel::value::json;

use super::events::{Event, spans};
use super::log_rows::{Order, resets};
use super::request::{Request, invalid};
use super::row_view::RowView;

const DEFAULT_LIMIT: i64 = 100;
const MAX_LIMIT: i64 = 1000;

/// A page ends early once it is this large.
const MAX_PAGE_BYTES: usize = 8 << 20;

/// A client's page ends early once it has passed over this many changes that it does not show.
const MAX_SKIPPED: usize = 10_000;

/// The position of the entry that ends a history whose beginning the log does not have.
const EXPIRY: Position = Position(1);

#[derive(Serialize)]
struct Entry {
    #[serde(skip)]
    position: Position,
    id: String,
    at: serde_json::Value,
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    mutation: Option<String>,
    action: &'static str,
    /// For each, its `before` and its `after`, where the row existed then.
    fields: Map<String, serde_json::Value>,
}

/// As JSON: the `changes`, and the `next` page's cursor.
pub fn page(view: &RowView, request: &Request, is_client: bool) -> String {
    let limit = Some(request.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
    let limit = limit.unwrap_or_else(|| invalid(&format!("limit must be from 1 to {MAX_LIMIT}"))) as usize;
    let cursor = |id: &String| id.parse().map_or_else(|_| invalid("before must be the id of a change"), Position);
    let before = request.before.as_ref().map_or(Position::MAX, cursor);
    let field = request.field.as_deref().map(|name| view.column(name));

    let (mut entries, mut bytes, mut skipped) = (Vec::new(), 0, 0);
    // How far down the walk has come, and whether it stopped short.
    let (mut reached, mut has_more, mut beginning) = (before, false, None);
    'walk: for span in spans(view) {
        let arrival = span.arrival.clone().filter(|arrival| arrival.position < before);
        for event in span.changes(view, before, view.times(), Order::NewestFirst).chain(arrival) {
            let is_full = entries.len() >= limit || bytes > MAX_PAGE_BYTES || (is_client && skipped >= MAX_SKIPPED);
            if is_full && event.position < reached {
                has_more = true;
                break 'walk;
            }
            reached = event.position;
            match Entry::of(view, event, field, is_client) {
                Some(entry) => {
                    bytes += json!(entry).to_string().len();
                    entries.push(entry);
                }
                None => skipped += 1,
            }
        }
        beginning = span.arrival.map(|arrival| arrival.position);
    }
    if view.row.is_some() && !has_more {
        reached = beginning.unwrap_or(Position::MIN);
        entries.extend((beginning.is_none() && EXPIRY < before).then(|| Entry::new(EXPIRY, view.since, "expired")));
    }
    let reset = |(position, at)| Entry::new(position, at, "reset");
    entries.extend(resets(&view.logged, &(reached..before), &view.times(), limit + 1).into_iter().map(reset));
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.position));
    if let Some(last) = entries.get(limit - 1).map(|entry| entry.position)
        && entries.last().is_some_and(|entry| entry.position < last)
    {
        entries.retain(|entry| entry.position >= last);
        (reached, has_more) = (last, true);
    }
    json!({ "changes": entries, "next": has_more.then(|| reached.0.to_string()) }).to_string()
}

impl Entry {
    fn new(position: Position, at: i64, action: &'static str) -> Self {
        let (id, at) = (position.0.to_string(), json::json(&Value::TimestampTz(at)));
        Self { position, id, at, user: None, role: None, mutation: None, action, fields: Map::new() }
    }

    /// Nothing, if the reader may not see the version that it made, or it changed no field that they ask for.
    fn of(
        view: &RowView,
        Event { position, at, author, revision }: Event,
        field: Option<&str>,
        is_client: bool,
    ) -> Option<Self> {
        view.admits(revision.image(), position).then_some(())?;
        let is_hidden = revision.before.as_ref().is_some_and(|before| !view.admits(before, position));
        let (action, changed) = match (&revision.before, &revision.after) {
            (None, _) => ("insert", None),
            (_, None) => ("delete", None),
            // Which fields it left alone would tell what the hidden version held.
            _ => ("update", (!is_hidden).then(|| revision.changed())),
        };
        let is_listed = |column: &&String| {
            field.is_none_or(|field| field == *column)
                && view.shows(revision.image(), column)
                && changed.as_ref().is_none_or(|changed| changed.contains(*column))
        };
        let sides = |column: &String| {
            let side = |(name, image, is_hidden): (&str, &Option<Image>, bool)| {
                let image = Some(image.as_ref()?).filter(|_| !is_hidden);
                Some((name.to_owned(), view.value(image, column, position)))
            };
            let both = [("before", &revision.before, is_hidden), ("after", &revision.after, false)];
            (column.clone(), both.into_iter().filter_map(side).collect::<Map<_, _>>().into())
        };
        let fields: Map<_, _> = view.columns().iter().filter(is_listed).map(sides).collect();
        let mutation = author.write.map(|write| write.turn.name().map_or(write.mutation, str::to_owned));
        let (user, role) = (author.person.user, Some(author.person.role).filter(|_| !is_client));
        (!fields.is_empty()).then(|| Self { user, role, mutation, fields, ..Self::new(position, at, action) })
    }
}
