//! Sealing each row of the log as it is written.

use shiprel::log::fact::Fact;

use super::actions::Action;
use super::rules::Rules;
use super::{keys, seal};
use crate::log::stored;

/// Seals what is personal in a row of the log, and shreds the keys of subjects that it leaves with no row.
pub fn protect(id: i64, row: &[u8]) {
    let rules = Rules::current();
    if rules.columns.is_empty() {
        return;
    }
    let facts = stored::decode(row);
    let resets = facts.iter().filter_map(|fact| if let Fact::Reset(shape) = fact { Some(*shape) } else { None });
    resets.flat_map(|shape| rules.of(shape)).for_each(|rule| Action::Sweep(rule.subjects).defer());
    let (facts, maybe_unused) = seal::all(&rules, facts);
    stored::replace(id, row, &facts);
    keys::shred_unused(maybe_unused);
}
