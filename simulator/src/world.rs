//! One simulated database with its fanout, and what a simulator may ask of it.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use shiprel::Row;
use shiprel::kinds::invariant::Verb;
use shiprel::log::fact::Refusal;
use shiprel::manifest::Collab;
use shiprel::model::{Model, cells};
use shiprel::protocol::messages::{ApiError, Settlement};

use crate::database::call::Call;
use crate::database::generator::Generator;
use crate::database::hints::Hints;
use crate::database::log::{Batch, Log};
use crate::database::sql::{named, statement};
use crate::database::state::{Right, State};
use crate::database::text::Documents;
use crate::database::{mutation, transaction};
use crate::expectation::frame::{Expectations, Frame};
use crate::node::Node;
use crate::values::parse::Json;
use crate::values::{clock, spelling};
use crate::workload::calls::Workload;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request<'a> {
    /// Makes up the first rows.
    Populate,
    /// The same, for typing. Gives a collaborative column, the key of a row, and the users who may type there.
    PopulateDocument,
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
    OutsideCommit {
        access: bool,
        user: Option<String>,
    },
    /// The row has the key, and for an update the new values.
    Sql {
        verb: Verb,
        table: String,
        row: &'a RawValue,
    },
    /// With a `user`, only those that are hidden from them.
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
    /// Gives a response only if it is refused at once. `expires` is its token's, in milliseconds since 1970.
    OpenStream {
        stream: u64,
        user: String,
        expires: i64,
        body: &'a RawValue,
    },
    ChangeQueries {
        user: String,
        body: &'a RawValue,
    },
    /// Lets the fanout do all that is due, once these streams' clients have gone. Gives what each stream is sent.
    RunFanout {
        closed: Vec<u64>,
    },
    /// The fanout ends its streams, and forgets what it could replay.
    Restart,
    Expect(Frame<'a>),
}

pub struct World<'m> {
    seed: u64,
    log: Log<'m>,
    generator: Generator<'m>,
    workload: Option<Workload<'m>>,
    node: Node<'m>,
    expectations: Expectations,
}

/// An HTTP response that comes whole.
#[derive(Serialize)]
struct Response {
    status: u16,
    text: String,
}

impl From<Result<String, ApiError>> for Response {
    fn from(outcome: Result<String, ApiError>) -> Self {
        match outcome {
            Ok(text) => Self { status: 200, text },
            Err(error) => Self { status: error.code.status(), text: error.to_json() },
        }
    }
}

impl<'m> World<'m> {
    pub fn new(model: &'m Model, hints: &'m Hints, seed: u64, now: i64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let log = Log::new(State::empty(model), now, rng.fork());
        let node = Node::new(&log, now, rng.fork());
        Self {
            seed,
            log,
            generator: Generator { rng, hints },
            workload: None,
            node,
            expectations: Expectations::default(),
        }
    }

    /// Gives JSON. `now` is in microseconds since 2000.
    pub fn answer(&mut self, request: Request, now: i64) -> Result<String, Refusal> {
        let Self { log, generator, workload, node, .. } = self;
        let answer = match request {
            Request::Populate => {
                let model = log.state().model;
                let workload = workload.insert(Workload::new(model, self.seed, generator));
                log.commit(workload.first_rows(model, now, generator), now);
                Some(json!(generator.hints.users).to_string())
            }
            Request::PopulateDocument => populate_document(log, now, generator),
            Request::ProposeQuery { user } => {
                workload.as_ref().and_then(|each| each.query(log.state(), &user, generator))
            }
            Request::ProposeWrite { user, queued } => {
                let mut state = log.state().clone();
                for call in queued {
                    state = mutation::run(&state, call, Json::Quoted, &user, now, generator).unwrap_or(state);
                }
                workload.as_ref().and_then(|each| each.write(&state, &user, now, generator))
            }
            Request::OutsideCommit { access, user } => {
                let change = |each: &Workload<'m>| match access {
                    true => each.access(log.state(), user.as_deref(), now, generator),
                    false => each.sql(log.state(), now, generator),
                };
                workload.as_ref().and_then(change).map(|(state, words)| {
                    log.commit(state, now);
                    json!(words).to_string()
                })
            }
            Request::Sql { verb, table, row } => {
                let change = statement(log.state().model, verb, &table, row, now)?;
                log.commit(transaction::apply(log.state(), None, &[change], generator)?, now);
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
                let (settled, decisions) = log.mutate(&user, &body, now, generator);
                let text =
                    |settled| json!(Settlement { settled, refusals: Vec::new(), results: Vec::new() }).to_string();
                Some(json!([Response::from(settled.map(text)), decisions]).to_string())
            }
            Request::OpenStream { stream, user, expires, body } => {
                let refusal = node.open(stream, &user, clock::micros(expires), body.get()).err();
                refusal.map(|error| json!(Response::from(Err(error))).to_string())
            }
            Request::ChangeQueries { user, body } => Some(
                json!(Response::from(node.change_queries(&user, body.get()).map(|()| "{}".to_owned()))).to_string(),
            ),
            Request::RunFanout { closed } => {
                closed.into_iter().for_each(|stream| node.close(stream));
                Some(serde_json::to_string(&node.run(log, now)).expect("it has only plain data"))
            }
            Request::Restart => {
                node.restart(log, now);
                None
            }
            Request::Expect(frame) => {
                let state = self.state(frame.commit)?.clone();
                Some(self.expectations.of(&state, &frame)?)
            }
        };
        Ok(answer.unwrap_or_else(|| "null".to_owned()))
    }

    /// When the fanout next has something to do.
    pub fn next_due(&mut self, now: i64) -> Option<i64> {
        self.node.plan(&self.log, now)
    }

    pub fn last_commit(&self) -> usize {
        self.log.last()
    }

    fn state(&self, commit: usize) -> Result<&State<'m>, Refusal> {
        let found = self.log.commits.get(commit).map(|commit| &commit.state);
        found.ok_or_else(|| Refusal::new("22023", format!("there is no commit {commit}")))
    }
}

fn populate_document<'m>(log: &mut Log<'m>, now: i64, generator: &mut Generator) -> Option<String> {
    let model = log.state().model;
    let documents = generator.rng.choice(Vec::from_iter(Documents::all(model)))?;
    log.commit(Workload::of_documents(model, &documents).first_rows(model, now, generator), now);
    let (state, at) = (log.state(), documents.table);
    let users_of = |row: &Row| {
        Vec::from_iter(generator.hints.users.iter().filter(|user| state.permits(user, Right::Write, at, row)))
    };
    let row = state.tables[at].iter().max_by_key(|row| users_of(row).len()).filter(|row| !users_of(row).is_empty())?;
    let (relation, Collab { name, column, .. }) = (state.relation(at), documents.collab);
    let key = spelling::object(relation.key.iter().map(|at| (&relation.columns[*at].name, &row[*at])));
    let key = RawValue::from_string(key).expect("it was spelled as JSON");
    Some(json!({ "name": name, "column": column, "key": key, "users": users_of(row) }).to_string())
}
