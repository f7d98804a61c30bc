//! `ship.apply`: the writes of several clients, in one transaction.

use pgrx::{PgSqlErrorCode, pg_extern, pg_sys};
use shiprel::fact::{Fact, Outcome, Receipt, is_transient};
use shiprel::format;
use shiprel::rpc::{Applied, Batch, Call, Group, Stop};

use super::counter::Counter;
use super::prepared::Spelling;
use crate::pg::error::{in_subtransaction, raise};
use crate::pg::session::{drop_temporary_tables, set_local};
use crate::{c_text, identity, log};

#[pg_extern(sql = false)]
fn apply(group: &[u8]) -> Vec<u8> {
    let group: Group = crate::decode(group);
    // SAFETY: a plain read of the transaction's state.
    if unsafe { pg_sys::IsTransactionBlock() || pg_sys::IsSubTransaction() } {
        let message = "ship.apply must be a transaction by itself".to_owned();
        raise(PgSqlErrorCode::ERRCODE_ACTIVE_SQL_TRANSACTION, message, None);
    }
    set_local(c"lock_timeout", &c_text(&group.lock_timeout_ms.to_string()));

    let mut results = Vec::new();
    for batch in &group.batches {
        // A role that cannot be assumed is the operator's to fix, and no reason to refuse writes.
        identity::role(&batch.identity);
        let mut counter = Counter::lock(&batch.identity.user, &batch.client);
        let mut count = 0;
        let steps = (batch.first..).zip(&batch.writes);
        let stop = steps
            .map(|(n, call)| step(&group, batch, &mut counter, n, call).map(|()| count += 1))
            .find_map(Result::err);
        let is_blocked = matches!(stop, Some(Stop::Transient(_)));
        results.push(Applied { count, progress: counter.save(batch.acknowledged, batch.first), stop });
        if is_blocked {
            break;
        }
    }
    format::encode(&results)
}

fn step(group: &Group, batch: &Batch, counter: &mut Counter, n: u64, call: &Call) -> Result<(), Stop> {
    if n <= counter.settled {
        return match counter.recognises(n, call) {
            Some(true) => Ok(()),
            Some(false) => Err(Stop::Reused),
            None => Err(Stop::OutOfOrder),
        };
    }
    if n > counter.settled + 1 {
        return Err(Stop::OutOfOrder);
    }
    if counter.is_full() {
        return Err(Stop::Unacknowledged);
    }
    let outcome = attempt(group, batch, call)?;
    counter.settle(call, outcome.as_ref());
    let (user, write) = (batch.identity.user.clone(), Some((batch.client.clone(), n)));
    log::record(&Fact::Receipt(Receipt { user, write, mutation: call.name.clone(), outcome }));
    Ok(())
}

fn attempt(group: &Group, batch: &Batch, call: &Call) -> Result<Option<Outcome>, Stop> {
    let attempted = in_subtransaction(|| {
        identity::assume(&batch.identity, || {
            let (mutation, args) = super::prepare(call);
            mutation.check_protected();
            if mutation.is_server() && !group.is_alone {
                return Err(Stop::MustBeAlone);
            }
            let result = mutation.run(&args, Spelling::Wire);
            // Deferred constraints are checked now, as this user, so that they refuse this write and
            // not the commit. `SET CONSTRAINTS` would outlive the subtransaction.
            // SAFETY: no query that queues triggers is running. This reuses the queue's memory,
            // which a rollback can restore only because the queue was empty when the
            // subtransaction began: `apply` runs alone, and every write empties it.
            unsafe { pg_sys::AfterTriggerFireDeferred() };
            drop_temporary_tables();
            Ok(result.map(Outcome::Returned))
        })
    });
    attempted.unwrap_or_else(|failure| match failure.refusal(&batch.identity.user) {
        cause if is_transient(&cause.sqlstate) && !failure.is_raised => Err(Stop::Transient(cause)),
        refusal => Ok(Some(Outcome::Refused(refusal))),
    })
}
