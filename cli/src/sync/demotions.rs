//! Writes that promise less than they did, gathered under what causes that.

use std::collections::BTreeMap;

use serde::Serialize;
use shiprel::manifest::Kind;

use super::fate::Fate;
use super::report::Proof;

/// By cause.
#[derive(Default, Serialize)]
pub struct Demotions(pub BTreeMap<String, Vec<Demoted>>);

#[derive(Clone, PartialEq, Serialize)]
pub struct Demoted {
    pub subject: String,
    pub from: String,
    pub to: String,
    /// Of its queued writes.
    pub fate: Fate,
}

impl Demotions {
    /// Notes the write if its kind is now weaker, and returns whether it is.
    pub fn consider(&mut self, write: Demoted, before: &Proof, after: &Proof) -> bool {
        if Kind::named(&write.to) <= Kind::named(&write.from) {
            return false;
        }
        let reasons = after.reasons.iter().filter(|reason| !before.reasons.contains(reason));
        let mut causes: Vec<_> = reasons.map(|reason| cause(reason)).collect();
        if causes.is_empty() {
            causes.push("The declaration asks for a weaker kind.".to_owned());
        }
        for cause in causes {
            let reached = self.0.entry(cause).or_default();
            if reached.last() != Some(&write) {
                reached.push(write.clone());
            }
        }
        true
    }
}

/// A reason says what an op does to a table, then what that runs into. If the second part names
/// a constraint, it is the same for every op that the constraint reaches.
fn cause(reason: &str) -> String {
    match reason.split_once(" table \"") {
        Some((_, rest)) if rest.matches('"').count() > 1 => format!("A write to table \"{rest}"),
        _ => reason.to_owned(),
    }
}
