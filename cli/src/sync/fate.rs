//! What a database does with a write that was queued under some contract.

use serde::Serialize;
use shiprel::manifest::contract::MAX_MIGRATIONS;

use super::report::Report;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Replayed,
    Migrated,
    Broken,
}

impl Fate {
    /// `contract` has no kind, and is that of the mutation `name` or of a patch's field.
    pub fn of(report: &Report, name: &str, contract: &str) -> Self {
        let mut reached = vec![(name, contract)];
        for steps in 0..=MAX_MIGRATIONS {
            if reached.iter().any(|(name, contract)| takes(report, name, contract)) {
                return if steps == 0 { Self::Replayed } else { Self::Migrated };
            }
            let next = report.migrations.iter().filter(|migration| {
                migration.from.iter().any(|from| reached.iter().any(|(_, contract)| contract == from))
            });
            reached = next.flat_map(|step| step.to.iter().map(|to| (&*step.mutation, &**to))).collect();
        }
        Self::Broken
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Replayed => "replayed",
            Self::Migrated => "migrated",
            Self::Broken => "broken",
        }
    }
}

fn takes(report: &Report, name: &str, contract: &str) -> bool {
    let own = report.mutations.get(name).into_iter();
    let own = own.flat_map(|mutation| mutation.supports_queued.iter().chain([&mutation.hash_without_kind]));
    let fields = report.patches.values().flat_map(|patch| patch.fields.values());
    own.chain(fields.map(|field| &field.hash_without_kind)).any(|hash| hash == contract)
}
