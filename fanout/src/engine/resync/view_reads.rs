//! Settles the views of one batch of resyncs, in rounds of reads.

use std::collections::BTreeSet;

use shiprel::access::Delivery;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rpc::{self, Read, Reading, TOO_LARGE};

use super::answer::{Found, Granted, Unanswered, refusal_of};
use super::task::ResyncTask;
use super::view_source::{Asking, Failure, Reader, Reads};
use super::view_update::ViewUpdate;
use crate::engine::output::view_updates::ViewUpdates;
use crate::engine::position::Visibility;

/// Call `advance` for each task, have Postgres answer what is `wanted`, `supply` that, and repeat.
pub struct ViewReads {
    visibility: Visibility,
    /// The most for the views of one stream.
    limit_bytes: usize,
    updates: ViewUpdates,
    reads: Reads,
}

impl ViewReads {
    pub fn new(visibility: Visibility, limit_bytes: usize) -> Self {
        Self { visibility, limit_bytes, updates: ViewUpdates::default(), reads: Reads::default() }
    }

    /// Whether all the task's views have settled. `late` is as for [`Granted::new`].
    pub fn advance(
        &mut self,
        task: &ResyncTask,
        granted: &mut Granted,
        late: impl Fn(&str) -> Option<Refusal>,
    ) -> Result<bool, Unanswered> {
        let (prefixes, others): (Vec<_>, Vec<_>) = (0..task.held.len()).partition(|&at| is_prefix(task, granted, at));
        for positions in [others, prefixes] {
            if !self.settle(task, granted, positions, Asking::Allowed, &late)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Does what `advance` has left for the time in which Postgres reads what is `wanted`.
    pub fn advance_meanwhile(&mut self, task: &ResyncTask, granted: &mut Granted) {
        let prefixes = Vec::from_iter((0..task.held.len()).filter(|&at| is_prefix(task, granted, at)));
        // `advance` will meet the same failure.
        drop(self.settle(task, granted, prefixes, Asking::Closed, |_| None));
    }

    /// Whether the views at these positions have settled.
    fn settle(
        &mut self,
        task: &ResyncTask,
        granted: &mut Granted,
        positions: Vec<usize>,
        asking: Asking,
        late: impl Fn(&str) -> Option<Refusal>,
    ) -> Result<bool, Unanswered> {
        let (mut size_bytes, mut are_settled) = (granted.views_bytes(), true);
        for at in positions {
            let (held, (grant, found @ None)) = (&task.held[at], &mut granted.grants[at]) else { continue };
            let Delivery::View(plan) = &grant.delivery else { continue };
            let Self { visibility, updates, reads, .. } = self;
            let begin = || ViewUpdate::begin((task, held), plan, visibility, Some(updates));
            let waiting = granted.updates.remove(&at).inspect(|update| size_bytes -= update.size_bytes());
            let mut update = waiting.unwrap_or_else(begin);
            let mut source = Reader { reads, asking, task, query: &held.query, plan, has_read: false, failure: None };
            let is_settled = loop {
                match update.settle(held, updates, &mut source) {
                    Some(is_settled) => break is_settled,
                    None => update = ViewUpdate::begin((task, held), plan, visibility, None),
                }
            };
            update.has_read |= source.has_read;
            size_bytes += update.size_bytes();

            let number = Some(held.query.number);
            let too_large = |limit_bytes| Failure::Refused(Refusal::new(TOO_LARGE, Read::too_large(limit_bytes)));
            match source.failure.or_else(|| (size_bytes > self.limit_bytes).then(|| too_large(self.limit_bytes))) {
                Some(Failure::Refused(refusal)) => return Err(Unanswered::Refused(number, refusal)),
                Some(Failure::NoRoom(error)) => return Err(Unanswered::Failed(error)),
                Some(Failure::Late(select)) => {
                    let refusal = late(&held.query.subscription.call.name);
                    return Err(
                        refusal.map_or(Unanswered::SlowSelect(select), |it| Unanswered::Failed(refusal_of(number, it)))
                    );
                }
                None if is_settled => {
                    let view = update.finish(held, grant, &mut self.updates.renderer, task.subscriber.account());
                    *found = Some(Found::View(Box::new(view.map_err(Unanswered::Failed)?)));
                }
                None => drop(granted.updates.insert(at, update)),
            }
            are_settled &= is_settled;
        }
        Ok(are_settled)
    }

    /// If any of these selects is wanted, it puts all else off to a later round, and is true.
    pub fn prefer(&mut self, selects: &BTreeSet<u64>) -> bool {
        self.reads.prefer(selects)
    }

    pub fn wanted(&self) -> Vec<Reading> {
        self.reads.wanted()
    }

    /// Takes the answers to the first of what was `wanted`. The rest is wanted again if a view still needs it.
    pub fn supply(&mut self, answers: Vec<rpc::Found>) {
        self.updates.wake();
        self.reads.supply(answers);
    }
}

/// Whether it is a new query whose levels are the first ones of the next query, as those of an include's parent are. All
/// that it reads is then read for that one, so it need not hold the reading up.
fn is_prefix(task: &ResyncTask, granted: &Granted, at: usize) -> bool {
    let levels = |at: usize| match &granted.grants.get(at)?.0.delivery {
        Delivery::View(plan) => Some(plan.levels()).filter(|levels| !levels.is_empty()),
        _ => None,
    };
    let is_new = task.is_first || task.held[at].is_new;
    is_new && levels(at).zip(levels(at + 1)).is_some_and(|(own, next)| own.len() < next.len() && next.starts_with(own))
}
