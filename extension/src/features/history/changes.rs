//! A page of a row's changes, newest first.

use serde::Serialize;
use serde_json::{Map, json};
use shiprel::Value;
use shiprel::history::{Image, Position};
use shiprel::value::json;

use super::events::{Event, Span, merged, spans};
use super::log_rows::{Order, resets};
use super::properties::{Properties, Property};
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
    device_at: Option<serde_json::Value>,
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    mutation: Option<String>,
    action: &'static str,
    /// For each, its `before` and its `after`, where the row existed then.
    fields: Map<String, serde_json::Value>,
    properties: Properties,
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
        let own = span.changes(view, before, view.times(), Order::NewestFirst).chain(arrival);
        let values = view.values.as_deref().filter(|_| field.is_none());
        for event in merged(own, values.into_iter().flat_map(|values| span.values(values, before))) {
            let is_full = entries.len() >= limit || bytes > MAX_PAGE_BYTES || (is_client && skipped >= MAX_SKIPPED);
            if is_full && event.position < reached {
                has_more = true;
                break 'walk;
            }
            reached = event.position;
            let added = if event.revision.image().table().id == span.row.table {
                Entry::of(view, &event, field, is_client).map(|entry| size(entries.push_mut(entry)))
            } else {
                add_property(&mut entries, view, &span, &event, is_client)
            };
            match added {
                Some(size) => bytes += size,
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

/// Puts a change of a property's value on the entry of its write, and returns its size, if the reader may see it.
fn add_property(
    entries: &mut Vec<Entry>,
    view: &RowView,
    span: &Span,
    event: &Event,
    is_client: bool,
) -> Option<usize> {
    let property = Property::of(view.values.as_ref()?, event)?;
    if entries.last().is_none_or(|last| last.position != event.position) {
        span.is_admitted_at(view, event.position).then_some(())?;
        entries.push(Entry::by(event, "update", is_client));
    }
    let bytes = size(&property);
    entries.last_mut()?.properties.add(property);
    Some(bytes)
}

fn size(part: &impl Serialize) -> usize {
    json!(part).to_string().len()
}

fn time(micros: i64) -> serde_json::Value {
    json::json(&Value::TimestampTz(micros))
}

impl Entry {
    fn new(position: Position, at: i64, action: &'static str) -> Self {
        let (id, at) = (position.0.to_string(), time(at));
        let (device_at, user, role, mutation, fields, properties) = Default::default();
        Self { position, id, at, device_at, user, role, mutation, action, fields, properties }
    }

    /// It says who made the change, and when.
    fn by(Event { position, at, device_at, author, .. }: &Event, action: &'static str, is_client: bool) -> Self {
        let mutation = author.write.as_ref().map(|write| write.turn.name().unwrap_or(&write.mutation).to_owned());
        let (user, role) = (author.person.user.clone(), Some(author.person.role.clone()).filter(|_| !is_client));
        Self { device_at: device_at.map(time), user, role, mutation, ..Self::new(*position, *at, action) }
    }

    /// Nothing, if the reader may not see the version that it made, or it changed no field that they ask for.
    fn of(view: &RowView, event: &Event, field: Option<&str>, is_client: bool) -> Option<Self> {
        let (position, revision) = (event.position, &event.revision);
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
        (!fields.is_empty()).then(|| Self { fields, ..Self::by(event, action, is_client) })
    }
}
