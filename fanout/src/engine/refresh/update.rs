//! The events that turn the rows which a client holds into a new result.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use shiprel::protocol::digest::{Digest, RowHash};

use super::ranks;
use super::result::Table;
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::events::Chunks;

/// A result with its ranks, which depend on what its clients held before.
pub struct Ranked {
    pub table: Arc<Table>,
    ranks: Vec<u32>,
    _charge: Charge,
}

#[derive(Clone)]
pub struct Update {
    pub rows: Arc<Ranked>,
    /// A count of buckets, and those that the client must clear. Nothing, if the chunks are differences.
    pub clear: Option<(usize, Vec<usize>)>,
    pub chunks: Vec<Bytes>,
}

/// Makes the updates to one table, each once for all the clients that hold the same.
pub struct Updates {
    table: Arc<Table>,
    /// Clients whose ranks come out equal share them from then on.
    ranked: Vec<Arc<Ranked>>,
    /// By the address of the rows that they start from, which the entry keeps.
    differences: FxHashMap<usize, (Arc<Ranked>, Update)>,
    whole: Option<Update>,
}

impl Updates {
    pub fn new(table: Arc<Table>) -> Self {
        Self { table, ranked: Vec::new(), differences: FxHashMap::default(), whole: None }
    }

    /// To a result that some client has already.
    pub fn to(rows: &Arc<Ranked>) -> Self {
        Self { ranked: vec![rows.clone()], ..Self::new(rows.table.clone()) }
    }

    /// For a client that was sent the `held` rows, or else gave this `digest` of its own.
    pub fn after(&mut self, held: Option<&Arc<Ranked>>, digest: Option<&Digest>, account: &Account) -> Update {
        if let Some(held) = held.filter(|held| held.table.scope == self.table.scope) {
            let address = Arc::as_ptr(held).addr();
            if !self.differences.contains_key(&address) {
                let update = self.differences_from(held, account);
                self.differences.insert(address, (held.clone(), update));
            }
            return self.differences[&address].1.clone();
        }
        let rows = self.ranked.first().cloned().unwrap_or_else(|| self.rank(&vec![None; self.table.rows.len()]));
        if let Some(digest) = digest {
            let (mut text, buckets) = (Vec::new(), digest.buckets());
            let hash = |at: usize| RowHash::new(&self.table.rows[at].key, rows.text(at, &mut text));
            let hashes: Vec<_> = (0..self.table.rows.len()).map(hash).collect();
            let differs = digest.differences(&Digest::of(hashes.iter().copied(), buckets));
            let clear: Vec<_> = (0..buckets).filter(|&bucket| differs[bucket]).collect();
            if clear.len() < buckets {
                let chunks = rows.puts(|at| differs[hashes[at].bucket(buckets)], account);
                return Update { rows, clear: Some((buckets, clear)), chunks };
            }
        }
        let whole = || Update { chunks: rows.puts(|_| true, account), clear: Some((1, vec![0])), rows };
        self.whole.get_or_insert_with(whole).clone()
    }

    fn differences_from(&mut self, held: &Ranked, account: &Account) -> Update {
        let places = self.table.places_in(&held.table);
        let rows = self.rank(&Vec::from_iter(places.iter().map(|place| held.ranks.get((*place)?).copied())));
        let (mut stays, mut removals) = (vec![false; held.table.rows.len()], Chunks::of_removals());
        places.iter().flatten().for_each(|&old| stays[old] = true);
        for (text, _) in held.table.rows.iter().zip(stays).filter(|(_, stays)| !stays) {
            removals.push(&text.key);
        }
        let is_held = |at: usize, old: usize| {
            held.table.rows[old].row == self.table.rows[at].row && held.ranks.get(old) == rows.ranks.get(at)
        };
        let mut chunks = removals.finish(account);
        chunks.extend(rows.puts(|at| !places[at].is_some_and(|old| is_held(at, old)), account));
        Update { rows, clear: None, chunks }
    }

    fn rank(&mut self, old: &[Option<u32>]) -> Arc<Ranked> {
        let ranks = if self.table.is_ranked { ranks::assign(old) } else { Vec::new() };
        self.ranked.iter().find(|known| known.ranks == ranks).cloned().unwrap_or_else(|| {
            let _charge = self.table.charge.account().overdraw(size_of_val(&ranks[..]));
            let rows = Arc::new(Ranked { table: self.table.clone(), ranks, _charge });
            self.ranked.push(rows.clone());
            rows
        })
    }
}

impl Ranked {
    fn puts(&self, is_wanted: impl Fn(usize) -> bool, account: &Account) -> Vec<Bytes> {
        let (mut chunks, mut text) = (Chunks::of_puts(), Vec::new());
        for at in (0..self.table.rows.len()).filter(|&at| is_wanted(at)) {
            chunks.push(self.text(at, &mut text));
        }
        chunks.finish(account)
    }

    fn text<'a>(&'a self, at: usize, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let row = &self.table.rows[at].row;
        let Some(rank) = self.ranks.get(at) else { return row };
        buffer.clear();
        buffer.extend_from_slice(&row[..row.len() - 1]);
        write!(buffer, ",{rank}]").expect("a Vec takes any write");
        buffer
    }
}
