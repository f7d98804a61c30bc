//! One node's reading of the log, passed on to the others through NATS.
//!
//! NATS may drop messages and need not be trusted. So chunks are numbered and sealed, with a key that only the
//! database gives out, and each slot has a subject and a key of its own.

use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr, Subject, Subscriber};
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use futures_util::StreamExt;
use sha2::{Digest, Sha256};
use shiprel::format;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::Client;

use super::step::Step;
use crate::error::Error;
use crate::postgres::decoded;

const CHUNK_BYTES: usize = 64 << 10;
/// What may wait for a node that is busy. Past that it misses some, and starts over.
const MAX_WAITING_CHUNKS: usize = 16_384;
/// The reader speaks once a second.
const SILENCE: Duration = Duration::from_secs(3);

/// A node that hangs loses the lock with its connection. Its name there tells the others which slot is the reader's.
const CLAIM: &str = "
    SELECT set_config('application_name', $1, false), set_config('idle_session_timeout', '10s', false)
    WHERE pg_try_advisory_lock(hashtextextended(encode(ship.relay_key(), 'hex'), 0))";
const FIND: &str = "
    SELECT slot_name::text FROM pg_replication_slots JOIN pg_stat_activity ON application_name = slot_name
    WHERE database = current_database() AND confirmed_flush_lsn IS NOT NULL";

pub enum Role {
    Reader(Publisher),
    Listener(Listener),
}

/// Makes this node the reader for as long as `client` lasts, with the slot of this name, unless there is one.
pub async fn elect(client: &Client, servers: &[ServerAddr], slot: &str) -> Result<Role, Error> {
    let mut options = ConnectOptions::new().name("ship").subscription_capacity(MAX_WAITING_CHUNKS);
    match servers.first().map(|server| (server.username(), server.password())) {
        Some((Some(user), Some(password))) => options = options.user_and_password(decoded(user), decoded(password)),
        Some((Some(token), None)) => options = options.token(decoded(token)),
        _ => {}
    }
    let nats = options.connect(servers).await.map_err(failed)?;
    let secret: Vec<u8> = client.query_one("SELECT ship.relay_key()", &[]).await?.get(0);
    let channel = |slot: &str| Channel {
        subject: format!("ship.{slot}").into(),
        cipher: ChaCha20Poly1305::new(&Sha256::new().chain_update(&secret).chain_update(slot).finalize()),
        next: 0,
    };
    loop {
        if client.query_opt(CLAIM, &[&slot]).await?.is_some() {
            return Ok(Role::Reader(Publisher { nats, channel: channel(slot) }));
        }
        if let Some(row) = client.query(FIND, &[]).await?.first() {
            let channel = channel(row.get(0));
            let messages = nats.subscribe(channel.subject.clone()).await.map_err(failed)?;
            let mut listener = Listener { _nats: nats, messages, channel };
            // All that is committed after the message that ends here will arrive.
            while !listener.next_chunk().await?.1 {}
            return Ok(Role::Listener(listener));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

struct Channel {
    subject: Subject,
    cipher: ChaCha20Poly1305,
    /// The number of the next chunk. A listener that has had none takes any.
    next: u64,
}

pub struct Publisher {
    nats: async_nats::Client,
    channel: Channel,
}

impl Publisher {
    /// A chunk is its number, then sealed, its bytes and whether it is the last of a message.
    pub async fn publish(&mut self, step: &Step) -> Result<(), Error> {
        let (Channel { subject, cipher, next }, bytes) = (&mut self.channel, format::encode(step));
        let mut chunks = bytes.chunks(CHUNK_BYTES).peekable();
        while let Some(chunk) = chunks.next() {
            let (number, plain) = (next.to_be_bytes(), [chunk, &[chunks.peek().is_none().into()]].concat());
            let sealed = cipher.encrypt(&nonce(number), &*plain).map_err(failed)?;
            let sent = self.nats.publish(subject.clone(), [&number, &*sealed].concat().into());
            timeout(SILENCE, sent).await.map_err(|_| failed("it takes no more messages"))?.map_err(failed)?;
            *next += 1;
        }
        Ok(())
    }
}

pub struct Listener {
    _nats: async_nats::Client,
    messages: Subscriber,
    channel: Channel,
}

impl Listener {
    pub async fn next(&mut self) -> Result<Step, Error> {
        let mut bytes = Vec::new();
        loop {
            let (chunk, is_last) = self.next_chunk().await?;
            bytes.extend(chunk);
            if is_last {
                return Ok(format::decode(&bytes)?);
            }
        }
    }

    /// It passes over what the reader did not send, or did not send just now.
    async fn next_chunk(&mut self) -> Result<(Vec<u8>, bool), Error> {
        let (Channel { cipher, next, .. }, deadline) = (&mut self.channel, Instant::now() + SILENCE);
        while let Ok(Some(message)) = timeout_at(deadline, self.messages.next()).await {
            let Some((&number, sealed)) = message.payload.split_first_chunk() else { continue };
            let Ok(mut chunk) = cipher.decrypt(&nonce(number), sealed) else { continue };
            let number = u64::from_be_bytes(number);
            if number > *next && *next > 0 {
                return Err(failed(format!("{} chunks are missing", number - *next)));
            }
            if number >= *next {
                *next = number + 1;
                let is_last = chunk.pop() == Some(1);
                return Ok((chunk, is_last));
            }
        }
        Err(failed("nothing comes from the node that reads the log. Every node needs the same SHIP_NATS_URL"))
    }
}

fn nonce(number: [u8; 8]) -> Nonce {
    number.into_iter().chain([0; 4]).collect()
}

fn failed(why: impl ToString) -> Error {
    Error::Relay(why.to_string())
}
