//! What every rule has at hand. The files beside this one each add some rules.

use super::Proof;
use super::change::Change;
use super::invariant::{Invariants, Verb};
use crate::Expr;
use crate::manifest::{FieldOp, Op, Param};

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
}

/// Judges one change, given those that the mutation makes before it.
pub(super) struct Judge<'a> {
    pub params: &'a [Param],
    pub earlier: &'a [Change<'a>],
    pub table: &'a Invariants,
    pub change: &'a Change<'a>,
    pub proof: &'a mut Proof,
}

impl Judge<'_> {
    pub(super) fn require(&mut self, constraint: &str, holds: Expr) {
        self.proof.require(constraint, holds, self.change.op.each());
    }

    /// `trouble` ends a sentence that begins with the op.
    pub(super) fn object(&mut self, column: Option<&str>, trouble: &str) {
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

    pub(super) fn advise_filling(&mut self, column: &str) {
        let table = &self.table.table;
        self.proof.advise(format!("List \"{column}\" in the server_fills of table \"{table}\"."));
    }
}
