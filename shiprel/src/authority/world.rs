//! One simulated database with its fanout, and what a simulator may ask of it.

use std::collections::HashMap;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::call::{Call, Inputs, members, read};
use super::change::{Action, Change, Edit, Field};
use super::expectation::{Overlay, expect};
use super::hints::Hints;
use super::invent::Inventor;
use super::log::{self, Batch, Log};
use super::model::{Model, Relation, cells};
use super::parse::Json;
use super::scope::Scope;
use super::state::{Right, State};
use super::stream::{self, Stream, Subscription, Wanted};
use super::workload::Workload;
use super::{Response, refusal, spelling, transaction};
use crate::kinds::invariant::Verb;
use crate::log::fact::Refusal;
use crate::{Row, Value};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request<'a> {
    /// Makes up the first rows.
    Populate,
    ProposeQuery {
        user: String,
    },
    /// The user has made the `queued` writes, and may build on them.
    ProposeWrite {
        user: String,
        #[serde(borrow)]
        queued: Vec<Call<'a>>,
    },
    /// Commits something that no client asked for.
    Disturb {
        access: bool,
    },
    /// The row has the key, and for an update the new values.
    Sql {
        verb: Verb,
        table: String,
        row: &'a RawValue,
    },
    /// With a `user`, only those that are hidden from him.
    Rows {
        table: String,
        commit: Option<usize>,
        user: Option<String>,
    },
    /// With `most`, the node fails after that many of the writes.
    Mutate {
        user: String,
        body: Batch<'a>,
        most: Option<usize>,
    },
    Subscribe {
        user: String,
        body: Subscription<'a>,
    },
    Requery {
        stream: usize,
        body: stream::Change<'a>,
    },
    Advance {
        stream: usize,
        rejoins: bool,
        is_idle: bool,
    },
    /// The fanout forgets what it could replay.
    Restart,
    Expect(Frame<'a>),
}

/// What a tab knows at one moment.
#[derive(Deserialize)]
pub struct Frame<'a> {
    user: String,
    commit: usize,
    /// Its scopes that have rows, as its stream would ask for them.
    #[serde(borrow)]
    held: Vec<Wanted<'a>>,
    /// Each with the time of its call in milliseconds since 1970, whether it is a request, and whether it has failed.
    writes: Vec<(Call<'a>, i64, bool, bool)>,
    shown: Vec<Call<'a>>,
}

pub struct World<'m> {
    seed: u64,
    log: Log<'m>,
    inventor: Inventor<'m>,
    workload: Option<Workload<'m>>,
    streams: Vec<Stream<'m>>,
    horizon: usize,
    /// The number of each row that an expectation has named, by its JSON.
    spelled: HashMap<String, usize>,
}

impl<'m> World<'m> {
    pub fn new(model: &'m Model, hints: &'m Hints, seed: u64, now: i64) -> Self {
        let inventor = Inventor { rng: fastrand::Rng::with_seed(seed), hints };
        let log = Log::new(State::empty(model), now);
        Self { seed, log, inventor, workload: None, streams: Vec::new(), horizon: 0, spelled: HashMap::new() }
    }

    /// Gives JSON. `now` is in microseconds since 2000.
    pub fn answer(&mut self, request: Request, now: i64) -> Result<String, Refusal> {
        let Self { log, inventor, workload, .. } = self;
        let answer = match request {
            Request::Populate => {
                let model = log.state().model;
                let workload = workload.insert(Workload::new(model, self.seed, inventor));
                log.commit(workload.first_rows(model, now, inventor), now);
                Some(json!(inventor.hints.users).to_string())
            }
            Request::ProposeQuery { user } => {
                workload.as_ref().and_then(|each| each.query(log.state(), &user, inventor))
            }
            Request::ProposeWrite { user, queued } => {
                let mut state = log.state().clone();
                for call in queued {
                    state = log::run(&state, call, Json::Quoted, &user, now, inventor).unwrap_or(state);
                }
                workload.as_ref().and_then(|each| each.write(&state, &user, now, inventor))
            }
            Request::Disturb { access } => {
                let change = if access { Workload::access } else { Workload::sql };
                workload.as_ref().and_then(|each| change(each, log.state(), now, inventor)).map(|(state, words)| {
                    log.commit(state, now);
                    json!(words).to_string()
                })
            }
            Request::Sql { verb, table, row } => {
                let change = statement(log.state().model, verb, &table, row, now)?;
                log.commit(transaction::apply(log.state(), None, &[change], inventor)?, now);
                None
            }
            Request::Rows { table, commit, user } => {
                let state = self.state(commit.unwrap_or(self.log.last()))?;
                let (at, relation) = named(state.model, &table)?;
                let is_wanted =
                    |row: &&Rc<Row>| user.as_ref().is_none_or(|user| !state.permits(user, Right::Read, at, row));
                let names = || relation.columns.iter().map(|column| &column.name);
                let mut rows: Vec<_> = state.tables[at].iter().filter(is_wanted).collect();
                rows.sort_by(|a, b| cells(a, &relation.key).cmp(cells(b, &relation.key)));
                Some(format!(
                    "[{}]",
                    Vec::from_iter(rows.iter().map(|row| spelling::object(names().zip(row.iter())))).join(",")
                ))
            }
            Request::Mutate { user, mut body, most } => {
                body.writes.truncate(most.unwrap_or(usize::MAX));
                Some(serde_json::to_string(&log.mutate(&user, &body, now, inventor)).expect("it has only plain data"))
            }
            Request::Subscribe { user, body } => {
                let response = match Stream::open(log, &user, &body, self.horizon, self.streams.len()) {
                    Ok((stream, text)) => {
                        self.streams.push(stream);
                        Response { status: 200, text }
                    }
                    Err(response) => response,
                };
                Some(json!([response, self.streams.len().saturating_sub(1)]).to_string())
            }
            Request::Requery { stream, body } => self.streams.get_mut(stream).map(|stream| {
                json!(stream.change(log, &body).err().unwrap_or(Response { status: 200, text: "{}".to_owned() }))
                    .to_string()
            }),
            Request::Advance { stream, rejoins, is_idle } => {
                self.streams.get_mut(stream).map(|stream| json!(stream.advance(log, rejoins, is_idle)).to_string())
            }
            Request::Restart => {
                log.commit(log.state().clone(), now);
                self.horizon = log.last();
                None
            }
            Request::Expect(frame) => Some(self.expect(&frame)?),
        };
        Ok(answer.unwrap_or_else(|| "null".to_owned()))
    }

    pub fn last_commit(&self) -> usize {
        self.log.last()
    }

    fn state(&self, commit: usize) -> Result<&State<'m>, Refusal> {
        let found = self.log.commits.get(commit).map(|commit| &commit.state);
        found.ok_or_else(|| refusal("22023", format!("there is no commit {commit}")))
    }

    /// The rows that have not been named before, then for each query and each of its scopes what it must show.
    fn expect(&mut self, Frame { user, commit, held, writes, shown }: &Frame) -> Result<String, Refusal> {
        let state = self.state(*commit)?.clone();
        let mut overlays = Vec::new();
        for (call, ms, is_request, has_failed) in writes {
            let write = call.write(&state.model.manifest, Json::Quoted)?;
            let inputs = Inputs { args: &write.args, items: &[], user: Some(user), now: super::micros(*ms) };
            let changes = Change::all(state.model, &write.ops, inputs)?;
            overlays.push(Overlay { is_request: *is_request, has_failed: *has_failed, changes });
        }
        let held: Vec<_> = held.iter().filter_map(|wanted| wanted.scope(&self.log, user).ok()).collect();
        let (mut new, mut queries) = (Vec::new(), Vec::new());
        for call in shown {
            let mut scopes = Vec::new();
            for (_, scope) in Scope::all(state.model, *call, user)? {
                let twins = held.iter().filter(|other| other.relation == scope.relation);
                let elsewhere: Vec<_> = twins.flat_map(|other| other.rows(&state, user)).collect();
                let relation = state.relation(scope.relation);
                let name = |at: usize| &relation.columns[at].name;
                let mut entries = Vec::new();
                for each in expect(state.model, &scope, &scope.rows(&state, user), &elsewhere, &overlays) {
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

fn named<'m>(model: &'m Model, table: &str) -> Result<(usize, &'m Relation), Refusal> {
    let mut found =
        model.relations.iter().enumerate().filter(|(_, it)| it.name.name == table || it.name.to_string() == table);
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => Err(refusal("42P09", format!("table \"{table}\" is in several schemas: name one"))),
        (None, _) => Err(refusal("42P01", format!("table \"{table}\" does not sync, and no shorthand reads it"))),
    }
}

fn statement(model: &Model, verb: Verb, table: &str, row: &RawValue, now: i64) -> Result<Change, Refusal> {
    let (at, relation) = named(model, table)?;
    let mut given = Vec::new();
    for (name, json) in members(row)? {
        let unknown = || refusal("42703", format!("table \"{table}\" has no column \"{name}\""));
        let column = relation.position(&name).ok_or_else(unknown)?;
        given.push((column, read(&name, &relation.columns[column].ty, json, Json::Quoted)?));
    }
    let cell =
        |column: &usize| given.iter().find(|(at, _)| at == column).map_or(Value::Null, |(_, value)| value.clone());
    let key = relation.key.iter().map(cell).collect();
    let action = match verb {
        Verb::Insert => return Change::insert(relation, at, &given, Inputs { now, ..Inputs::default() }),
        Verb::Update => Action::Update(Edit {
            guard: None,
            fields: given.into_iter().map(|(at, value)| (at, Field::Set(value))).collect(),
        }),
        Verb::Delete => Action::Delete(Edit::default()),
    };
    Ok(Change { relation: at, key, action })
}
