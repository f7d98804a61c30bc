//! The peers of every room, on all nodes, and what this node's listeners have yet to be told of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::mailbox::SeatId;
use super::seats::Seats;
use crate::hub::Member;

const MAX_PEERS: usize = 256;
const MAX_PEERS_PER_USER: usize = 16;
/// The pause between two events of a room grows with its listeners, each of whom costs a write.
const PAUSE_PER_LISTENER: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// What one seat shows.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub user: String,
    pub peers: Vec<Peer>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub room: String,
    pub id: String,
    pub json: String,
}

#[derive(Default)]
pub struct Rooms {
    rooms: HashMap<String, Room>,
    seats: FxHashMap<SeatId, Shown>,
    /// Those with a change, or with a listener who is behind.
    due: HashSet<String>,
}

/// A user, and the id that one of his clients chose.
type PeerKey = (String, String);

#[derive(Default)]
struct Room {
    /// While a client moves to a new stream, two seats show its peer. The last to change counts.
    peers: BTreeMap<PeerKey, Vec<(SeatId, String)>>,
    changed: BTreeSet<PeerKey>,
    /// With whether each has been sent every event so far.
    listeners: FxHashMap<Member, bool>,
    sent_at: Option<Instant>,
}

impl Rooms {
    pub fn shown(&self, seat: SeatId) -> Option<&Shown> {
        self.seats.get(&seat)
    }

    pub fn of_node(&self, node: u64) -> impl Iterator<Item = (SeatId, &Shown)> {
        self.seats.iter().filter(move |(seat, _)| seat.0 == node).map(|(seat, shown)| (*seat, shown))
    }

    /// The counts are of this user's peers that are about to come there, and to go.
    pub fn admits(&self, name: &str, user: &str, id: &str, added: usize, leaving: usize) -> bool {
        let none = BTreeMap::new();
        let peers = self.rooms.get(name).map_or(&none, |room| &room.peers);
        let own = || peers.range((user.to_owned(), String::new())..).take_while(|((other, _), _)| other == user);
        own().any(|((_, other), _)| other == id)
            || (peers.len() + added < MAX_PEERS + leaving && own().count() + added < MAX_PEERS_PER_USER + leaving)
    }

    /// Replaces what a seat shows.
    pub fn show(&mut self, seat: SeatId, shown: Shown) {
        let before = self.seats.remove(&seat).unwrap_or_default();
        for peer in before.peers.iter().filter(|peer| !shown.peers.contains(peer)) {
            self.change(&before.user, peer, |states| states.retain(|(other, _)| *other != seat));
        }
        for peer in shown.peers.iter().filter(|peer| !before.peers.contains(peer)) {
            self.change(&shown.user, peer, |states| states.push((seat, peer.json.clone())));
        }
        if !shown.peers.is_empty() {
            self.seats.insert(seat, shown);
        }
    }

    pub fn hide_node(&mut self, node: u64, is_gone: impl Fn(SeatId) -> bool) {
        let gone: Vec<_> = self.of_node(node).map(|(seat, _)| seat).filter(|seat| is_gone(*seat)).collect();
        gone.into_iter().for_each(|seat| self.show(seat, Shown::default()));
    }

    /// The listener starts with the whole room.
    pub fn listen(&mut self, name: &str, member: Member) {
        self.touch(name).listeners.insert(member, false);
    }

    pub fn stop_listening(&mut self, name: &str, member: Member) {
        self.touch(name).listeners.remove(&member);
    }

    pub fn has_news(&self) -> bool {
        !self.due.is_empty()
    }

    /// Sends each room's changes, rendered once. A listener who has missed any gets the room as it is now.
    pub fn send(&mut self, seats: &Seats) {
        let now = Instant::now();
        self.due.retain(|name| {
            let Some(room) = self.rooms.get_mut(name) else { return false };
            let pause = LONGEST_PAUSE.min(PAUSE_PER_LISTENER * room.listeners.len() as u32);
            if room.sent_at.is_some_and(|sent_at| now < sent_at + pause) {
                return true;
            }
            room.sent_at = Some(now);
            let changed = std::mem::take(&mut room.changed);
            let (mut changes, mut all) = (None, None);
            let (listeners, peers) = (&mut room.listeners, &room.peers);
            let owed = listeners.iter_mut().filter(|(member, is_current)| {
                (!**is_current || !changed.is_empty()) && (**is_current || seats.can_take(member.0))
            });
            let events = owed.map(|(member, is_current)| {
                let event = match is_current {
                    true => changes.get_or_insert_with(|| seats.hold(render(peers, "", changed.iter()))),
                    false => all.get_or_insert_with(|| seats.hold(render(peers, "\"all\":true,", peers.keys()))),
                };
                (*member, event.clone(), is_current)
            });
            seats.send(events.collect());
            let is_behind = room.listeners.values().any(|is_current| !is_current);
            if room.listeners.is_empty() && room.peers.is_empty() {
                self.rooms.remove(name);
            }
            is_behind
        });
    }

    fn change(&mut self, user: &str, peer: &Peer, edit: impl FnOnce(&mut Vec<(SeatId, String)>)) {
        let (room, key) = (self.touch(&peer.room), (user.to_owned(), peer.id.clone()));
        let states = room.peers.entry(key.clone()).or_default();
        edit(states);
        if states.is_empty() {
            room.peers.remove(&key);
        }
        room.changed.insert(key);
    }

    fn touch(&mut self, name: &str) -> &mut Room {
        self.due.insert(name.to_owned());
        self.rooms.entry(name.to_owned()).or_default()
    }
}

/// The end of a `presence` event, which does not depend on the listener. A peer who has gone has a null state.
fn render<'a>(
    peers: &BTreeMap<PeerKey, Vec<(SeatId, String)>>,
    fields: &str,
    keys: impl Iterator<Item = &'a PeerKey>,
) -> String {
    let peer = |key: &PeerKey| {
        let state = peers.get(key).and_then(|states| states.last()).map_or("null", |(_, json)| json);
        format!("[{},{},{state}]", json!(key.0), json!(key.1))
    };
    format!("{fields}\"peers\":[{}]}}\n\n", keys.map(peer).collect::<Vec<_>>().join(","))
}
