//! `ship.join`: what each identity may read of its queries, and how far its writes have come.

use pgrx::pg_extern;
use shiprel::fact::is_transient;
use shiprel::format;
use shiprel::rpc::{Join, JoinRefusal, Joined};

use super::doubts::MAX_AMENDMENTS_BYTES;
use super::grant::Grantor;
use crate::pg::error::in_subtransaction;
use crate::{identity, write};

#[pg_extern(sql = false)]
fn join(joins: &[u8]) -> Vec<u8> {
    let joins: Vec<Join> = crate::decode(joins);
    let (mut results, mut room_bytes) = (Vec::new(), MAX_AMENDMENTS_BYTES);
    for join in &joins {
        results.push(join_one(join, &mut room_bytes));
        // The rest might each wait as long, while this transaction holds what a migration needs.
        if matches!(results.last(), Some(Err(JoinRefusal { refusal, .. })) if is_transient(&refusal.sqlstate)) {
            break;
        }
    }
    format::encode(&results)
}

fn join_one(Join { identity, client, queries }: &Join, room_bytes: &mut usize) -> Result<Joined, JoinRefusal> {
    let mut query = None;
    in_subtransaction(|| {
        let progress = client.as_ref().map(|client| write::progress(&identity.user, client)).unwrap_or_default();
        let mut grantor = Grantor::new(identity, room_bytes);
        let grants = queries.iter().enumerate().map(|(position, (subscription, inquiry))| {
            query = Some(position);
            grantor.answer(subscription, inquiry.as_ref())
        });
        Joined { progress, grants: identity::assume_for_join(identity, || grants.collect()) }
    })
    .map_err(|failure| JoinRefusal { query, refusal: failure.refusal(&identity.user) })
}
