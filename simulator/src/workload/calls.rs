//! What one seed does: the part of the schema that it is about, its first rows, and what is written to them.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::json;
use shiprel::manifest::{Mutation, Patch, Table, TableName};
use shiprel::model::{Model, Rule, cells};
use shiprel::{Row, Value};

use super::arguments::Caller;
use crate::database::call::Inputs;
use crate::database::change::{Action, Change, Edit, Field};
use crate::database::declared::Declared;
use crate::database::generator::Generator;
use crate::database::state::{Right, State, Topic};
use crate::database::text::Documents;
use crate::database::{mutation, transaction};
use crate::values::{parse, spelling};

/// With few rows, writes meet.
const ROWS: (usize, usize) = (3, 6);
/// In a table that a query limits. That is more than a small window holds with its spare rows.
const LIMITED_ROWS: usize = 18;
const ATTEMPTS: usize = 12;

/// A few tables, and the functions that need no others. So a seed costs the same in a schema of any size.
pub struct Workload<'m> {
    /// Parents come before their children, as far as that can be.
    relations: Vec<usize>,
    queries: Vec<Declared<'m>>,
    writes: Vec<Function<'m>>,
}

#[derive(Clone)]
enum Function<'m> {
    Query(Declared<'m>),
    Mutation(&'m Mutation),
    Patch(&'m Table, &'m Patch),
}

impl<'m> Workload<'m> {
    /// Consecutive seeds take the schema's functions in turn.
    pub fn new(model: &'m Model, seed: u64, generator: &mut Generator) -> Self {
        let manifest = &model.manifest;
        let patches = manifest.tables.iter().filter_map(|table| Some(Function::Patch(table, table.patch.as_ref()?)));
        let mut all: Vec<_> = Declared::all(manifest).map(Function::Query).collect();
        all.extend(manifest.mutations.iter().map(Function::Mutation).chain(patches));
        let first = all.get((seed % all.len().max(1) as u64) as usize);
        let mut chosen: Vec<_> = first.into_iter().chain(generator.pick(&all)).cloned().collect();
        let tables: Vec<_> = chosen.iter().flat_map(|function| function.tables()).collect();
        let reads = |query: &Declared| query.source.as_ref().is_some_and(|source| tables.contains(&source.table));
        chosen.extend(generator.rng.choice(Vec::from_iter(Declared::all(manifest).filter(reads))).map(Function::Query));

        let (mut relations, mut seen) = (Vec::new(), BTreeSet::new());
        for at in chosen.iter().flat_map(|function| function.tables()).filter_map(|table| model.position(table)) {
            reach(model, at, &mut seen, &mut relations);
        }
        all.retain(|function| {
            function.tables().iter().filter_map(|table| model.position(table)).all(|at| seen.contains(&at))
        });
        let is_query = |function: &Function| matches!(function, Function::Query(_));
        // What the seed was chosen for is called as often as a quarter of the rest.
        all.extend(chosen.iter().take(1).cycle().take(all.len() / 4).cloned());
        let queries = all
            .iter()
            .filter_map(|function| if let Function::Query(query) = function { Some(query.clone()) } else { None });
        Self {
            relations,
            queries: queries.collect(),
            writes: all.iter().filter(|each| !is_query(each)).cloned().collect(),
        }
    }

    /// It has only the table with these documents, and what that needs. So each document is empty.
    pub fn of_documents(model: &'m Model, documents: &Documents) -> Self {
        let mut relations = Vec::new();
        reach(model, documents.table, &mut BTreeSet::new(), &mut relations);
        Self { relations, queries: Vec::new(), writes: Vec::new() }
    }

    pub fn first_rows(&self, model: &'m Model, now: i64, generator: &mut Generator) -> State<'m> {
        let mut state = State::empty(model);
        let sources: Vec<_> = self.queries.iter().flat_map(Declared::sources).collect();
        for at in &self.relations {
            let relation = &model.relations[*at];
            let count = match () {
                () if sources.iter().any(|source| source.limit.is_some() && *source.table == relation.name) => {
                    LIMITED_ROWS
                }
                () if relation.foreign_keys.is_empty() => ROWS.0,
                () => ROWS.1,
            };
            for user in generator.hints.users.iter().cycle().take(count) {
                let change = insert(&state, *at, generator.row(&state, *at, user), now);
                state = transaction::apply(&state, None, &Vec::from_iter(change), generator).unwrap_or(state);
            }
        }
        state
    }

    /// The JSON of a call.
    pub fn query(&self, state: &State, user: &str, generator: &mut Generator) -> Option<String> {
        let query = generator.pick(&self.queries)?;
        Some(call(query.name, &Caller { generator, state, user }.query(query)))
    }

    /// The JSON of a call, which most often applies to `state`.
    pub fn write(&self, state: &State, user: &str, now: i64, generator: &mut Generator) -> Option<String> {
        let (function, mut found) = (generator.pick(&self.writes)?, None);
        for _ in 0..ATTEMPTS {
            let mut caller = Caller { generator, state, user };
            let made = match function {
                Function::Mutation(mutation) => caller.mutation(mutation).map(|args| call(&mutation.name, &args)),
                Function::Patch(table, patch) => caller.patch(table, patch).map(|args| call(&patch.name, &args)),
                Function::Query(_) => None,
            };
            let Some(text) = &made else { continue };
            let parsed = serde_json::from_str(text).expect("it was made as a call");
            let applies = mutation::run(state, parsed, parse::Json::Quoted, user, now, generator).is_ok();
            found = made;
            if applies || generator.chance(25) {
                break;
            }
        }
        found
    }

    /// A commit that no client made, as from `psql`, and the words for it.
    pub fn sql(&self, state: &State<'m>, now: i64, generator: &mut Generator) -> Option<(State<'m>, String)> {
        let (at, user) = (*generator.pick(&self.relations)?, *generator.pick(&generator.hints.users)?);
        let (relation, new) = (state.relation(at), generator.row(state, at, user));
        let old = generator.pick(state.tables[at].iter());
        let column = generator.rng.usize(..new.len());
        let change = match (old, generator.rng.u8(..8)) {
            (Some(old), 0) if !relation.foreign_keys.is_empty() || generator.chance(30) => delete(state, at, old),
            (Some(old), 2..) if !relation.key.contains(&column) => update(state, at, old, column, &new),
            _ => insert(state, at, new, now)?,
        };
        commit(state, change, generator)
    }

    /// A grant or a revocation for `user` or else for anyone, in the way that some table's rules allow.
    pub fn access(
        &self,
        state: &State<'m>,
        user: Option<&str>,
        now: i64,
        generator: &mut Generator,
    ) -> Option<(State<'m>, String)> {
        let rules = self.relations.iter().flat_map(|at| state.relation(*at).rules.iter().map(move |rule| (*at, rule)));
        let (at, rule) =
            generator.rng.choice(Vec::from_iter(rules.filter(|(_, rule)| !matches!(rule, Rule::Public))))?;
        let user = user.or_else(|| generator.pick(&generator.hints.users).copied())?;
        let row = generator.pick(state.tables[at].iter())?;
        let change = match rule {
            Rule::Public => return None,
            Rule::Owner { column } | Rule::Via { column, .. } => {
                update(state, at, row, *column, &generator.row(state, at, user))
            }
            Rule::Members { column, list, .. } => {
                let mut listed = generator.row(state, list.relation, user);
                listed[list.columns[0]] = row[*column].clone();
                let found = state.matching(list, cells(&listed, &list.columns)).next().cloned();
                match found {
                    Some(old) => delete(state, list.relation, &old),
                    None => insert(state, list.relation, listed, now)?,
                }
            }
            Rule::Topic { columns } => {
                let topic =
                    Topic { user: user.to_owned(), relation: at, values: cells(row, columns).cloned().collect() };
                let (mut next, revokes) = (state.clone(), state.permits(user, Right::Read, at, row));
                Rc::make_mut(&mut next.revoked).retain(|other| *other != topic);
                Rc::make_mut(&mut next.revoked).extend(revokes.then_some(topic));
                let (verb, table) = (if revokes { "loses" } else { "regains" }, &state.relation(at).name.name);
                return Some((
                    next,
                    format!(
                        "{user} {verb} the rows of {table} with {}",
                        spelling::row(state.relation(at), row, columns)
                    ),
                ));
            }
        };
        commit(state, change, generator)
    }
}

impl<'m> Function<'m> {
    fn tables(&self) -> Vec<&'m TableName> {
        match self {
            Self::Query(query) => query.sources().iter().map(|source| source.table).collect(),
            Self::Mutation(mutation) => mutation.ops.iter().map(|op| op.table()).collect(),
            Self::Patch(table, _) => vec![&table.name],
        }
    }
}

/// Lists `at` after the relations that it needs. A members list needs its table too, and comes right after it.
fn reach(model: &Model, at: usize, seen: &mut BTreeSet<usize>, order: &mut Vec<usize>) {
    if seen.insert(at) {
        let relation = &model.relations[at];
        relation.foreign_keys.iter().for_each(|key| reach(model, key.parent.relation, seen, order));
        order.push(at);
        relation.needs().for_each(|other| reach(model, other, seen, order));
    }
}

fn call(name: &str, args: &str) -> String {
    format!(r#"{{"name":{},"args":{args}}}"#, json!(name))
}

fn insert(state: &State, at: usize, row: Row, now: i64) -> Option<Change> {
    let given: Vec<(usize, Value)> = row.into_iter().enumerate().collect();
    Change::insert(state.relation(at), at, &given, Inputs { now, ..Inputs::default() }).ok()
}

fn update(state: &State, at: usize, old: &[Value], column: usize, new: &[Value]) -> Change {
    let edit = Edit { guard: None, fields: vec![(column, Field::Set(new[column].clone()))] };
    Change { action: Action::Update(edit), ..delete(state, at, old) }
}

fn delete(state: &State, at: usize, old: &[Value]) -> Change {
    Change {
        relation: at,
        key: cells(old, &state.relation(at).key).cloned().collect(),
        action: Action::Delete(Edit::default()),
    }
}

fn commit<'m>(state: &State<'m>, change: Change, generator: &mut Generator) -> Option<(State<'m>, String)> {
    let next = transaction::apply(state, None, std::slice::from_ref(&change), generator).ok()?;
    let (at, relation) = (change.relation, state.relation(change.relation));
    let row = next.find(at, &change.key).or(state.find(at, &change.key))?;
    let (verb, columns) = match &change.action {
        Action::Insert { .. } => ("inserts into", (0..row.len()).collect()),
        Action::Update(edit) => {
            ("updates", relation.key.iter().copied().chain(edit.fields.iter().map(|(at, _)| *at)).collect())
        }
        Action::Delete(_) => ("deletes from", relation.key.clone()),
    };
    let words = format!("SQL {verb} {} {}", relation.name.name, spelling::row(relation, row, &columns));
    Some((next, words))
}
