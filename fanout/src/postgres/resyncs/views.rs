//! Reads what the views of a batch need, in rounds. If that is slow, the streams that still wait go back to the queue.

use std::time::Instant;

use deadpool_postgres::Transaction;
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rpc::Limits;
use tokio::task::yield_now;

use super::batch::Batch;
use crate::engine::{Unanswered, ViewReads, Visibility};
use crate::error::Error;
use crate::postgres::pool::{TIME_SLICE, Watch, millis};

/// Streams that have waited for a slow select together get so many time slices for the rest of their reads. One that
/// is put off must have that select run again.
const SLICES_AFTER_SLOW: u32 = 10;
const READ: &str = "SELECT ship.read($1), (pg_current_wal_insert_lsn() - '0/0')::int8";

impl Batch<'_> {
    /// Afterwards every view of `granted` has settled.
    pub(super) async fn views(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
        visibility: &Visibility,
    ) -> Result<(), Error> {
        let size_bytes = self.hub.budget.stream_bytes();
        let (mut reads, mut ends) = (ViewReads::new(visibility.clone(), size_bytes), Instant::now() + TIME_SLICE);
        let is_alone = self.granted.len() == 1;
        // All the streams of a batch have the same.
        let slow_selects = self.granted.front().map(|(task, _)| task.slow_selects.clone()).unwrap_or_default();
        let (statement_ms, mut is_patient) = (millis(self.statement_time), false);
        loop {
            let late = |name: &str| is_patient.then(|| Refusal::of_timeout(name, statement_ms));
            let mut waiting = Vec::new();
            for (task, mut granted) in std::mem::take(&mut self.granted) {
                match reads.advance(&task, &mut granted, late) {
                    Ok(true) => self.granted.push_back((task, granted)),
                    Ok(false) => waiting.push((task, granted)),
                    Err(unanswered) => self.turn_away(task, unanswered),
                }
            }
            if waiting.is_empty() || (!self.granted.is_empty() && Instant::now() > ends) {
                waiting.into_iter().for_each(|(task, _)| self.turn_away(task, Unanswered::Later));
                return Ok(());
            }
            self.granted.extend(waiting);

            let is_slow = reads.prefer(&slow_selects);
            is_patient = is_slow || is_alone;
            let (wanted, time_ms) = (reads.wanted(), if is_patient { statement_ms } else { millis(TIME_SLICE) });
            self.hub.metrics.view_reads.inc_by(wanted.len() as u64);
            let argument = format::encode(&(Limits { time_ms, size_bytes }, wanted));
            let statement = transaction.prepare_cached(READ).await?;
            let subscribers = Vec::from_iter(self.all().map(|task| task.subscriber.clone()));
            let have_left = || subscribers.iter().all(|subscriber| subscriber.outbox.has_ended());
            let meanwhile = async {
                // The connection's own task must send the statement first.
                yield_now().await;
                self.granted.iter_mut().for_each(|(task, granted)| reads.advance_meanwhile(task, granted));
            };
            let read = async { watch.run(transaction.query_one(&statement, &[&argument]), have_left).await };
            let row = tokio::join!(read, meanwhile).0?;
            watch.has_read(row.get::<_, &[u8]>(0).len());
            self.read_until = Some(row.get::<_, i64>(1).cast_unsigned());
            reads.supply(format::decode(row.get(0))?);
            if is_slow {
                ends = Instant::now() + SLICES_AFTER_SLOW * TIME_SLICE;
            }
        }
    }
}
