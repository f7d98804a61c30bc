//! The rows that a view holds of one level, grouped by their parent.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};

use super::place::Place;
use super::{ContentHash, Key, Level};
use crate::Value;

/// What a row or a group takes in the maps, here and in the fanout, beside its values.
const ENTRY_BYTES: usize = 384;

/// A level with no link has one group, under null.
#[derive(Clone, Default)]
pub struct Groups {
    groups: OrdMap<Value, Group>,
    by_key: OrdMap<Key, Arc<Entry>>,
    sorted: OrdSet<Arc<Entry>>,
    /// Those that may be too short or too long.
    pub touched: BTreeSet<Value>,
    /// Those that have been without a parent.
    orphans: BTreeSet<Value>,
    pub size_bytes: usize,
    /// Of its entries and its edges.
    pub content: ContentHash,
}

#[derive(Clone, Default, PartialEq)]
pub struct Group {
    /// How many rows of the level before have its value.
    pub parents: usize,
    pub count: usize,
    pub edge: Edge,
}

/// How far a group's rows are known. It holds every row up to there, and no other.
#[derive(Clone, Default, PartialEq)]
pub enum Edge {
    #[default]
    Unread,
    Through(Arc<Entry>),
    End,
}

/// Entries sort by their link and then in the level's order.
#[derive(Debug)]
pub struct Entry {
    pub link: Value,
    pub place: Place,
    pub key: Key,
    /// What it has in its level's `outgoing` cells.
    pub outgoing: Box<[Value]>,
    content: ContentHash,
}

impl Groups {
    pub fn get(&self, link: &Value) -> Option<&Group> {
        self.groups.get(link)
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn has(&self, key: &[Value]) -> bool {
        self.by_key.contains_key(key)
    }

    /// Whether the row would be held, if it were in the level's selection.
    pub fn covers(&self, level: &Level, row: &[Value]) -> bool {
        self.groups.get(level.link_of(row)).is_some_and(|group| match &group.edge {
            Edge::Unread => false,
            Edge::Through(last) => last.place.reaches(row, &level.order),
            Edge::End => true,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.by_key.values()
    }

    pub fn links(&self) -> impl Iterator<Item = &Value> {
        self.groups.keys()
    }

    /// The links that it has gained or lost since it was `old`, each with whether it has it now.
    pub fn links_since<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = (&'a Value, bool)> {
        old.groups.diff(&self.groups).filter_map(|item| match item {
            DiffItem::Add(link, _) => Some((link, true)),
            DiffItem::Remove(link, _) => Some((link, false)),
            DiffItem::Update { .. } => None,
        })
    }

    /// The rows of a group but for the first `kept`, in order.
    pub fn tail(&self, link: &Value, kept: usize) -> Vec<Arc<Entry>> {
        let Some(Group { count, edge, .. }) = self.groups.get(link) else { return Vec::new() };
        if let Edge::Through(last) = edge {
            let mut tail: Vec<_> = self.sorted.range(..=last.clone()).rev().take(count - kept).cloned().collect();
            tail.reverse();
            return tail;
        }
        let first = Arc::new(Entry::new(link.clone(), Place::default(), Key::default(), Box::default()));
        self.sorted.range(first..).take(*count).skip(kept).cloned().collect()
    }

    pub fn add_parent(&mut self, link: &Value) {
        if let Some(group) = self.groups.get_mut(link) {
            group.parents += 1;
        } else {
            self.touched.insert(link.clone());
            self.size_bytes += ENTRY_BYTES + link.size_bytes();
            self.groups.insert(link.clone(), Group { parents: 1, ..Group::default() });
        }
    }

    /// The group stays until `forget`, so that it outlasts an update of its parent.
    pub fn remove_parent(&mut self, link: &Value) {
        let group = self.touch(link);
        group.parents -= 1;
        if group.parents == 0 {
            self.orphans.insert(link.clone());
        }
    }

    /// The groups that have lost their last parent since the last call, and have not had another.
    pub fn take_orphans(&mut self) -> BTreeSet<Value> {
        let mut orphans = std::mem::take(&mut self.orphans);
        orphans.retain(|link| self.groups[link].parents == 0);
        orphans
    }

    /// Call it once the group has no rows.
    pub fn forget(&mut self, link: &Value) {
        self.size_bytes -= ENTRY_BYTES + link.size_bytes();
        self.content -= self.groups.remove(link).expect("it is there").edge.content(link);
        self.touched.remove(link);
    }

    pub fn set_edge(&mut self, link: &Value, edge: Edge) {
        self.content += edge.content(link);
        let old = std::mem::replace(&mut self.touch(link).edge, edge);
        self.content -= old.content(link);
    }

    /// Its group is there, and its key is not.
    pub fn insert(&mut self, entry: Arc<Entry>) {
        self.size_bytes += entry.size_bytes();
        self.content += entry.content;
        self.touch(&entry.link).count += 1;
        self.by_key.insert(entry.key.clone(), entry.clone());
        self.sorted.insert(entry);
    }

    pub fn remove(&mut self, key: &[Value]) -> Option<Arc<Entry>> {
        let entry = self.by_key.remove(key)?;
        self.size_bytes -= entry.size_bytes();
        self.content -= entry.content;
        self.touch(&entry.link).count -= 1;
        self.sorted.remove(&entry);
        Some(entry)
    }

    /// Whether its row has this very entry, so that only other cells have changed. Nothing, if the row is not held.
    pub fn is_held_as(&self, entry: &Entry) -> Option<bool> {
        self.by_key.get(&entry.key).map(|held| held.content == entry.content)
    }

    fn touch(&mut self, link: &Value) -> &mut Group {
        if !self.touched.contains(link) {
            self.touched.insert(link.clone());
        }
        self.groups.get_mut(link).expect("a group outlasts its rows and its parents")
    }
}

impl Edge {
    fn content(&self, link: &Value) -> ContentHash {
        match self {
            Self::Unread => ContentHash::default(),
            Self::Through(last) => ContentHash::of((true, last.content)),
            Self::End => ContentHash::of((false, link)),
        }
    }
}

impl Entry {
    pub fn new(link: Value, place: Place, key: Key, outgoing: Box<[Value]>) -> Self {
        Self { content: ContentHash::of((&key, &link, &place, &outgoing)), link, place, key, outgoing }
    }

    fn size_bytes(&self) -> usize {
        let values = self.key.iter().chain([&self.link]).chain(&self.outgoing);
        ENTRY_BYTES + self.place.size_bytes() + values.map(Value::size_bytes).sum::<usize>()
    }
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.link, &self.place, &self.key).cmp(&(&other.link, &other.place, &other.key))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}
