//! Reads the log as a table, while Postgres is still making the node's slot.
//!
//! A new slot waits for every open write transaction in the cluster, which can take hours. Each poll
//! gives the transactions that have become visible since the last.

use std::convert::Infallible;
use std::ops::Range;
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use shiprel::log::commit::{Collector, Effects};
use shiprel::log::fact::Confirmation;
use tokio::time::{sleep, timeout};
use tokio_postgres::{Client, Statement};

use super::monitor::Monitor;
use super::slot::{collect, collector};
use crate::engine::{Commit, Cursor, Xid};
use crate::error::Error;
use crate::hub::Hub;
use crate::postgres::Database;

const INTERVAL: Duration = Duration::from_millis(10);
const SHORT_TRANSACTION: Duration = Duration::from_millis(250);

/// No node prunes while this lock is held, so a row cannot go before it has been read.
const NOW: &str = "
    SELECT (pg_current_wal_flush_lsn() - '0/0')::int8,
      (extract(epoch FROM clock_timestamp() - '2000-01-01Z') * 1e6)::int8,
      $1 OR pg_try_advisory_lock_shared(hashtextextended('ship.prune', 0))";

/// It gives nothing once one of the transactions in $3 has ended.
const READ: &str = "
    SELECT * FROM ship.read_log($1, $2)
    WHERE NOT EXISTS (SELECT FROM unnest($3::int8[]) xid WHERE pg_visible_in_snapshot(xid::text::xid8, pg_current_snapshot()))";

/// Serves streams for as long as it is polled.
pub async fn serve(database: &Database, monitor: &Monitor<'_>, hub: &Hub) -> Result<Infallible, Error> {
    let client = database.connect().await?;
    // A serializable reader of the log could make serializable writers fail.
    client.batch_execute("SET default_transaction_isolation = 'read committed'").await?;
    let next: i64 = client.query_one("SELECT ship.next_log_id()", &[]).await?.get(0);
    let (now, read) = (client.prepare(NOW).await?, client.prepare(READ).await?);
    let mut earlier = monitor.writers().await?;
    timeout(SHORT_TRANSACTION, monitor.outlast(&mut earlier)).await.unwrap_or(Ok(()))?;
    // These alone can stay invisible for long after another node has streamed their commits.
    monitor.outlast(&mut monitor.prepared().await?).await?;
    monitor.catch_up_standbys().await?;
    monitor.forget_ended(&mut earlier).await?;

    let watch = monitor.resume().await?;
    tracing::warn!("polling the log, until open transactions in the cluster let Postgres make a replication slot");
    let (unread, cursor) = (Unread::from(next), Cursor { seq: 0, time: 0 });
    let poller = Poller { client, now, read, monitor, hub, unread, earlier, cursor, has_lock: false };
    tokio::select! {
        result = poller.run() => result,
        result = watch => result,
    }
}

struct Poller<'a> {
    client: Client,
    now: Statement,
    read: Statement,
    monitor: &'a Monitor<'a>,
    hub: &'a Hub,
    unread: Unread,
    /// The writers that were open before polling began, and may have logged rows that no poll will find.
    earlier: Vec<u32>,
    /// A table does not tell where a commit is in the WAL, so these count on from where polling began. They stay
    /// behind the true positions, and their times keep another node from taking them for its own.
    cursor: Cursor,
    has_lock: bool,
}

impl Poller<'_> {
    async fn run(mut self) -> Result<Infallible, Error> {
        loop {
            // An id is taken by a transaction that is open, so a gap that outlasts all of those stays empty.
            let (horizon, mut open) = (self.unread.next, self.monitor.writers().await?);
            loop {
                sleep(INTERVAL).await;
                self.poll().await?;
                if open.is_empty() {
                    break;
                }
                self.monitor.forget_ended(&mut open).await?;
            }
            self.unread.gaps.retain(|gap| gap.end > horizon);
        }
    }

    async fn poll(&mut self) -> Result<(), Error> {
        // A barrier leaves no row. But these resyncs have taken their snapshots, so this poll sees all that they did.
        let barriers = self.hub.engine().barriers();
        let flushed = self.read_clock().await?;
        let (starts, ends) = self.unread.ranges();
        let near = *self.monitor.near.borrow();
        let earlier = self.earlier.iter().map(|xid| near.widen(*xid).0.cast_signed()).collect();
        let mut rows = pin!(self.client.query_raw(&self.read, [starts, ends, earlier]).await?);
        let (mut ids, mut open) = (Vec::new(), None::<(Xid, Collector)>);
        loop {
            let row = rows.try_next().await?;
            let xid = row.as_ref().map(|row| Xid(row.get::<_, i64>("xid").cast_unsigned()));
            if let Some((xid, collector)) = open.take_if(|(open, _)| Some(*open) != xid) {
                self.commit(xid, collector.finish()).await?;
            }
            let Some((row, xid)) = row.zip(xid) else { break };
            ids.push(row.get("id"));
            collect(&mut open.get_or_insert_with(|| (xid, collector())).1, row.get("facts"))?;
        }
        self.unread.take(ids);
        if !self.earlier.is_empty() && self.monitor.forget_ended(&mut self.earlier).await? {
            // What it changed is not known, so every stream starts over.
            self.hub.interrupt("starting");
            return self.monitor.resume().await.map(drop);
        }
        if !barriers.is_empty() {
            self.commit(Xid(0), Effects { barriers, ..Effects::default() }).await?;
        }
        self.hub.has_polled(flushed);
        Ok(())
    }

    /// Returns how far the WAL is flushed.
    async fn read_clock(&mut self) -> Result<u64, Error> {
        let row = self.client.query_one(&self.now, &[&self.has_lock]).await?;
        let [flushed, time] = [0, 1].map(|column| row.get::<_, i64>(column).cast_unsigned());
        self.cursor = Cursor { seq: if self.cursor.seq == 0 { flushed } else { self.cursor.seq }, time };
        self.has_lock = row.get(2);
        Ok(flushed)
    }

    async fn commit(&mut self, xid: Xid, effects: Effects) -> Result<(), Error> {
        // It is visible, so its wait is over, but a cancel may have ended that. Standbys report late what they
        // have applied, unless a commit asks.
        if let Some(confirmation) = effects.awaited {
            self.monitor.await_standbys(confirmation.min(Confirmation::Flushed)).await?;
        }
        self.cursor.seq += 1;
        self.hub.commit(Commit { cursor: self.cursor, xid, effects });
        Ok(())
    }
}

/// The ids at which a row may still appear. Transactions do not commit in the order in which they took them.
struct Unread {
    /// In order.
    gaps: Vec<Range<i64>>,
    next: i64,
}

impl From<i64> for Unread {
    fn from(next: i64) -> Self {
        Self { gaps: Vec::new(), next }
    }
}

impl Unread {
    fn all(&self) -> impl Iterator<Item = Range<i64>> {
        self.gaps.iter().cloned().chain(std::iter::once(self.next..i64::MAX))
    }

    fn ranges(&self) -> (Vec<i64>, Vec<i64>) {
        self.all().map(|range| (range.start, range.end)).unzip()
    }

    fn take(&mut self, mut ids: Vec<i64>) {
        ids.sort_unstable();
        let (mut ids, mut rest) = (ids.into_iter().peekable(), Vec::new());
        for mut range in self.all() {
            while let Some(id) = ids.next_if(|id| range.contains(id)) {
                rest.push(range.start..id);
                range.start = id + 1;
            }
            rest.push(range);
        }
        rest.retain(|range| !range.is_empty());
        self.next = rest.pop().map_or(self.next, |last| last.start);
        self.gaps = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_was_passed_over_is_asked_for_until_its_row_appears() {
        let mut unread = Unread::from(10);
        unread.take(vec![14, 10]);
        assert_eq!(unread.ranges(), (vec![11, 15], vec![14, i64::MAX]));
        unread.take(vec![12, 15, 13]);
        assert_eq!(unread.ranges(), (vec![11, 16], vec![12, i64::MAX]));
    }
}
