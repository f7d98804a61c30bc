//! What the views of one batch of resyncs read from its snapshot. What several of them need is read once.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use indexmap::IndexMap;
use shiprel::Value;
use shiprel::access::Delivery;
use shiprel::log::fact::{Refusal, ShapeId};
use shiprel::protocol::messages::ApiError;
use shiprel::protocol::rpc::{self, Read, Reading, TOO_LARGE};
use shiprel::view::totals::TotalsPlan;
use shiprel::view::{Level, Lookups, Plan, Select, SharedRow, SharedRows, Source, Undecided};

use super::answer::{Found, Granted, Unanswered, refusal_of};
use super::task::ResyncTask;
use super::view_update::ViewUpdate;
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::subscriber::Query;
use crate::engine::output::view_updates::ViewUpdates;
use crate::engine::position::Visibility;
use crate::engine::stream_id::StreamId;

/// A lookup may find the first number of rows, and the second more for each of its values.
const LOOKUP_ROWS: (usize, usize) = (1024, 32);
/// A row is held as it came, decoded and rendered.
const COPIES: usize = 3;

/// Call `advance` for each task, have Postgres answer what is `wanted`, `supply` that, and repeat.
pub struct ViewReads {
    visibility: Visibility,
    /// The most for the views of one stream.
    limit_bytes: usize,
    updates: ViewUpdates,
    reads: Reads,
}

#[derive(Default)]
struct Reads {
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
enum Failure {
    /// With the hash of the select.
    Late(u64),
    Refused(Refusal),
    NoRoom(ApiError),
}

impl ViewReads {
    pub fn new(visibility: Visibility, limit_bytes: usize) -> Self {
        Self { visibility, limit_bytes, updates: ViewUpdates::default(), reads: Reads::default() }
    }

    /// Whether all the task's views have settled. `late` is as for [`Granted::new`].
    pub fn advance(
        &mut self,
        task: &ResyncTask,
        granted: &mut Granted,
        late: impl Fn(&str) -> Option<Refusal>,
    ) -> Result<bool, Unanswered> {
        let mut size_bytes = 0;
        for (at, (held, (grant, found))) in task.held.iter().zip(&mut granted.grants).enumerate() {
            let Delivery::View(plan) = &grant.delivery else { continue };
            if let Some(Found::View(found)) = found {
                size_bytes += found.sent.view.size_bytes();
                continue;
            }
            let Self { visibility, updates, reads, .. } = self;
            let begin = || ViewUpdate::begin((task, held), plan, visibility, Some(updates));
            let mut update = granted.updates.remove(&at).unwrap_or_else(begin);
            let mut source = Reader { reads, task, query: &held.query, plan, has_read: false, failure: None };
            let is_settled = loop {
                match update.settle(held, updates, &mut source) {
                    Some(is_settled) => break is_settled,
                    None => update = ViewUpdate::begin((task, held), plan, visibility, None),
                }
            };
            update.has_read |= source.has_read;
            size_bytes += update.size_bytes();

            let number = Some(held.query.number);
            let too_large = |limit_bytes| Failure::Refused(Refusal::new(TOO_LARGE, Read::too_large(limit_bytes)));
            match source.failure.or_else(|| (size_bytes > self.limit_bytes).then(|| too_large(self.limit_bytes))) {
                Some(Failure::Refused(refusal)) => return Err(Unanswered::Refused(number, refusal)),
                Some(Failure::NoRoom(error)) => return Err(Unanswered::Failed(error)),
                Some(Failure::Late(select)) => {
                    let refusal = late(&held.query.subscription.call.name);
                    return Err(
                        refusal.map_or(Unanswered::SlowSelect(select), |it| Unanswered::Failed(refusal_of(number, it)))
                    );
                }
                None if is_settled => {
                    let view = update.finish(held, grant, &mut self.updates.renderer, task.subscriber.account());
                    *found = Some(Found::View(Box::new(view.map_err(Unanswered::Failed)?)));
                }
                None => drop(granted.updates.insert(at, update)),
            }
        }
        Ok(granted.updates.is_empty())
    }

    /// If any of these selects is wanted, it puts all else off to a later round, and is true.
    pub fn prefer(&mut self, selects: &BTreeSet<u64>) -> bool {
        let is_wanted =
            !selects.is_empty() && self.reads.wanted_selects.keys().any(|key| selects.contains(&key.digest()));
        if is_wanted {
            self.reads.wanted_lookups.clear();
            self.reads.wanted_selects.retain(|key, _| selects.contains(&key.digest()));
        }
        is_wanted
    }

    /// The lookups come first, since they are quick and many share them.
    pub fn wanted(&self) -> Vec<Reading> {
        let lookups = self.reads.wanted_lookups.iter().map(|(&(shape, cell), (values, _))| Reading::Lookup {
            shape,
            cell,
            values: values.iter().cloned().collect(),
            most_rows: LOOKUP_ROWS.0 + LOOKUP_ROWS.1 * values.len(),
        });
        lookups.chain(self.reads.wanted_selects.values().map(|(reading, _)| reading.clone())).collect()
    }

    /// Takes the answers to the first of what was `wanted`. The rest is wanted again if a view still needs it.
    pub fn supply(&mut self, answers: Vec<rpc::Found>) {
        self.updates.wake();
        self.reads.supply(answers);
    }
}

impl Reads {
    fn supply(&mut self, answers: Vec<rpc::Found>) {
        let mut answers = answers.into_iter();
        for ((column, (values, account)), answer) in
            std::mem::take(&mut self.wanted_lookups).into_iter().zip(&mut answers)
        {
            let mut by_value = self.hold(answer, &account, 0).ok().map(|rows| {
                let mut by_value = HashMap::<Value, Vec<SharedRow>>::new();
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
struct Reader<'a> {
    reads: &'a mut Reads,
    task: &'a ResyncTask,
    query: &'a Query,
    plan: &'a Plan,
    has_read: bool,
    failure: Option<Failure>,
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
