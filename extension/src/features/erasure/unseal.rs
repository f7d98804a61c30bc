//! Reading stored rows of the log, as far as their keys still exist.

use pgrx::pg_extern;
use shiprel::format::{self, LOG_FORMAT};
use shiprel::log::fact::{Fact, Kept, Part, Seal};

use super::keys::Keyring;
use crate::log::stored;
use crate::pg::memory::Appender;

/// The facts of a stored row.
pub fn facts(row: &[u8]) -> Vec<Kept> {
    open(stored::decode(row))
}

/// Takes the seals off, as far as their keys still exist.
pub fn open(facts: Vec<Fact>) -> Vec<Kept> {
    let seals = facts.iter().flat_map(|fact| if let Fact::Sealed(_, seals) = fact { &seals[..] } else { &[] });
    let keyring = Keyring::with_ids(seals.flat_map(|seal| &seal.keys).copied().collect());
    let open = |fact: Fact| {
        let ((mut fact, seals), mut purged) = (fact.into_parts(), Vec::new());
        for seal in seals {
            match keyring.decrypt(&seal) {
                Some(values) => seal.part.put(&mut fact, values),
                None => purged.extend(seal.part.cells()),
            }
        }
        purged.sort_unstable();
        purged.dedup();
        Part::Row(purged.clone()).take(&mut fact);
        Part::Before(purged.clone()).take(&mut fact);
        if fact == Fact::Expired { Kept::Expired } else { Kept::Fact { fact, purged } }
    };
    facts.into_iter().map(open).collect()
}

/// For a node that has no replication slot yet: a row as it was inserted, but for values that have been erased since.
/// Those are marked as not kept.
#[pg_extern(sql = false)]
fn unsealed(row: &[u8]) -> Vec<u8> {
    let mut unsealed = vec![LOG_FORMAT];
    for kept in facts(row) {
        let Kept::Fact { fact, purged } = kept else { continue };
        let erased =
            (!purged.is_empty()).then(|| Seal { part: Part::Row(purged), keys: Vec::new(), bytes: Vec::new() });
        let fact = Fact::from_parts(fact, Vec::from_iter(erased));
        format::append(Appender(&mut unsealed), &fact);
    }
    unsealed
}
