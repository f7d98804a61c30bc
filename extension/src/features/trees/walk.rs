//! Checks one written row against the rows above and below it.

use std::cell::RefCell;
use std::hash::BuildHasher;

use pgrx::pg_sys::{self, Oid};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::rows::{Flaw, MAX_DEPTH, Node, Rows};

/// Scopes share this many locks, so that no statement can fill Postgres's lock table.
const LOCKS: u64 = 128;

/// With more rows than this remembered, a statement starts afresh.
const MAX_REMEMBERED: usize = 100_000;

thread_local!(static FINDINGS: RefCell<Findings> = RefCell::default());

#[derive(Clone, Copy)]
pub enum Edit<'a> {
    Insert,
    Move { from: &'a Node },
}

/// Tells the rows that one command wrote to one table from all others.
#[derive(Clone, Copy, PartialEq)]
pub struct Command(Oid, pg_sys::TransactionId, pg_sys::CommandId, bool);

impl Command {
    /// # Safety
    /// `tuple` must be a stored one.
    pub unsafe fn of(tuple: pg_sys::HeapTuple) -> Self {
        // SAFETY: a stored tuple has these fields, and not a datum's.
        unsafe {
            let header = &*(*tuple).t_data;
            let is_combined = u32::from(header.t_infomask) & pg_sys::HEAP_COMBOCID != 0;
            Self((*tuple).t_tableOid, header.t_choice.t_heap.t_xmin, header.t_choice.t_heap.t_field3.t_cid, is_combined)
        }
    }

    pub fn transaction(self) -> pg_sys::TransactionId {
        self.1
    }
}

/// What the rows of one command have found. Sharing it keeps a bulk write linear.
#[derive(Default)]
struct Findings {
    command: Option<Command>,
    locks: FxHashSet<(u16, u32)>,
    /// The rows that are known to lead to a root, each with its level and its scope.
    sound: FxHashMap<String, (i32, Option<String>)>,
    /// The rows whose descendants have been checked.
    descended: FxHashSet<String>,
}

/// Raises an error if `row` leaves its table no tree.
pub fn check(rows: &Rows, command: Command, row: &Node, edit: Edit) {
    let mut findings = FINDINGS.take();
    if findings.command != Some(command) || findings.sound.len() + findings.descended.len() > MAX_REMEMBERED {
        findings = Findings { command: Some(command), ..Findings::default() };
    }
    if let Err(flaw) = findings.check(rows, row, edit) {
        rows.refuse(row, flaw);
    }
    FINDINGS.set(findings);
}

impl Findings {
    fn check(&mut self, rows: &Rows, row: &Node, edit: Edit) -> Result<(), Flaw> {
        let (may_have_children, is_new_to_them) = match edit {
            // A deferred key lets children wait for a row that was deleted and comes back.
            Edit::Insert => (rows.parent_key.is_deferrable, rows.parent_key.is_deferrable),
            Edit::Move { from } => (true, (&from.key, &from.scope) != (&row.key, &row.scope)),
        };
        if row.parent.is_none() && !is_new_to_them {
            return Ok(());
        }
        // Moves take turns. Inserts wait only for a row that is leaving their scope.
        if let Edit::Move { from } = edit {
            if from.scope != row.scope {
                self.lock(rows, &from.scope, Lock::Members, pg_sys::ExclusiveLock);
            }
            self.lock(rows, &row.scope, Lock::Moves, pg_sys::ExclusiveLock);
        }
        self.lock(rows, &row.scope, Lock::Members, pg_sys::ShareLock);
        rows.reading(|| match self.ascend(rows, &row.key)? {
            Some((level, scope)) if may_have_children => self.descend(rows, &row.key, level, &scope),
            _ => Ok(()),
        })
    }

    /// The row's level and scope, unless it has been deleted since.
    fn ascend(&mut self, rows: &Rows, key: &str) -> Result<Option<(i32, Option<String>)>, Flaw> {
        let mut path: Vec<Node> = Vec::new();
        let (mut next, mut fetched) = (Some(key.to_owned()), Vec::new().into_iter());
        let mut met = FxHashSet::default();
        while let Some(wanted) = next.take_if(|wanted| !self.sound.contains_key(wanted)) {
            // Each fetch doubles, so that a near row that is known costs little, and so does a far root.
            let node = fetched.next().or_else(|| {
                fetched = rows.ancestry(&wanted, path.len() as i32 + 1).into_iter();
                fetched.next()
            });
            let Some(node) = node else { return if path.is_empty() { Ok(None) } else { Err(Flaw::Missing) } };
            if !met.insert(wanted) {
                return Err(Flaw::Cycle);
            }
            next.clone_from(&node.parent);
            path.push(node);
        }
        let mut above = next.map(|known| self.sound[&known].clone());
        for Node { key, scope, .. } in path.into_iter().rev() {
            let level = match above {
                Some((_, theirs)) if theirs != scope => return Err(Flaw::ParentScope),
                Some((MAX_DEPTH.., _)) => return Err(Flaw::Depth),
                Some((level, _)) => level + 1,
                None => 1,
            };
            above = Some((level, scope.clone()));
            self.sound.insert(key, (level, scope));
        }
        Ok(above)
    }

    fn descend(&mut self, rows: &Rows, key: &str, mut level: i32, scope: &Option<String>) -> Result<(), Flaw> {
        let mut parents = vec![key.to_owned()];
        loop {
            parents.retain(|parent| self.descended.insert(parent.clone()));
            let children = if parents.is_empty() { Vec::new() } else { rows.children(parents) };
            match () {
                () if children.is_empty() => return Ok(()),
                () if children.iter().any(|child| child.scope != *scope) => return Err(Flaw::ChildScope),
                () if level >= MAX_DEPTH => return Err(Flaw::Depth),
                () => level += 1,
            }
            parents = children.into_iter().map(|child| child.key).collect();
        }
    }

    /// Holds until the transaction ends. These are locks on parts of the table that nothing else takes.
    fn lock(&mut self, rows: &Rows, scope: &Option<String>, lock: Lock, mode: u32) {
        let part = (FxBuildHasher.hash_one(scope) % LOCKS * 2) as u16 + lock as u16;
        if self.locks.insert((part, mode)) {
            // SAFETY: any object can be locked.
            unsafe { pg_sys::LockDatabaseObject(pg_sys::RelationRelationId, rows.relation, part, mode as _) };
            // What was read before the wait may have changed during it.
            self.sound.clear();
            self.descended.clear();
        }
    }
}

#[derive(Clone, Copy)]
enum Lock {
    Moves = 1,
    Members = 2,
}
