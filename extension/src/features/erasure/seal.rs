//! Decides what in a row of the log is sealed, and for whom.

use rustc_hash::FxHashSet;
use shiprel::Value;
use shiprel::format::{self, LOG_FORMAT};
use shiprel::log::fact::{Fact, Kept, Part, Seal};
use shiprel::log::seal::{Images, has_arguments, writes};
use shiprel::value::json;

use super::keys::Keyring;
use super::rules::{Rule, Rules};
use super::subject::Subject;
use super::unseal::open;
use crate::pg::session::is_serializable;

/// A write's arguments get a layer for each subject that it touched. Past this many they are not kept.
const MAX_LAYERS: usize = 256;

/// A fact on its way to being sealed.
struct Draft {
    fact: Fact,
    seals: Vec<Seal>,
    /// The layers to add, each to the seal at a position.
    layers: Vec<(usize, Subject)>,
    /// Whom the fact is about. `None` is a row with no subject.
    about: Vec<Option<Subject>>,
}

/// Seals what is not sealed yet. Also returns the subjects that may have a key and no row.
pub fn all(rules: &Rules, facts: Vec<Fact>) -> (Vec<Fact>, FxHashSet<Subject>) {
    let (ends, mut maybe_unused) = (writes(facts.iter()), FxHashSet::default());
    // The subject may itself be a cell that an earlier declaration sealed.
    let opened = facts.iter().any(|fact| matches!(fact, Fact::Sealed(..))).then(|| open(facts.clone()));
    let mut drafts: Vec<_> = facts.into_iter().map(Draft::of).collect();
    for (position, draft) in drafts.iter_mut().enumerate() {
        let Some(shape) = draft.fact.images().map(|images| images.shape) else { continue };
        let plain = match opened.as_ref().map(|opened| &opened[position]) {
            Some(Kept::Fact { fact, .. }) => fact,
            _ => &draft.fact,
        };
        let subjects: Vec<_> = rules.of(shape).iter().map(|rule| (rule, subjects(rule, plain))).collect();
        for (rule, [old, new]) in subjects {
            if old != new || matches!(draft.fact, Fact::Delete { .. }) {
                maybe_unused.extend(old.clone());
            }
            draft.seal_cells(Part::Before, &rule.cells, old);
            draft.seal_cells(Part::Row, &rule.cells, new);
        }
    }
    for (end, changes) in ends {
        let about = |changes: Vec<usize>| changes.iter().flat_map(|change| drafts[*change].about.clone()).collect();
        let subjects: Option<FxHashSet<_>> = changes.and_then(about);
        drafts[end].seal_arguments(subjects.filter(|subjects| subjects.len() <= MAX_LAYERS));
    }

    let wanted = drafts.iter().flat_map(|draft| &draft.layers).map(|(_, subject)| subject).collect();
    let (keyring, new) = Keyring::for_subjects(wanted);
    // Looking for their rows would make concurrent writers fail. Pruning finds the rare new key that has none.
    if !is_serializable() {
        maybe_unused.extend(new);
    }
    (drafts.into_iter().map(|draft| draft.into_fact(&keyring)).collect(), maybe_unused)
}

/// Whom the change's `before` is about, and whom its `row`.
fn subjects(rule: &Rule, change: &Fact) -> [Option<Subject>; 2] {
    let (Some(cell), Some(Images { row, before, .. })) = (rule.subject, change.images()) else { return [None, None] };
    let new = row.get(usize::from(cell));
    let old = before.iter().find(|(changed, _)| *changed == cell).map(|(_, value)| value).or(new);
    [old, new].map(|value| {
        let name = match value? {
            Value::Text(text) => text.to_string(),
            value @ (Value::Int(_) | Value::BigInt(_) | Value::Uuid(_)) => {
                json::array_text([value]).trim_matches(['[', '"', ']']).to_owned()
            }
            _ => return None,
        };
        Some(Subject { subjects: rule.subjects, name })
    })
}

impl Draft {
    fn of(mut fact: Fact) -> Self {
        fact.forget_outcome();
        let (fact, seals) = fact.into_parts();
        Self { fact, seals, layers: Vec::new(), about: Vec::new() }
    }

    fn seal_cells(&mut self, part: fn(Vec<u16>) -> Part, personal: &[u16], subject: Option<Subject>) {
        let kind = std::mem::discriminant(&part(Vec::new()));
        let sealed = self.seals.iter().filter(|seal| std::mem::discriminant(&seal.part) == kind);
        let sealed: Vec<_> = sealed.flat_map(|seal| seal.part.cells()).copied().collect();
        let is_due = |cell: &u16| !sealed.contains(cell) && part(vec![*cell]).is_in(&mut self.fact);
        let part = part(personal.iter().copied().filter(is_due).collect());
        if part.cells().is_empty() {
            return;
        }
        let values = part.take(&mut self.fact);
        if subject.is_some() || !values.iter().all(Value::is_null) {
            self.add(part, &values, subject.clone());
            self.about.push(subject);
        }
    }

    /// With no `subjects`, the write was about someone whose key cannot be told.
    fn seal_arguments(&mut self, subjects: Option<FxHashSet<Subject>>) {
        match subjects {
            Some(subjects) if subjects.is_empty() => {}
            Some(subjects) if has_arguments(&self.fact) => {
                let values = Part::Arguments.take(&mut self.fact);
                self.add(Part::Arguments, &values, subjects);
            }
            Some(subjects) if !self.seals.is_empty() => self.layers.extend(subjects.into_iter().map(|each| (0, each))),
            Some(_) => {}
            None => {
                self.seals.clear();
                if has_arguments(&self.fact) {
                    Part::Arguments.take(&mut self.fact);
                }
            }
        }
    }

    /// Values with no subject are not kept, since nothing would ever shred their key.
    fn add(&mut self, part: Part, values: &[Value], subjects: impl IntoIterator<Item = Subject>) {
        let (layers, mut bytes) = (self.layers.len(), Vec::new());
        self.layers.extend(subjects.into_iter().map(|subject| (self.seals.len(), subject)));
        if self.layers.len() > layers {
            bytes.push(LOG_FORMAT);
            values.iter().for_each(|value| format::append(&mut bytes, value));
        }
        self.seals.push(Seal { part, keys: Vec::new(), bytes });
    }

    fn into_fact(mut self, keyring: &Keyring) -> Fact {
        self.layers.iter().for_each(|(seal, subject)| keyring.encrypt(&mut self.seals[*seal], subject));
        Fact::from_parts(self.fact, self.seals)
    }
}
