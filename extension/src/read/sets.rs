//! Lists the sets of an access rule, as the caller.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use pgrx::pg_sys::Oid;
use shiprel::access::{self, Lookup, Set, SetId};
use shiprel::{Row, Value, wire};

use super::prepared::Test;
use crate::args::{Input, Signature};
use crate::c_text;
use crate::pg::session::{as_role, with_search_path, with_settings};
use crate::pg::statement::{Argument, Cursor, Statement};

pub type Values = BTreeSet<Value>;

/// The statements of each set of one rule.
pub struct Sets(Vec<Members>);

struct Members {
    set: Set,
    list: Statement,
    sieve: Option<Test>,
    by_member: Option<Search>,
    by_topic: Option<(Search, Vec<SetId>)>,
    sift: Option<Search>,
    among: Option<Search>,
}

impl Sets {
    pub fn new(sets: &[Set], signature: &Signature) -> Self {
        let prepare = |set: &Set| {
            let lookup = set.lookup.as_ref();
            Members {
                set: set.clone(),
                list: Statement::new(&set.sql, if set.reads_arguments { signature.types() } else { Vec::new() }),
                sieve: set.sieve.as_ref().map(|sieve| Test::new(&sieve.test)),
                by_member: lookup.map(|lookup| Search::new(&lookup.by_member)),
                by_topic: lookup
                    .and_then(|Lookup { by_topic, .. }| by_topic.as_ref())
                    .map(|(search, sets)| (Search::new(search), sets.clone())),
                sift: lookup.and_then(|lookup| lookup.sift.as_ref()).map(Search::new),
                among: set.among.as_ref().map(|search| Search::after(signature.types(), search)),
            }
        };
        Self(sets.iter().map(prepare).collect())
    }

    /// The keys of an include that are among `values`.
    pub fn keys_among(&self, id: SetId, arguments: &[Argument], values: &Values) -> Values {
        let search = self.0[id].among.as_ref().expect("a query with a lineage has this for each include");
        // For a value that many rows have, Postgres would scan the table and hope to meet one soon.
        let read = || {
            with_settings(&[(c"enable_seqscan", c"off")], || search.statement.read(&search.with(arguments, [values])))
        };
        if values.is_empty() { Values::new() } else { firsts(&read()) }
    }
}

/// The members of a set among some values.
#[derive(Default)]
pub struct Found {
    pub members: Values,
    /// The rows that the caller may read and that have one of the values: each has that, then the lookup's topics.
    pub rows: Vec<Row>,
}

/// Serves one identity in one snapshot, and reads once what several queries have in common.
#[derive(Default)]
pub struct Lister {
    wholes: Vec<(Set, Rc<Values>)>,
    found: HashMap<(String, String, Values), Rc<Found>>,
}

impl Lister {
    pub fn whole(&mut self, sets: &Sets, id: SetId, arguments: &[Argument]) -> Rc<Values> {
        let members = &sets.0[id];
        if members.set.reads_arguments {
            return Rc::new(firsts(&members.list.read(arguments)));
        }
        if let Some((_, known)) = self.wholes.iter().find(|(known, _)| *known == members.set) {
            return known.clone();
        }
        let all = Rc::new(match &members.by_topic {
            Some((search, inner)) => {
                let topics: Vec<_> = inner.iter().map(|&inner| self.whole(sets, inner, &[])).collect();
                members.sifted(search.read(topics.iter().map(Rc::as_ref))).members
            }
            None => members.listed(),
        });
        self.wholes.push((members.set.clone(), all.clone()));
        all
    }

    /// Nothing, if no index serves that.
    pub fn among(&mut self, sets: &Sets, id: SetId, values: &Values) -> Option<Rc<Found>> {
        let members = &sets.0[id];
        let (lookup, search) = members.set.lookup.as_ref().zip(members.by_member.as_ref())?;
        if values.is_empty() {
            return Some(Rc::default());
        }
        let known = self.found.entry((members.set.sql.clone(), lookup.by_member.sql.clone(), values.clone()));
        Some(known.or_insert_with(|| Rc::new(members.sifted(search.read([values])))).clone())
    }
}

impl Members {
    fn listed(&self) -> Values {
        let list = || firsts(&self.list.read(&[]));
        let (Some(sieve), Some(test)) = (&self.set.sieve, &self.sieve) else { return list() };
        let path = c_text(&sieve.search_path);
        let mut candidates = as_role(sieve.role.into(), || with_search_path(&path, list));
        candidates.retain(|value| !value.is_null() && test.holds(&wire::array_text([value])));
        candidates
    }

    fn sifted(&self, rows: Vec<Row>) -> Found {
        let candidates = firsts(&rows);
        let members = if let Some(sift) = &self.sift { firsts(&sift.read([&candidates])) } else { candidates };
        Found { members, rows }
    }
}

fn firsts(rows: &[Row]) -> Values {
    rows.iter().map(|row| row[0].clone()).collect()
}

pub struct Search {
    statement: Statement,
    inputs: Vec<Input>,
}

impl Search {
    pub fn new(search: &access::Search) -> Self {
        Self::after(Vec::new(), search)
    }

    /// One that takes a query's arguments, of these types, before its arrays.
    pub fn after(mut types: Vec<Oid>, search: &access::Search) -> Self {
        let arrays = search.arrays.iter().copied().map(Oid::from);
        types.extend(arrays.clone());
        Self {
            inputs: arrays.map(Input::of_cell).collect(),
            statement: Statement::new(&search.sql, types).planned_once(),
        }
    }

    pub fn read<'a>(&self, arrays: impl IntoIterator<Item = &'a Values>) -> Vec<Row> {
        self.statement.read(&self.with(&[], arrays))
    }

    pub fn open(&self, arguments: &[Argument], values: &Values) -> Cursor {
        self.statement.open(&self.with(arguments, [values]), true)
    }

    fn with<'a>(&self, arguments: &[Argument], arrays: impl IntoIterator<Item = &'a Values>) -> Vec<Argument> {
        let arrays = self.inputs.iter().zip(arrays).map(|(input, values)| as_array(input, values));
        arguments.iter().copied().chain(arrays).collect()
    }
}

/// Values to look for in a column. A `numeric` can equal an integer only if it is one.
pub fn as_array<'a>(input: &Input, values: impl IntoIterator<Item = &'a Value>) -> Argument {
    let fitted = values.into_iter().filter_map(|value| match value {
        Value::Numeric(text) => {
            Some(Value::BigInt(text.split('.').next()?.parse().ok()?)).filter(|whole| whole == value)
        }
        _ => Some(value.clone()),
    });
    input.cell(&wire::array_text(&fitted.collect::<Vec<_>>()))
}
