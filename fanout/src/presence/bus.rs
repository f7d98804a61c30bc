//! The way between nodes. All that presence knows of it is a [`Bus`] to send on, and a channel of what is [`Heard`].
//!
//! This one is `NOTIFY`, whose payloads are kept out of the WAL. Any role may listen or notify, so the channel's
//! name is a secret that only the fanout's role can read.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_postgres::{Client, Notification};

use crate::error::Error;
use crate::postgres::Database;

/// A payload has less than 8,000 bytes, and each begins with whether more follows, and its number.
const PIECE_BYTES: usize = 7900;
const MAX_WAITING_MESSAGES: usize = 1024;
/// Each send takes a transaction id, so messages wait this long for company.
const PAUSE: Duration = Duration::from_millis(25);
const RETRY_DELAY: Duration = Duration::from_millis(500);
const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// Carries messages to every node that has sent one, the sender too, in the order of sending.
pub struct Bus(mpsc::Sender<String>);

impl Bus {
    /// Returns false if the message had to be dropped.
    pub fn send(&self, message: String) -> bool {
        self.0.try_send(message).is_ok()
    }
}

pub enum Heard {
    Message(String),
    /// Messages may have been lost, in either direction.
    Gap,
}

/// It connects once there is something to send.
pub fn through_postgres(database: Database, tasks: &mut JoinSet<()>) -> (Bus, mpsc::Receiver<Heard>) {
    let (sender, mut outgoing) = mpsc::channel(MAX_WAITING_MESSAGES);
    let (incoming, heard) = mpsc::channel(MAX_WAITING_MESSAGES);
    tasks.spawn(async move {
        let mut messages = Vec::new();
        while outgoing.recv_many(&mut messages, MAX_WAITING_MESSAGES).await > 0 {
            let Err(error) = session(&database, &mut messages, &mut outgoing, &incoming).await;
            tracing::warn!("presence does not reach other nodes: {error}");
            sleep(RETRY_DELAY).await;
            messages.clear();
            while outgoing.try_recv().is_ok() {}
            drop(incoming.send(Heard::Gap).await);
        }
    });
    (Bus(sender), heard)
}

async fn session(
    database: &Database,
    messages: &mut Vec<String>,
    outgoing: &mut mpsc::Receiver<String>,
    incoming: &mpsc::Sender<Heard>,
) -> Result<Infallible, Error> {
    let (client, mut notifications) = database.connect_to_listen().await?;
    let receive = async {
        let mut message = String::new();
        while let Some(notification) = notifications.recv().await {
            if add_piece(&mut message, &notification) {
                drop(incoming.send(Heard::Message(std::mem::take(&mut message))).await);
            }
        }
        Err(Error::Database("the connection has closed".to_owned()))
    };
    tokio::select! {
        result = receive => result,
        result = send(&client, messages, outgoing) => result,
    }
}

async fn send(
    client: &Client,
    messages: &mut Vec<String>,
    outgoing: &mut mpsc::Receiver<String>,
) -> Result<Infallible, Error> {
    client.batch_execute("SET synchronous_commit = off; SELECT ship.listen()").await?;
    let notify = client.prepare("SELECT ship.notify($1)").await?;
    loop {
        let pieces = pieces(&std::mem::take(messages));
        let sent = timeout(SEND_TIMEOUT, client.execute(&notify, &[&pieces])).await;
        sent.map_err(|_| Error::Database("Postgres does not answer".to_owned()))??;
        sleep(PAUSE).await;
        outgoing.recv_many(messages, MAX_WAITING_MESSAGES).await;
    }
}

/// Postgres delivers a transaction's payloads together, but drops repeats, so each has a number.
fn pieces(messages: &[String]) -> Vec<String> {
    let mut pieces = Vec::new();
    for message in messages {
        let mut rest = message.as_str();
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            pieces.push(format!("{}{} {piece}", if rest.is_empty() { '.' } else { '+' }, pieces.len()));
        }
    }
    pieces
}

/// Returns whether the message is whole.
fn add_piece(message: &mut String, notification: &Notification) -> bool {
    let (head, piece) = notification.payload().split_once(' ').unwrap_or_default();
    message.push_str(piece);
    head.starts_with('.')
}
