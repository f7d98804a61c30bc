//! Places in commit order, and what a snapshot sees of it.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use shiprel::log::commit::Effects;

use crate::Error;

/// One step through the log.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub commit: Option<Commit>,
    /// With that, every commit before this position in the WAL has been given.
    pub reach: u64,
    /// Barriers that may take effect now, ahead of commits that wait for a standby.
    pub barriers: Vec<u128>,
}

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

impl Cursor {
    /// By this machine's clock, which may differ from the database's.
    pub fn age(self) -> Duration {
        const POSTGRES_EPOCH: Duration = Duration::from_secs(946_684_800);
        (SystemTime::UNIX_EPOCH + POSTGRES_EPOCH + Duration::from_micros(self.time)).elapsed().unwrap_or_default()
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
    pub xmin: Xid,
    pub xmax: Xid,
    /// Sorted.
    running: Vec<Xid>,
}

impl Visibility {
    pub fn sees(&self, xid: Xid) -> bool {
        xid < self.xmax && self.running.binary_search(&xid).is_err()
    }
}

impl FromStr for Visibility {
    type Err = Error;

    /// Reads the text of a `pg_snapshot`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let xids = text.split_terminator([':', ',']).map(|xid| xid.parse().map(Xid)).collect::<Result<Vec<_>, _>>();
        match xids.as_deref() {
            Ok([xmin, xmax, running @ ..]) => Ok(Self { xmin: *xmin, xmax: *xmax, running: running.to_vec() }),
            _ => Err(Error::Database(format!("{text:?} is not a snapshot"))),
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
