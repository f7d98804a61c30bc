//! Shares a number of workers among users.
//!
//! Users take turns, one item each. A user gets another worker only while they have fewer than are free, so one user
//! has at most half of them, and two leave one for the rest.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::Notify;

pub struct FairQueue<T> {
    state: Mutex<State<T>>,
    changed: Notify,
}

struct State<T> {
    /// Those with an item waiting, or with a worker.
    users: HashMap<Arc<str>, User<T>>,
    /// Those with an item waiting, by their places.
    order: BTreeMap<u64, Arc<str>>,
    last_place: u64,
    free_workers: usize,
}

struct User<T> {
    name: Arc<str>,
    items: VecDeque<T>,
    place: u64,
    workers: usize,
}

/// A worker, which counts as each of its users' until this is dropped.
pub struct Turn<'a, T> {
    queue: &'a FairQueue<T>,
    users: Vec<Arc<str>>,
}

impl<T> FairQueue<T> {
    pub fn new(workers: usize) -> Self {
        let state = State { users: HashMap::new(), order: BTreeMap::new(), last_place: 0, free_workers: workers };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    /// All guests are one user, whose name is empty.
    pub fn push(&self, user: &str, item: T) {
        let mut state = self.lock();
        if !state.users.contains_key(user) {
            let name = Arc::<str>::from(user);
            state.users.insert(name.clone(), User { name, items: VecDeque::new(), place: 0, workers: 0 });
        }
        let items = &mut state.users.get_mut(user).expect("it is there").items;
        items.push_back(item);
        if items.len() == 1 {
            state.send_back(user);
        }
        self.changed.notify_one();
    }

    /// How many items are waiting.
    pub fn waiting(&self) -> usize {
        self.lock().users.values().map(|user| user.items.len()).sum()
    }

    /// Waits for an item, and takes those that follow it for as long as each `fits` with the ones before.
    pub async fn take(&self, fits: impl Fn(&[T], &T) -> bool) -> (Vec<T>, Turn<'_, T>) {
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            if let Some(taken) = self.try_take(&fits) {
                return taken;
            }
            changed.await;
        }
    }

    fn try_take(&self, fits: impl Fn(&[T], &T) -> bool) -> Option<(Vec<T>, Turn<'_, T>)> {
        let state = &mut *self.lock();
        let (mut items, mut users, mut from) = (Vec::new(), Vec::new(), 0);
        while let Some((&place, name)) = state.order.range(from..).next() {
            from = place + 1;
            let (name, user) = (name.clone(), state.users.get_mut(name).expect("the order has no others"));
            let is_served = user.workers > 0 && users.iter().any(|other| Arc::ptr_eq(other, &name));
            if !is_served && user.workers >= state.free_workers {
                continue;
            }
            let Some(item) = user.items.pop_front_if(|item| items.is_empty() || fits(&items, item)) else { break };
            items.push(item);
            user.workers += usize::from(!is_served);
            state.send_back(&name);
            users.extend((!is_served).then_some(name));
        }
        if items.is_empty() {
            return None;
        }
        state.free_workers -= 1;
        if !state.order.is_empty() {
            self.changed.notify_one();
        }
        Some((items, Turn { queue: self, users }))
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl<T> State<T> {
    /// Puts a user behind all others, or forgets one who has nothing here.
    fn send_back(&mut self, name: &str) {
        let user = self.users.get_mut(name).expect("it has an item or a worker");
        self.order.remove(&user.place);
        if !user.items.is_empty() {
            self.last_place += 1;
            user.place = self.last_place;
            self.order.insert(user.place, user.name.clone());
        } else if user.workers == 0 {
            self.users.remove(name);
        }
    }
}

impl<T> Turn<'_, T> {
    /// The worker no longer counts as the other users'.
    pub fn retain(&mut self, is_served: impl Fn(&str) -> bool) {
        let mut state = self.queue.lock();
        for name in self.users.extract_if(.., |name| !is_served(name)) {
            state.users.get_mut(&name).expect("it has this worker").workers -= 1;
            // However long this took, those who came meanwhile go first.
            state.send_back(&name);
        }
        if !state.order.is_empty() {
            self.queue.changed.notify_one();
        }
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        self.queue.lock().free_workers += 1;
        self.retain(|_| false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue_of(workers: usize, items: &[&'static str]) -> FairQueue<&'static str> {
        let queue = FairQueue::new(workers);
        items.iter().for_each(|&item| queue.push(&item[..1], item));
        queue
    }

    #[test]
    fn two_users_leave_a_worker_for_a_third() {
        let queue = queue_of(4, &["a1", "a2", "a3", "a4"]);
        let take_all = || std::iter::from_fn(|| queue.try_take(|_, _| false)).collect::<Vec<_>>();
        let first = take_all();
        ["b1", "b2"].into_iter().for_each(|item| queue.push("b", item));
        let second = take_all();
        queue.push("c", "c1");
        let third = take_all();
        assert_eq!([first.len(), second.len(), third.len()], [2, 1, 1]);
    }

    #[test]
    fn a_batch_takes_from_each_user_in_turn() {
        let queue = queue_of(1, &["a1", "a2", "a3", "a4", "b1", "c1", "c2"]);
        let (items, _turn) = queue.try_take(|items, _| items.len() < 6).unwrap();
        assert_eq!(items, ["a1", "b1", "c1", "a2", "c2", "a3"]);
    }

    #[test]
    fn one_who_came_during_a_turn_goes_before_its_user() {
        let queue = queue_of(1, &["a1", "a2"]);
        let first = queue.try_take(|_, _| false);
        queue.push("b", "b1");
        drop(first);
        let rest: Vec<_> = std::iter::from_fn(|| Some(queue.try_take(|_, _| false)?.0[0])).collect();
        assert_eq!(rest, ["b1", "a2"]);
        assert!(queue.lock().users.is_empty());
    }
}
