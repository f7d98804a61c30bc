//! Keeps reruns to a share of Postgres's time, and divides that share among users.
//!
//! The time that a rerun took is a debt, and its query rests until that is paid. The share pays all debts at once, each
//! user's at about the same rate, as in fair queueing. So a cheap query rests briefly whatever the others owe. While
//! nothing is owed the share is saved up, and a rerun that the savings cover has no rest.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::Duration;

use crate::engine::timestamp::Timestamp;

const MAX_SAVINGS: Duration = Duration::from_secs(1);
/// A query whose last rerun took longer is slow.
const QUICK: Duration = Duration::from_millis(100);
/// The weight of a user's only debt.
const WHOLE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct RerunLimits {
    /// How many reruns may be under way.
    pub connections: usize,
    /// Their share, where 100 is all the time of one connection.
    pub percent: u32,
}

impl Default for RerunLimits {
    fn default() -> Self {
        Self { connections: 4, percent: 50 }
    }
}

/// How much a debt of whole weight would have been paid, had it always been there. It marks the end of a rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Paid(Duration);

#[derive(Default)]
pub struct Pacer {
    pub limits: RerunLimits,
    paid: Paid,
    updated: Option<Timestamp>,
    savings: Duration,
    /// When each ends, its weight, and its user.
    debts: BinaryHeap<Reverse<(Paid, u64, String)>>,
    weights: u64,
    users: HashMap<String, Usage>,
    running: usize,
    /// Those among them that are not known to be quick, and those that are known to be slow.
    unproven: usize,
    slow: usize,
}

#[derive(Default, PartialEq)]
struct Usage {
    debts: u64,
    running: usize,
}

/// One connection, until it is given back.
pub struct Turn {
    user: String,
    last_cost: Option<Duration>,
    pub began: Timestamp,
}

impl Pacer {
    /// Call it before anything else, with the time.
    pub fn advance(&mut self, now: Timestamp) {
        let share = |since: Timestamp| now.0.saturating_sub(since.0) * self.limits.percent / 100;
        let mut funds = self.updated.map_or(MAX_SAVINGS, share);
        self.updated = Some(now);
        while let Some(owed) = self.next_owed() {
            let Some(left) = funds.checked_sub(owed) else {
                self.paid.0 += funds.mul_f64(WHOLE as f64 / self.weights as f64);
                return;
            };
            let Reverse((end, weight, user)) = self.debts.pop().expect("something is owed");
            (funds, self.paid, self.weights) = (left, end.max(self.paid), self.weights - weight);
            self.change(&user, |usage| usage.debts -= 1);
        }
        self.savings = (self.savings + funds).min(MAX_SAVINGS);
    }

    pub fn has_rested(&self, until: Paid) -> bool {
        until <= self.paid
    }

    /// When the next rest ends.
    pub fn next_rested(&self) -> Option<Timestamp> {
        Some(Timestamp(self.updated?.0 + self.next_owed()? * 100 / self.limits.percent + Duration::from_micros(1)))
    }

    pub fn is_full(&self) -> bool {
        self.running >= self.limits.connections
    }

    /// Slow queries get half of the connections, and one is kept for quick ones. For a query that is not known to be
    /// quick, a user gets another connection only while they have fewer than are free.
    pub fn has_room(&self, user: &str, last_cost: Option<Duration>) -> bool {
        let (all, own) = (self.limits.connections, self.users.get(user).map_or(0, |usage| usage.running));
        let may_be_slow = self.unproven < (all - 1).max(1) && own + self.running < all;
        match last_cost {
            None => may_be_slow,
            Some(cost) if cost > QUICK => may_be_slow && self.slow < (all / 2).max(1),
            Some(_) => !self.is_full(),
        }
    }

    pub fn begin(&mut self, user: &str, last_cost: Option<Duration>, now: Timestamp) -> Turn {
        let turn = Turn { user: user.to_owned(), last_cost, began: now };
        self.count(&turn, |count| *count += 1);
        turn
    }

    /// Returns how long the query must rest.
    pub fn end(&mut self, turn: Turn, cost: Duration) -> Paid {
        self.count(&turn, |count| *count -= 1);
        let debt = cost.saturating_sub(self.savings);
        self.savings = self.savings.saturating_sub(cost);
        if debt.is_zero() {
            return self.paid;
        }
        let debts = 1 + self.users.get(&turn.user).map_or(0, |usage| usage.debts);
        self.change(&turn.user, |usage| usage.debts = debts);
        let weight = (WHOLE / debts).max(1);
        let end = Paid(self.paid.0 + debt.mul_f64(WHOLE as f64 / weight as f64));
        self.weights += weight;
        self.debts.push(Reverse((end, weight, turn.user)));
        end
    }

    /// What must be paid in all before the first debt ends.
    fn next_owed(&self) -> Option<Duration> {
        let Reverse((end, ..)) = self.debts.peek()?;
        Some(end.0.saturating_sub(self.paid.0).mul_f64(self.weights as f64 / WHOLE as f64))
    }

    fn count(&mut self, turn: &Turn, step: impl Fn(&mut usize)) {
        step(&mut self.running);
        if turn.last_cost.is_none_or(|cost| cost > QUICK) {
            step(&mut self.unproven);
        }
        if turn.last_cost > Some(QUICK) {
            step(&mut self.slow);
        }
        self.change(&turn.user, |usage| step(&mut usage.running));
    }

    fn change(&mut self, user: &str, how: impl FnOnce(&mut Usage)) {
        let usage = self.users.entry(user.to_owned()).or_default();
        how(usage);
        if *usage == Usage::default() {
            self.users.remove(user);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: Duration = Duration::from_millis(1);

    /// For 100 s, reruns each query as soon as it may. Returns the milliseconds that each took in all.
    fn spent(queries: &[(&str, u32)]) -> Vec<u32> {
        let mut pacer = Pacer::default();
        let mut states: Vec<_> = queries.iter().map(|_| (Paid::default(), None::<Turn>, 0)).collect();
        for now in (0..100_000).map(|ms| Timestamp(MILLI * ms)) {
            pacer.advance(now);
            for (&(user, ms), (rest, turn, spent)) in queries.iter().zip(&mut states) {
                if let Some(turn) = turn.take_if(|turn| now.0 >= turn.began.0 + MILLI * ms) {
                    (*rest, *spent) = (pacer.end(turn, MILLI * ms), *spent + ms);
                }
                if turn.is_none() && pacer.has_rested(*rest) && pacer.has_room(user, Some(MILLI * ms)) {
                    *turn = Some(pacer.begin(user, Some(MILLI * ms), now));
                }
            }
        }
        states.into_iter().map(|(.., spent)| spent).collect()
    }

    #[test]
    fn busy_queries_take_the_share_and_a_user_gains_little_by_having_many() {
        let spent = spent(&[vec![("a", 20)], vec![("b", 20); 20]].concat());
        assert!((45_000..52_000).contains(&spent.iter().sum::<u32>()), "{spent:?}");
        assert!(spent[0] > 15_000, "{spent:?}");
    }

    #[test]
    fn a_quick_query_goes_on_beside_the_slow_ones_of_its_user() {
        let spent = spent(&[("a", 5000), ("a", 5000), ("a", 5000), ("a", 5000), ("a", 2)]);
        assert!(spent[4] > 2000, "{spent:?}");
    }

    #[test]
    fn an_idle_node_lets_a_query_run_again_at_once() {
        let (mut pacer, now) = (Pacer::default(), Timestamp(MILLI));
        pacer.advance(now);
        let rests = [(); 3].map(|()| {
            let turn = pacer.begin("a", None, now);
            let rest = pacer.end(turn, MILLI * 400);
            pacer.has_rested(rest)
        });
        assert_eq!(rests, [true, true, false]);
    }
}
