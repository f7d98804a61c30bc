//! Hashes that tell which parts of a replica differ from a snapshot.

use std::str::FromStr;

use xxhash_rust::xxh32::xxh32;

pub const MAX_BUCKETS: usize = 4096;
const ROWS_PER_BUCKET: usize = 32;

/// The sums of a scope's row hashes, bucketed by key. It can be kept current one row at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest(Vec<[u32; 2]>);

/// What a digest needs to know of one row.
#[derive(Clone, Copy, Debug)]
pub struct RowHash {
    key: u32,
    sums: [u32; 2],
}

impl RowHash {
    /// From the JSON of the row's key and of the row, as they are on the wire.
    pub fn new(key: &[u8], row: &[u8]) -> Self {
        Self { key: xxh32(key, 0), sums: [xxh32(row, 1), xxh32(row, 2)] }
    }

    pub fn bucket(self, buckets: usize) -> usize {
        self.key as usize & (buckets - 1)
    }
}

impl Digest {
    /// `buckets` is a power of two.
    pub fn of(rows: impl Iterator<Item = RowHash>, buckets: usize) -> Self {
        let mut digest = Self(vec![[0; 2]; buckets]);
        rows.for_each(|row| digest.add(row));
        digest
    }

    pub fn buckets_for(rows: usize) -> usize {
        (rows / ROWS_PER_BUCKET).next_power_of_two().min(MAX_BUCKETS)
    }

    pub fn buckets(&self) -> usize {
        self.0.len()
    }

    pub fn size_bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    pub fn add(&mut self, row: RowHash) {
        self.combine(row, u32::wrapping_add);
    }

    pub fn remove(&mut self, row: RowHash) {
        self.combine(row, u32::wrapping_sub);
    }

    /// For each bucket, whether it differs from the same one of `other`, which has as many.
    pub fn differences(&self, other: &Self) -> Vec<bool> {
        self.0.iter().zip(&other.0).map(|(ours, theirs)| ours != theirs).collect()
    }

    fn combine(&mut self, row: RowHash, how: fn(u32, u32) -> u32) {
        let bucket = row.bucket(self.buckets());
        let [first, second] = self.0[bucket];
        self.0[bucket] = [how(first, row.sums[0]), how(second, row.sums[1])];
    }
}

#[derive(Debug, thiserror::Error)]
#[error("hashes must be 16 hexadecimal digits per bucket, for a power of two of buckets up to {MAX_BUCKETS}")]
pub struct BadHashes;

impl FromStr for Digest {
    type Err = BadHashes;

    fn from_str(text: &str) -> Result<Self, BadHashes> {
        let bytes = const_hex::decode(text).map_err(|_| BadHashes)?;
        let (buckets, rest) = bytes.as_chunks::<8>();
        if !rest.is_empty() || !buckets.len().is_power_of_two() || buckets.len() > MAX_BUCKETS {
            return Err(BadHashes);
        }
        let sums = buckets.iter().map(|bucket| u64::from_be_bytes(*bucket));
        Ok(Self(sums.map(|both| [(both >> 32) as u32, both as u32]).collect()))
    }
}
