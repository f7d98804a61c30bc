//! Every commit so far, and the counters that make a client's writes apply once and in order.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use shiprel::log::fact::{Outcome, Receipt, Refusal};
use shiprel::protocol::messages::{ApiError, ErrorCode};

use super::call::Call;
use super::commit::Commit;
use super::generator::Generator;
use super::mutation;
use super::state::State;
use crate::values::parse::Json;

pub struct Log<'m> {
    /// A commit's position is its transaction id, and the first half of its cursor.
    pub commits: Vec<Commit<'m>>,
    /// By user and client.
    counters: BTreeMap<(String, String), Counter>,
    rng: Rng,
}

#[derive(Default)]
struct Counter {
    /// The text of each call that is decided. Its position is one less than its number.
    decided: Vec<String>,
    acknowledged: usize,
}

#[derive(Serialize)]
pub struct Decision {
    n: usize,
    commit: usize,
    #[serde(flatten)]
    refusal: Option<Refusal>,
}

/// The body of `POST /v1/mutate`.
#[derive(Deserialize)]
pub struct Batch<'a> {
    client: String,
    first: usize,
    #[serde(default)]
    acknowledged: usize,
    #[serde(borrow)]
    pub writes: Vec<Call<'a>>,
}

impl<'m> Log<'m> {
    pub fn new(state: State<'m>, now: i64, rng: Rng) -> Self {
        Self { commits: vec![Commit::new(&state, state.clone(), now)], counters: BTreeMap::new(), rng }
    }

    pub fn last(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn state(&self) -> &State<'m> {
        &self.commits[self.last()].state
    }

    pub fn commit(&mut self, state: State<'m>, now: i64) {
        self.push(Commit::new(self.state(), state, now));
    }

    pub fn commit_barrier(&mut self, number: u128, now: i64) {
        self.push(Commit { barrier: Some(number), ..Commit::new(self.state(), self.state().clone(), now) });
    }

    /// From `now` on, snapshots see every commit so far.
    pub fn reveal_all(&mut self, now: i64) {
        self.commits.iter_mut().for_each(|commit| commit.visible_from = commit.visible_from.min(now));
    }

    /// The number up to which a client has acknowledged its writes.
    pub fn acknowledged(&self, user: &str, client: &str) -> u64 {
        self.counters.get(&(user.to_owned(), client.to_owned())).map_or(0, |counter| counter.acknowledged as u64)
    }

    /// Each write is a commit of its own. Gives how many the client has settled, and the decisions that are new.
    pub fn mutate(
        &mut self,
        user: &str,
        batch: &Batch,
        now: i64,
        generator: &mut Generator,
    ) -> (Result<u64, ApiError>, Vec<Decision>) {
        let name = (user.to_owned(), batch.client.clone());
        let mut counter = self.counters.remove(&name).unwrap_or_default();
        let (mut decisions, mut conflict) = (Vec::new(), None);
        for (n, call) in (batch.first..).zip(&batch.writes) {
            let text = format!("{}{}", call.name, call.args);
            conflict = match counter.decided.get(n.wrapping_sub(1)) {
                Some(earlier) if *earlier == text => continue,
                Some(_) => Some(ErrorCode::NumberReused.because("that number was another write's")),
                None => (n != counter.decided.len() + 1).then(|| ErrorCode::OutOfOrder.because("another is next")),
            };
            if conflict.is_some() {
                break;
            }
            let (state, refusal) = match mutation::run(self.state(), *call, Json::Inline, user, now, generator) {
                Ok(state) => (state, None),
                Err(refusal) => (self.state().clone(), Some(refusal)),
            };
            let (write, outcome) = (Some((batch.client.clone(), n as u64)), refusal.clone().map(Outcome::Refused));
            let receipt = Some(Receipt { user: user.to_owned(), write, mutation: call.name(), outcome });
            self.push(Commit { receipt, ..Commit::new(self.state(), state, now) });
            counter.decided.push(text);
            decisions.push(Decision { n, commit: self.last(), refusal });
        }
        counter.acknowledged = counter.acknowledged.max(batch.acknowledged.min(counter.decided.len()));
        let settled = counter.decided.len() as u64;
        self.counters.insert(name, counter);
        (conflict.map_or(Ok(settled), |error| Err(ApiError { settled: Some(settled), ..error })), decisions)
    }

    /// As in Postgres, a commit can be in the log a while before snapshots see it. It holds its locks until then.
    fn push(&mut self, mut commit: Commit<'m>) {
        let now = commit.micros;
        commit.micros = now.max(self.commits[self.last()].micros + 1);
        let own = if self.rng.u8(..4) == 0 { now + self.rng.i64(0..300) * 1000 } else { now };
        let blockers =
            self.commits.iter().filter(|earlier| earlier.visible_from > own && commit.conflicts_with(earlier));
        commit.visible_from = blockers.map(|earlier| earlier.visible_from).max().unwrap_or(own);
        self.commits.push(commit);
    }
}
