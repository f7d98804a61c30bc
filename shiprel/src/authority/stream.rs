//! The events of `POST /v1/stream`, worked out by comparing the states of two commits.

use std::collections::BTreeMap;
use std::io::Write;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Response;
use super::call::Call;
use super::log::Log;
use super::model::{Relation, cells};
use super::scope::Scope;
use crate::Row;
use crate::protocol::digest::{Digest, RowHash};
use crate::value::json;

/// The body of the request.
#[derive(Deserialize)]
pub struct Subscription<'a> {
    client: Option<String>,
    after: Option<String>,
    #[serde(borrow)]
    queries: Vec<Wanted<'a>>,
}

/// The body of `POST /v1/queries`.
#[derive(Deserialize)]
pub struct Change<'a> {
    first: usize,
    #[serde(borrow)]
    add: Vec<Wanted<'a>>,
    drop: Vec<usize>,
}

#[derive(Deserialize)]
pub struct Wanted<'a> {
    #[serde(borrow)]
    name: &'a RawValue,
    args: &'a RawValue,
    include: Option<String>,
    tag: Option<String>,
    hashes: Option<String>,
}

pub struct Stream<'m> {
    user: String,
    client: Option<String>,
    /// By number, each with the rows that the client has of it.
    scopes: BTreeMap<usize, (Rc<Scope<'m>>, Vec<Rc<Row>>)>,
    /// Those that the next frame brings, each with the client's hashes.
    added: BTreeMap<usize, (Rc<Scope<'m>>, Option<Digest>)>,
    next: usize,
    /// The last commit that it has been told of.
    at: usize,
}

enum Since {
    Opening { name: usize },
    Commit(usize),
}

impl Wanted<'_> {
    pub fn scope<'m>(&self, log: &Log<'m>, user: &str) -> Result<Rc<Scope<'m>>, String> {
        let call = Call { name: self.name, args: self.args };
        let all = Scope::all(log.state().model, call, user).map_err(|refusal| refusal.message)?;
        let found = all.into_iter().find(|(path, _)| *path == self.include.as_deref());
        found.map(|(_, scope)| scope).ok_or_else(|| "the query has no such include".to_owned())
    }

    /// Its scope and its hashes, as the query with this number.
    fn checked<'m>(
        &self,
        log: &Log<'m>,
        user: &str,
        query: usize,
    ) -> Result<(Rc<Scope<'m>>, Option<Digest>), Response> {
        let refused =
            |message| Response::error(400, json!({ "code": "query_refused", "message": message, "query": query }));
        let hashes = self.hashes.as_ref().map(|hashes| hashes.parse::<Digest>()).transpose();
        Ok((self.scope(log, user).map_err(refused)?, hashes.map_err(|error| refused(error.to_string()))?))
    }
}

impl<'m> Stream<'m> {
    /// Gives the first frame too. What came before commit `horizon` cannot be replayed.
    pub fn open(
        log: &Log<'m>,
        user: &str,
        request: &Subscription,
        horizon: usize,
        name: usize,
    ) -> Result<(Self, String), Response> {
        let after = request.after.as_ref().and_then(|cursor| usize::from_str_radix(cursor.split_once('-')?.0, 16).ok());
        let kept = after.filter(|commit| *commit >= horizon).and_then(|commit| log.commits.get(commit));
        let (scopes, added, next) = (BTreeMap::new(), BTreeMap::new(), request.queries.len());
        let mut stream =
            Self { user: user.to_owned(), client: request.client.clone(), scopes, added, next, at: log.last() };
        let mut out = Vec::new();
        for (query, wanted) in request.queries.iter().enumerate() {
            let (scope, hashes) = wanted.checked(log, user, query)?;
            let (relation, rows) = (log.state().relation(scope.relation), scope.rows(log.state(), user));
            match (&hashes, &wanted.tag, kept) {
                (Some(_), ..) | (_, None, _) => replace(&mut out, query, relation, &rows, hashes.as_ref()),
                (None, Some(_), Some(commit)) => {
                    delta(&mut out, query, relation, &scope.rows(&commit.state, user), &rows)
                }
                (None, Some(_), None) => {
                    return Err(Response::error(410, json!({ "code": "cursor_expired", "message": "send hashes" })));
                }
            }
            stream.scopes.insert(query, (scope, rows));
        }
        stream.commit(&mut out, log, Since::Opening { name }, true);
        Ok((stream, String::from_utf8(out).expect("JSON is UTF-8")))
    }

    pub fn change(&mut self, log: &Log<'m>, Change { first, add, drop }: &Change) -> Result<(), Response> {
        if *first != self.next {
            return Err(Response::error(409, json!({ "code": "out_of_order", "message": "another number is next" })));
        }
        for (wanted, query) in add.iter().zip(*first..) {
            self.added.insert(query, wanted.checked(log, &self.user, query)?);
        }
        self.next += add.len();
        self.scopes.retain(|query, _| !drop.contains(query));
        self.added.retain(|query, _| !drop.contains(query));
        Ok(())
    }

    /// A frame for each later commit that concerns it. One that `rejoins` gets all its rows again, in one frame.
    pub fn advance(&mut self, log: &Log, rejoins: bool, is_idle: bool) -> String {
        let mut out = Vec::new();
        while self.at < log.last() || !self.added.is_empty() {
            let (from, start) = (self.at, out.len());
            self.at = if rejoins || !self.added.is_empty() { log.last() } else { from + 1 };
            let state = &log.commits[self.at].state;
            for (&query, (scope, held)) in &mut self.scopes {
                let (relation, rows) = (state.relation(scope.relation), scope.rows(state, &self.user));
                match rejoins {
                    true => replace(&mut out, query, relation, &rows, None),
                    false => delta(&mut out, query, relation, held, &rows),
                }
                *held = rows;
            }
            for (query, (scope, hashes)) in std::mem::take(&mut self.added) {
                let rows = scope.rows(state, &self.user);
                replace(&mut out, query, state.relation(scope.relation), &rows, hashes.as_ref());
                self.scopes.insert(query, (scope, rows));
            }
            let has_rows = out.len() > start;
            self.commit(&mut out, log, Since::Commit(from), has_rows);
        }
        if is_idle && out.is_empty() {
            self.commit(&mut out, log, Since::Commit(self.at), true);
        }
        String::from_utf8(out).expect("JSON is UTF-8")
    }

    /// Reports the writes since a commit. The first frame has only what is unacknowledged.
    fn commit(&self, out: &mut Vec<u8>, log: &Log, since: Since, is_owed: bool) {
        let cursor = log.cursor(self.at);
        let (mut data, from) = match since {
            Since::Commit(from) => (json!({ "cursor": cursor }), Some(from)),
            Since::Opening { name } => (json!({ "cursor": cursor, "stream": name.to_string() }), None),
        };
        if let Some(client) = &self.client {
            let (decided, acknowledged) = log.progress(&self.user, client, self.at);
            let known = from.map_or(acknowledged, |from| decided.partition_point(|decision| decision.commit <= from));
            if from.is_none() || known < decided.len() {
                data["settled"] = decided.len().into();
                data["refusals"] = json!(Vec::from_iter(decided[known..].iter().filter(|each| each.refusal.is_some())));
            }
        }
        if is_owed || data.get("settled").is_some() {
            write!(out, "event: commit\ndata: {data}\n\n").expect("a Vec takes any write");
        }
    }
}

/// A `scope` event and its rows: all of them, or those of the buckets that differ from `theirs`.
fn replace(out: &mut Vec<u8>, query: usize, relation: &Relation, rows: &[Rc<Row>], theirs: Option<&Digest>) {
    let text = |row: &Row, columns| json::array_text(cells(row, columns));
    let hash =
        |row: &Rc<Row>| RowHash::new(text(row, &relation.key).as_bytes(), text(row, &relation.synced).as_bytes());
    let differs =
        theirs.map_or(vec![true], |theirs| Digest::of(rows.iter().map(hash), theirs.buckets()).differences(theirs));
    let data = json!({
        "query": query,
        "tag": "sim",
        "columns": Vec::from_iter(relation.synced.iter().map(|at| &relation.columns[*at].name)),
        "key": Vec::from_iter(relation.key.iter().map(|part| relation.synced.iter().position(|at| at == part))),
        "buckets": differs.len(),
        "clear": Vec::from_iter((0..differs.len()).filter(|bucket| differs[*bucket])),
    });
    write!(out, "event: scope\ndata: {data}\n\n").expect("a Vec takes any write");
    let lacking = rows.iter().filter(|row| theirs.is_none() || differs[hash(row).bucket(differs.len())]);
    send(out, query, "put", lacking, &relation.synced);
}

fn delta(out: &mut Vec<u8>, query: usize, relation: &Relation, held: &[Rc<Row>], rows: &[Rc<Row>]) {
    let is_twin = |a: &Rc<Row>, b: &Rc<Row>| Rc::ptr_eq(a, b) || cells(a, &relation.key).eq(cells(b, &relation.key));
    let gone = held.iter().filter(|old| !rows.iter().any(|row| is_twin(row, old)));
    send(out, query, "remove", gone, &relation.key);
    let new = rows.iter().filter(|row| !held.iter().any(|old| Rc::ptr_eq(row, old)));
    send(out, query, "put", new, &relation.synced);
}

fn send<'a>(out: &mut Vec<u8>, query: usize, verb: &str, rows: impl Iterator<Item = &'a Rc<Row>>, columns: &[usize]) {
    let rows: Vec<_> = rows.map(|row| json::array_text(cells(row, columns))).collect();
    if !rows.is_empty() {
        write!(out, "event: rows\ndata: {{\"query\":{query},\"{verb}\":[{}]}}\n\n", rows.join(","))
            .expect("a Vec takes any write");
    }
}
