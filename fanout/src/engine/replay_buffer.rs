//! The latest commits: for replay, and for resyncs whose snapshots do not see them yet.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use shiprel::log::commit::Effects;
use shiprel::log::fact::Receipt;

use super::position::{Commit, Cursor, Visibility};

/// Replaying more commits and changes than this is slower than comparing hashes.
const MAX_REPLAY_STEPS: u64 = 50_000;
/// The same, counted once for each query of a stream. No commit is routed during a replay.
const MAX_REPLAY_WORK: u64 = 1_000_000;

/// Counts events, so that a snapshot can be known to be older than a resync.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

#[derive(Default)]
pub struct ReplayBuffer {
    entries: VecDeque<Entry>,
    /// This many entries at the front have lost their rows, and are only here until they are visible.
    summarised: usize,
    /// Every running and future resync sees this many entries at the front.
    visible: usize,
    size_bytes: usize,
    limit_bytes: usize,
    steps: u64,
    now: Tick,
    /// When each running resync began.
    resyncs: BTreeSet<Tick>,
    /// A snapshot that some running resync may be older than.
    observed: Option<(Tick, Visibility)>,
    /// Replay needs a cursor past this.
    replay_floor: u64,
}

struct Entry {
    commit: Arc<Commit>,
    /// The commits and changes up to and with this one.
    steps: u64,
}

impl ReplayBuffer {
    pub fn new(limit_bytes: usize) -> Self {
        Self { limit_bytes, ..Self::default() }
    }

    /// Forgets every commit, and invalidates every running resync.
    pub fn restart(&mut self) {
        *self = Self { now: self.now, ..Self::new(self.limit_bytes) };
    }

    /// Invalidates every running resync, and every cursor so far.
    pub fn distrust(&mut self) {
        self.resyncs.clear();
        self.replay_floor = self.head().map_or(0, |head| head.seq);
    }

    pub fn head(&self) -> Option<Cursor> {
        self.entries.back().map(|entry| entry.commit.cursor)
    }

    pub fn push(&mut self, commit: Commit) {
        self.steps += 1 + commit.effects.changes.len() as u64;
        self.size_bytes += size_of::<Commit>() + commit.effects.size_bytes;
        self.entries.push_back(Entry { commit: Arc::new(commit), steps: self.steps });
        while self.size_bytes > self.limit_bytes && self.summarised + 1 < self.entries.len() {
            let commit = &mut self.entries[self.summarised].commit;
            self.size_bytes -= size_of::<Commit>() + commit.effects.size_bytes;
            *commit = Arc::new(summary(commit));
            self.summarised += 1;
        }
        self.trim();
    }

    /// Call it before the resync takes its snapshot.
    pub fn begin_resync(&mut self) -> Tick {
        self.now.0 += 1;
        self.resyncs.insert(self.now);
        self.now
    }

    /// Whether the resync still stood.
    pub fn end_resync(&mut self, began: Tick) -> bool {
        self.resyncs.remove(&began)
    }

    /// Takes note of a snapshot. A commit can be streamed before snapshots see it, so it is kept
    /// until one does that is older than every resync.
    pub fn observe(&mut self, visibility: Visibility) {
        self.adopt_observed();
        self.observed.get_or_insert((self.now, visibility));
        self.adopt_observed();
    }

    /// Every commit from the first that `visibility` does not see.
    pub fn unseen_by(&self, visibility: &Visibility) -> impl Iterator<Item = &Arc<Commit>> {
        let commits = self.entries.range(self.visible..).map(|entry| &entry.commit);
        commits.skip_while(|commit| visibility.sees(commit.xid))
    }

    /// The first commit at or after `seq`, unless a snapshot is known to have seen it.
    pub fn first_unconfirmed(&self, seq: u64) -> Option<&Commit> {
        let index = self.entries.partition_point(|entry| entry.commit.cursor.seq < seq);
        self.entries.get(index).filter(|_| index >= self.visible).map(|entry| &*entry.commit)
    }

    /// What a stream with this many queries has missed since `cursor`, if it can be replayed.
    pub fn replay(
        &self,
        cursor: Option<Cursor>,
        queries: usize,
    ) -> Option<impl Iterator<Item = &Arc<Commit>> + Clone + use<'_>> {
        self.after(cursor?, MAX_REPLAY_STEPS.min(MAX_REPLAY_WORK / queries.max(1) as u64))
    }

    /// The commits after `cursor`, if this node streamed it, has them all, and they are few enough.
    fn after(&self, cursor: Cursor, most_steps: u64) -> Option<impl Iterator<Item = &Arc<Commit>> + Clone> {
        let index = self.index_of(cursor)?;
        let entry = &self.entries[index];
        let is_whole = entry.commit.cursor == cursor && index + 1 >= self.summarised && cursor.seq > self.replay_floor;
        let is_short = self.steps - entry.steps <= most_steps;
        (is_whole && is_short).then(|| self.entries.range(index + 1..).map(|entry| &entry.commit))
    }

    /// Whether this commit has lost its rows and outcomes.
    pub fn is_summarised(&self, commit: &Commit) -> bool {
        self.index_of(commit.cursor).is_none_or(|index| index < self.summarised)
    }

    /// The commit that was streamed just before this one.
    pub fn before(&self, cursor: Cursor) -> Option<Cursor> {
        Some(self.entries[self.index_of(cursor)?.checked_sub(1)?].commit.cursor)
    }

    fn index_of(&self, cursor: Cursor) -> Option<usize> {
        self.entries.binary_search_by_key(&cursor.seq, |entry| entry.commit.cursor.seq).ok()
    }

    fn adopt_observed(&mut self) {
        let oldest_resync = self.resyncs.first();
        if let Some((_, visibility)) = self.observed.take_if(|(at, _)| oldest_resync.is_none_or(|began| began > at)) {
            self.visible +=
                self.entries.range(self.visible..).take_while(|entry| visibility.sees(entry.commit.xid)).count();
            self.trim();
        }
    }

    fn trim(&mut self) {
        let count = self.summarised.min(self.visible);
        self.entries.drain(..count);
        self.summarised -= count;
        self.visible -= count;
    }
}

/// A resync that needed these rows sees a reset instead, and starts again. So does one that needed these outcomes.
fn summary(&Commit { cursor, xid, ref effects }: &Commit) -> Commit {
    let resets = effects.shapes();
    let bare = |Receipt { user, write, .. }: &Receipt| Receipt {
        user: user.clone(),
        write: write.clone(),
        mutation: String::new(),
        outcome: None,
    };
    let (redeclared, receipts) = (effects.redeclared, effects.receipts.iter().map(bare).collect());
    Commit { cursor, xid, effects: Effects { resets, redeclared, receipts, ..Effects::default() } }
}

#[cfg(test)]
mod tests {
    use shiprel::log::commit::Change;
    use shiprel::log::fact::ShapeId;

    use super::*;
    use crate::engine::position::Xid;

    fn commit(n: u64) -> Commit {
        let changes = vec![Change { shape: ShapeId(1), old: None, new: Some(Vec::new()) }];
        let effects = Effects { changes, size_bytes: 1000, ..Effects::default() };
        Commit { cursor: Cursor { seq: n, time: n }, xid: Xid(n), effects }
    }

    fn buffer_of(count: u64, limit_bytes: usize) -> ReplayBuffer {
        let mut replay_buffer = ReplayBuffer::new(limit_bytes);
        (1..=count).for_each(|n| replay_buffer.push(commit(n)));
        replay_buffer
    }

    fn seeing_below(xid: u64) -> Visibility {
        format!("{xid}:{xid}:").parse().unwrap()
    }

    #[test]
    fn only_a_cursor_with_all_that_followed_replays() {
        let replay_buffer = buffer_of(10, 2500);
        let replayed = |seq, time| replay_buffer.after(Cursor { seq, time }, MAX_REPLAY_STEPS).map(Iterator::count);
        assert_eq!([replayed(7, 7), replayed(8, 8), replayed(10, 10)], [None, Some(2), Some(0)]);
        assert_eq!(replayed(9, 1), None, "the same place on another timeline");
    }

    #[test]
    fn a_commit_is_unconfirmed_until_a_snapshot_has_seen_it() {
        let mut replay_buffer = buffer_of(5, usize::MAX);
        replay_buffer.observe(seeing_below(4));
        let first = |seq| replay_buffer.first_unconfirmed(seq).map(|commit| commit.xid);
        assert_eq!([3, 4, 5, 6].map(first), [None, Some(Xid(4)), Some(Xid(5)), None]);
    }

    #[test]
    fn a_commit_outlives_the_limit_as_a_reset_until_every_resync_sees_it() {
        let mut replay_buffer = buffer_of(10, 2500);
        let resync = replay_buffer.begin_resync();
        replay_buffer.observe(seeing_below(11));
        let first_unseen = |replay_buffer: &ReplayBuffer| {
            replay_buffer.unseen_by(&seeing_below(3)).next().map(|commit| (commit.xid, commit.effects.resets.len()))
        };
        assert_eq!(first_unseen(&replay_buffer), Some((Xid(3), 1)));

        replay_buffer.end_resync(resync);
        replay_buffer.observe(seeing_below(11));
        assert_eq!(replay_buffer.entries.len(), 2);
    }
}
