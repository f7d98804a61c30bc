//! The peers of every room, on all nodes, and what this node's listeners have yet to be told of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::mailbox::ParticipantId;
use crate::engine::{Member, StreamId};

const WHOLE_ROOM: &str = "\"all\":true,";
const MAX_PEERS: usize = 256;
const MAX_PEERS_PER_USER: usize = 16;
/// The pause between two events of a room grows with its listeners, each of whom costs a write.
const PAUSE_PER_LISTENER: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// The streams that a room's events go to.
pub trait Listeners {
    fn can_take(&self, id: StreamId) -> bool;
    /// Counts an event that listeners share.
    fn hold(&self, event: String) -> Bytes;
    /// Sends each listener the end of an event, and notes whether it could take it.
    fn send(&self, events: Vec<(Member, Bytes, &mut bool)>);
}

/// What one participant shows.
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
    participants: FxHashMap<ParticipantId, Shown>,
    /// Those with a change, or with a listener who is behind.
    due: HashSet<String>,
}

/// A user, and the id that one of their clients chose.
type PeerKey = (String, String);

#[derive(Default)]
struct Room {
    /// While a client moves to a new stream, two participants show its peer. The last to change counts.
    peers: BTreeMap<PeerKey, Vec<(ParticipantId, String)>>,
    changed: BTreeSet<PeerKey>,
    /// With whether each has been sent every event so far.
    listeners: FxHashMap<Member, bool>,
    sent_at: Option<Instant>,
}

impl Rooms {
    pub fn shown(&self, participant: ParticipantId) -> Option<&Shown> {
        self.participants.get(&participant)
    }

    pub fn of_node(&self, node: u64) -> impl Iterator<Item = (ParticipantId, &Shown)> {
        self.participants
            .iter()
            .filter(move |(participant, _)| participant.0 == node)
            .map(|(participant, shown)| (*participant, shown))
    }

    /// The counts are of this user's peers that are about to come there, and to go.
    pub fn admits(&self, name: &str, user: &str, id: &str, added: usize, leaving: usize) -> bool {
        let none = BTreeMap::new();
        let peers = self.rooms.get(name).map_or(&none, |room| &room.peers);
        let own = || peers.range((user.to_owned(), String::new())..).take_while(|((other, _), _)| other == user);
        own().any(|((_, other), _)| other == id)
            || (peers.len() + added < MAX_PEERS + leaving && own().count() + added < MAX_PEERS_PER_USER + leaving)
    }

    /// Replaces what a participant shows.
    pub fn show(&mut self, participant: ParticipantId, shown: Shown) {
        let before = self.participants.remove(&participant).unwrap_or_default();
        for peer in before.peers.iter().filter(|peer| !shown.peers.contains(peer)) {
            self.change(&before.user, peer, |states| states.retain(|(other, _)| *other != participant));
        }
        for peer in shown.peers.iter().filter(|peer| !before.peers.contains(peer)) {
            self.change(&shown.user, peer, |states| states.push((participant, peer.json.clone())));
        }
        if !shown.peers.is_empty() {
            self.participants.insert(participant, shown);
        }
    }

    pub fn hide_node(&mut self, node: u64, is_gone: impl Fn(ParticipantId) -> bool) {
        let gone: Vec<_> = self
            .of_node(node)
            .map(|(participant, _)| participant)
            .filter(|participant| is_gone(*participant))
            .collect();
        gone.into_iter().for_each(|participant| self.show(participant, Shown::default()));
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
    pub fn send(&mut self, participants: &impl Listeners) {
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
                (!**is_current || !changed.is_empty()) && (**is_current || participants.can_take(member.0))
            });
            let events = owed.map(|(member, is_current)| {
                let event = match is_current {
                    true => changes.get_or_insert_with(|| participants.hold(render(peers, "", changed.iter()))),
                    false => all.get_or_insert_with(|| participants.hold(render(peers, WHOLE_ROOM, peers.keys()))),
                };
                (*member, event.clone(), is_current)
            });
            participants.send(events.collect());
            let is_behind = room.listeners.values().any(|is_current| !is_current);
            if room.listeners.is_empty() && room.peers.is_empty() {
                self.rooms.remove(name);
            }
            is_behind
        });
    }

    fn change(&mut self, user: &str, peer: &Peer, edit: impl FnOnce(&mut Vec<(ParticipantId, String)>)) {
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

/// The start of a `presence` event about a room.
pub fn event_head(query: usize) -> Bytes {
    format!("event: presence\ndata: {{\"query\":{query},").into()
}

/// The end of a `presence` event, which does not depend on the listener. A peer who has gone has a null state.
fn render<'a>(
    peers: &BTreeMap<PeerKey, Vec<(ParticipantId, String)>>,
    fields: &str,
    keys: impl Iterator<Item = &'a PeerKey>,
) -> String {
    let peer = |key: &PeerKey| {
        let state = peers.get(key).and_then(|states| states.last()).map_or("null", |(_, json)| json);
        format!("[{},{},{state}]", json!(key.0), json!(key.1))
    };
    format!("{fields}\"peers\":[{}]}}\n\n", keys.map(peer).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use shiprel::protocol::messages::PresenceEvent;

    use super::*;

    #[test]
    fn peers_that_are_written_by_hand_are_the_declared_event() {
        let key = ("ana".to_owned(), "tab".to_owned());
        let peers = BTreeMap::from([(key.clone(), vec![(ParticipantId(1, 2), r#"{"x":1}"#.to_owned())])]);
        let text = [event_head(3), render(&peers, WHOLE_ROOM, peers.keys()).into()].concat();
        let parsed = serde_json::from_slice(text.strip_prefix(b"event: presence\ndata: ").unwrap()).unwrap();
        let peers = Some(vec![(key.0, key.1, json!({ "x": 1 }))]);
        assert_eq!(PresenceEvent { query: Some(3), all: Some(true), peers, ..PresenceEvent::default() }, parsed);
    }
}
