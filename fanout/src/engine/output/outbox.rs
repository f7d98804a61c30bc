//! The bytes that wait for one socket.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use crossbeam::queue::SegQueue;
use futures_util::task::AtomicWaker;

use crate::engine::limits::budget::Account;

/// What a queued piece costs beside its bytes, which it may share.
pub const SLOT_BYTES: usize = 48;
/// Smaller pieces are copied together, so that a stream that is behind gets them in one write.
const GATHER_BYTES: usize = 32 * 1024;
/// A stream's own charge covers a piece smaller than this.
const SMALL_BYTES: usize = 1024;

pub struct Outbox {
    pieces: SegQueue<Bytes>,
    waiting_bytes: AtomicUsize,
    writes: AtomicU64,
    ended: AtomicBool,
    reader: AtomicWaker,
    emptied: AtomicWaker,
    account: Account,
}

impl Outbox {
    pub fn new(account: Account) -> Self {
        Self {
            pieces: SegQueue::new(),
            waiting_bytes: AtomicUsize::new(0),
            writes: AtomicU64::new(0),
            ended: AtomicBool::new(false),
            reader: AtomicWaker::new(),
            emptied: AtomicWaker::new(),
            account,
        }
    }

    /// Queues a piece without waking the reader.
    pub fn push(&self, piece: Bytes) {
        if !self.has_ended() {
            self.waiting_bytes.fetch_add(piece.len() + SLOT_BYTES, AcqRel);
            self.account.add(SLOT_BYTES);
            self.pieces.push(piece);
        }
    }

    /// For a piece that no account holds yet.
    pub fn counted(&self, piece: Bytes) -> Bytes {
        if piece.len() < SMALL_BYTES { piece } else { self.account.hold(piece) }
    }

    pub fn flush(&self) {
        self.reader.wake();
    }

    /// Ends the stream after what is queued.
    pub fn end(&self) {
        self.ended.store(true, Release);
        self.emptied.wake();
        self.flush();
    }

    /// Ends the stream, and frees what is queued.
    pub fn discard(&self) {
        self.end();
        while self.pop().is_some() {}
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Acquire)
    }

    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes.load(Acquire)
    }

    /// Grows whenever the socket takes something.
    pub fn writes(&self) -> u64 {
        self.writes.load(Relaxed)
    }

    /// Ready once nothing is waiting, or the stream has ended. Only the stream's one resync may wait for that.
    pub fn poll_drained(&self, context: &Context<'_>) -> Poll<()> {
        self.emptied.register(context.waker());
        if self.waiting_bytes() == 0 || self.has_ended() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// `next` is the reader's to keep between calls.
    pub fn poll_next(&self, next: &mut Option<Bytes>, context: &Context<'_>) -> Poll<Option<Bytes>> {
        self.reader.register(context.waker());
        let has_ended = self.has_ended();
        let Some(first) = next.take().or_else(|| self.pop()) else {
            self.emptied.wake();
            return if has_ended { Poll::Ready(None) } else { Poll::Pending };
        };
        self.writes.fetch_add(1, Relaxed);
        if first.len() >= GATHER_BYTES || self.pieces.is_empty() {
            return Poll::Ready(Some(first));
        }
        let mut gathered = BytesMut::with_capacity((first.len() + self.waiting_bytes()).min(GATHER_BYTES));
        gathered.extend_from_slice(&first);
        while gathered.len() < GATHER_BYTES
            && let Some(piece) = self.pop()
        {
            if piece.len() >= GATHER_BYTES {
                *next = Some(piece);
                break;
            }
            gathered.extend_from_slice(&piece);
        }
        Poll::Ready(Some(self.counted(gathered.freeze())))
    }

    fn pop(&self) -> Option<Bytes> {
        let piece = self.pieces.pop()?;
        self.waiting_bytes.fetch_sub(piece.len() + SLOT_BYTES, AcqRel);
        self.account.subtract(SLOT_BYTES);
        Some(piece)
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.discard();
    }
}
