//! A client's counter and refusals, which make its writes apply once and in order.

use shiprel::Value;
use shiprel::fact::Refusal;
use shiprel::rpc::{Call, Progress};

use crate::pg::statement::own_statement;

/// How many of the latest writes can be recognised when they are sent again: always the first
/// number, and up to the second while they are unacknowledged.
const RECOGNISED: (u64, u64) = (16, 512);

type Mark = [u8; 4];

/// A counter that is locked until the transaction ends.
pub struct Counter<'a> {
    user: &'a str,
    client: &'a str,
    pub settled: u64,
    has_refusals: bool,
    recent: Vec<Mark>,
}

impl<'a> Counter<'a> {
    pub fn lock(user: &'a str, client: &'a str) -> Self {
        loop {
            if let [Value::BigInt(settled), Value::Bool(has_refusals), Value::Bytes(recent)] =
                &lock(user, client).concat()[..]
            {
                let (settled, recent) = (settled.cast_unsigned(), recent.as_chunks().0.to_vec());
                return Self { user, client, settled, has_refusals: *has_refusals, recent };
            }
            create(user, client);
        }
    }

    /// Whether settled write `n` was this call, or `None` if it is too old to tell.
    pub fn recognises(&self, n: u64, call: &Call) -> Option<bool> {
        let earlier = self.recent.iter().rev().nth(usize::try_from(self.settled - n).ok()?)?;
        Some(*earlier == mark(call))
    }

    /// Uses up the next number.
    pub fn settle(&mut self, call: &Call, refusal: Option<&Refusal>) {
        self.settled += 1;
        self.recent.push(mark(call));
        if let Some(Refusal { sqlstate, message, constraint }) = refusal {
            insert_refusal(
                self.user,
                self.client,
                self.settled.cast_signed(),
                sqlstate,
                message,
                constraint.as_deref(),
            );
            self.has_refusals = true;
        }
    }

    /// Stores the counter, forgets what was acknowledged, and reports the refusals from `first` on.
    pub fn save(mut self, acknowledged: u64, first: u64) -> Progress {
        let mut refusals = Vec::new();
        if self.has_refusals {
            let acknowledged = acknowledged.min(self.settled).cast_signed();
            self.has_refusals = forget_refusals(self.user, self.client, acknowledged) == [[Value::Bool(true)]];
            refusals = as_refusals(refusals_now(self.user, self.client, first.cast_signed()));
        }
        let keep = self.settled.saturating_sub(acknowledged).clamp(RECOGNISED.0, RECOGNISED.1) as usize;
        let recent = self.recent[self.recent.len().saturating_sub(keep)..].as_flattened();
        update(self.user, self.client, self.settled.cast_signed(), self.has_refusals, recent);
        Progress { settled: self.settled, refusals }
    }
}

/// A client's progress in the active snapshot.
pub fn progress(user: &str, client: &str) -> Progress {
    let [Value::BigInt(settled), Value::Bool(has_refusals)] = select(user, client).concat()[..] else {
        return Progress::default();
    };
    let refusals = if has_refusals { as_refusals(refusals_in_snapshot(user, client, 0)) } else { Vec::new() };
    Progress { settled: settled.cast_unsigned(), refusals }
}

fn mark(call: &Call) -> Mark {
    let [a, b, c, d, ..] = super::digest(call);
    [a, b, c, d]
}

fn as_refusals(rows: Vec<shiprel::Row>) -> Vec<(u64, Refusal)> {
    let refusal = |row: &shiprel::Row| match &row[..] {
        [Value::BigInt(n), Value::Text(sqlstate), Value::Text(message), constraint] => {
            let constraint = if let Value::Text(name) = constraint { Some(name.to_string()) } else { None };
            (n.cast_unsigned(), Refusal { sqlstate: sqlstate.to_string(), message: message.to_string(), constraint })
        }
        _ => unreachable!("these are the columns of ship.refusals"),
    };
    rows.iter().map(refusal).collect()
}

macro_rules! of_client {
    ($before:literal, $after:literal) => {
        concat!($before, " WHERE user_id OPERATOR(pg_catalog.=) $1 AND client OPERATOR(pg_catalog.=) $2 ", $after)
    };
}

const REFUSALS: &str = of_client!(
    "SELECT n, sqlstate, message, constraint_name FROM ship.refusals",
    "AND n OPERATOR(pg_catalog.>=) $3 ORDER BY n"
);

own_statement!(fn create(user: &str, client: &str) -> write =
    "INSERT INTO ship.clients (user_id, client) VALUES ($1, $2) ON CONFLICT DO NOTHING");
own_statement!(fn select(user: &str, client: &str) -> read =
    of_client!("SELECT settled, has_refusals FROM ship.clients", ""));
own_statement!(fn lock(user: &str, client: &str) -> write =
    of_client!("SELECT settled, has_refusals, recent FROM ship.clients", "FOR NO KEY UPDATE"));
own_statement!(fn update(user: &str, client: &str, settled: i64, has_refusals: bool, recent: &[u8]) -> write =
    of_client!("UPDATE ship.clients SET settled = $3, has_refusals = $4, recent = $5", ""));
own_statement!(fn insert_refusal(user: &str, client: &str, n: i64, state: &str, message: &str, name: Option<&str>) -> write =
    "INSERT INTO ship.refusals VALUES ($1, $2, $3, $4, $5, $6)");
own_statement!(fn refusals_now(user: &str, client: &str, first: i64) -> write = REFUSALS);
own_statement!(fn refusals_in_snapshot(user: &str, client: &str, first: i64) -> read = REFUSALS);
own_statement!(fn forget_refusals(user: &str, client: &str, last: i64) -> write = concat!(
    of_client!("WITH forgotten AS (DELETE FROM ship.refusals", "AND n OPERATOR(pg_catalog.<=) $3) "),
    of_client!("SELECT EXISTS (SELECT FROM ship.refusals", "AND n OPERATOR(pg_catalog.>) $3)")));
