//! What the engine asks of the layers around it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::output::subscriber::Subscriber;
use super::resync::task::ResyncTask;
use super::stream_id::StreamId;

pub enum Action {
    /// Wait for the task's delay, and for its socket to take what is queued. Then resync the stream.
    Resync(Box<ResyncTask>),
    /// Pass this on to presence.
    Notify(Notice),
}

/// What the engine says of a stream that has had a room.
pub enum Notice {
    /// By the number of its query, each room that it may be in for as long as the live period lasts.
    Live {
        period: LivePeriod,
        subscriber: Arc<Subscriber>,
        rooms: BTreeMap<usize, String>,
    },
    NotLive(StreamId),
}

/// A stream's time between one resync and the next, during which its grants hold.
#[derive(Clone, Copy, Debug)]
pub struct LivePeriod {
    pub stream: StreamId,
    pub(super) number: u64,
}
