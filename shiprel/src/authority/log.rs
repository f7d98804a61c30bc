//! Every commit so far, and the counters that make a client's writes apply once and in order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::call::{Call, Inputs};
use super::change::Change;
use super::invent::Inventor;
use super::parse::Json;
use super::state::State;
use super::{Response, refusal, transaction};
use crate::log::fact::Refusal;

pub struct Log<'m> {
    /// A commit's position is the first half of its cursor.
    pub commits: Vec<Commit<'m>>,
    /// By user and client.
    counters: BTreeMap<(String, String), Counter>,
}

pub struct Commit<'m> {
    pub state: State<'m>,
    micros: i64,
}

#[derive(Default)]
struct Counter {
    /// Each with its call. Its position is one less than its number.
    decided: Vec<(String, Decision)>,
    acknowledged: usize,
}

#[derive(Clone, Serialize)]
pub struct Decision {
    pub n: usize,
    pub commit: usize,
    #[serde(flatten)]
    pub refusal: Option<Refusal>,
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
    pub fn new(state: State<'m>, micros: i64) -> Self {
        Self { commits: vec![Commit { state, micros }], counters: BTreeMap::new() }
    }

    pub fn last(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn state(&self) -> &State<'m> {
        &self.commits[self.last()].state
    }

    pub fn commit(&mut self, state: State<'m>, now: i64) {
        self.commits.push(Commit { state, micros: now.max(self.commits[self.last()].micros + 1) });
    }

    pub fn cursor(&self, commit: usize) -> String {
        format!("{commit:x}-{:x}", self.commits[commit].micros)
    }

    /// A client's writes up to this commit, and how many of them it has acknowledged.
    pub fn progress(&self, user: &str, client: &str, commit: usize) -> (Vec<&Decision>, usize) {
        let Some(counter) = self.counters.get(&(user.to_owned(), client.to_owned())) else { return Default::default() };
        let decided = counter.decided.iter().map(|(_, decision)| decision);
        (decided.take_while(|decision| decision.commit <= commit).collect(), counter.acknowledged)
    }

    /// Each write is a commit of its own. Gives the answer, and the decisions that are new.
    pub fn mutate(
        &mut self,
        user: &str,
        batch: &Batch,
        now: i64,
        inventor: &mut Inventor,
    ) -> (Response, Vec<Decision>) {
        let name = (user.to_owned(), batch.client.clone());
        let mut counter = self.counters.remove(&name).unwrap_or_default();
        let (before, mut conflict) = (counter.decided.len(), None);
        for (n, call) in (batch.first..).zip(&batch.writes) {
            let text = format!("{}{}", call.name, call.args);
            conflict = match counter.decided.get(n.wrapping_sub(1)) {
                Some((earlier, _)) if *earlier == text => continue,
                Some(_) => Some("number_reused"),
                None => (n != counter.decided.len() + 1).then_some("out_of_order"),
            };
            if conflict.is_some() {
                break;
            }
            let outcome = run(self.state(), *call, Json::Inline, user, now, inventor);
            self.commit(outcome.as_ref().unwrap_or(self.state()).clone(), now);
            counter.decided.push((text, Decision { n, commit: self.last(), refusal: outcome.err() }));
        }
        let settled = counter.decided.len();
        counter.acknowledged = counter.acknowledged.max(batch.acknowledged.min(settled));
        let decisions = counter.decided[before..].iter().map(|(_, decision)| decision.clone()).collect();
        self.counters.insert(name, counter);
        let response = match conflict {
            Some(code) => Response::error(409, json!({ "code": code, "message": code, "settled": settled })),
            None => Response { status: 200, text: format!(r#"{{"settled":{settled}}}"#) },
        };
        (response, decisions)
    }
}

/// The state after one write. A `server` mutation has no ops, so it changes nothing.
pub fn run<'m>(
    state: &State<'m>,
    call: Call,
    form: Json,
    user: &str,
    now: i64,
    inventor: &mut Inventor,
) -> Result<State<'m>, Refusal> {
    let write = call.write(&state.model.manifest, form)?;
    let inputs = Inputs { args: &write.args, items: &[], user: Some(user), now };
    if let Some(check) = inputs.broken(&write.checks) {
        let message = format!("the arguments violate constraint \"{}\"", check.constraint);
        return Err(Refusal { constraint: Some(check.constraint.clone()), ..refusal("23514", message) });
    }
    transaction::apply(state, Some(user), &Change::all(state.model, &write.ops, inputs)?, inventor)
}
