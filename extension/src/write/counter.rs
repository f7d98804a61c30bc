//! A client's counter and outcomes, which make its writes apply once and in order.

use sha2::{Digest, Sha256};
use shiprel::Value;
use shiprel::log::fact::{Outcome, Refusal};
use shiprel::protocol::rpc::{Call, MAX_UNACKNOWLEDGED_BYTES, Progress};

use crate::pg::statement::own_statement;

/// How many of the latest writes can be recognised when they are sent again: always the first
/// number, and up to the second while they are unacknowledged.
const RECOGNISED: (u64, u64) = (16, 512);

/// What an outcome counts for, beside its text.
const ROW_BYTES: i64 = 100;

type Mark = [u8; 4];

/// A counter that is locked until the transaction ends.
pub struct Counter<'a> {
    user: &'a str,
    client: &'a str,
    pub settled: u64,
    /// The size of its unacknowledged outcomes.
    held_bytes: i64,
    recent: Vec<Mark>,
}

impl<'a> Counter<'a> {
    pub fn lock(user: &'a str, client: &'a str) -> Self {
        loop {
            if let [Value::BigInt(settled), Value::BigInt(held_bytes), Value::Bytes(recent)] =
                &lock(user, client).concat()[..]
            {
                let (settled, recent) = (settled.cast_unsigned(), recent.as_chunks().0.to_vec());
                return Self { user, client, settled, held_bytes: *held_bytes, recent };
            }
            create(user, client);
        }
    }

    /// Whether settled write `n` was this call, or `None` if it is too old to tell.
    pub fn recognises(&self, n: u64, call: &Call) -> Option<bool> {
        let earlier = self.recent.iter().rev().nth(usize::try_from(self.settled - n).ok()?)?;
        Some(*earlier == mark(call))
    }

    /// Every resync of the client carries what it has not acknowledged, so that has a limit.
    pub fn is_full(&self) -> bool {
        self.held_bytes > MAX_UNACKNOWLEDGED_BYTES
    }

    /// Uses up the next number.
    pub fn settle(&mut self, call: &Call, outcome: Option<&Outcome>) {
        self.settled += 1;
        self.recent.push(mark(call));
        let (sqlstate, body, constraint) = match outcome {
            None => return,
            Some(Outcome::Refused(refusal)) => {
                (Some(&*refusal.sqlstate), &refusal.message, refusal.constraint.as_deref())
            }
            Some(Outcome::Returned(rows)) => (None, rows, None),
        };
        insert_outcome(self.user, self.client, self.settled.cast_signed(), sqlstate, body, constraint);
        self.held_bytes += body.len() as i64 + ROW_BYTES;
    }

    /// Stores the counter, forgets what was acknowledged, and reports the outcomes from `first` on.
    pub fn save(mut self, acknowledged: u64, first: u64) -> Progress {
        let mut outcomes = Vec::new();
        if self.held_bytes > 0 {
            let acknowledged = acknowledged.min(self.settled).cast_signed();
            for forgotten in forget_outcomes(self.user, self.client, acknowledged).concat() {
                self.held_bytes -= if let Value::Int(bytes) = forgotten { i64::from(bytes) + ROW_BYTES } else { 0 };
            }
            outcomes = as_outcomes(outcomes_now(self.user, self.client, first.cast_signed()));
        }
        let keep = self.settled.saturating_sub(acknowledged).clamp(RECOGNISED.0, RECOGNISED.1) as usize;
        let recent = self.recent[self.recent.len().saturating_sub(keep)..].as_flattened();
        update(self.user, self.client, self.settled.cast_signed(), self.held_bytes, recent);
        Progress { settled: self.settled, outcomes }
    }
}

/// A client's progress in the active snapshot.
pub fn progress(user: &str, client: &str) -> Progress {
    let [Value::BigInt(settled), Value::BigInt(held_bytes)] = select(user, client).concat()[..] else {
        return Progress::default();
    };
    let outcomes = if held_bytes > 0 { as_outcomes(outcomes_in_snapshot(user, client, 0)) } else { Vec::new() };
    Progress { settled: settled.cast_unsigned(), outcomes }
}

fn mark(call: &Call) -> Mark {
    let [a, b, c, d, ..] = digest(call);
    [a, b, c, d]
}

fn as_outcomes(rows: Vec<shiprel::Row>) -> Vec<(u64, Outcome)> {
    let text = |value: &Value| if let Value::Text(text) = value { Some(text.to_string()) } else { None };
    let outcome = |row: &shiprel::Row| {
        let [Value::BigInt(n), sqlstate, Value::Text(body), constraint] = &row[..] else {
            unreachable!("these are the columns of ship.outcomes");
        };
        let outcome = match text(sqlstate) {
            Some(sqlstate) => {
                Outcome::Refused(Refusal { sqlstate, message: body.to_string(), constraint: text(constraint) })
            }
            None => Outcome::Returned(body.to_string()),
        };
        (n.cast_unsigned(), outcome)
    };
    rows.iter().map(outcome).collect()
}

macro_rules! of_client {
    ($before:literal, $after:literal) => {
        concat!($before, " WHERE user_id OPERATOR(pg_catalog.=) $1 AND client OPERATOR(pg_catalog.=) $2 ", $after)
    };
}

const OUTCOMES: &str = of_client!(
    "SELECT n, sqlstate, body, constraint_name FROM ship.outcomes",
    "AND n OPERATOR(pg_catalog.>=) $3 ORDER BY n"
);

own_statement!(fn create(user: &str, client: &str) -> write =
    "INSERT INTO ship.clients (user_id, client) VALUES ($1, $2) ON CONFLICT DO NOTHING");
own_statement!(fn select(user: &str, client: &str) -> read =
    of_client!("SELECT settled, held_bytes FROM ship.clients", ""));
own_statement!(fn lock(user: &str, client: &str) -> write =
    of_client!("SELECT settled, held_bytes, recent FROM ship.clients", "FOR NO KEY UPDATE"));
own_statement!(fn update(user: &str, client: &str, settled: i64, held_bytes: i64, recent: &[u8]) -> write =
    of_client!("UPDATE ship.clients SET settled = $3, held_bytes = $4, recent = $5", ""));
own_statement!(fn insert_outcome(user: &str, client: &str, n: i64, state: Option<&str>, body: &str, name: Option<&str>) -> write =
    "INSERT INTO ship.outcomes VALUES ($1, $2, $3, $4, $5, $6, pg_catalog.octet_length($5))");
own_statement!(fn outcomes_now(user: &str, client: &str, first: i64) -> write = OUTCOMES);
own_statement!(fn outcomes_in_snapshot(user: &str, client: &str, first: i64) -> read = OUTCOMES);
own_statement!(fn forget_outcomes(user: &str, client: &str, last: i64) -> write =
    of_client!("DELETE FROM ship.outcomes", "AND n OPERATOR(pg_catalog.<=) $3 RETURNING bytes"));

/// Tells a repeat of a call from another call under the same key. It is stored.
pub fn digest(call: &Call) -> [u8; 32] {
    Sha256::new().chain_update(&call.name).chain_update([0]).chain_update(&call.args).finalize().into()
}
