//! One stream: who asked for what, and where its events go.

use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::task::AtomicWaker;
use shiprel::protocol::messages::ApiError;
use shiprel::protocol::rpc::Subscription;

use super::events;
use super::outbox::Outbox;
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::limits::caller::Admitted;
use crate::engine::limits::quota::{Permit, QueryPermit};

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
    pub close_socket: Box<dyn Fn() + Send + Sync>,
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
    _permit: QueryPermit,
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
        Ok(Self { number, subscription, head: events::rows_head(number), charge, _permit: permit.admit_query()? })
    }

    pub fn size_bytes(&self) -> usize {
        self.charge.size_bytes()
    }
}

pub struct Subscriber {
    pub request: Request,
    pub outbox: Outbox,
    /// The response waits for the first resync, so that its failure can be an HTTP status.
    status: Mutex<Option<Result<(), ApiError>>>,
    status_reader: AtomicWaker,
}

impl Subscriber {
    pub fn new(request: Request, shared: Account) -> Self {
        Self { request, outbox: Outbox::new(shared), status: Mutex::new(None), status_reader: AtomicWaker::new() }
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

    /// Ready once the response can start, or with the error that takes its place.
    pub fn poll_status(&self, context: &Context<'_>) -> Poll<Result<(), ApiError>> {
        self.status_reader.register(context.waker());
        self.status().clone().map_or(Poll::Pending, Poll::Ready)
    }

    /// Starts the response, if it has not started.
    pub fn accept(&self) {
        self.status().get_or_insert(Ok(()));
        self.status_reader.wake();
    }

    pub fn fail(&self, error: &ApiError) {
        if self.status().get_or_insert_with(|| Err(error.clone())).is_ok() {
            self.outbox.push(events::error(error));
        }
        self.status_reader.wake();
        self.outbox.end();
    }

    pub fn disconnect(&self) {
        self.outbox.discard();
        (self.request.close_socket)();
    }

    fn status(&self) -> MutexGuard<'_, Option<Result<(), ApiError>>> {
        self.status.lock().expect("nothing panics under this lock")
    }
}
