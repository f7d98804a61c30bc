//! A node's memory, and who holds it.
//!
//! An account may hold as much as its parent still has free. So the first user gets at most half of the budget, the
//! next half of the rest, and there is room for those who need little.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use shiprel::protocol::messages::{ApiError, ErrorCode};

#[derive(Clone)]
pub struct Budget {
    /// The parent of every other account.
    pub node: Account,
    /// For events that streams may share. They are never refused: the slowest streams are disconnected instead.
    pub shared: Account,
    limit_bytes: usize,
}

impl Budget {
    pub fn new(limit_bytes: usize) -> Self {
        let node = Account::root(limit_bytes);
        Self { shared: node.child(), node, limit_bytes }
    }

    /// The most for the rows of one stream's queries, and as much again for their arguments and access.
    pub fn stream_bytes(&self) -> usize {
        (self.limit_bytes / 4).min(256 << 20)
    }

    /// The most for the deltas of one commit.
    pub fn commit_bytes(&self) -> usize {
        self.limit_bytes / 8
    }

    /// The most for the result of one rerun. No commit is routed while it is compared with the last.
    pub fn rerun_bytes(&self) -> usize {
        (self.limit_bytes / 16).min(16 << 20)
    }

    /// The most for the result of one fetch.
    pub fn fetch_bytes(&self) -> usize {
        (self.limit_bytes / 16).min(64 << 20)
    }
}

#[derive(Clone)]
pub struct Account(Arc<Balance>);

struct Balance {
    /// With what its children use.
    used_bytes: AtomicUsize,
    /// The part of the whole budget that is on its way to sockets.
    unsent_bytes: Arc<AtomicUsize>,
    source: Source,
}

enum Source {
    Limit(usize),
    Parent(Account),
}

impl Account {
    pub fn root(limit_bytes: usize) -> Self {
        Self::new(Source::Limit(limit_bytes), Arc::default())
    }

    pub fn child(&self) -> Self {
        Self::new(Source::Parent(self.clone()), self.0.unsent_bytes.clone())
    }

    pub fn used_bytes(&self) -> usize {
        self.0.used_bytes.load(Relaxed)
    }

    pub fn unsent_bytes(&self) -> usize {
        self.0.unsent_bytes.load(Relaxed)
    }

    /// How much more it may take. Nothing, if it holds too much already.
    pub fn room_bytes(&self) -> Option<usize> {
        match &self.0.source {
            Source::Limit(limit_bytes) => limit_bytes.checked_sub(self.used_bytes()),
            // What it takes is also no longer free.
            Source::Parent(parent) => Some(parent.room_bytes()?.checked_sub(self.used_bytes())? / 2),
        }
    }

    pub fn charge(&self, size_bytes: usize) -> Result<Charge, ApiError> {
        let mut charge = self.overdraw(0);
        charge.resize(size_bytes)?;
        Ok(charge)
    }

    /// For memory that was admitted under another charge, or that something else bounds.
    pub fn overdraw(&self, size_bytes: usize) -> Charge {
        self.add(size_bytes);
        Charge { account: self.clone(), size_bytes }
    }

    /// Overdraws it by `bytes`, until the last socket has taken them.
    pub fn hold(&self, bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        struct Held<T>(T, Charge);
        impl<T: AsRef<[u8]>> AsRef<[u8]> for Held<T> {
            fn as_ref(&self) -> &[u8] {
                self.0.as_ref()
            }
        }
        impl<T> Drop for Held<T> {
            fn drop(&mut self) {
                self.1.account.0.unsent_bytes.fetch_sub(self.1.size_bytes, Relaxed);
            }
        }
        let charge = self.overdraw(bytes.as_ref().len());
        self.0.unsent_bytes.fetch_add(charge.size_bytes, Relaxed);
        Bytes::from_owner(Held(bytes, charge))
    }

    /// For a caller that keeps count itself, and calls `subtract` as often.
    pub fn add(&self, size_bytes: usize) {
        self.balances().for_each(|balance| _ = balance.used_bytes.fetch_add(size_bytes, Relaxed));
    }

    pub fn subtract(&self, size_bytes: usize) {
        self.balances().for_each(|balance| _ = balance.used_bytes.fetch_sub(size_bytes, Relaxed));
    }

    fn new(source: Source, unsent_bytes: Arc<AtomicUsize>) -> Self {
        Self(Arc::new(Balance { used_bytes: AtomicUsize::new(0), unsent_bytes, source }))
    }

    fn balances(&self) -> impl Iterator<Item = &Balance> {
        std::iter::successors(Some(&*self.0), |balance| match &balance.source {
            Source::Limit(_) => None,
            Source::Parent(parent) => Some(&*parent.0),
        })
    }
}

/// Counts against an account until it is dropped.
pub struct Charge {
    account: Account,
    size_bytes: usize,
}

impl Charge {
    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub fn grow(&mut self, more_bytes: usize) -> Result<(), ApiError> {
        self.resize(self.size_bytes + more_bytes)
    }

    /// If there is no room, it stays as it was.
    pub fn resize(&mut self, size_bytes: usize) -> Result<(), ApiError> {
        if size_bytes <= self.size_bytes {
            self.account.subtract(self.size_bytes - size_bytes);
        } else if Some(size_bytes - self.size_bytes) <= self.account.room_bytes() {
            self.account.add(size_bytes - self.size_bytes);
        } else {
            let message = "this would take more than the caller's share of the node's memory (SHIP_MEMORY_BYTES)";
            return Err(ErrorCode::Busy.because(message));
        }
        self.size_bytes = size_bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.subtract(self.size_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(account: &Account) -> Charge {
        let mut charge = account.overdraw(0);
        while charge.grow(1).is_ok() {}
        charge
    }

    #[test]
    fn each_account_leaves_as_much_free_as_it_holds() {
        let node = Account::root(1024);
        let charges = [(); 3].map(|()| fill(&node.child()));
        assert_eq!(charges.each_ref().map(Charge::size_bytes), [512, 256, 128]);
        drop(charges);
        assert_eq!(node.used_bytes(), 0);
    }

    #[test]
    fn the_children_of_one_account_share_its_half() {
        let node = Account::root(1024);
        let guests = node.child();
        let links: Vec<_> = (0..100).map(|_| fill(&guests.child())).collect();
        assert_eq!(links[0].size_bytes(), 256);
        assert!(node.used_bytes() <= 512 && node.child().charge(256).is_ok());
    }
}
