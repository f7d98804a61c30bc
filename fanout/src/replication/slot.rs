//! A temporary replication slot, and the commits that it streams.
//!
//! This uses pg_walstream's lower layer, whose upper one would replace a lost temporary slot and
//! carry on past the gap.

use std::time::Duration;

use bytes::Bytes;
use pg_walstream::{LogicalReplicationMessage as Message, LogicalReplicationParser, PgReplicationConnection};
use shiprel::format;
use shiprel::log::commit::Collector;
use tokio::sync::watch;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use super::step::Step;
use crate::engine::{Commit, Cursor, Xid};
use crate::error::Error;

/// A transaction with more than this in rows is not held: its tables are read again.
const MAX_COMMIT_BYTES: usize = 32 << 20;
const STATUS_INTERVAL: Duration = Duration::from_secs(1);
const SILENCE_BEFORE_ASKING: Duration = Duration::from_secs(5);
const SILENCE_BEFORE_GIVING_UP: Duration = Duration::from_secs(60);
/// The tag, two positions and a time stand before each pgoutput message.
const XLOG_HEADER_BYTES: usize = 25;

pub struct Slot {
    connection: PgReplicationConnection,
    decoder: Decoder,
    status: Interval,
    never: CancellationToken,
    /// Nothing is ever read from this slot again, so all that has arrived can be let go.
    received: u64,
    last_heard: Instant,
}

impl Slot {
    /// Waits for every open write transaction in the cluster. `near` is some recent transaction id.
    pub async fn create(settings: String, name: String, near: watch::Receiver<Xid>) -> Result<Self, Error> {
        let runtime = tokio::runtime::Handle::current();
        let create = move || {
            let _runtime = runtime.enter();
            let mut connection = PgReplicationConnection::connect(&settings)?;
            // Under `*` in synchronous_standby_names, Postgres would take our acknowledgements for a standby's.
            connection.exec("SELECT ship.stay_asynchronous()")?;
            connection
                .exec(&format!("CREATE_REPLICATION_SLOT {name} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'nothing')"))?;
            let options = [("proto_version", "1"), ("publication_names", "ship_sync"), ("binary", "true")];
            connection.start_replication(&name, 0, &options)?;
            let mut status = interval(STATUS_INTERVAL);
            status.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let decoder = Decoder { parser: LogicalReplicationParser::with_protocol_version(1), open: None, near };
            Ok(Self {
                connection,
                decoder,
                status,
                never: CancellationToken::new(),
                received: 0,
                last_heard: Instant::now(),
            })
        };
        // Not a blocking task: the runtime would wait for that when the process is told to stop.
        let (done, slot) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || drop(done.send(create())));
        slot.await.map_err(|_| Error::Database("the slot could not be created".to_owned()))?
    }

    /// Gives each commit in order, and answers at least once a second.
    pub async fn next(&mut self) -> Result<Step, Error> {
        let (commit, must_answer) = loop {
            let data = tokio::select! {
                biased;
                _ = self.status.tick() => break (None, true),
                data = self.connection.get_copy_data_async(&self.never) => data?,
            };
            self.last_heard = Instant::now();
            if data.first() == Some(&b'k') {
                let keepalive = pg_walstream::parse_keepalive_message(&data)?;
                self.received = keepalive.wal_end.max(self.received);
                break (None, keepalive.reply_requested);
            }
            if let Some((commit, end)) = self.decoder.take(data)? {
                self.received = end.max(self.received);
                break (Some(commit), false);
            }
        };
        let reach = self.received;
        if must_answer {
            let end_live_period = self.last_heard.elapsed();
            if end_live_period > SILENCE_BEFORE_GIVING_UP {
                return Err(Error::Database(format!(
                    "replication has been silent for {} s",
                    end_live_period.as_secs()
                )));
            }
            self.connection
                .send_standby_status_update(reach, reach, reach, end_live_period > SILENCE_BEFORE_ASKING)
                .await?;
        }
        Ok(Step { commit, reach, barriers: Vec::new() })
    }
}

pub fn collector() -> Collector {
    Collector::new(MAX_COMMIT_BYTES)
}

/// Adds the facts of one row of the log.
pub fn collect(collector: &mut Collector, row: &[u8]) -> Result<(), Error> {
    Ok(format::log_items(row)?.try_for_each(|fact| fact.map(|fact| collector.add(fact)))?)
}

struct Decoder {
    parser: LogicalReplicationParser,
    open: Option<(Xid, Collector)>,
    near: watch::Receiver<Xid>,
}

impl Decoder {
    /// Gives a commit, and the position at which it ends.
    fn take(&mut self, data: Bytes) -> Result<Option<(Commit, u64)>, Error> {
        let payload = data.slice(XLOG_HEADER_BYTES.min(data.len())..);
        match (self.parser.parse_wal_message_bytes(payload)?.message, &mut self.open) {
            (Message::Begin { xid, .. }, _) => self.open = Some((self.near.borrow().widen(xid), collector())),
            (Message::Relation { namespace, relation_name, .. }, _)
                if (&*namespace, &*relation_name) != ("ship", "log") =>
            {
                return Err(Error::Database(format!(
                    "the publication ship_sync must hold only the log, not {relation_name}"
                )));
            }
            (Message::Insert { tuple, .. }, Some((_, collector))) => {
                collect(collector, tuple.columns.last().map(|column| column.as_bytes()).unwrap_or_default())?;
            }
            (Message::Commit { commit_lsn, end_lsn, timestamp, .. }, open) => {
                let cursor = Cursor { seq: commit_lsn, time: timestamp.cast_unsigned() };
                return Ok(open
                    .take()
                    .map(|(xid, collector)| (Commit { cursor, xid, effects: collector.finish() }, end_lsn)));
            }
            _ => {}
        }
        Ok(None)
    }
}
