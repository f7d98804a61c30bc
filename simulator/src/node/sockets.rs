//! The responses of the open streams.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use serde::Serialize;
use ship_fanout::engine::{StreamId, Subscriber};

pub struct Socket {
    pub id: StreamId,
    subscriber: Arc<Subscriber>,
    has_started: bool,
    next: Option<Bytes>,
}

/// The next part of one stream's response.
#[derive(Serialize)]
pub struct Packet {
    /// Only the first has one.
    status: Option<u16>,
    text: String,
    pub is_last: bool,
}

impl Socket {
    pub fn new(id: StreamId, subscriber: Arc<Subscriber>) -> Self {
        Self { id, subscriber, has_started: false, next: None }
    }

    pub fn has_ended(&self) -> bool {
        self.subscriber.outbox.has_ended()
    }

    pub fn read(&mut self) -> Option<Packet> {
        let context = Context::from_waker(Waker::noop());
        let Poll::Ready(status) = self.subscriber.poll_status(&context) else { return None };
        if let Err(error) = status {
            return Some(Packet { status: Some(error.code.status()), text: error.to_json(), is_last: true });
        }
        let mut bytes = Vec::new();
        let is_last = loop {
            match self.subscriber.outbox.poll_next(&mut self.next, &context) {
                Poll::Ready(Some(piece)) => bytes.extend_from_slice(&piece),
                end => break end.is_ready(),
            }
        };
        let status = (!std::mem::replace(&mut self.has_started, true)).then_some(200);
        let text = String::from_utf8(bytes).expect("events are UTF-8");
        (status.is_some() || !text.is_empty() || is_last).then_some(Packet { status, text, is_last })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.subscriber.outbox.discard();
    }
}
