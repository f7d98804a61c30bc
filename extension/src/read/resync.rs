//! `ship.resync`: what each identity may read of its queries, and how far its writes have come.

use std::time::Instant;

use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::format;
use shiprel::protocol::rpc::{LOCKED, Limits, Resync, ResyncRefusal, Resynced, Subscription};

use super::access::dirty_keys::MAX_PARTIAL_RESYNCS_BYTES;
use super::access::expiry;
use super::access::selector::refuse_locked;
use super::grant::Grantor;
use crate::pg::convert::decode;
use crate::pg::deadline::{self, Stopped};
use crate::pg::error::raise;
use crate::pg::invalidation;
use crate::request::identity;
use crate::write::counter;

/// The call ends once its answers take this part of what one may.
const CALL_SHARE: usize = 4;

#[pg_extern(sql = false)]
fn resync(resyncs: &[u8]) -> Vec<u8> {
    invalidation::catch_up();
    expiry::note_snapshot();
    let (limits, resyncs): (Limits, Vec<Resync>) = decode(resyncs);
    let mut call = Call { limits, size_bytes: 0, partial_resyncs_bytes: MAX_PARTIAL_RESYNCS_BYTES, locked: Vec::new() };
    let (mut results, began) = (Vec::new(), Instant::now());
    for resync in &resyncs {
        results.push(call.answer(resync));
        if began.elapsed().as_millis() >= limits.time_ms.into() || call.size_bytes > limits.size_bytes / CALL_SHARE {
            break;
        }
    }
    format::encode(&results)
}

struct Call<'a> {
    limits: Limits,
    /// Of the answers so far.
    size_bytes: usize,
    /// What is left for the rows of partial resyncs.
    partial_resyncs_bytes: usize,
    /// The queries that have met a lock, for which no other resync waits again.
    locked: Vec<&'a Subscription>,
}

impl<'a> Call<'a> {
    fn answer(&mut self, Resync { identity, client, queries }: &'a Resync) -> Result<Resynced, ResyncRefusal> {
        let (mut query, mut size_bytes, limit_bytes) = (None, 0, self.limits.size_bytes);
        let outcome = deadline::within(self.limits.time_ms, || {
            let progress = client.as_ref().map(|client| counter::progress(&identity.user, client)).unwrap_or_default();
            size_bytes = progress.size_bytes();
            let mut grantor = Grantor::new(identity, &mut self.partial_resyncs_bytes);
            let grants = queries.iter().enumerate().map(|(position, (subscription, inquiry))| {
                query = Some(position);
                if self.locked.iter().any(|locked| locked.is_like(subscription)) {
                    refuse_locked();
                }
                let (grant, partial_resync) = grantor.answer(subscription, inquiry.as_ref());
                size_bytes += grant.size_bytes();
                if size_bytes > limit_bytes {
                    let limit = limit_bytes >> 20;
                    let message = format!("the arguments and access of one stream's queries may take up to {limit} MB");
                    raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None);
                }
                (grant, partial_resync)
            });
            let grants = identity::assume_for_resync(identity, || grants.collect());
            Resynced { progress, grants, is_link_matched: grantor.caller.is_link_matched }
        });
        self.size_bytes += if outcome.is_ok() { size_bytes } else { 0 };
        outcome.map_err(|stopped| {
            let Stopped::Failed(failure) = stopped else { return ResyncRefusal { query, refusal: None } };
            self.locked.extend(query.filter(|_| failure.sqlstate == LOCKED).map(|position| &queries[position].0));
            ResyncRefusal { query, refusal: Some(failure.refusal(&identity.user)) }
        })
    }
}
