//! Lists the sets of an access rule, as the caller.

use std::collections::HashMap;
use std::rc::Rc;

use pgrx::pg_sys;
use shiprel::Row;
use shiprel::access::{Lookup, Set};
use shiprel::expr::SetId;

use super::candidates::Candidates;
use super::search::{Search, Values};
use crate::pg::session::with_settings;
use crate::pg::statement::{Argument, Statement, arguments};
use crate::request::arguments::Signature;

/// A view looks up the values of a larger set one by one, if it can.
pub const MAX_LISTED: usize = 256;

/// The statements of each set of one rule.
pub struct Sets(Vec<Members>);

struct Members {
    set: Set,
    list: Statement,
    candidates: Option<Candidates>,
    by_member: Option<Search>,
    by_key: Option<Search>,
    by_topic: Option<(Search, Vec<SetId>)>,
    /// The same as `list` and `by_topic`, on plans that stop early.
    first: (Statement, Option<Search>),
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
                candidates: set.candidate_test.as_ref().map(|test| Candidates::new(&set.sql, test)),
                by_member: lookup.map(|lookup| Search::new(&lookup.by_member)),
                by_key: lookup.and_then(Search::by_key),
                by_topic: lookup
                    .and_then(|Lookup { by_topic, .. }| by_topic.as_ref())
                    .map(|(search, sets)| (Search::new(search), sets.clone())),
                first: (
                    Statement::new(&format!("SELECT * FROM ({}) members LIMIT $1", set.sql), vec![pg_sys::INT8OID]),
                    lookup.and_then(|lookup| lookup.by_topic.as_ref()).map(|(search, _)| Search::new(search)),
                ),
                sift: lookup.and_then(|lookup| lookup.sift.as_ref()).map(Search::new),
                among: set.among.as_ref().map(|search| Search::after(signature.types(), search)),
            }
        };
        Self(sets.iter().map(prepare).collect())
    }

    /// The rows of a set's lookup that have these values, whoever may read them. Nothing, unless they are keys.
    pub fn rows_by_key(&self, id: SetId, values: &Values) -> Option<Vec<Row>> {
        Some(self.0[id].by_key.as_ref()?.read([values]))
    }

    /// The keys of an include that are among `values`.
    pub fn keys_among(&self, id: SetId, arguments: &[Argument], values: &Values) -> Values {
        let search = self.0[id].among.as_ref().expect("a query with a lineage has this for each include");
        // For a value that many rows have, Postgres would scan the table and hope to meet one soon.
        let read = || with_settings(&[(c"enable_seqscan", c"off")], || search.read_with(arguments, [values]));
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
    /// Whether a set fits in so many rows.
    sizes: Vec<(Set, usize, bool)>,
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

    /// Whether listing the set takes at most `most` rows, of its own table and of each above it. One that has no
    /// definition must be listed whatever its size, and so fits. Only rows that the caller may read count.
    pub fn fits(&mut self, sets: &Sets, id: SetId, most: usize) -> bool {
        let members = &sets.0[id];
        if members.set.definition.is_none() || most == usize::MAX {
            return true;
        }
        if let Some((.., fits)) = self.sizes.iter().find(|(set, rows, _)| *rows == most && *set == members.set) {
            return *fits;
        }
        let all = match (&members.by_topic, &members.first) {
            _ if let Some(candidates) = &members.candidates => candidates.members(most),
            (Some((_, inner)), _) if !inner.iter().all(|&inner| self.fits(sets, inner, most)) => None,
            (Some((_, inner)), (_, Some(search))) => {
                let topics: Vec<_> = inner.iter().map(|&inner| self.whole(sets, inner, &[])).collect();
                let by_index = [(c"enable_seqscan", c"off"), (c"enable_bitmapscan", c"off"), (c"jit", c"off")];
                let rows = with_settings(&by_index, || search.read_up_to(topics.iter().map(Rc::as_ref), most));
                rows.map(|rows| members.sifted(rows).members)
            }
            (_, (list, _)) => {
                let rows = list.read(arguments![most as i64 + 1]);
                (rows.len() <= most).then(|| firsts(&rows))
            }
        };
        let fits = all.is_some();
        self.wholes.extend(all.map(|all| (members.set.clone(), Rc::new(all))));
        self.sizes.push((members.set.clone(), most, fits));
        fits
    }

    /// Nothing, if no index serves that.
    pub fn among(&mut self, sets: &Sets, id: SetId, values: &Values) -> Option<Rc<Found>> {
        let members = &sets.0[id];
        if let Some(candidates) = &members.candidates {
            return Some(Rc::new(Found { members: candidates.members_among(values)?, rows: Vec::new() }));
        }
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
        self.candidates.as_ref().and_then(|it| it.members(usize::MAX)).unwrap_or_else(|| firsts(&self.list.read(&[])))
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
