//! What one tab must show at one moment. It comes from the rows at a commit, and never from the fanout's engine.

use std::collections::HashMap;

use serde::Deserialize;
use shiprel::log::fact::Refusal;
use shiprel::protocol::messages::QueryRequest;
use shiprel::protocol::rpc::{self, Subscription};

use super::rows::{Overlay, expect};
use crate::database::call::{Call, Inputs};
use crate::database::change::Change;
use crate::database::query::Scope;
use crate::database::state::State;
use crate::values::parse::Json;
use crate::values::{clock, spelling};

/// What a tab knows at one moment.
#[derive(Deserialize)]
pub struct Frame<'a> {
    user: String,
    pub commit: usize,
    /// Its scopes that have rows, as its stream would ask for them.
    #[serde(borrow)]
    held: Vec<QueryRequest<'a>>,
    /// Each with the time of its call in milliseconds since 1970, whether it is a request, and whether it has failed.
    writes: Vec<(Call<'a>, i64, bool, bool)>,
    shown: Vec<Call<'a>>,
}

#[derive(Default)]
pub struct Expectations {
    /// The number of each row that an expectation has named, by its JSON.
    spelled: HashMap<String, usize>,
}

impl Expectations {
    /// The rows that have not been named before, then for each query and each of its scopes what it must show.
    pub fn of(&mut self, state: &State, Frame { user, held, writes, shown, .. }: &Frame) -> Result<String, Refusal> {
        let mut overlays = Vec::new();
        for (call, ms, is_request, has_failed) in writes {
            let write = call.write(&state.model.manifest, Json::Quoted)?;
            let inputs = Inputs { args: &write.args, items: &[], user: Some(user), now: clock::micros(*ms) };
            let changes = Change::all(state.model, &write.ops, inputs)?;
            overlays.push(Overlay { is_request: *is_request, has_failed: *has_failed, changes });
        }
        let held: Vec<_> =
            held.iter().filter_map(|wanted| Scope::named(state.model, &subscription(wanted), user).ok()).collect();
        let (mut new, mut queries) = (Vec::new(), Vec::new());
        for call in shown {
            let mut scopes = Vec::new();
            for (_, scope) in Scope::all(state.model, *call, user)? {
                let twins = held.iter().filter(|other| other.relation == scope.relation);
                let elsewhere: Vec<_> = twins.flat_map(|other| other.rows(state, user)).collect();
                let relation = state.relation(scope.relation);
                let name = |at: usize| &relation.columns[at].name;
                let mut entries = Vec::new();
                for each in expect(state.model, &scope, &scope.rows(state, user), &elsewhere, &overlays) {
                    let text = spelling::row(relation, &each.row, &relation.synced);
                    let count = self.spelled.len();
                    let number = *self.spelled.entry(text).or_insert_with_key(|text| {
                        new.push(text.clone());
                        count
                    });
                    let decided =
                        each.decided.map(|(write, columns)| (write, Vec::from_iter(columns.into_iter().map(name))));
                    entries.push((number, each.verdict, decided));
                }
                scopes.push((relation.name.to_string(), entries));
            }
            queries.push(scopes);
        }
        Ok(format!("[[{}],{}]", new.join(","), serde_json::to_string(&queries).expect("it has only plain data")))
    }
}

fn subscription(QueryRequest { name, args, include, .. }: &QueryRequest) -> Subscription {
    let args = args.map_or("{}", |args| args.get()).to_owned();
    Subscription { call: rpc::Call { name: name.clone(), args }, include: include.clone() }
}
