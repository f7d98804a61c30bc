//! What a client that was generated from one report meets in a database that gives another.

use std::collections::BTreeMap;

use serde::Serialize;
use shiprel::manifest::Strategy;

use super::demotions::{Demoted, Demotions};
use super::fate::Fate;
use super::queries::Query;
use super::report::{Field, Mutation, Proof, Report, Table};
use super::slots::{Slot, Slots};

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
    /// What would save the queued writes that it breaks, or keep a query's strategy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Diff {
    pub fn between(before: &Report, after: &Report) -> Self {
        let mut diff = Self::default();
        for (name, old) in &before.mutations {
            diff.mutation(name, old, after);
        }
        diff.added("mutation ", &before.mutations, &after.mutations);
        let [old_fields, new_fields] = [before, after].map(patch_fields);
        for (name, old) in &old_fields {
            let fate = Fate::of(after, "", &old.hash_without_kind);
            diff.field(&format!("patch {name}"), old, new_fields.get(name).copied(), fate);
        }
        diff.added("patch ", &old_fields, &new_fields);
        diff.retired(before, after);
        for (subject, old, new) in diff.common("query ", &before.queries, &after.queries) {
            diff.query(&subject, old, new);
        }
        for (subject, old, new) in diff.common("table ", &before.tables, &after.tables) {
            diff.table(&subject, old, new);
        }
        diff
    }

    pub fn breaks(&self) -> usize {
        self.changes.iter().filter(|change| change.is_break).count()
    }

    fn mutation(&mut self, name: &str, old: &Mutation, after: &Report) {
        let (subject, hash) = (&format!("mutation {name}"), &old.contract_hash);
        let fate = Fate::of(after, name, &old.hash_without_kind);
        let Some(new) = after.mutations.get(name) else {
            return self.queued(subject, "removed", fate, format!("Declare {}.", migrate(hash)));
        };
        if old.hash_without_kind == new.hash_without_kind {
            self.limits(subject, "parameter", &old.params, &new.params);
            self.checks(subject, &old.proof, &new.proof);
        } else {
            let (mut causes, fail): (Vec<_>, Vec<_>) = params(&old.params, &new.params).into_iter().unzip();
            if (old.offline == "unavailable") != (new.offline == "unavailable") {
                causes.push(format!("offline it goes from \"{}\" to \"{}\"", old.offline, new.offline));
            }
            let cause = if causes.is_empty() { "what it does has changed".to_owned() } else { causes.join(", ") };
            // Listing a hash is no remedy if the old arguments lack a parameter, or have one too many.
            let is_unfit = fail.contains(&true) && !old.params.keys().eq(new.params.keys());
            let remedy = match fate {
                Fate::Replayed => format!("Its arguments do not fit: replace supports_queued by {}.", migrate(hash)),
                _ if is_unfit => format!("Declare {}.", migrate(hash)),
                _ => format!("If they mean the same, add supports_queued => '{{{hash}}}'. If not, {}.", migrate(hash)),
            };
            self.queued(subject, &cause, if is_unfit && fate == Fate::Replayed { Fate::Broken } else { fate }, remedy);
        }
        self.kind(subject, [&old.proof.kind, &new.proof.kind], [&old.proof, &new.proof], fate);
    }

    /// A queued patch names only its own fields, so it does not care which others come and go.
    fn field(&mut self, subject: &str, old: &Field, new: Option<&Field>, fate: Fate) {
        let remedy = format!("Declare {}.", migrate(&old.contract_hash));
        let Some(new) = new else { return self.queued(subject, "removed", fate, remedy) };
        if old.hash_without_kind != new.hash_without_kind {
            self.queued(subject, "its type or its table's key has changed", fate, remedy);
        }
        let proofs @ [before, after] = [&old.proof, &new.proof];
        self.checks(subject, before, after);
        self.kind(subject, [&before.kind, &after.kind], proofs, fate);
        if let (Some(from), Some(to)) = (&old.inc_kind, &new.inc_kind) {
            self.kind(&format!("{subject} (inc)"), [from, to], proofs, fate);
        }
    }

    /// Notes the still earlier contracts that `before` took and `after` does not. They may have been retired on purpose.
    fn retired(&mut self, before: &Report, after: &Report) {
        let listed = before.mutations.iter().map(|(name, old)| ("mutation", name, &old.supports_queued));
        for (noun, name, hashes) in
            listed.chain(before.migrations.iter().map(|old| ("migration", &old.function, &old.from)))
        {
            let is_broken = |report, hash| Fate::of(report, name, hash) == Fate::Broken;
            for hash in hashes.iter().filter(|hash| is_broken(after, hash) && !is_broken(before, hash)) {
                self.note(
                    &format!("{noun} {name}"),
                    false,
                    format!("writes that were queued under {hash} are now refused"),
                );
            }
        }
    }

    fn queued(&mut self, subject: &str, cause: &str, fate: Fate, remedy: String) {
        let (change, is_break) = (format!("{cause}; its queued writes are {}", fate.name()), fate == Fate::Broken);
        self.changes.push(Change { subject: subject.to_owned(), change, is_break, remedy: is_break.then_some(remedy) });
    }

    fn kind(&mut self, subject: &str, [from, to]: [&String; 2], [before, after]: [&Proof; 2], fate: Fate) {
        let write = Demoted { subject: subject.to_owned(), from: from.clone(), to: to.clone(), fate };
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
        } else if let Some((from, to)) = old.strategy().zip(new.strategy()).filter(|(from, to)| from != to) {
            // A query that gives one row is the same to a client, whether or not Postgres cuts it.
            let is_break = from.max(to) > Strategy::Window || old.filter_hash != new.filter_hash;
            let change = format!("has the strategy {}, not {}", to.name(), from.name());
            let remedy = (is_break && from < to).then(|| new.reasons.join(" "));
            self.changes.push(Change { subject: subject.to_owned(), change, is_break, remedy });
        } else if new.is_redefined(old) {
            self.note(subject, true, "sorts, limits or fills its result in another way");
        } else if old.filter_hash != new.filter_hash {
            self.note(
                subject,
                false,
                "its condition or order has changed; deployed clients sort and predict by the old one",
            );
        }
        for field in new.nullable.difference(&old.nullable).filter(|_| old.returns == new.returns) {
            self.note(&format!("{subject} field {field}"), true, "may now be null");
        }
        for (path, from, to) in self.common(&format!("{subject} include "), &old.includes, &new.includes) {
            if from != to {
                self.note(&path, true, format!("reaches {to}, not {from}"));
            }
        }
    }

    fn table(&mut self, subject: &str, old: &Table, new: &Table) {
        if old.key != new.key {
            self.note(subject, true, format!("its key is ({}), not ({})", new.key.join(", "), old.key.join(", ")));
        }
        for (column, from, to) in self.common(&format!("{subject} column "), &old.columns, &new.columns) {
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
        old: &'a BTreeMap<String, T>,
        new: &'a BTreeMap<String, T>,
    ) -> Vec<(String, &'a T, &'a T)> {
        for name in old.keys().filter(|name| !new.contains_key(*name)) {
            self.note(&format!("{prefix}{name}"), true, "removed");
        }
        self.added(prefix, old, new);
        old.iter().filter_map(|(name, old)| Some((format!("{prefix}{name}"), old, new.get(name)?))).collect()
    }

    fn added<T>(&mut self, prefix: &str, old: &BTreeMap<String, T>, new: &BTreeMap<String, T>) {
        for name in new.keys().filter(|name| !old.contains_key(*name)) {
            self.note(&format!("{prefix}{name}"), false, "added");
        }
    }

    fn note(&mut self, subject: &str, is_break: bool, change: impl Into<String>) {
        self.changes.push(Change { subject: subject.to_owned(), change: change.into(), is_break, remedy: None });
    }
}

fn patch_fields(report: &Report) -> BTreeMap<String, &Field> {
    let tables = report.patches.iter();
    let fields = tables.flat_map(|(table, patch)| patch.fields.iter().map(move |field| (table, field)));
    fields.map(|(table, (column, field))| (format!("{table}.{column}"), field)).collect()
}

fn migrate(hash: &str) -> String {
    format!("ship.migrate(…, contracts => '{{{hash}}}', …)")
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
