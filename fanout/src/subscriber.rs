//! One stream: who asked for what, and where its events go.

use std::sync::Mutex;

use bytes::Bytes;
use shiprel::protocol::rpc::Subscription;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio_util::sync::CancellationToken;

use crate::budget::{Account, Charge};
use crate::error::ApiError;
use crate::events;
use crate::outbox::Outbox;
use crate::quota::Permit;
use crate::token::Admitted;

/// What a query takes beside its text, its hashes and its routes.
const QUERY_BYTES: usize = 1024;

/// What a stream's request fixes for its whole life.
pub struct Request {
    pub caller: Admitted,
    pub client: Option<String>,
    /// Whoever has this may change its queries.
    pub secret: u128,
    /// Whether it goes on after catching up.
    pub follows: bool,
    /// Closes the socket, which a stalled reader's response cannot do by ending.
    pub connection: CancellationToken,
}

impl Request {
    /// The user and the client whose receipts this stream carries.
    pub fn author(&self) -> Option<(&str, &str)> {
        Some((&self.caller.identity.user, self.client.as_deref()?))
    }
}

/// One of a stream's queries.
pub struct Query {
    /// What its events call it: the count of the queries that the stream was given before.
    pub number: usize,
    pub subscription: Subscription,
    head: Bytes,
    charge: Charge,
    _place: OwnedSemaphorePermit,
}

impl Query {
    /// `held_bytes` is what the client sent about the rows that it has.
    pub fn new(
        number: usize,
        subscription: Subscription,
        held_bytes: usize,
        permit: &Permit,
    ) -> Result<Self, ApiError> {
        let Subscription { call, include } = &subscription;
        let text_bytes = call.name.len() + call.args.len() + include.as_ref().map_or(0, String::len);
        let charge = permit.account.charge(QUERY_BYTES + text_bytes + held_bytes)?;
        Ok(Self { number, subscription, head: events::rows_head(number), charge, _place: permit.admit_query()? })
    }

    pub fn size_bytes(&self) -> usize {
        self.charge.size_bytes()
    }
}

pub struct Subscriber {
    pub request: Request,
    pub outbox: Outbox,
    /// The response waits for the first join, so that its failure can be an HTTP status.
    answer: Mutex<Option<oneshot::Sender<Result<(), ApiError>>>>,
}

impl Subscriber {
    pub fn new(request: Request, shared: Account, answer: oneshot::Sender<Result<(), ApiError>>) -> Self {
        Self { request, outbox: Outbox::new(shared), answer: Mutex::new(Some(answer)) }
    }

    pub fn account(&self) -> &Account {
        self.request.caller.account()
    }

    pub fn user(&self) -> &str {
        &self.request.caller.identity.user
    }

    pub fn push_rows(&self, query: &Query, chunks: &[Bytes]) {
        for chunk in chunks {
            self.outbox.push(query.head.clone());
            self.outbox.push(chunk.clone());
        }
    }

    /// Queues an event that the client can act on, and wakes the socket.
    pub fn send(&self, event: Bytes) {
        self.outbox.push(event);
        self.outbox.flush();
    }

    /// Starts the response, if it has not started.
    pub fn accept(&self) {
        if let Some(answer) = self.take_answer() {
            drop(answer.send(Ok(())));
        }
    }

    pub fn fail(&self, error: &ApiError) {
        match self.take_answer() {
            Some(answer) => drop(answer.send(Err(error.clone()))),
            None => self.outbox.push(events::error(error)),
        }
        self.outbox.end();
    }

    pub fn disconnect(&self) {
        self.outbox.discard();
        self.request.connection.cancel();
    }

    fn take_answer(&self) -> Option<oneshot::Sender<Result<(), ApiError>>> {
        self.answer.lock().expect("nothing panics under this lock").take()
    }
}
