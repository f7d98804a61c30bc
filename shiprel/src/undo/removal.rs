//! Which of the rows that a write inserted can go, without taking along anything of anyone else's.

use rustc_hash::FxHashMap;

use crate::log::mark::RowId;

/// The inserted rows, and the foreign keys that point at them.
#[derive(Default)]
pub struct Removal {
    places: FxHashMap<RowId, usize>,
    nodes: Vec<Node>,
}

struct Node {
    has_trash: bool,
    /// The most that may be done to it.
    limit: Fate,
    parents: Vec<usize>,
    children: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Keep,
    Trash,
    Delete,
}

impl Removal {
    pub fn add(&mut self, row: RowId, has_trash: bool, is_untouched: bool) {
        let limit = if is_untouched { Fate::Delete } else { Fate::Keep };
        self.places.insert(row, self.nodes.len());
        self.nodes.push(Node { has_trash, limit, parents: Vec::new(), children: Vec::new() });
    }

    pub fn has(&self, row: &RowId) -> bool {
        self.places.contains_key(row)
    }

    /// Notes a row that points at `parent`. It has no id if its table does not sync. Nobody sees
    /// such a row or a trashed one, so it minds only if its parent is deleted.
    pub fn link(&mut self, child: Option<&RowId>, is_trashed: bool, parent: &RowId) {
        let Some(&parent) = self.places.get(parent) else { return };
        if let Some(&child) = child.and_then(|child| self.places.get(child)) {
            self.nodes[child].parents.push(parent);
            self.nodes[parent].children.push(child);
        } else {
            let limit = if is_trashed || child.is_none() { Fate::Trash } else { Fate::Keep };
            self.nodes[parent].limit = self.nodes[parent].limit.min(limit);
        }
    }

    /// A row goes to its trash, unless it has none or points at a row that is deleted.
    pub fn fates(mut self) -> FxHashMap<RowId, Fate> {
        let nodes = &mut self.nodes;
        let mut due: Vec<_> = (0..nodes.len()).collect();
        while let Some(place) = due.pop() {
            if nodes[place].limit == Fate::Trash && !nodes[place].has_trash {
                nodes[place].limit = Fate::Keep;
            }
            let limit = nodes[place].limit;
            for parent in nodes[place].parents.clone() {
                if nodes[parent].limit > limit {
                    nodes[parent].limit = limit;
                    due.push(parent);
                }
            }
        }
        let first = |node: &Node| if node.has_trash { node.limit.min(Fate::Trash) } else { node.limit };
        let mut fates: Vec<_> = nodes.iter().map(first).collect();
        let mut due: Vec<_> = (0..nodes.len()).filter(|place| fates[*place] == Fate::Delete).collect();
        while let Some(place) = due.pop() {
            for &child in &nodes[place].children {
                if std::mem::replace(&mut fates[child], Fate::Delete) != Fate::Delete {
                    due.push(child);
                }
            }
        }
        self.places.into_iter().map(|(row, place)| (row, fates[place])).collect()
    }
}
