//! The kind rules: whether any invariant can refuse a mutation, on any base and in any order.

mod bounds;
mod change;
mod constraints;
mod keys;
mod trees;
mod values;

use self::change::Change;
use crate::Expr;
use crate::invariant::{Invariants, Verb};
use crate::manifest::{Check, FieldOp, Kind, Op, Param};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proof {
    /// Why the mutation is not `accepted`: a sentence for each op and invariant at odds.
    pub reasons: Vec<String>,
    /// What would remove some of the reasons, a sentence each.
    pub remedies: Vec<String>,
    pub checks: Vec<Check>,
    /// How many of the reasons are about the parents of rows that are inserted into a tree.
    about_parents: usize,
}

impl Proof {
    /// Judges a mutation's ops, each with the invariants of its table.
    pub fn judge(&mut self, params: &[Param], ops: &[(&Op, &Invariants)]) {
        let changes: Vec<_> = ops.iter().flat_map(|(op, table)| Change::of(op, table)).collect();
        for (position, change) in changes.iter().enumerate() {
            let mut judge = Judge { params, earlier: &changes[..position], table: change.table, change, proof: self };
            judge.keys();
            judge.values();
            judge.constraints();
            judge.tree();
        }
    }

    pub fn kind(&self) -> Kind {
        if self.reasons.is_empty() { Kind::Accepted } else { Kind::Request }
    }

    /// Whether it is a request only because a parent may lie outside the rows that it inserts.
    pub fn is_accepted_when_rooted(&self) -> bool {
        self.about_parents > 0 && self.about_parents == self.reasons.len()
    }

    pub fn object(&mut self, reason: String) {
        add_once(&mut self.reasons, reason);
    }

    pub fn advise(&mut self, remedy: String) {
        add_once(&mut self.remedies, remedy);
    }

    /// Has the client verify `holds` at the call, unless it can never be false. Its items come from `each`.
    pub fn require(&mut self, constraint: &str, holds: Expr, each: &[Expr]) {
        let reads_items = holds.contains(|part| matches!(part, Expr::Item(_)));
        let is_constant = !reads_items && !holds.contains(|part| matches!(part, Expr::Param(_) | Expr::Caller(_)));
        if !is_constant || holds.truth(&[]) == Some(false) {
            let each = if reads_items { each.to_vec() } else { Vec::new() };
            add_once(&mut self.checks, Check { constraint: constraint.to_owned(), holds, each });
        }
    }
}

fn add_once<T: PartialEq>(all: &mut Vec<T>, one: T) {
    if !all.contains(&one) {
        all.push(one);
    }
}

/// Judges one change, given those that the mutation makes before it.
struct Judge<'a> {
    params: &'a [Param],
    earlier: &'a [Change<'a>],
    table: &'a Invariants,
    change: &'a Change<'a>,
    proof: &'a mut Proof,
}

impl Judge<'_> {
    fn require(&mut self, constraint: &str, holds: Expr) {
        self.proof.require(constraint, holds, self.change.op.each());
    }

    /// `trouble` ends a sentence that begins with the op.
    fn object(&mut self, column: Option<&str>, trouble: &str) {
        let table = &self.table.table;
        let action = match (self.change.verb, column) {
            (Verb::Insert, Some(column)) => format!("Inserting column \"{column}\" of"),
            (Verb::Insert, None) => "Inserting into".to_owned(),
            (Verb::Delete, _) => "Deleting from".to_owned(),
            (Verb::Update, None) => "Updating".to_owned(),
            (Verb::Update, Some(column)) => match self.change.written(column) {
                Some(FieldOp::Inc { subtract: true, .. }) => format!("Decrementing column \"{column}\" of"),
                Some(FieldOp::Inc { .. }) => format!("Incrementing column \"{column}\" of"),
                Some(FieldOp::Set(_)) => format!("Setting column \"{column}\" of"),
                None => format!("Letting the server change column \"{column}\" of"),
            },
        };
        self.proof.object(format!("{action} table \"{table}\" {trouble}."));
    }

    fn advise_filling(&mut self, column: &str) {
        let table = &self.table.table;
        self.proof.advise(format!("List \"{column}\" in the server_fills of table \"{table}\"."));
    }
}
