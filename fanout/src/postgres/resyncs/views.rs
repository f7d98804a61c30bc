//! Reads what the views of a batch need, in rounds. If that is slow, the streams that still wait go back to the queue.

use std::time::Instant;

use deadpool_postgres::Transaction;
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rpc::Limits;

use super::batch::Batch;
use crate::engine::{Unanswered, ViewReads, Visibility};
use crate::error::Error;
use crate::postgres::pool::{TIME_SLICE, Watch, millis};

impl Batch<'_> {
    /// Afterwards every view of `granted` has settled.
    pub(super) async fn views(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
        visibility: &Visibility,
    ) -> Result<(), Error> {
        let size_bytes = self.hub.budget.stream_bytes();
        let (mut reads, began) = (ViewReads::new(visibility.clone(), size_bytes), Instant::now());
        let is_alone = self.granted.len() == 1;
        let time = if is_alone { self.statement_time } else { TIME_SLICE };
        let late = |name: &str| is_alone.then(|| Refusal::of_timeout(name, millis(time)));
        loop {
            let mut waiting = Vec::new();
            for (task, mut granted) in std::mem::take(&mut self.granted) {
                match reads.advance(&task, &mut granted, late) {
                    Ok(true) => self.granted.push_back((task, granted)),
                    Ok(false) => waiting.push((task, granted)),
                    Err(unanswered) => self.turn_away(task, unanswered),
                }
            }
            if waiting.is_empty() || (!self.granted.is_empty() && began.elapsed() > TIME_SLICE) {
                waiting.into_iter().for_each(|(task, _)| self.turn_away(task, Unanswered::Later));
                return Ok(());
            }
            self.granted.extend(waiting);

            let wanted = reads.wanted();
            self.hub.metrics.view_reads.inc_by(wanted.len() as u64);
            let argument = format::encode(&(Limits { time_ms: millis(time), size_bytes }, wanted));
            let statement = transaction.prepare_cached("SELECT ship.read($1)").await?;
            let have_left = || self.all().all(|task| task.has_ended());
            let row = watch.run(transaction.query_one(&statement, &[&argument]), have_left).await?;
            watch.has_read(row.get::<_, &[u8]>(0).len());
            reads.supply(format::decode(row.get(0))?);
        }
    }
}
