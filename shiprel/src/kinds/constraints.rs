//! The rules for a table's constraints, triggers and policies.

use super::invariant::{Invariant, Nature, Verb};
use super::judge::Judge;
use crate::Expr;

impl Judge<'_> {
    pub(super) fn constraints(&mut self) {
        for invariant in &self.table.invariants {
            if let Some(trouble) = self.trouble(invariant) {
                let column = self.change.touched(&invariant.columns).filter(|_| self.change.verb == Verb::Update);
                self.object(column, &trouble);
            }
        }
    }

    /// What `invariant` can do to this change, as the end of a sentence.
    fn trouble(&mut self, invariant: &Invariant) -> Option<String> {
        let Invariant { name, columns, nature } = invariant;
        let (change, verb) = (self.change, self.change.verb);
        let is_touched = verb == Verb::Insert || change.touched(columns).is_some();
        match nature {
            Nature::Check { holds, settled, is_strict } => {
                let passes = match holds {
                    _ if verb == Verb::Delete || (*settled && !is_touched) => true,
                    _ if *is_strict && columns.iter().any(|name| change.is_null(name)) => true,
                    Some(holds) => {
                        self.checks_at_call(name, holds)
                            || (*settled && verb == Verb::Update && change.moves_away(holds))
                    }
                    None => false,
                };
                (!passes).then(|| format!("can violate check constraint \"{name}\""))
            }
            // An upsert can meet the row in this index first, when another is inserting it.
            Nature::Unique { has_key: true } if !change.is_upsert() => None,
            Nature::Unique { .. } => {
                is_touched.then(|| format!("can violate unique or exclusion constraint \"{name}\""))
            }
            Nature::ForeignKey { .. } if !is_touched || columns.iter().all(|name| change.is_null(name)) => None,
            Nature::ForeignKey { is_tree: true, .. } if verb == Verb::Update => {
                Some(format!("can make a cycle through foreign key \"{name}\""))
            }
            Nature::ForeignKey { parent_lasts, .. } => {
                let is_named = columns.iter().all(|name| change.value(name).is_some());
                if (*parent_lasts && is_named) || self.has_new_parent(invariant) {
                    return None;
                }
                if is_named {
                    self.proof.advise(format!("Make \"{name}\" ON DELETE CASCADE, or give its parent soft_delete."));
                }
                let trouble = format!("can violate foreign key \"{name}\"");
                if self.is_parent_key(invariant) {
                    self.object_unless_rooted(&trouble);
                    return None;
                }
                Some(trouble)
            }
            Nature::Referrer { gives_way } => (verb == Verb::Delete && !gives_way).then(|| {
                self.proof.advise(format!("Make \"{name}\" ON DELETE CASCADE."));
                format!("can be blocked by foreign key \"{name}\"")
            }),
            Nature::ComputedIndex => is_touched.then(|| format!("computes index \"{name}\", which can fail")),
            Nature::Generated { .. } if !is_touched => None,
            Nature::Generated { can_fail: true } => {
                Some(format!("computes generated column \"{name}\", which can fail"))
            }
            Nature::Generated { .. } => {
                let is_filled = self.table.columns.iter().any(|column| column.name == *name && column.server_fills);
                (verb == Verb::Update && !is_filled).then(|| {
                    self.advise_filling(name);
                    format!("changes generated column \"{name}\", which only the server computes")
                })
            }
            Nature::Trigger { on, is_vouched, remedy } => (on.contains(&verb) && !is_vouched).then(|| {
                self.proof.advise(remedy.clone());
                format!("fires trigger \"{name}\", which can refuse or change it")
            }),
            Nature::Hook { word, on } => {
                on.contains(&verb).then(|| format!("fires {word} \"{name}\", which can refuse or change it"))
            }
            Nature::WritePolicy { on } => self.refusal_by(invariant).filter(|_| on.contains(&verb)),
            // A row that was hidden already is lost access. But an update, or an insert that can
            // become one, must also leave its row readable.
            Nature::ReadPolicy { topic } => self.refusal_by(invariant).filter(|_| match verb {
                Verb::Insert => change.is_upsert(),
                Verb::Update | Verb::Delete => change.touched(topic).is_some(),
            }),
            Nature::Collaborative => (verb == Verb::Update && is_touched)
                .then(|| format!("merges column \"{name}\" with what others are typing")),
            Nature::Partitioning => (verb == Verb::Insert).then(|| "can find no partition for the row".to_owned()),
        }
    }

    /// A policy that reads only keys and owners decides access, which is no invariant.
    fn refusal_by(&self, policy: &Invariant) -> Option<String> {
        let is_key = |column: &String| {
            self.table.key.contains(column) || self.table.foreign_keys().any(|foreign| foreign.columns.contains(column))
        };
        let column = policy.columns.iter().find(|column| !is_key(column))?;
        Some(format!("can be refused by policy \"{}\", which reads \"{column}\"", policy.name))
    }

    /// Hands the constraint to the client, if this change sets every column that it reads.
    fn checks_at_call(&mut self, name: &str, holds: &Expr) -> bool {
        let is_known = !holds.contains(|part| match part {
            Expr::Column(column) => self.change.value(column).is_none(),
            other => *other == Expr::Now,
        });
        if is_known {
            self.require(name, self.substitute(holds));
        }
        is_known
    }

    fn substitute(&self, expr: &Expr) -> Expr {
        match expr {
            Expr::Column(name) => self.change.value(name).unwrap_or(expr).clone(),
            _ => expr.map_children(|child| self.substitute(child)),
        }
    }
}
