//! The arguments and results of the functions that the fanout calls in Postgres.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::fact::{Receipt, Refusal, ShapeId};
use crate::filter::Filter;

/// Who is asking, as a verified token says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub role: String,
    /// The `sub` claim.
    pub user: String,
    /// All claims, as JSON.
    pub claims: String,
}

/// A query or mutation by name, with its arguments as a JSON object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub args: String,
}

/// `ship.apply` takes this, and returns one [`Applied`] per batch that it reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub batches: Vec<Batch>,
    pub lock_timeout_ms: u32,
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
    pub writes: Vec<Call>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Applied {
    /// How many of the batch's writes are settled.
    pub count: usize,
    pub progress: Progress,
    /// Why the batch ended early.
    pub stop: Option<Stop>,
}

/// How far a client's writes have come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Every write up to this number has been applied or refused.
    pub settled: u64,
    /// The refusals among them that the client has not acknowledged, by number.
    pub refusals: Vec<(u64, Refusal)>,
}

impl Progress {
    pub fn add(&mut self, receipt: &Receipt) {
        if let Some((_, n)) = receipt.write {
            self.settled = self.settled.max(n);
            self.refusals.extend(receipt.refusal.clone().map(|refusal| (n, refusal)));
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// The next write met a lock, a deadlock or the like. The rest of the group was not tried.
    Transient(Refusal),
    /// The batch skips a number, or repeats one too old to be compared.
    OutOfOrder,
    /// The next write's number was already used for another.
    Reused,
}

/// `ship.join` takes a list of these, and returns a [`Joined`] or a [`JoinRefusal`] for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub identity: Identity,
    pub client: Option<String>,
    pub queries: Vec<Call>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joined {
    pub progress: Progress,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinRefusal {
    pub query: Option<usize>,
    pub refusal: Refusal,
}

/// Postgres's answer to one query of one identity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub scope: Scope,
    /// The answer holds until a change trips one of these.
    pub tripwires: Vec<Tripwire>,
}

/// A set of rows, with no trace of who asked. Equal scopes share their snapshots and deltas.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub shape: ShapeId,
    /// The query's predicate and the caller's access, together.
    pub filter: Filter,
    /// The columns that sync. They are the first cells of the shape; the rest stay on the server.
    pub columns: Vec<String>,
    /// The positions of the primary key.
    pub key: Vec<usize>,
}

impl Scope {
    /// A short name that any node gives to an equal scope.
    pub fn tag(&self) -> String {
        const_hex::encode(&Sha256::digest(crate::format::encode(self))[..8])
    }
}

/// A [`Watch`](crate::access::Watch), bound for one identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tripwire {
    pub shape: ShapeId,
    pub cells: Vec<usize>,
    pub guard: Filter,
}

/// `ship.rows` takes this, and returns the query's rows in chunks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Read {
    pub identity: Identity,
    pub query: Call,
}
