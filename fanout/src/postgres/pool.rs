//! Connections whose work can be cancelled.

use std::pin::pin;
use std::time::Duration;

use deadpool_postgres::Object;
use tokio::time::{sleep, timeout};
use tokio_postgres::CancelToken;

use super::cancel::request_cancel;
use super::database::Database;
use crate::error::Error;

/// How long one caller's work may keep those waiting who share its transaction.
pub const TIME_SLICE: Duration = Duration::from_millis(100);
/// Postgres ignores a cancel request that comes between two statements, or during a commit.
const CANCEL_PAUSE: Duration = Duration::from_millis(250);
/// A connection's buffer never shrinks, so one that has read more than this at once is closed.
const MAX_BUFFER_BYTES: usize = 4 << 20;

pub struct Pool {
    connections: deadpool_postgres::Pool,
    database: Database,
}

impl Pool {
    /// Each connection is opened when it is first needed, and runs `settings`.
    pub fn new(database: &Database, size: usize, settings: &str) -> Self {
        Self { connections: database.pool(size, settings), database: database.clone() }
    }

    pub async fn get(&self) -> Result<Connection<'_>, Error> {
        let client = self.connections.get().await?;
        let watch =
            Watch { database: &self.database, token: client.cancel_token(), has_cancelled: false, is_bloated: false };
        Ok(Connection { client: Some(client), watch })
    }
}

pub struct Connection<'a> {
    client: Option<Object>,
    watch: Watch<'a>,
}

impl<'a> Connection<'a> {
    pub fn split(&mut self) -> (&mut Object, &mut Watch<'a>) {
        (self.client.as_mut().expect("it is there until the drop"), &mut self.watch)
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        drop(self.client.take_if(|_| self.watch.has_cancelled || self.watch.is_bloated).map(Object::take));
    }
}

/// Looks after the work of one connection.
pub struct Watch<'a> {
    database: &'a Database,
    token: CancelToken,
    has_cancelled: bool,
    is_bloated: bool,
}

impl Watch<'_> {
    /// Waits for `work`, and has Postgres end it once it `is_unwanted`, which is asked after each time slice.
    pub async fn run<T>(&mut self, work: impl Future<Output = T>, mut is_unwanted: impl FnMut() -> bool) -> T {
        let mut work = pin!(work);
        loop {
            match timeout(TIME_SLICE, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) if is_unwanted() => break,
                Err(_) => {}
            }
        }
        self.has_cancelled = true;
        let cancel = async {
            loop {
                request_cancel(self.database, &self.token);
                sleep(CANCEL_PAUSE).await;
            }
        };
        tokio::select! {
            outcome = work => outcome,
            never = cancel => never,
        }
    }

    /// The request may still be on its way, so the connection can run nothing else.
    pub fn has_cancelled(&self) -> bool {
        self.has_cancelled
    }

    pub fn has_read(&mut self, size_bytes: usize) {
        self.is_bloated |= size_bytes > MAX_BUFFER_BYTES;
    }
}

pub fn millis(duration: Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}
