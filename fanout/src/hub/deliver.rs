//! Sends one commit to the live streams that it concerns.

use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::commit::Effects;
use shiprel::rpc::Progress;

use super::routing::Routing;
use super::streams::{Member, StreamId, Streams};
use crate::events;
use crate::log::{Commit, Cursor};
use crate::outbox::Budget;

impl Streams {
    /// `previous` is the commit before. A stream with more than `stream_bytes` unsent is suspended instead.
    pub fn deliver(&mut self, commit: &Commit, previous: Option<Cursor>, stream_bytes: usize, budget: &Budget) {
        // First, so that nothing written with a revocation is routed under the old answer.
        let voided = self.voided_by(&commit.effects);
        for &(id, _) in &voided {
            self.suspend_after(id, previous, |query| voided.contains(&(id, query)));
        }

        let Routing { mut deltas, asking } = self.route(&commit.effects.changes);
        for (id, _) in asking.iter().flat_map(|&scope| &self.scopes[scope].members).copied().collect::<Vec<_>>() {
            self.suspend_after(id, previous, |_| false);
        }
        if !asking.is_empty() {
            deltas.iter_mut().for_each(|(_, scopes)| scopes.retain(|&scope| self.scopes.get_mut(scope).is_some()));
        }

        let members = deltas.iter().flat_map(|(_, scopes)| scopes).flat_map(|&scope| &self.scopes[scope].members);
        let mut audience: FxHashMap<StreamId, Option<Progress>> = members.map(|(id, _)| (*id, None)).collect();
        for receipt in &commit.effects.receipts {
            for id in receipt.author().map_or(&[][..], |author| self.of_author(author)) {
                audience.entry(*id).or_default().get_or_insert_default().add(receipt);
            }
        }
        if audience.is_empty() {
            return;
        }

        let now = SystemTime::now();
        audience.retain(|&id, _| self.can_take_more(id, now, stream_bytes));
        for (mut delta, scopes) in deltas {
            let chunks = delta.take_chunks(budget);
            for scope in scopes {
                let Some(route) = self.scopes.get_mut(scope) else { continue };
                delta.apply(&mut route.shared.digest);
                for (id, query) in &route.members {
                    self.all[id].subscriber.push_rows(*query, &chunks);
                }
            }
        }
        let bare = events::commit(commit.cursor, None);
        for (id, progress) in audience {
            let event =
                progress.map_or_else(|| bare.clone(), |progress| events::commit(commit.cursor, Some(&progress)));
            self.all[&id].subscriber.send(event);
        }
    }

    fn voided_by(&self, effects: &Effects) -> FxHashSet<Member> {
        let mut voided = FxHashSet::default();
        if effects.redeclared || !effects.resets.is_empty() {
            let scopes =
                self.scopes.iter().filter(|route| effects.redeclared || effects.resets.contains(&route.key.shape));
            voided.extend(scopes.flat_map(|route| &route.members));
            let wires = self.tripwires.iter().filter(|route| effects.resets.contains(&route.key.shape));
            voided.extend(wires.flat_map(|route| &route.members));
        }
        let (mut candidates, mut tripped) = (Vec::new(), FxHashSet::default());
        for change in &effects.changes {
            self.tripwires.candidates(change, &mut candidates);
            for &wire in &candidates {
                if change.trips(&self.tripwires[wire].key) && tripped.insert(wire) {
                    voided.extend(&self.tripwires[wire].members);
                }
            }
        }
        voided
    }

    /// Takes a stream off its routes if it may not or cannot be sent this commit.
    fn can_take_more(&mut self, id: StreamId, now: SystemTime, stream_bytes: usize) -> bool {
        let subscriber = &self.all[&id].subscriber;
        match subscriber.request.caller.check(now) {
            Ok(()) if subscriber.outbox.waiting_bytes() <= stream_bytes => return true,
            Ok(()) => self.suspend(id),
            Err(expired) => self.fail(id, &expired),
        }
        false
    }
}
