//! One stream: who asked for what, and where its events go.

use std::sync::Mutex;

use bytes::Bytes;
use shiprel::rpc::Subscription;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::error::ApiError;
use crate::events;
use crate::outbox::{Budget, Outbox};
use crate::token::Caller;

/// What a stream's request fixes for its whole life.
pub struct Request {
    pub caller: Caller,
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
}

impl Query {
    pub fn new(number: usize, subscription: Subscription) -> Self {
        Self { number, subscription, head: events::rows_head(number) }
    }
}

pub struct Subscriber {
    pub request: Request,
    pub outbox: Outbox,
    /// The response waits for the first join, so that its failure can be an HTTP status.
    answer: Mutex<Option<oneshot::Sender<Result<(), ApiError>>>>,
}

impl Subscriber {
    pub fn new(request: Request, budget: Budget, answer: oneshot::Sender<Result<(), ApiError>>) -> Self {
        Self { request, outbox: Outbox::new(budget), answer: Mutex::new(Some(answer)) }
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
