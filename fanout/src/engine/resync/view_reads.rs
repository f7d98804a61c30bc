//! Settles the views of one batch of resyncs, in rounds of reads.

use std::collections::BTreeSet;
use std::sync::Arc;

use shiprel::access::Delivery;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rpc::{self, Read, Reading, TOO_LARGE};
use shiprel::view::{Plan, View};

use super::answer::{Found, Granted, Unanswered, refusal_of};
use super::task::ResyncTask;
use super::view_source::{Failure, Reader, Reads};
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
        let are_settled = self.settle(task, granted, late)?;
        if are_settled {
            self.render(task, granted)?;
        }
        Ok(are_settled)
    }

    /// Does what `advance` has left for the time in which Postgres reads what is `wanted`.
    pub fn advance_meanwhile(&mut self, task: &ResyncTask, granted: &mut Granted) {
        // `advance` will meet the same failure.
        drop(self.render(task, granted));
    }

    fn settle(
        &mut self,
        task: &ResyncTask,
        granted: &mut Granted,
        late: impl Fn(&str) -> Option<Refusal>,
    ) -> Result<bool, Unanswered> {
        let (mut size_bytes, mut are_settled) = (granted.views_bytes(), true);
        for (at, held) in task.held.iter().enumerate() {
            let Some(plan) = plan_of(granted, at).filter(|_| granted.grants[at].1.is_none()).cloned() else { continue };
            let Self { visibility, updates, reads, .. } = self;
            let begun = granted.updates.remove(&at).inspect(|update| size_bytes -= update.size_bytes());
            let begun = begun.or_else(|| ViewUpdate::resume((task, held), &plan, visibility, Some(updates)));
            let Some(mut update) = begun.or_else(|| first_view(task, granted, at, &plan).map(ViewUpdate::anew)) else {
                are_settled = false;
                continue;
            };
            let mut source = Reader { reads, task, query: &held.query, plan: &plan, has_read: false, failure: None };
            while !update.settle(held, updates, &mut source) {
                update = ViewUpdate::resume((task, held), &plan, visibility, None).expect("it was resumed before");
            }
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
                None => are_settled &= update.is_settled,
            }
            granted.updates.insert(at, update);
        }
        Ok(are_settled)
    }

    /// Makes the events of the views that have settled.
    fn render(&mut self, task: &ResyncTask, granted: &mut Granted) -> Result<(), Unanswered> {
        for (at, update) in granted.updates.extract_if(.., |_, update| update.is_settled) {
            let (grant, found) = &mut granted.grants[at];
            let view = update.finish(&task.held[at], grant, &mut self.updates.renderer, task.subscriber.account());
            *found = Some(Found::View(Box::new(view.map_err(Unanswered::Failed)?)));
        }
        Ok(())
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

fn plan_of(granted: &Granted, at: usize) -> Option<&Arc<Plan>> {
    if let Delivery::View(plan) = &granted.grants[at].0.delivery { Some(plan) } else { None }
}

/// What a view that is read anew starts from. That of an include takes its first levels from the view of the step
/// before, if that is read anew too. There is nothing until that one has settled.
fn first_view(task: &ResyncTask, granted: &Granted, at: usize, plan: &Arc<Plan>) -> Option<View> {
    let call = |at: usize| &task.held[at].query.subscription.call;
    let mut earlier = (0..at).rev().take_while(|&other| call(other) == call(at));
    let Some(parent) = earlier.find(|&other| plan_of(granted, other).is_some_and(|other| plan.extends(other))) else {
        return Some(View::new(plan.clone()));
    };
    let whole = match &granted.grants[parent].1 {
        Some(Found::View(found)) if found.noted_through.is_none() => Some(&found.sent.view),
        Some(_) => None,
        None => granted.updates.get(&parent).filter(|update| update.is_settled || update.whole().is_none())?.whole(),
    };
    Some(whole.map_or_else(|| View::new(plan.clone()), |view| view.extended(plan.clone())))
}
