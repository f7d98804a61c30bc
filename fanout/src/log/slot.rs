//! A temporary replication slot, and the commits that it streams.
//!
//! This uses pg_walstream's lower layer, whose upper one would replace a lost temporary slot and
//! carry on past the gap.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use pg_walstream::{LogicalReplicationMessage as Message, LogicalReplicationParser, PgReplicationConnection};
use shiprel::commit::Collector;
use shiprel::format::{self, LOG_FORMAT};
use tokio::sync::watch;
use tokio::time::{Instant, interval};
use tokio_util::sync::CancellationToken;

use super::{Commit, Cursor, Xid};
use crate::Error;

/// A transaction with more than this in rows is not held: its tables are read again.
const MAX_COMMIT_BYTES: usize = 32 << 20;
const STATUS_INTERVAL: Duration = Duration::from_secs(1);
const SILENCE_BEFORE_ASKING: Duration = Duration::from_secs(5);
const SILENCE_BEFORE_GIVING_UP: Duration = Duration::from_secs(60);
/// The tag, two positions and a time stand before each pgoutput message.
const XLOG_HEADER_BYTES: usize = 25;

pub struct Slot {
    connection: PgReplicationConnection,
    name: String,
}

impl Slot {
    /// Waits for every open write transaction in the cluster.
    pub async fn create(settings: String) -> Result<Self, Error> {
        let runtime = tokio::runtime::Handle::current();
        let create = move || {
            let _runtime = runtime.enter();
            let mut connection = PgReplicationConnection::connect(&settings)?;
            let name = format!("ship_{}", uuid::Uuid::new_v4().simple());
            connection
                .exec(&format!("CREATE_REPLICATION_SLOT {name} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'nothing')"))?;
            Ok(Self { connection, name })
        };
        // Not a blocking task: the runtime would wait for that when the process is told to stop.
        let (done, slot) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || drop(done.send(create())));
        slot.await.map_err(|_| Error::Database("the slot could not be created".to_owned()))?
    }

    /// Hands each commit to `deliver`, in order, and tells `reach` how far the log has been read. `near` is some recent transaction id.
    pub async fn stream(
        mut self,
        near: watch::Receiver<Xid>,
        deliver: impl Fn(Commit),
        reach: impl Fn(u64),
    ) -> Result<Infallible, Error> {
        let options = [("proto_version", "1"), ("publication_names", "ship_sync"), ("binary", "true")];
        self.connection.start_replication(&self.name, 0, &options)?;
        let mut decoder = Decoder { parser: LogicalReplicationParser::with_protocol_version(1), open: None, near };
        let (never, mut status) = (CancellationToken::new(), interval(STATUS_INTERVAL));
        // Nothing is ever read from this slot again, so all that has arrived can be let go.
        let (mut received, mut last_heard) = (0, Instant::now());
        loop {
            let must_answer = tokio::select! {
                biased;
                _ = status.tick() => true,
                data = self.connection.get_copy_data_async(&never) => {
                    let data = data?;
                    last_heard = Instant::now();
                    if data.first() == Some(&b'k') {
                        let keepalive = pg_walstream::parse_keepalive_message(&data)?;
                        received = keepalive.wal_end.max(received);
                        reach(received);
                        keepalive.reply_requested
                    } else {
                        if let Some(commit) = decoder.take(data)? {
                            received = commit.cursor.seq.max(received);
                            deliver(commit);
                            reach(received);
                            tokio::task::coop::consume_budget().await;
                        }
                        false
                    }
                }
            };
            if must_answer {
                let silence = last_heard.elapsed();
                if silence > SILENCE_BEFORE_GIVING_UP {
                    return Err(Error::Database(format!("replication has been silent for {} s", silence.as_secs())));
                }
                self.connection
                    .send_standby_status_update(received, received, received, silence > SILENCE_BEFORE_ASKING)
                    .await?;
            }
        }
    }
}

struct Decoder {
    parser: LogicalReplicationParser,
    open: Option<(Xid, Collector)>,
    near: watch::Receiver<Xid>,
}

impl Decoder {
    fn take(&mut self, data: Bytes) -> Result<Option<Commit>, Error> {
        let payload = data.slice(XLOG_HEADER_BYTES.min(data.len())..);
        match (self.parser.parse_wal_message_bytes(payload)?.message, &mut self.open) {
            (Message::Begin { xid, .. }, _) => {
                self.open = Some((self.near.borrow().widen(xid), Collector::new(MAX_COMMIT_BYTES)))
            }
            (Message::Relation { namespace, relation_name, .. }, _)
                if (&*namespace, &*relation_name) != ("ship", "log") =>
            {
                return Err(Error::Database(format!(
                    "the publication ship_sync must hold only the log, not {relation_name}"
                )));
            }
            (Message::Insert { tuple, .. }, Some((_, collector))) => {
                let facts = tuple.columns.last().map(|column| column.as_bytes()).unwrap_or_default();
                for fact in format::items(facts, LOG_FORMAT)? {
                    collector.add(fact?);
                }
            }
            (Message::Commit { commit_lsn, timestamp, .. }, open) => {
                let cursor = Cursor { seq: commit_lsn, time: timestamp.cast_unsigned() };
                return Ok(open.take().map(|(xid, collector)| Commit { cursor, xid, effects: collector.finish() }));
            }
            _ => {}
        }
        Ok(None)
    }
}
