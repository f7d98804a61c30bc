//! What the views of one batch of resyncs read from its snapshot. What several of them need is read once.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use indexmap::IndexMap;
use shiprel::Value;
use shiprel::log::fact::{Refusal, ShapeId};
use shiprel::protocol::messages::ApiError;
use shiprel::protocol::rpc::{self, Reading};
use shiprel::view::totals::TotalsPlan;
use shiprel::view::{Level, Lookups, Plan, Select, SharedRow, SharedRows, Source, Undecided};

use super::task::ResyncTask;
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::subscriber::Query;
use crate::engine::stream_id::StreamId;

/// A lookup may find the first number of rows, and the second more for each of its values.
const LOOKUP_ROWS: (usize, usize) = (1024, 32);
/// A row is held as it came, decoded and rendered.
const COPIES: usize = 3;

#[derive(Default)]
pub struct Reads {
    lookups: HashMap<Column, HashMap<Value, Result<SharedRows, Undecided>>>,
    selects: HashMap<SelectKey, Result<SharedRows, Failure>>,
    /// Each with the account of whoever wanted it first.
    wanted_lookups: IndexMap<Column, (BTreeSet<Value>, Account)>,
    wanted_selects: IndexMap<SelectKey, (Reading, Account)>,
    charges: Vec<Charge>,
}

type Column = (ShapeId, usize);

/// Two selects with the same one find the same rows.
#[derive(PartialEq, Eq, Hash)]
struct SelectKey {
    name: String,
    rows: Selected,
    /// Present if Postgres checks make the rows depend on who asks.
    stream: Option<StreamId>,
    select: Select,
}

impl SelectKey {
    /// It only decides which streams wait together.
    fn digest(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Selected {
    /// A level's access can rest on that of the levels before it.
    Levels(Vec<Level>),
    Totals(TotalsPlan),
}

#[derive(Clone)]
pub enum Failure {
    /// With the hash of the select.
    Late(u64),
    Refused(Refusal),
    NoRoom(ApiError),
}

impl Reads {
    pub fn prefer(&mut self, selects: &BTreeSet<u64>) -> bool {
        let is_wanted = !selects.is_empty() && self.wanted_selects.keys().any(|key| selects.contains(&key.digest()));
        if is_wanted {
            self.wanted_lookups.clear();
            self.wanted_selects.retain(|key, _| selects.contains(&key.digest()));
        }
        is_wanted
    }

    /// The lookups come first, since they are quick and many share them.
    pub fn wanted(&self) -> Vec<Reading> {
        let lookups = self.wanted_lookups.iter().map(|(&(shape, cell), (values, _))| Reading::Lookup {
            shape,
            cell,
            values: values.iter().cloned().collect(),
            most_rows: LOOKUP_ROWS.0 + LOOKUP_ROWS.1 * values.len(),
        });
        lookups.chain(self.wanted_selects.values().map(|(reading, _)| reading.clone())).collect()
    }

    pub fn supply(&mut self, answers: Vec<rpc::Found>) {
        let mut answers = answers.into_iter();
        for ((column, (values, account)), answer) in
            std::mem::take(&mut self.wanted_lookups).into_iter().zip(&mut answers)
        {
            let mut by_value = self.hold(answer, &account, 0).ok().map(|rows| {
                let mut by_value = HashMap::<Value, Vec<SharedRow>>::with_capacity(values.len());
                rows.into_iter().for_each(|row| by_value.entry(row[column.1].clone()).or_default().push(row));
                by_value
            });
            self.lookups.entry(column).or_default().extend(values.into_iter().map(|value| {
                let rows = by_value.as_mut().map(|by_value| by_value.remove(&value).unwrap_or_default().into());
                (value, rows.ok_or(Undecided::Unknown))
            }));
        }
        for ((key, (_, account)), answer) in std::mem::take(&mut self.wanted_selects).into_iter().zip(answers) {
            let rows = self.hold(answer, &account, key.digest()).map(SharedRows::from);
            self.selects.insert(key, rows);
        }
    }

    fn hold(&mut self, answer: rpc::Found, account: &Account, select: u64) -> Result<Vec<SharedRow>, Failure> {
        let rows = match answer {
            rpc::Found::Rows(rows) => rows,
            rpc::Found::Refused(Some(refusal)) => return Err(Failure::Refused(refusal)),
            rpc::Found::Refused(None) | rpc::Found::Unknown => return Err(Failure::Late(select)),
        };
        let size_bytes: usize = rows.iter().flatten().map(Value::size_bytes).sum();
        self.charges.push(account.charge(COPIES * size_bytes).map_err(Failure::NoRoom)?);
        Ok(rows.into_iter().map(Arc::new).collect())
    }
}

/// The source of one view.
pub struct Reader<'a> {
    pub reads: &'a mut Reads,
    pub task: &'a ResyncTask,
    pub query: &'a Query,
    pub plan: &'a Plan,
    pub has_read: bool,
    pub failure: Option<Failure>,
}

impl Lookups for Reader<'_> {
    fn rows(&mut self, shape: ShapeId, cell: usize, value: &Value) -> Result<SharedRows, Undecided> {
        self.has_read = true;
        if let Some(known) = self.reads.lookups.get(&(shape, cell)).and_then(|known| known.get(value)) {
            return known.clone();
        }
        let first = || (BTreeSet::new(), self.task.subscriber.account().clone());
        self.reads.wanted_lookups.entry((shape, cell)).or_insert_with(first).0.insert(value.clone());
        Err(Undecided::Waiting)
    }
}

impl Source for Reader<'_> {
    fn select(&mut self, select: Select) -> Option<SharedRows> {
        self.has_read = true;
        let levels = self.plan.levels();
        let at = levels.iter().position(|level| level.include == select.include);
        let rows = match self.plan {
            Plan::Rows(levels) => Selected::Levels(levels[..=at.expect("a select is of a level")].to_vec()),
            Plan::Totals(totals) => Selected::Totals(totals.for_part(select.part.as_ref())),
        };
        let has_checks = self.plan.selections()[..=at.unwrap_or_default()].iter().any(|rows| rows.has_checks());
        let (call, subscriber) = (&self.query.subscription.call, &self.task.subscriber);
        let key = SelectKey { name: call.name.clone(), rows, stream: has_checks.then_some(self.task.id), select };
        if let Some(known) = self.reads.selects.get(&key) {
            return known.clone().map_err(|failure| self.failure = Some(failure)).ok();
        }
        if !self.reads.wanted_selects.contains_key(&key) {
            let (identity, select) = (subscriber.request.caller.identity.clone(), key.select.clone());
            let reading = Reading::Select { identity, call: call.clone(), select: Box::new(select) };
            self.reads.wanted_selects.insert(key, (reading, subscriber.account().clone()));
        }
        None
    }
}
