//! The verdict on one mutation, with its reasons.

use crate::Expr;
use crate::manifest::{Check, Kind};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proof {
    /// Why the mutation is not `accepted`: a sentence for each op and invariant at odds.
    pub reasons: Vec<String>,
    /// What would remove some of the reasons, a sentence each.
    pub remedies: Vec<String>,
    pub checks: Vec<Check>,
    /// How many of the reasons are about the parents of rows that are inserted into a tree.
    pub(super) about_parents: usize,
}

impl Proof {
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
