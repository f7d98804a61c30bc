//! The events that bring a stream up to one commit, in one step.

use std::sync::Arc;

use bytes::Bytes;
use shiprel::access::Grant;
use shiprel::protocol::rpc::Progress;

use super::snapshot::Rows;
use crate::engine::output::delta::Delta;
use crate::engine::output::view::SentView;
use crate::engine::position::{Commit, Cursor};

pub struct Frame {
    pub parts: Vec<Part>,
    /// Present if it may be news to the client.
    pub progress: Option<Progress>,
    /// Where its replays begin, and where it ends.
    pub start: Option<Cursor>,
    pub position: Cursor,
}

/// For one query: a start, and then some commits.
pub struct Part {
    pub grant: Arc<Grant>,
    pub start: Start,
    pub commits: Vec<Arc<Commit>>,
    /// For a view, in place of the commits: what it is in the end, and the deltas that lead there from the start.
    pub view: Option<(SentView, Vec<Delta>)>,
}

#[derive(Clone)]
pub enum Start {
    /// What the client holds.
    Held,
    Rows(Rows),
    /// What the client holds, changed to fit the grant. A `scope` event gives its tag, if that is new.
    Partial(Option<Bytes>, Delta),
}
