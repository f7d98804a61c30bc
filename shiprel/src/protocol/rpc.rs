//! The arguments and results of the functions that the fanout calls in Postgres.

use serde::{Deserialize, Serialize};

use crate::access::{DirtyKeys, Grant, PartialResync, Question};
use crate::expr::Filter;
use crate::log::fact::{Outcome, Receipt, Refusal, ShapeId};
use crate::manifest::Kind;
use crate::view::Select;
use crate::{Row, Value};

/// A client whose refusals and results come to more than this must acknowledge some before it writes again.
pub const MAX_UNACKNOWLEDGED_BYTES: i64 = 8 << 20;

/// The SQLSTATE of a write whose contract is no longer honoured.
pub const CONTRACT_CHANGED: &str = "SY001";

/// The SQLSTATEs of work that is too large, that meets a lock, and that takes too long.
pub const TOO_LARGE: &str = "54000";
pub const LOCKED: &str = "55P03";
pub const TIMED_OUT: &str = "57014";

/// Who is asking, as a verified token says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub role: String,
    /// The `sub` claim.
    pub user: String,
    /// All claims, as JSON.
    pub claims: String,
    /// The token of a share link.
    pub share: Option<String>,
    /// A function that derives other settings from the claims.
    pub pre_request: Option<String>,
}

impl Identity {
    /// Whether it has a share link and no token.
    pub fn is_guest(&self) -> bool {
        self.user.is_empty()
    }
}

/// A query or mutation by name, with its arguments as a JSON object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub args: String,
}

/// A live query's own rows, or those along one of its `include` paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub call: Call,
    pub include: Option<String>,
}

impl Subscription {
    /// Whether the two differ at most in their arguments.
    pub fn is_like(&self, other: &Self) -> bool {
        self.call.name == other.call.name && self.include == other.include
    }
}

/// `ship.fetch` takes this, and returns the function's rows as JSON, or a [`Refusal`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub identity: Identity,
    pub call: Call,
    pub limits: Limits,
}

/// What Postgres may spend on one fetch, or on the grants of one stream.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub time_ms: u32,
    /// The memory that the answer takes in the fanout.
    pub size_bytes: usize,
}

/// `ship.apply` takes this, and returns one [`Applied`] per batch that it reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub batches: Vec<Batch>,
    pub lock_timeout_ms: u32,
    /// The limit on each write. Once this much has passed in all, the group begins no other.
    pub timeout_ms: u32,
    /// It has one write, and nobody else waits for its connection.
    pub is_alone: bool,
    /// That write is not run again, but settled with this.
    pub refusal: Option<Refusal>,
}

impl Refusal {
    pub fn new(sqlstate: &str, message: String) -> Self {
        Self { sqlstate: sqlstate.to_owned(), message, constraint: None }
    }

    /// Of the query or mutation with this name.
    pub fn of_timeout(name: &str, limit_ms: u32) -> Self {
        Self::new(TIMED_OUT, format!("\"{name}\" ran for longer than the limit of {} s", limit_ms / 1000))
    }
}

/// Consecutive writes of one client.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub identity: Identity,
    pub client: String,
    /// The client has seen the outcome of every write up to this one.
    pub acknowledged: u64,
    /// The number of the first write.
    pub first: u64,
    pub writes: Vec<Write>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub call: Call,
    /// The hash, without its kind, that it was made under. A write with none applies as it is.
    pub contract: Option<String>,
    /// What its client showed it as.
    pub kind: Option<Kind>,
    /// Its client's name for it.
    pub id: Option<String>,
    /// When it was made, by its device's clock, in a `timestamptz`'s microseconds.
    pub device_at: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Applied {
    /// How many of the batch's writes are settled.
    pub count: usize,
    pub progress: Progress,
    /// Why the batch ended early.
    pub stop: Option<Stop>,
    /// One for each write that this call settled, so none for a repeat.
    pub verdicts: Vec<Verdict>,
}

/// What became of a write, for the counters.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub sent_as: Option<Kind>,
    /// Absent if it reached no mutation.
    pub ran_as: Option<Kind>,
    pub path: Path,
    pub is_refused: bool,
}

/// How a write's contract stands to its mutation's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Path {
    Current,
    Replayed,
    Migrated,
    ContractChanged,
}

/// How far a client's writes have come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Every write up to this number has been applied or refused.
    pub settled: u64,
    /// The outcomes among them that the client has not acknowledged, by number.
    pub outcomes: Vec<(u64, Outcome)>,
}

impl Progress {
    pub fn size_bytes(&self) -> usize {
        let text_bytes = |outcome: &Outcome| match outcome {
            Outcome::Refused(refusal) => refusal.message.len(),
            Outcome::Returned(rows) => rows.len(),
        };
        self.outcomes.iter().map(|entry| size_of_val(entry) + text_bytes(&entry.1)).sum()
    }

    pub fn add(&mut self, receipt: &Receipt) {
        if let Some((_, n)) = receipt.write {
            self.settled = self.settled.max(n);
            self.outcomes.extend(receipt.outcome.clone().map(|outcome| (n, outcome)));
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// The next write met a lock, a deadlock or the like. The rest of the group was not tried.
    Transient(Refusal),
    /// The next write shares no transaction: it is slow, or it is a `server` mutation, which may do anything.
    MustBeAlone,
    /// The client is past [`MAX_UNACKNOWLEDGED_BYTES`].
    Unacknowledged,
    /// The batch skips a number, or repeats one too old to be compared.
    OutOfOrder,
    /// The next write's number was already used for another.
    Reused,
}

/// `ship.resync` takes [`Limits`] and a list of these, and returns a [`Resynced`] or a [`ResyncRefusal`] for each that it
/// reached. It begins no other once they have together used up the time, or a part of the size.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resync {
    pub identity: Identity,
    pub client: Option<String>,
    pub queries: Vec<(Subscription, Option<Inquiry>)>,
}

/// What the fanout needs to know of a grant that it has had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Inquiry {
    Questions(Questions),
    /// The answer is a partial resync, or else a whole grant.
    DirtyKeys(DirtyKeys),
}

/// What the fanout could not decide for one scope. If that is no longer the query's scope, they go unanswered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Questions {
    pub tag: String,
    pub all: Vec<Question>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resynced {
    pub progress: Progress,
    pub grants: Vec<(Grant, Option<PartialResync>)>,
    /// For a guest: whether the link gave any of these queries a row, or a parent to look under.
    pub is_link_matched: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResyncRefusal {
    pub query: Option<usize>,
    /// Absent if the time ran out.
    pub refusal: Option<Refusal>,
}

/// `ship.rows` takes this, and returns the query's rows in chunks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Read {
    pub identity: Identity,
    pub query: Subscription,
    /// The scope's, which tells an index where to look.
    pub filter: Filter,
    /// The most that the rows may take in the fanout. One row may take a quarter of it.
    pub limit_bytes: usize,
}

impl Read {
    pub fn too_large(limit_bytes: usize) -> String {
        format!("the rows of one stream's queries may take up to {} MB", limit_bytes >> 20)
    }
}

/// `ship.read` takes [`Limits`] and a list of these, and returns a [`Found`] for each that it reached. It begins no other
/// once they have together used up the time, or a part of the size.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reading {
    /// Every row of a shape that has one of `values` in `cell`, past row security and with all its cells.
    Lookup {
        shape: ShapeId,
        cell: usize,
        values: Vec<Value>,
        most_rows: usize,
    },
    Select {
        identity: Identity,
        call: Call,
        select: Box<Select>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Found {
    Rows(Vec<Row>),
    /// A lookup found too many rows, or cannot be made quickly.
    Unknown,
    /// A select failed. The refusal is absent if the time ran out.
    Refused(Option<Refusal>),
}
