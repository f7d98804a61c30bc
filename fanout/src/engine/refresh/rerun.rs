//! One rerun: what Postgres is asked, where its answer stands in commit order, and who may have it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::access::{Delivery, Grant, Refresh, Scope};
use shiprel::log::fact::Refusal;
use shiprel::protocol::messages::ApiError;
use shiprel::protocol::rerun::{Reran, Rerun};
use shiprel::protocol::rpc::{Limits, TIMED_OUT, TOO_LARGE};

use super::pacing::Turn;
use super::queue::Queue;
use super::reader::{Offer, Reader, changes, has_expired, loses};
use super::result::Table;
use super::update::Updates;
use crate::engine::limits::budget::Account;
use crate::engine::output::subscriber::{Query, Subscriber};
use crate::engine::position::{Commit, Cursor, Visibility, Xid};
use crate::engine::replay_buffer::{ReplayBuffer, Tick};
use crate::engine::resync::answer::refusal_of;
use crate::engine::resync::validity::invalidates;
use crate::engine::sqlstate::may_pass;
use crate::engine::stream_id::StreamId;
use crate::engine::timestamp::Timestamp;

/// What a rerun's barrier is taken to cost.
const BARRIER_COST: Duration = Duration::from_millis(1);
/// The SQLSTATE of a query that writes.
const READ_ONLY: &str = "25006";

/// A rerun that has been started. It must be given back, whatever comes of it.
pub struct RerunTask {
    /// The last commit that has made it necessary, if a snapshot may yet miss that.
    pub cause: Option<Xid>,
    number: u64,
    turn: Turn,
    began: Tick,
    subscriber: Arc<Subscriber>,
    query: Arc<Query>,
    /// By include path, where none is the query itself.
    scopes: BTreeMap<Option<String>, Arc<Scope>>,
}

pub struct RerunResult {
    visibility: Visibility,
    /// The runner's, in that snapshot.
    grant: Grant,
    refresh: Arc<Refresh>,
    tables: BTreeMap<Option<String>, Arc<Table>>,
    due: Option<Timestamp>,
}

pub enum RerunFailure {
    /// It was cancelled, or Postgres could not be reached.
    Unanswered,
    Refused(Refusal),
    /// Its user has no room for the result.
    Failed(ApiError),
}

/// A result that waits for its barrier.
pub struct Answered {
    number: u64,
    began: Tick,
    result: RerunResult,
}

impl RerunTask {
    /// What to ask of `ship.rerun`.
    pub fn request(&self, limits: Limits) -> Rerun {
        let (identity, call) = (self.subscriber.request.caller.identity.clone(), self.query.subscription.call.clone());
        Rerun { identity, call, includes: self.scopes.keys().flatten().cloned().collect(), limits }
    }

    /// Renders the answer, which was read in a snapshot that has this `visibility`. It needs no engine.
    pub fn result(&self, visibility: Visibility, reran: Reran) -> Result<RerunResult, RerunFailure> {
        let Reran { mut rows, included, grant, lasts_ms } = reran;
        let Delivery::Refresh(refresh) = grant.delivery.clone() else { return Err(RerunFailure::Unanswered) };
        let (mut tables, mut included) = (BTreeMap::new(), included.into_iter());
        for (path, scope) in &self.scopes {
            let rows = if path.is_none() { Some(std::mem::take(&mut rows)) } else { included.next() };
            let rows = rows.ok_or(RerunFailure::Unanswered)?;
            let table = Table::new(scope.clone(), path.is_none(), rows, self.subscriber.account());
            tables.insert(path.clone(), Arc::new(table.map_err(RerunFailure::Failed)?));
        }
        let lasts = lasts_ms.into_iter().chain(refresh.every_ms).min().map(Duration::from_millis);
        let due = lasts.map(|lasts| Timestamp(self.turn.began.0.saturating_add(lasts)));
        Ok(RerunResult { visibility, grant, refresh, tables, due })
    }
}

impl Queue {
    pub fn next_rerun(&mut self, log: &mut ReplayBuffer, now: Timestamp) -> Option<RerunTask> {
        let (number, turn) = self.start(now)?;
        let (run, mut scopes) = (self.run(number), BTreeMap::new());
        for reader in self.served(number).map(|id| &self[id]) {
            if !scopes.contains_key(&reader.query.subscription.include) {
                scopes.insert(reader.query.subscription.include.clone(), reader.grant.scope.clone());
            }
        }
        let (subscriber, query) = (run.subscriber.clone(), run.query.clone());
        let changed = self.served(number).map(|id| self[id].last_change()).max();
        let cause = changed.and_then(|seq| log.first_unconfirmed(seq)).map(|commit| commit.xid);
        Some(RerunTask { cause, number, turn, began: log.begin_resync(), subscriber, query, scopes })
    }

    pub fn is_wanted(&self, task: &RerunTask) -> bool {
        self.served(task.number).any(|id| !self[id].subscriber.outbox.has_ended())
    }

    pub fn answer(&mut self, task: RerunTask, result: RerunResult, now: Timestamp) -> Answered {
        let RerunTask { number, turn, began, .. } = task;
        let cost = now.0.saturating_sub(turn.began.0) + BARRIER_COST;
        self.charge(number, turn, cost, now);
        Answered { number, began, result }
    }

    /// Returns the streams that must end.
    pub fn fail(
        &mut self,
        RerunTask { number, turn, began, .. }: RerunTask,
        failure: RerunFailure,
        log: &mut ReplayBuffer,
        now: Timestamp,
    ) -> Vec<(StreamId, ApiError)> {
        log.end_resync(began);
        let cost = now.0.saturating_sub(turn.began.0);
        self.charge(number, turn, cost, now);
        let (run, head) = (self.run(number), log.head().map_or(0, |head| head.seq));
        let served = || self.served(number).map(|id| &self[id]);
        let is_alike = |reader: &Reader| reader.refresh.sharing == run.sharing && reader.was_granted_at(head);
        let is_runner_alike = served().any(|reader| run.is_own(reader) && is_alike(reader));
        let error = |reader: &Reader| match &failure {
            RerunFailure::Unanswered => None,
            RerunFailure::Failed(error) => run.is_own(reader).then(|| error.clone()),
            RerunFailure::Refused(refusal) => {
                let sqlstate = refusal.sqlstate.as_str();
                // Any other message may quote a row, so each user gets their own.
                let is_limit = [TIMED_OUT, TOO_LARGE].contains(&sqlstate);
                let is_final = is_limit || sqlstate == READ_ONLY || !may_pass(sqlstate);
                let is_theirs = run.is_own(reader) || (is_limit && is_runner_alike && is_alike(reader));
                (is_final && is_theirs).then(|| refusal_of(Some(reader.query.number), refusal.clone()))
            }
        };
        // A stream ends with its first error, which should name a query and not one of its paths.
        let mut ended: Vec<_> = served().filter_map(|reader| Some((reader, error(reader)?))).collect();
        ended.sort_by_key(|(reader, _)| (reader.query.subscription.include.is_some(), reader.query.number));
        let ended: Vec<_> = ended.into_iter().map(|(reader, error)| (reader.stream, error)).collect();
        self.end(number, ended.is_empty().then_some(now));
        ended
    }

    /// For a result whose barrier will not come. Its readers pause, if it `failed` at some time.
    pub fn abandon(
        &mut self,
        Answered { number, began, .. }: Answered,
        log: &mut ReplayBuffer,
        failed: Option<Timestamp>,
    ) {
        log.end_resync(began);
        self.end(number, failed);
    }

    /// Offers the result to those who may have it, now that every commit that it saw has been streamed. Returns their
    /// streams.
    pub fn admit(
        &mut self,
        answered: Answered,
        barrier: Cursor,
        log: &mut ReplayBuffer,
        shared: &Account,
    ) -> FxHashSet<StreamId> {
        let Answered { number, began, result } = answered;
        let standing = log.end_resync(began).then(|| result.standing(log, barrier)).flatten();
        let mut streams = FxHashSet::default();
        if let Some(standing) = standing {
            let tables = result.tables.iter().map(|(path, table)| (path, Updates::new(table.clone())));
            let mut updates: FxHashMap<_, _> = tables.collect();
            let mut served = Vec::from_iter(self.served(number));
            // A query and its include paths get their rows together, and a path may have come too late for this rerun.
            let unread = served.iter().filter(|&&id| !updates.contains_key(&self[id].query.subscription.include));
            let incomplete: FxHashSet<_> = unread.map(|&id| self[id].stream).collect();
            served.retain(|&id| !incomplete.contains(&self[id].stream));
            // Those with no rows yet take the ranks of the others.
            served.sort_by_key(|&id| self[id].held().0.is_none());
            for id in served {
                let reader = &self[id];
                let updates = updates.get_mut(&reader.query.subscription.include).expect("its path was read");
                let Some(refresh) = self.access_of(reader, number, &result, &standing, barrier) else { continue };
                let ((held, digest), Standing { position, stale_since, .. }) = (reader.held(), standing);
                let (update, expires, due) = (updates.after(held, digest, shared), result.grant.expires, result.due);
                streams.insert(reader.stream);
                self[id].offer = Some(Offer { update, barrier, position, stale_since, refresh, expires, due });
                self[id].pace.last_run = number;
            }
        }
        self.end(number, None);
        streams
    }

    /// The access with which the result counts as read for this reader, if they may have it at all.
    fn access_of(
        &self,
        reader: &Reader,
        number: u64,
        result: &RerunResult,
        standing: &Standing,
        barrier: Cursor,
    ) -> Option<Arc<Refresh>> {
        let is_expired = number < reader.pace.first_run && has_expired(result.grant.expires, barrier);
        // A new grant can have another `sharing` than an old one that still holds.
        let is_own = self.run(number).is_own(reader);
        let is_alike =
            reader.refresh.sharing == result.refresh.sharing || (is_own && !has_expired(reader.grant.expires, barrier));
        if is_expired || !reader.may_go_to(standing.position) {
            None
        } else if is_alike && reader.was_granted_at(standing.position) {
            Some(reader.refresh.clone())
        } else {
            // This keeps results coming for a user who gains access faster than the query runs.
            (is_own && !standing.is_lost).then(|| result.refresh.clone())
        }
    }
}

#[derive(Clone, Copy)]
struct Standing {
    /// The last commit, up to the barrier, at which the query gives this result.
    position: u64,
    stale_since: Timestamp,
    /// A later commit may have hidden a row that it was made from.
    is_lost: bool,
}

impl RerunResult {
    /// Nothing, if its snapshot saw a commit that matters and missed an earlier one. No commit has that result.
    fn standing(&self, log: &ReplayBuffer, barrier: Cursor) -> Option<Standing> {
        (!log.unseen_by(&self.visibility).any(|commit| self.visibility.misses_ddl(commit))).then_some(())?;
        let matters = |it: &Commit| changes(&it.effects, &self.refresh) || invalidates(it, &self.grant);
        let is_seen = |commit: &Commit| self.visibility.sees(commit.xid);
        let mut later = log.unseen_by(&self.visibility).skip_while(|commit| is_seen(commit) || !matters(commit));
        let Some(first) = later.next() else {
            return Some(Standing { position: barrier.seq, stale_since: barrier.timestamp(), is_lost: false });
        };
        let mut is_lost = loses(&first.effects, &self.refresh);
        for commit in later {
            if !is_seen(commit) {
                is_lost = is_lost || loses(&commit.effects, &self.refresh);
            } else if !commit.effects.is_empty() && matters(commit) {
                return None;
            }
        }
        Some(Standing { position: first.cursor.seq - 1, stale_since: first.cursor.timestamp(), is_lost })
    }
}
