//! What Postgres is asked about one stream's access, and what its answer comes to.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use shiprel::Value;
use shiprel::access::{Delivery, DirtyKeys, Grant, PartialResync, Scope};
use shiprel::log::fact::Refusal;
use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::{Inquiry, Progress, Questions, Resync, ResyncRefusal, Resynced};

use super::held::{Basis, Held};
use super::snapshot::Rows;
use super::task::ResyncTask;
use super::view_update::{FoundView, ViewUpdate};
use crate::engine::limits::budget::Charge;
use crate::engine::output::events;
use crate::engine::replay_buffer::ReplayBuffer;

/// What Postgres said to one task.
pub struct Answer {
    pub task: ResyncTask,
    pub progress: Progress,
    /// One for each query.
    pub grants: Vec<(Arc<Grant>, Found)>,
    pub is_link_matched: bool,
}

impl Answer {
    /// Whether its frame needs a commit of its own to stand at: for a cursor that this node can replay from, or for the
    /// database's time.
    pub fn needs_new_commit(&self, log: &ReplayBuffer) -> bool {
        let Self { task, grants, .. } = self;
        let is_resumed = task.resumes_from().is_some() && task.retries == 0 && task.replay(log).is_some();
        !is_resumed || grants.iter().any(|(grant, _)| grant.expires.is_some())
    }
}

/// Postgres's answer to one task, before any rows are read.
pub struct Granted {
    pub progress: Progress,
    /// One for each query. Its rows must be read unless something is found.
    pub grants: Vec<(Arc<Grant>, Option<Found>)>,
    /// The views that wait for Postgres or to be rendered, by their positions among the grants.
    pub(super) updates: BTreeMap<usize, ViewUpdate>,
    pub is_link_matched: bool,
    pub charge: Charge,
}

/// What the snapshot had of one query's rows.
pub enum Found {
    /// They are replayed to.
    Unread,
    Rows(Rows),
    /// With a `scope` event if the scope is another.
    PartialResync(PartialResync, Option<Bytes>),
    View(Box<FoundView>),
    /// A rerun reads them.
    Rerun,
}

pub enum Unanswered {
    /// It goes back to the queue, through no fault of its own.
    Later,
    /// It held up those that shared its snapshot.
    Slow,
    /// The same, by the select with this hash, which other streams may need too.
    SlowSelect(u64),
    Again,
    NoReplay,
    /// By Postgres, with the number of the query that is the cause. It may be tried again.
    Refused(Option<usize>, Refusal),
    Failed(ApiError),
}

impl Granted {
    /// If the time ran out in the query with this name, `late` gives the refusal, or nothing to try again alone.
    pub fn new(
        task: &ResyncTask,
        result: Result<Resynced, ResyncRefusal>,
        late: impl FnOnce(&str) -> Option<Refusal>,
    ) -> Result<Self, Unanswered> {
        let Resynced { progress, grants, is_link_matched } = result.map_err(|ResyncRefusal { query, refusal }| {
            let query = query.and_then(|at| asked(task).nth(at)).map(|held| &held.query);
            let number = query.map(|query| query.number);
            match refusal {
                Some(refusal) => Unanswered::Refused(number, refusal),
                None => late(query.map_or("ship.resync", |query| &query.subscription.call.name))
                    .map_or(Unanswered::Slow, |refusal| Unanswered::Failed(refusal_of(number, refusal))),
            }
        })?;
        let rows = grants
            .iter()
            .flat_map(|(_, partial_resync)| partial_resync)
            .flat_map(|partial_resync| &partial_resync.rows);
        let size_bytes = progress.size_bytes()
            + grants.iter().map(|(grant, _)| grant.size_bytes()).sum::<usize>()
            + rows.flatten().map(Value::size_bytes).sum::<usize>();
        let charge = task.subscriber.account().charge(size_bytes).map_err(Unanswered::Failed)?;

        let mut answers = grants.into_iter();
        let grants = task.held.iter().map(|held| match held.clean_grant() {
            Some(grant) => Ok((grant.clone(), (!matches!(grant.delivery, Delivery::View(_))).then_some(Found::Unread))),
            None => settle(task, held, answers.next().expect("Postgres answers each query")),
        });
        Ok(Self {
            progress,
            grants: grants.collect::<Result<_, _>>()?,
            updates: BTreeMap::new(),
            is_link_matched,
            charge,
        })
    }

    /// For a task that [needs no grants](ResyncTask::needs_grants).
    pub fn unasked(task: &ResyncTask) -> Result<Self, Unanswered> {
        let nothing = Resynced { progress: Progress::default(), grants: Vec::new(), is_link_matched: false };
        Self::new(task, Ok(nothing), |_| None)
    }

    /// What its views take so far.
    pub(super) fn views_bytes(&self) -> usize {
        let found = self.grants.iter().map(|(_, found)| match found {
            Some(Found::View(found)) => found.sent.view.size_bytes(),
            _ => 0,
        });
        found.chain(self.updates.values().map(ViewUpdate::size_bytes)).sum()
    }

    /// Call it once every view has settled, and the rows of every [`unread`](Self::unread) scope have been found.
    pub fn into_answer(self, mut task: ResyncTask) -> Answer {
        let Self { progress, grants, is_link_matched, charge, .. } = self;
        let grants = grants.into_iter().map(|(grant, found)| (grant, found.expect("it was read"))).collect();
        (task.charge, task.since) = (Some(charge), None);
        Answer { task, progress, grants, is_link_matched }
    }

    /// The scopes whose rows must be read.
    pub fn unread(&self) -> impl Iterator<Item = &Arc<Scope>> {
        self.grants.iter().filter(|(grant, found)| found.is_none() && grant.is_scope()).map(|(grant, _)| &grant.scope)
    }
}

pub fn refusal_of(query: Option<usize>, Refusal { sqlstate, message, .. }: Refusal) -> ApiError {
    let code = if query.is_some() { ErrorCode::QueryRefused } else { ErrorCode::Unavailable };
    ApiError { query, sqlstate: Some(sqlstate), ..code.because(message) }
}

fn asked(task: &ResyncTask) -> impl Iterator<Item = &Held> {
    task.held.iter().filter(|held| held.clean_grant().is_none())
}

/// What Postgres must be asked for this task.
pub fn inquiry_of(task: &ResyncTask) -> Resync {
    let request = &task.subscriber.request;
    let inquiry = |held: &Held| match &held.basis {
        Basis::Tag(questions) if !questions.all.is_empty() => Some(Inquiry::Questions(questions.clone())),
        Basis::Grant(_, dirty_keys @ DirtyKeys::Values(_)) => Some(Inquiry::DirtyKeys(dirty_keys.clone())),
        _ => None,
    };
    let queries = asked(task).map(|held| (held.query.subscription.clone(), inquiry(held))).collect();
    Resync { identity: request.caller.identity.clone(), client: request.client.clone(), queries }
}

/// The grant that Postgres's `answer` comes to, and what that does without reading the rows, if it can.
fn settle(
    task: &ResyncTask,
    held: &Held,
    (grant, partial_resync): (Grant, Option<PartialResync>),
) -> Result<(Arc<Grant>, Option<Found>), Unanswered> {
    match (&held.basis, partial_resync) {
        // No commits tell what a client holds of a view. If that may be much, the client is asked for hashes.
        (basis, _) if let Delivery::View(plan) = &grant.delivery => {
            let may_be_long = plan.levels().first().is_some_and(|own| own.limit.is_none());
            let needs_hashes = matches!(basis, Basis::Tag(_)) && held.digest.is_none() && may_be_long;
            let cannot_replay = needs_hashes || !task.subscriber.request.follows;
            if cannot_replay { Err(Unanswered::NoReplay) } else { Ok((Arc::new(grant), None)) }
        }
        (basis, _) if let Delivery::Refresh(_) = &grant.delivery => {
            let needs_hashes = matches!(basis, Basis::Tag(_)) && held.digest.is_none();
            let cannot_replay = needs_hashes || !task.subscriber.request.follows;
            if cannot_replay { Err(Unanswered::NoReplay) } else { Ok((Arc::new(grant), Some(Found::Rerun))) }
        }
        (Basis::Grant(old, _), Some(partial_resync)) => {
            let new = partial_resync.apply(old, grant);
            let event = (new.scope != old.scope).then(|| events::scope(held.query.number, &new.scope, 1, &[]));
            Ok((Arc::new(new), Some(Found::PartialResync(partial_resync, event))))
        }
        (Basis::Grant(old, _), None) if grant.scope == old.scope && old.is_scope() => {
            Ok((Arc::new(grant), Some(Found::PartialResync(PartialResync::default(), None))))
        }
        // Other claims or arguments can mean other rows, though nothing in the log has changed.
        (Basis::Tag(Questions { tag, .. }), _) if *tag != grant.scope.tag() => Err(Unanswered::NoReplay),
        // A tag with no questions came from the client, whose cursor may be older than its access.
        (Basis::Tag(Questions { all, .. }), _) if all.is_empty() && grant.reads_claims => Err(Unanswered::NoReplay),
        (Basis::Tag(_), _) => Ok((Arc::new(grant), Some(Found::Unread))),
        _ => Ok((Arc::new(grant), None)),
    }
}
