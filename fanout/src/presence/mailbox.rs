//! What clients have posted since the last round: only the latest for each participant.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use shiprel::protocol::messages::{ApiError, ErrorCode};
use tokio::sync::Notify;

use crate::engine::Charge;

const MAX_POSTS_PER_SECOND: u32 = 100;

/// A node, and one of its streams. The protocol calls it `seat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ParticipantId(pub u64, pub u64);

impl ParticipantId {
    pub fn parse(text: &str) -> Option<Self> {
        let (node, stream) = text.split_once('-')?;
        Some(Self(u64::from_str_radix(node, 16).ok()?, u64::from_str_radix(stream, 16).ok()?))
    }
}

impl fmt::Display for ParticipantId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}-{:x}", self.0, self.1)
    }
}

/// All that a client wants to show, in all of its rooms.
#[derive(Serialize, Deserialize)]
pub struct Post {
    /// From the token.
    pub user: String,
    #[serde(rename = "seat")]
    pub participant: ParticipantId,
    /// The participant of the stream that this one took over from.
    pub previous: Option<ParticipantId>,
    /// Of two posts to a participant, the one with the greater number counts.
    pub n: u64,
    pub states: Vec<PeerState>,
    /// While it waits on the node that it was posted to.
    #[serde(skip)]
    pub _charge: Option<Charge>,
}

#[derive(Serialize, Deserialize)]
pub struct PeerState {
    /// The position of the room's query on the stream.
    pub query: usize,
    pub id: String,
    /// A JSON object, on one line.
    pub json: String,
}

#[derive(Default)]
pub struct Mailbox {
    waiting: Mutex<Waiting>,
    arrival: Notify,
}

#[derive(Default)]
struct Waiting {
    /// By user too, or a post to another's participant could displace its owner's.
    posts: HashMap<(ParticipantId, String), Post>,
    /// Each user's posts in the second that began then.
    counts: HashMap<String, u32>,
    counted_since: Option<Instant>,
}

impl Mailbox {
    pub fn put(&self, post: Post) -> Result<(), ApiError> {
        let mut waiting = self.lock();
        if waiting.counted_since.is_none_or(|since| since.elapsed() >= Duration::from_secs(1)) {
            (waiting.counts, waiting.counted_since) = (HashMap::new(), Some(Instant::now()));
        }
        let count = waiting.counts.entry(post.user.clone()).or_default();
        *count += 1;
        if *count > MAX_POSTS_PER_SECOND {
            return Err(
                ErrorCode::Busy.because(format!("a user may post presence {MAX_POSTS_PER_SECOND} times a second"))
            );
        }
        waiting.add(post);
        self.arrival.notify_one();
        Ok(())
    }

    pub(super) async fn arrival(&self) {
        self.arrival.notified().await;
    }

    pub(super) fn take(&self) -> Vec<Post> {
        std::mem::take(&mut self.lock().posts).into_values().collect()
    }

    pub(super) fn put_back(&self, posts: Vec<Post>) {
        let mut waiting = self.lock();
        posts.into_iter().for_each(|post| waiting.add(post));
    }

    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().expect("nothing panics under this lock")
    }
}

impl Waiting {
    fn add(&mut self, mut post: Post) {
        let key = (post.participant, post.user.clone());
        if let Some(mut other) = self.posts.remove(&key) {
            if other.n > post.n {
                std::mem::swap(&mut other, &mut post);
            }
            post.previous = post.previous.or(other.previous);
        }
        self.posts.insert(key, post);
    }
}

impl Post {
    pub fn size_bytes(&self) -> usize {
        let states = self.states.iter().map(|state| size_of::<PeerState>() + state.id.len() + state.json.len());
        size_of::<Self>() + 2 * self.user.len() + states.sum::<usize>()
    }
}
