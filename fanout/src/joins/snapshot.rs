//! A scope's rows, rendered once for everyone who joins it together.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use shiprel::Row;
use shiprel::digest::{Digest, RowHash};
use shiprel::rpc::Scope;

use crate::events::{self, Chunks, Rendered};
use crate::outbox::Budget;

pub struct SnapshotBuilder {
    chunks: Chunks,
    rows: Vec<Placed>,
    rendered: Rendered,
    pub size_bytes: usize,
}

struct Placed {
    hash: RowHash,
    chunk: usize,
    range: Range<usize>,
}

impl Default for SnapshotBuilder {
    fn default() -> Self {
        Self { chunks: Chunks::of_puts(), rows: Vec::new(), rendered: Rendered::default(), size_bytes: 0 }
    }
}

impl SnapshotBuilder {
    pub fn push(&mut self, scope: &Scope, row: &Row) {
        let hash = self.rendered.set(scope, row);
        let (chunk, range) = self.chunks.push(&self.rendered.row);
        self.size_bytes += range.len() + size_of::<Placed>();
        self.rows.push(Placed { hash, chunk, range });
    }

    pub fn finish(mut self, budget: &Budget) -> Snapshot {
        let digest = Arc::new(digest(&self.rows, Digest::buckets_for(self.rows.len())));
        Snapshot { chunks: self.chunks.finish(budget), rows: self.rows, digest, size_bytes: self.size_bytes }
    }
}

pub struct Snapshot {
    chunks: Vec<Bytes>,
    rows: Vec<Placed>,
    digest: Arc<Digest>,
    pub size_bytes: usize,
}

/// The events that turn what one client holds into a snapshot.
#[derive(Clone)]
pub struct Rows {
    pub scope_event: Bytes,
    pub chunks: Vec<Bytes>,
    /// Of the whole snapshot.
    pub digest: Arc<Digest>,
}

impl Snapshot {
    /// Only the buckets in which `held` differs, or all rows if it is not known.
    pub fn rows_for(&self, query: usize, scope: &Scope, held: Option<&Digest>, budget: &Budget) -> Rows {
        let differs = held.map_or_else(|| vec![true], |held| held.differences(&digest(&self.rows, held.buckets())));
        let clear: Vec<_> = (0..differs.len()).filter(|&bucket| differs[bucket]).collect();
        let (scope_event, chunks) = if clear.len() == differs.len() {
            (events::scope(query, scope, 1, &[0]), self.chunks.clone())
        } else {
            let mut chunks = Chunks::of_puts();
            for row in self.rows.iter().filter(|row| differs[row.hash.bucket(differs.len())]) {
                chunks.push(&self.chunks[row.chunk][row.range.clone()]);
            }
            (events::scope(query, scope, differs.len(), &clear), chunks.finish(budget))
        };
        Rows { scope_event, chunks, digest: self.digest.clone() }
    }
}

fn digest(rows: &[Placed], buckets: usize) -> Digest {
    Digest::of(rows.iter().map(|row| row.hash), buckets)
}
