//! What a client that was generated from one report meets in a database that gives another.

use std::collections::BTreeMap;

use serde::Serialize;

use super::demotions::{Demoted, Demotions};
use super::report::{Field, Mutation, Proof, Query, Report, Slot, Slots, Table};

const LOST: &str = "; its queued writes are broken";

#[derive(Default, Serialize)]
pub struct Diff {
    pub demotions: Demotions,
    pub changes: Vec<Change>,
}

#[derive(Serialize)]
pub struct Change {
    pub subject: String,
    pub change: String,
    /// A deployed client, or a write that it has queued, stops working.
    pub is_break: bool,
}

impl Diff {
    pub fn between(before: &Report, after: &Report) -> Self {
        let mut diff = Self::default();
        for (subject, old, new) in diff.common("mutation ", LOST, &before.mutations, &after.mutations) {
            diff.mutation(&subject, old, new);
        }
        let fields = [before, after].map(patch_fields);
        for (subject, old, new) in diff.common("patch ", LOST, &fields[0], &fields[1]) {
            diff.field(&subject, old, new);
        }
        for (subject, old, new) in diff.common("query ", "", &before.queries, &after.queries) {
            diff.query(&subject, old, new);
        }
        for (subject, old, new) in diff.common("table ", "", &before.tables, &after.tables) {
            diff.table(&subject, old, new);
        }
        diff
    }

    pub fn breaks(&self) -> usize {
        self.changes.iter().filter(|change| change.is_break).count()
    }

    fn mutation(&mut self, subject: &str, old: &Mutation, new: &Mutation) {
        let replays = old.hash_without_kind == new.hash_without_kind;
        if replays {
            self.limits(subject, "parameter", &old.params, &new.params);
            self.checks(subject, &old.proof, &new.proof);
        } else {
            let mut causes: Vec<_> = params(&old.params, &new.params).into_iter().map(|(change, _)| change).collect();
            if (old.offline == "unavailable") != (new.offline == "unavailable") {
                causes.push(format!("offline it goes from \"{}\" to \"{}\"", old.offline, new.offline));
            }
            let cause = if causes.is_empty() { "what it does has changed".to_owned() } else { causes.join(", ") };
            self.note(subject, true, format!("{cause}{LOST}"));
        }
        self.kind(subject, [&old.proof.kind, &new.proof.kind], [&old.proof, &new.proof], replays);
    }

    /// A queued patch names only its own fields, so it does not care which others come and go.
    fn field(&mut self, subject: &str, old: &Writable, new: &Writable) {
        let replays = old.types == new.types;
        if !replays {
            self.note(subject, true, format!("its type or its table's key has changed{LOST}"));
        }
        let proofs @ [before, after] = [&old.field.proof, &new.field.proof];
        self.checks(subject, before, after);
        self.kind(subject, [&before.kind, &after.kind], proofs, replays);
        if let (Some(from), Some(to)) = (&old.field.inc_kind, &new.field.inc_kind) {
            self.kind(&format!("{subject} (inc)"), [from, to], proofs, replays);
        }
    }

    fn kind(&mut self, subject: &str, [from, to]: [&String; 2], [before, after]: [&Proof; 2], replays: bool) {
        let write = Demoted { subject: subject.to_owned(), from: from.clone(), to: to.clone(), replays };
        if !self.demotions.consider(write, before, after) && from != to {
            self.note(subject, false, format!("promoted from {from} to {to}"));
        }
    }

    fn checks(&mut self, subject: &str, old: &Proof, new: &Proof) {
        for check in new.checks.difference(&old.checks) {
            self.note(subject, false, format!("must now pass \"{check}\"; a queued write that does not is refused"));
        }
    }

    fn query(&mut self, subject: &str, old: &Query, new: &Query) {
        for (change, is_break) in params(&old.params, &new.params) {
            self.note(subject, is_break, change);
        }
        if old.is_live != new.is_live {
            self.note(subject, true, if new.is_live { "is now live" } else { "is no longer live" });
        } else if old.returns != new.returns {
            self.note(subject, true, format!("returns {}, not {}", new.returns, old.returns));
        } else if old.filter_hash != new.filter_hash {
            self.note(subject, false, "its condition or order has changed; deployed clients predict by the old one");
        }
        for (path, from, to) in self.common(&format!("{subject} include "), "", &old.includes, &new.includes) {
            if from != to {
                self.note(&path, true, format!("reaches {to}, not {from}"));
            }
        }
    }

    fn table(&mut self, subject: &str, old: &Table, new: &Table) {
        if old.key != new.key {
            self.note(subject, true, format!("its key is ({}), not ({})", new.key.join(", "), old.key.join(", ")));
        }
        for (column, from, to) in self.common(&format!("{subject} column "), "", &old.columns, &new.columns) {
            if from.ty != to.ty {
                self.note(&column, true, format!("is {}, not {}", to.ty, from.ty));
            } else if to.is_optional && !from.is_optional {
                self.note(&column, true, "may now be null");
            }
        }
        self.limits(subject, "column", &old.columns, &new.columns);
        for access in new.access.iter().filter(|access| access.routing == "asking") {
            if old.access.iter().any(|was| was.role == access.role && was.routing != access.routing) {
                self.note(subject, false, format!("is now routed by asking for role {}", access.role));
            }
        }
    }

    fn limits(&mut self, subject: &str, noun: &str, old: &Slots, new: &Slots) {
        for (name, to) in new {
            if let Some(from) = old.get(name).filter(|from| from.ty == to.ty && from.limits != to.limits) {
                self.note(&format!("{subject} {noun} {name}"), false, format!("is {}, not {}", full(to), full(from)));
            }
        }
    }

    /// Notes what is in only one of the two, and returns what is in both.
    fn common<'a, T>(
        &mut self,
        prefix: &str,
        effect: &str,
        old: &'a BTreeMap<String, T>,
        new: &'a BTreeMap<String, T>,
    ) -> Vec<(String, &'a T, &'a T)> {
        for name in old.keys().filter(|name| !new.contains_key(*name)) {
            self.note(&format!("{prefix}{name}"), true, format!("removed{effect}"));
        }
        for name in new.keys().filter(|name| !old.contains_key(*name)) {
            self.note(&format!("{prefix}{name}"), false, "added");
        }
        old.iter().filter_map(|(name, old)| Some((format!("{prefix}{name}"), old, new.get(name)?))).collect()
    }

    fn note(&mut self, subject: &str, is_break: bool, change: impl Into<String>) {
        self.changes.push(Change { subject: subject.to_owned(), change: change.into(), is_break });
    }
}

struct Writable<'a> {
    field: &'a Field,
    /// Of the column itself and of the key, by name.
    types: BTreeMap<&'a str, &'a str>,
}

fn patch_fields(report: &Report) -> BTreeMap<String, Writable<'_>> {
    let mut all = BTreeMap::new();
    for (name, patch) in &report.patches {
        let Some(table) = report.tables.get(name) else { continue };
        for (column, field) in &patch.fields {
            let types =
                table.key.iter().chain([column]).filter_map(|name| Some((&**name, &*table.columns.get(name)?.ty)));
            all.insert(format!("{name}.{column}"), Writable { field, types: types.collect() });
        }
    }
    all
}

/// Each change, and whether a call that was written for `old` now fails.
fn params(old: &Slots, new: &Slots) -> Vec<(String, bool)> {
    let changed = old.iter().filter_map(|(name, from)| match new.get(name) {
        None => Some(format!("parameter {name} is gone")),
        Some(to) if to.ty != from.ty => Some(format!("parameter {name} is {}, not {}", to.ty, from.ty)),
        Some(to) => (from.is_optional && !to.is_optional).then(|| format!("parameter {name} is now required")),
    });
    let added = new.iter().filter(|(name, _)| !old.contains_key(*name));
    let added = added.map(|(name, slot)| (format!("parameter {name} is new"), !slot.is_optional));
    changed.map(|change| (change, true)).chain(added).collect()
}

fn full(slot: &Slot) -> String {
    slot.limits.as_ref().map_or_else(|| slot.ty.clone(), |limits| format!("{} ({limits})", slot.ty))
}
