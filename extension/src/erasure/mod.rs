//! Personal data in the log: encrypted by subject, and unreadable once the subject's key is shredded.
//!
//! A row of the log is inserted in the clear, which is what fanouts are sent, and sealed by an
//! update in the same transaction, which is what any reader of the table finds.

mod keys;
mod rules;
mod seal;

use pgrx::extension_sql_file;
use shiprel::log::fact::{Fact, Kept, Part};

use self::keys::Keyring;
pub use self::keys::sweep;
use self::rules::Rules;
use crate::compile::select::perform;
use crate::orders::{self, Order};
use crate::stored;

extension_sql_file!("../../../sql/erasure.sql", name = "erasure", requires = ["declarations", "writes"]);

/// Whom a value is about.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    /// A row of `ship.subjects`.
    pub subjects: i32,
    /// The value of that column, as Postgres prints it.
    pub name: String,
}

/// Seals what is personal in a row of the log, and shreds the keys of subjects that it leaves with no row.
pub fn protect(id: i64, row: &[u8]) {
    let rules = Rules::current();
    if rules.columns.is_empty() {
        return;
    }
    let facts = stored::decode(row);
    let resets = facts.iter().filter_map(|fact| if let Fact::Reset(shape) = fact { Some(*shape) } else { None });
    resets.flat_map(|shape| rules.of(shape)).for_each(|rule| orders::give(Order::Sweep(rule.subjects)));
    let (facts, doubtful) = seal::all(&rules, facts);
    stored::replace(id, row, &facts);
    keys::shred_unused(doubtful);
}

/// Carries out the transaction's orders. Its last fact must have been protected.
pub fn finish() {
    for order in orders::take() {
        match order {
            Order::Shred(subject) => keys::shred(subject),
            Order::Sweep(subjects) => {
                std::iter::successors(Some(0), |after| sweep(Some(subjects), *after)).for_each(drop)
            }
            Order::EraseResults => orders::give(order),
            Order::Import(_) | Order::CheckPartition { .. } | Order::Detach(_) => {}
        }
    }
    if orders::has(&Order::EraseResults) {
        perform!("SELECT ship.erase_results()");
    }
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
