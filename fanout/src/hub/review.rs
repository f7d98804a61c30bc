//! Decides what a join must ask Postgres, just before it does.

use shiprel::access::DirtyKeys;

use super::State;
use crate::joins::{Basis, Ticket};

/// A partial resync comes to nothing if the log lags, or a doubt is streamed before snapshots see it. After this many
/// setbacks in a row, the queries that are in doubt are read whole, and after twice as many, all of them.
const MAX_SETBACKS: u32 = 3;

impl State {
    /// Notes what the commits since the ticket's cursor have done to its grants, and gives it the stream's queries.
    pub fn review(&mut self, mut ticket: Ticket) -> Option<Ticket> {
        let since = self.history.replay_for(&ticket);
        let mut is_unchanged = true;
        for held in &mut ticket.held {
            let Basis::Grant(grant, dirty_keys) = &mut held.basis else { continue };
            let raised =
                since.clone().and_then(|commits| DirtyKeys::raised(grant, commits.map(|commit| &commit.effects)));
            match raised {
                Some(raised) if raised == DirtyKeys::NONE && ticket.setbacks < 2 * MAX_SETBACKS => *dirty_keys = raised,
                // The answers of a scope that asks go with its grant.
                Some(raised) if ticket.setbacks < MAX_SETBACKS && grant.scope.postgres_checks.is_none() => {
                    *dirty_keys = if grant.slack > 0 { raised } else { DirtyKeys::Total };
                }
                _ => held.forget_scope(),
            }
            is_unchanged &= held.undoubted().is_some();
        }
        match ticket.owed {
            // The client's rows are not yet those of the cursor.
            Some(_) if !is_unchanged => ticket = ticket.without_replay()?,
            Some(_) => return Some(ticket),
            None => {}
        }
        self.streams.take_changes(&mut ticket);
        Some(ticket)
    }
}
