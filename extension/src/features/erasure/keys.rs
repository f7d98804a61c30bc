//! Making, using and shredding the keys in `ship.secrets`.

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use pgrx::{PgSqlErrorCode, pg_sys};
use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::log::fact::Seal;
use shiprel::{Value, format};

use super::actions::Action;
use super::rules::Rules;
use super::subject::Subject;
use crate::pg::error::raise;
use crate::pg::select::{change, holds, peek, perform, select};

const NONCE_BYTES: usize = 24;

type Secret = [u8; 32];

#[derive(Default)]
pub struct Keyring {
    secrets: FxHashMap<i64, Secret>,
    pub ids: FxHashMap<Subject, i64>,
}

impl Keyring {
    /// Those of the keys that still exist.
    pub fn with_ids(ids: Vec<i64>) -> Self {
        let mut keyring = Self::default();
        if !ids.is_empty() {
            keyring.add(select!(
                "SELECT json_build_array(id, subjects, subject, encode(secret, 'hex')) FROM ship.secrets WHERE id = ANY ($1)",
                ids
            ));
        }
        keyring
    }

    /// A key for each subject, and the subjects whose key is new.
    pub fn for_subjects(wanted: FxHashSet<&Subject>) -> (Self, Vec<Subject>) {
        let mut keyring = Self::default();
        if !wanted.is_empty() {
            let (subjects, names) = columns(wanted.iter().copied());
            keyring.add(peek!(
                "SELECT json_build_array(id, subjects, subject, encode(secret, 'hex'))
                 FROM unnest($1, $2) wanted (subjects, subject) JOIN ship.secrets USING (subjects, subject)",
                subjects,
                names
            ));
        }
        let new: Vec<_> = wanted.into_iter().filter(|subject| !keyring.ids.contains_key(subject)).cloned().collect();
        if !new.is_empty() {
            let (subjects, names) = columns(&new);
            keyring.add(change!(
                "INSERT INTO ship.secrets (subjects, subject, secret) SELECT * FROM unnest($1, $2, $3)
                 RETURNING json_build_array(id, subjects, subject, encode(secret, 'hex'))",
                subjects,
                names,
                new.iter().map(|_| random::<{ size_of::<Secret>() }>().to_vec()).collect::<Vec<_>>()
            ));
        }
        (keyring, new)
    }

    /// Adds a layer to the seal, unless it has this one.
    pub fn encrypt(&self, seal: &mut Seal, subject: &Subject) {
        let id = self.ids[subject];
        if !seal.keys.contains(&id) {
            let nonce = random::<NONCE_BYTES>();
            let encrypted = XChaCha20Poly1305::new(&self.secrets[&id].into()).encrypt(&nonce.into(), &seal.bytes[..]);
            seal.bytes = [&nonce[..], &encrypted.expect("a value is far below the cipher's limit")].concat();
            seal.keys.push(id);
        }
    }

    /// The seal's values, if all its keys are here.
    pub fn decrypt(&self, seal: &Seal) -> Option<Vec<Value>> {
        let damaged = || -> ! {
            raise(PgSqlErrorCode::ERRCODE_DATA_CORRUPTED, "an encrypted value in the log is damaged".to_owned(), None)
        };
        let mut bytes = seal.keys.first().map(|_| seal.bytes.clone())?;
        for id in seal.keys.iter().rev() {
            let cipher = XChaCha20Poly1305::new(self.secrets.get(id)?.into());
            let (nonce, encrypted) = bytes.split_first_chunk::<NONCE_BYTES>().unwrap_or_else(|| damaged());
            bytes = cipher.decrypt(nonce.into(), encrypted).unwrap_or_else(|_| damaged());
        }
        Some(format::log_items(&bytes).and_then(Iterator::collect).unwrap_or_else(|_| damaged()))
    }

    fn add(&mut self, rows: Vec<(i64, i32, String, String)>) {
        for (id, subjects, name, secret) in rows {
            self.secrets.insert(id, const_hex::decode_to_array(secret).expect("we stored it with this length"));
            self.ids.insert(Subject { subjects, name }, id);
        }
    }
}

/// Shreds the keys of those subjects that have no row, unless a legal hold keeps them.
pub fn shred_unused(maybe_unused: impl IntoIterator<Item = Subject>) {
    let mut by_column = FxHashMap::<i32, Vec<String>>::default();
    maybe_unused.into_iter().for_each(|subject| by_column.entry(subject.subjects).or_default().push(subject.name));
    let rules = Rules::current();
    for (subjects, names) in by_column {
        let Some(column) = rules.columns.get(&subjects) else { continue };
        if holds(select!("SELECT to_json(is_held) FROM ship.kept WHERE relation = $1", column.relation)) {
            continue;
        }
        // Of two transactions that each delete one of the last two rows, the second must see the first's commit.
        let keys = locate(subjects, names.clone());
        perform!("SELECT FROM ship.secrets WHERE ctid = ANY ($1::tid[]) FOR UPDATE", keys);
        delete(subjects, column.absent(names));
    }
}

/// Shreds the unused among the next keys past `after`, and returns the last that it looked at.
pub fn sweep(subjects: Option<i32>, after: i64) -> Option<i64> {
    let next: Vec<(i64, i32, String)> = select!(
        "SELECT json_build_array(id, subjects, subject) FROM ship.secrets
         WHERE id > $1 AND subjects = coalesce($2, subjects) ORDER BY id LIMIT 2000",
        after,
        subjects
    );
    let (last, rules) = (next.last()?.0, Rules::current());
    // Looking first spares the keys that are in use a lock, which is a write.
    for (&subjects, column) in rules.columns.iter().filter(|(id, _)| next.iter().any(|key| key.1 == **id)) {
        let names = next.iter().filter(|key| key.1 == subjects).map(|key| key.2.clone()).collect();
        shred_unused(column.absent(names).into_iter().map(|name| Subject { subjects, name }));
    }
    Some(last)
}

pub fn shred(subject: Subject) {
    delete(subject.subjects, vec![subject.name]);
}

fn delete(subjects: i32, names: Vec<String>) {
    if !names.is_empty() {
        perform!("DELETE FROM ship.secrets WHERE ctid = ANY ($1::tid[])", locate(subjects, names));
        Action::EraseResults.defer();
    }
}

/// Where these subjects' keys lie. A key is never updated, so it stays there.
fn locate(subjects: i32, names: Vec<String>) -> Vec<String> {
    peek!(
        "SELECT to_json(secrets.ctid) FROM unnest($2) named (subject) JOIN ship.secrets USING (subject) WHERE subjects = $1",
        subjects,
        names
    )
}

fn columns<'a>(subjects: impl IntoIterator<Item = &'a Subject>) -> (Vec<i32>, Vec<String>) {
    subjects.into_iter().map(|subject| (subject.subjects, subject.name.clone())).unzip()
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    // SAFETY: the buffer has that length.
    assert!(unsafe { pg_sys::pg_strong_random(bytes.as_mut_ptr().cast(), N) }, "the system has no random numbers");
    bytes
}
