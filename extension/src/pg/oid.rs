//! Postgres's identifiers of tables, functions and types.

use pgrx::pg_sys::{self, Oid};
use serde::{Deserialize, Deserializer};

/// An oid, which JSON holds as a string of digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub Oid);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let number: u32 = String::deserialize(json)?.parse().map_err(serde::de::Error::custom)?;
        Ok(Self(number.into()))
    }
}

pub fn oids(ids: Vec<Id>) -> Vec<Oid> {
    ids.into_iter().map(|id| id.0).collect()
}

pub fn is_builtin(oid: Oid) -> bool {
    u32::from(oid) < pgrx::pg_sys::FirstNormalObjectId
}

pub fn lock_definition(relation: Oid) {
    // SAFETY: any oid can be locked, and the transaction's end releases it.
    unsafe { pg_sys::LockRelationOid(relation, pg_sys::AccessShareLock as _) }
}

/// The same, unless that would mean waiting.
pub fn try_lock(relation: Oid) -> bool {
    // SAFETY: as for `lock_definition`.
    unsafe { pg_sys::ConditionalLockRelationOid(relation, pg_sys::AccessShareLock as _) }
}
