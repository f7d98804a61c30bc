//! Tells in constant time whether two views hold the same.

use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::{AddAssign, SubAssign};
use std::sync::LazyLock;

use siphasher::sip128::{Hasher128, SipHasher13};

/// Users write the rows, so the key is a secret of the process.
static HASHER: LazyLock<SipHasher13> = LazyLock::new(|| {
    let random = RandomState::new();
    SipHasher13::new_with_keys(random.hash_one(0), random.hash_one(1))
});

/// That of a set is the sum of its members'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ContentHash(u128);

impl ContentHash {
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = *HASHER;
        value.hash(&mut hasher);
        Self(hasher.finish128().as_u128())
    }
}

impl AddAssign for ContentHash {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

impl SubAssign for ContentHash {
    fn sub_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_sub(other.0);
    }
}
