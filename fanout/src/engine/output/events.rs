//! The text of server-sent events. JSON escapes line breaks, so a value cannot end an event.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use shiprel::Value;
use shiprel::access::{Presentation, Scope};
use shiprel::protocol::digest::RowHash;
use shiprel::protocol::messages::{
    ApiError, CommitEvent, PresenceEvent, ResultState, ScopeEvent, Settlement, StateEvent,
};
use shiprel::protocol::rpc::Progress;
use shiprel::value::json::write_array;

use crate::engine::limits::budget::Account;
use crate::engine::position::Cursor;
use crate::engine::stream_id::StreamName;

/// A `rows` event is cut once it has this much.
const CHUNK_BYTES: usize = 256 * 1024;

/// No response is silent for longer. Proxies are asked to allow 15 s.
pub const HEARTBEAT: Duration = Duration::from_secs(12);

pub const WAITING: Bytes = Bytes::from_static(b": waiting\n\n");

pub fn scope(query: usize, scope: &Scope, buckets: usize, clear: &[usize]) -> Bytes {
    let position = |cell: &usize| scope.sent_cells().position(|sent| sent == *cell);
    let (tag, columns, key) = (&scope.tag(), &scope.columns, &Vec::from_iter(scope.key.iter().filter_map(position)));
    let Presentation { definition, labels } = &scope.presentation;
    let (definition, labels) = (definition.as_deref(), Some(&labels[..]).filter(|labels| !labels.is_empty()));
    event("scope", to_json(&ScopeEvent { query, tag, columns, key, definition, labels, buckets, clear }))
}

/// The start of a `rows` event. The rest does not depend on the subscriber, and is shared.
pub fn rows_head(query: usize) -> Bytes {
    format!("event: rows\ndata: {{\"query\":{query},").into()
}

pub fn state(query: usize, state: ResultState) -> Bytes {
    event("state", to_json(&StateEvent { query, state }))
}

pub fn commit(cursor: Cursor, progress: Option<&Progress>) -> Bytes {
    named_commit(cursor, progress, None)
}

/// A stream's first commit gives its name.
pub fn named_commit(cursor: Cursor, progress: Option<&Progress>, stream: Option<StreamName>) -> Bytes {
    event("commit", to_json(&CommitEvent::new(cursor.to_string(), progress, stream.map(|name| name.to_string()))))
}

pub fn presence(presence: &PresenceEvent) -> Bytes {
    event("presence", to_json(presence))
}

pub fn error(error: &ApiError) -> Bytes {
    event("error", error.to_json())
}

/// The answer to a POST, which has the fields that a `commit` event does.
pub fn settled(progress: &Progress) -> String {
    to_json(&Settlement::from(progress))
}

fn event(name: &str, data: impl std::fmt::Display) -> Bytes {
    format!("event: {name}\ndata: {data}\n\n").into()
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("these types have only text keys")
}

/// One row as JSON, in buffers that the next row can use again.
#[derive(Clone, Default)]
pub struct Rendered {
    pub key: Vec<u8>,
    pub row: Vec<u8>,
}

impl Rendered {
    pub fn set(&mut self, scope: &Scope, cells: &[Value]) -> RowHash {
        self.write(scope, cells);
        self.hash()
    }

    /// Renders the cells that travel, and no others.
    pub fn write(&mut self, scope: &Scope, cells: &[Value]) {
        self.key.clear();
        self.row.clear();
        write_array(&mut self.key, scope.key.iter().filter_map(|&cell| cells.get(cell)));
        write_array(&mut self.row, scope.sent_cells().filter_map(|cell| cells.get(cell)));
    }

    pub fn hash(&self) -> RowHash {
        RowHash::new(&self.key, &self.row)
    }
}

/// Builds the shared ends of `rows` events.
#[derive(Clone)]
pub struct Chunks {
    field: &'static str,
    open: Vec<u8>,
    done: Vec<Vec<u8>>,
    size_bytes: usize,
}

impl Chunks {
    pub fn of_puts() -> Self {
        Self { field: "\"put\":[", open: Vec::new(), done: Vec::new(), size_bytes: 0 }
    }

    pub fn of_removals() -> Self {
        Self { field: "\"remove\":[", ..Self::of_puts() }
    }

    /// Adds a row or a key, and returns its chunk and its place there.
    pub fn push(&mut self, json: &[u8]) -> (usize, Range<usize>) {
        self.open.extend_from_slice(if self.open.is_empty() { self.field.as_bytes() } else { b"," });
        let start = self.open.len();
        self.open.extend_from_slice(json);
        self.size_bytes += json.len() + 1;
        let place = (self.done.len(), start..self.open.len());
        if self.open.len() >= CHUNK_BYTES {
            self.cut();
        }
        place
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub fn count(&self) -> usize {
        self.done.len() + usize::from(!self.open.is_empty())
    }

    pub fn finish(&mut self, account: &Account) -> Vec<Bytes> {
        self.cut();
        self.done.drain(..).map(|chunk| account.hold(chunk)).collect()
    }

    fn cut(&mut self) {
        if !self.open.is_empty() {
            self.open.extend_from_slice(b"]}\n\n");
            self.open.shrink_to_fit();
            self.done.push(std::mem::take(&mut self.open));
        }
    }
}

#[cfg(test)]
mod tests {
    use shiprel::protocol::messages::{Cell, RowsEvent};

    use super::*;

    #[test]
    fn rows_that_are_written_by_hand_are_the_declared_event() {
        let parsed = |mut chunks: Chunks| {
            let mut row = Vec::new();
            write_array(&mut row, &[Value::Int(1), Value::BigInt(2), Value::Array(vec![Value::Null])]);
            chunks.push(&row);
            chunks.push(b"[true]");
            let text = [rows_head(7), chunks.finish(&Account::root(0)).remove(0)].concat();
            serde_json::from_slice::<RowsEvent>(text.strip_prefix(b"event: rows\ndata: ").unwrap()).unwrap()
        };
        let first = || vec![Cell::Int(1), Cell::Text("2".to_owned()), Cell::Array(vec![Cell::Null])];
        let rows = || Some(vec![first(), vec![Cell::Bool(true)]]);
        assert_eq!(parsed(Chunks::of_puts()), RowsEvent { query: 7, remove: None, put: rows() });
        assert_eq!(parsed(Chunks::of_removals()), RowsEvent { query: 7, remove: rows(), put: None });
    }
}
