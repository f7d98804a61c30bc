//! `ship.apply`: the writes of several clients, in one transaction.

use std::time::Instant;

use pgrx::{PgSqlErrorCode, pg_extern, pg_sys};
use shiprel::format;
use shiprel::log::fact::{Fact, Outcome, Receipt, Refusal, is_transient};
use shiprel::manifest::Kind;
use shiprel::protocol::rpc::{Applied, Batch, Group, Path, Stop, Verdict, Write};

use super::counter::Counter;
use super::evolve::{self, Admitted};
use super::prepared::Spelling;
use crate::capture::author;
use crate::hooks::{self, Caller};
use crate::log::{self, standby};
use crate::pg::convert::{c_text, decode};
use crate::pg::deadline::{self, Stopped};
use crate::pg::error::raise;
use crate::pg::session::{drop_temporary_tables, set_local};
use crate::request::identity;

/// The call ends once it has this much of refusals and results to return.
const MAX_OUTCOMES_BYTES: usize = 1 << 20;

#[pg_extern(sql = false)]
fn apply(group: &[u8]) -> Vec<u8> {
    let group: Group = decode(group);
    // SAFETY: a plain read of the transaction's state.
    if unsafe { pg_sys::IsTransactionBlock() || pg_sys::IsSubTransaction() } {
        let message = "ship.apply must be a transaction by itself".to_owned();
        raise(PgSqlErrorCode::ERRCODE_ACTIVE_SQL_TRANSACTION, message, None);
    }
    set_local(c"lock_timeout", &c_text(&group.lock_timeout_ms.to_string()));

    let (mut results, mut outcomes_bytes, began) = (Vec::new(), 0, Instant::now());
    let is_late = || began.elapsed().as_millis() >= group.timeout_ms.into();
    for batch in &group.batches {
        // A role that cannot be assumed is the operator's to fix, and no reason to refuse writes.
        identity::role(&batch.identity);
        let mut counter = Counter::lock(&batch.identity.user, &batch.client);
        let (mut count, mut verdicts) = (0, Vec::new());
        let mut writes = (batch.first..).zip(&batch.writes).take_while(|(n, _)| *n == batch.first || !is_late());
        let stop = writes.try_for_each(|(n, write)| {
            verdicts.extend(step(&group, batch, &mut counter, n, write)?);
            count += 1;
            Ok(())
        });
        let stop = stop.err();
        let is_blocked = matches!(stop, Some(Stop::Transient(_)));
        let progress = counter.save(batch.acknowledged, batch.first);
        outcomes_bytes += progress.size_bytes();
        results.push(Applied { count, progress, stop, verdicts });
        if is_blocked || is_late() || outcomes_bytes > MAX_OUTCOMES_BYTES {
            break;
        }
    }
    if group.is_alone {
        identity::reset_session();
    }
    standby::ignore_cancels_until_committed();
    format::encode(&results)
}

/// Settles write `n`. A repeat has no verdict.
fn step(group: &Group, batch: &Batch, counter: &mut Counter, n: u64, write: &Write) -> Result<Option<Verdict>, Stop> {
    let call = &write.call;
    if n <= counter.settled {
        return match counter.recognises(n, call) {
            Some(true) => Ok(None),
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
    let verdict = Verdict { sent_as: write.kind, ran_as: None, path: Path::Current, is_refused: false };
    let mut ran = Ran { mutation: call.name.clone(), verdict };
    let outcome = attempt(group, batch, write, &mut ran)?;
    counter.settle(call, outcome.as_ref());
    let is_refused = matches!(outcome, Some(Outcome::Refused(_)));
    let (user, write) = (batch.identity.user.clone(), Some((batch.client.clone(), n)));
    log::record(&Fact::Receipt(Receipt { user, write, mutation: ran.mutation, outcome }));
    Ok(Some(Verdict { is_refused, ..ran.verdict }))
}

/// What a write turned out to be, as far as it came.
struct Ran {
    mutation: String,
    verdict: Verdict,
}

fn attempt(group: &Group, batch: &Batch, write: &Write, ran: &mut Ran) -> Result<Option<Outcome>, Stop> {
    if let Some(refusal) = &group.refusal {
        return Ok(Some(Outcome::Refused(refusal.clone())));
    }
    let attempted = deadline::within(group.timeout_ms, || {
        identity::assume(&batch.identity, || {
            let outcome = author::with_device_time(write.device_at, || run(group, write, ran))?;
            // Deferred constraints are checked now, as this user, so that they refuse this write and
            // not the commit. `SET CONSTRAINTS` would outlive the subtransaction.
            // SAFETY: no query that queues triggers is running. This reuses the queue's memory,
            // which a rollback can restore only because the queue was empty when the
            // subtransaction began: `apply` runs alone, and every write empties it.
            unsafe { pg_sys::AfterTriggerFireDeferred() };
            drop_temporary_tables();
            Ok(outcome)
        })
    });
    let (cause, may_pass) = match attempted {
        Ok(outcome) => return outcome,
        Err(Stopped::Late) if !group.is_alone => return Err(Stop::MustBeAlone),
        // An `accepted` write has been shown as saved, and a slow disk is no reason to lose it.
        Err(Stopped::Late) => (
            Refusal::of_timeout(&ran.mutation, group.timeout_ms),
            ran.verdict.ran_as.or(write.kind) == Some(Kind::Accepted),
        ),
        Err(Stopped::Failed(failure)) => {
            let cause = failure.refusal(&batch.identity.user);
            let may_pass = is_transient(&cause.sqlstate) && !failure.is_raised;
            (cause, may_pass)
        }
    };
    if may_pass { Err(Stop::Transient(cause)) } else { Ok(Some(Outcome::Refused(cause))) }
}

fn run(group: &Group, write: &Write, ran: &mut Ran) -> Result<Option<Outcome>, Stop> {
    if let Some(builtin) = hooks::builtin_write(&write.call.name) {
        if builtin.must_be_alone && !group.is_alone {
            return Err(Stop::MustBeAlone);
        }
        ran.verdict.ran_as = Some(Kind::Request);
        return Ok((builtin.run)(&write.call, Caller::Client).map(Outcome::Returned));
    }
    let Admitted { mutation, args, path } = match evolve::admit(write) {
        Ok(admitted) => admitted,
        Err(refusal) => {
            ran.verdict.path = Path::ContractChanged;
            return Ok(Some(Outcome::Refused(refusal)));
        }
    };
    ran.mutation.clone_from(&mutation.name);
    let claimed = write.kind.filter(|_| mutation.terms.has_accepted_calls);
    (ran.verdict.path, ran.verdict.ran_as) = (path, claimed.or(Some(mutation.terms.kind)));
    mutation.check_protected();
    if mutation.is_server() && !group.is_alone {
        return Err(Stop::MustBeAlone);
    }
    Ok(mutation.write(write.id.clone(), &args, Spelling::Wire).map(Outcome::Returned))
}
