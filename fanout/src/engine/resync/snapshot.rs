//! A scope's rows, rendered once for all the streams of one resync.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use shiprel::Row;
use shiprel::access::Scope;
use shiprel::format::{self, FormatError};
use shiprel::protocol::digest::{Digest, RowHash};
use shiprel::protocol::messages::ApiError;

use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::events;
use crate::engine::output::events::{Chunks, Rendered};

/// A row is held as it came, decoded, rendered and in its event, all at once.
const COPIES: usize = 4;

pub struct SnapshotBuilder {
    chunks: Chunks,
    rows: Vec<Placed>,
    pub size_bytes: usize,
    charge: Charge,
}

struct Placed {
    hash: RowHash,
    chunk: usize,
    range: Range<usize>,
}

impl SnapshotBuilder {
    pub fn new(account: &Account) -> Self {
        Self { chunks: Chunks::of_puts(), rows: Vec::new(), size_bytes: 0, charge: account.overdraw(0) }
    }

    /// Adds a chunk of `ship.rows`, if the account has room.
    pub fn push(&mut self, scope: &Scope, chunk: &[u8]) -> Result<Result<(), ApiError>, FormatError> {
        if let Err(full) = self.charge.grow(COPIES * chunk.len()) {
            return Ok(Err(full));
        }
        let mut rendered = Rendered::default();
        for row in format::call_items::<Row>(chunk)? {
            rendered.write(scope, &row?);
            self.add(&rendered);
        }
        Ok(self.charge.resize(self.size_bytes))
    }

    pub fn add(&mut self, rendered: &Rendered) {
        let (chunk, range) = self.chunks.push(&rendered.row);
        self.size_bytes += range.len() + size_of::<Placed>();
        self.rows.push(Placed { hash: rendered.hash(), chunk, range });
    }

    pub fn finish(self) -> Snapshot {
        let Self { mut chunks, rows, size_bytes, charge, .. } = self;
        let (digest, account) = (Arc::new(digest(&rows, Digest::buckets_for(rows.len()))), charge.account());
        let _charge = account.overdraw(size_of_val(&rows[..]));
        Snapshot { chunks: chunks.finish(account), rows, digest, size_bytes, _charge }
    }
}

pub struct Snapshot {
    chunks: Vec<Bytes>,
    rows: Vec<Placed>,
    digest: Arc<Digest>,
    pub size_bytes: usize,
    /// For `rows`.
    _charge: Charge,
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
    pub fn rows_for(
        &self,
        query: usize,
        scope: &Scope,
        held: Option<&Digest>,
        account: &Account,
    ) -> Result<Rows, ApiError> {
        let differs = held.map_or_else(|| vec![true], |held| held.differences(&digest(&self.rows, held.buckets())));
        let clear: Vec<_> = (0..differs.len()).filter(|&bucket| differs[bucket]).collect();
        let (scope_event, chunks) = if clear.len() == differs.len() {
            (events::scope(query, scope, 1, &[0]), self.chunks.clone())
        } else {
            let (mut chunks, rows) =
                (Chunks::of_puts(), self.rows.iter().filter(|row| differs[row.hash.bucket(differs.len())]));
            let _charge = account.charge(rows.clone().map(|row| row.range.len()).sum())?;
            for row in rows {
                chunks.push(&self.chunks[row.chunk][row.range.clone()]);
            }
            (events::scope(query, scope, differs.len(), &clear), chunks.finish(account))
        };
        Ok(Rows { scope_event, chunks, digest: self.digest.clone() })
    }
}

fn digest(rows: &[Placed], buckets: usize) -> Digest {
    Digest::of(rows.iter().map(|row| row.hash), buckets)
}
