//! Places in commit order, and what a snapshot sees of it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shiprel::log::commit::Effects;

use super::timestamp::Timestamp;

/// A committed transaction, as the log has it.
#[derive(Serialize, Deserialize)]
pub struct Commit {
    pub cursor: Cursor,
    pub xid: Xid,
    pub effects: Effects,
}

/// Names a commit. The time tells it from another at the same place after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub seq: u64,
    pub time: u64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}-{:x}", self.seq, self.time)
    }
}

/// From 1970 to 2000, from which Postgres counts.
pub const POSTGRES_EPOCH: Duration = Duration::from_secs(946_684_800);

impl Cursor {
    /// When it was committed, by the database's clock.
    pub fn timestamp(self) -> Timestamp {
        Timestamp(POSTGRES_EPOCH + Duration::from_micros(self.time))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (seq, time) = text.split_once('-')?;
        Some(Self { seq: u64::from_str_radix(seq, 16).ok()?, time: u64::from_str_radix(time, 16).ok()? })
    }
}

/// A transaction id with its epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Xid(pub u64);

impl Xid {
    /// The id with these low bits that is nearest to this one.
    pub fn widen(self, low: u32) -> Self {
        Self(self.0.wrapping_add_signed(low.wrapping_sub(self.0 as u32).cast_signed().into()))
    }
}

/// Which committed transactions a Postgres snapshot sees.
#[derive(Clone, Debug)]
pub struct Visibility {
    pub xmax: Xid,
    /// Sorted.
    running: Vec<Xid>,
}

impl Visibility {
    /// It sees every transaction below `xmax` but those that are `running`, which are sorted.
    pub fn new(xmax: Xid, running: Vec<Xid>) -> Self {
        Self { xmax, running }
    }

    /// Postgres reads its catalog past the snapshot. So the old rows may have been read under the new policies, which is
    /// a state that no commit had.
    pub fn misses_ddl(&self, commit: &Commit) -> bool {
        commit.effects.redeclared && !self.sees(commit.xid)
    }

    pub fn sees(&self, xid: Xid) -> bool {
        xid < self.xmax && self.running.binary_search(&xid).is_err()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a snapshot")]
pub struct BadSnapshot(String);

impl FromStr for Visibility {
    type Err = BadSnapshot;

    /// Reads the text of a `pg_snapshot`.
    fn from_str(text: &str) -> Result<Self, BadSnapshot> {
        let xids = text.split_terminator([':', ',']).map(|xid| xid.parse().map(Xid)).collect::<Result<Vec<_>, _>>();
        match xids.as_deref() {
            Ok([_xmin, xmax, running @ ..]) => Ok(Self::new(*xmax, running.to_vec())),
            _ => Err(BadSnapshot(text.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_xid_widens_across_the_end_of_an_epoch() {
        assert_eq!(Xid((4 << 32) - 2).widen(5), Xid((4 << 32) + 5));
        assert_eq!(Xid((4 << 32) + 5).widen(u32::MAX), Xid((4 << 32) - 1));
    }

    #[test]
    fn a_snapshot_sees_neither_its_xmax_nor_what_was_running() {
        let seen =
            |text: &str| (9..14).filter(|&xid| text.parse::<Visibility>().unwrap().sees(Xid(xid))).collect::<Vec<_>>();
        assert_eq!(seen("10:10:"), [9]);
        assert_eq!(seen("10:13:10,12"), [9, 11]);
    }
}
