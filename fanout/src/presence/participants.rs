//! This node's streams that have rooms: what each may show and hear, and whether its client is still there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::protocol::messages::PresenceEvent;

use super::mailbox::{ParticipantId, PeerState, Post};
use super::nodes::News;
use super::rooms::{Listeners, Peer, Rooms, Shown, event_head};
use crate::engine::{Charge, LivePeriod, Member, Notice, StreamId, Subscriber, events};
use crate::hub::Hub;

/// How long the peers of a stream that has ended or is resyncing stay. A client that reconnects is
/// back on a new stream by then, and nobody sees it blink.
const GRACE: Duration = Duration::from_secs(2);
/// A stream with more than this unsent is skipped, and later gets only the latest.
const MAX_BACKLOG_BYTES: usize = 64 * 1024;
/// A state is kept in its participant, in what that shows, in its room, and in the news for other nodes.
const COPIES: usize = 4;

pub struct Participants {
    node: u64,
    liveness: Duration,
    hub: Arc<Hub>,
    all: FxHashMap<StreamId, Participant>,
    /// Those that may have something else to show.
    changed: FxHashSet<StreamId>,
    /// Those whose clients have yet to be told their names.
    unnamed: FxHashSet<StreamId>,
}

struct Participant {
    subscriber: Arc<Subscriber>,
    /// Or since when it has not been live.
    period: Result<LivePeriod, Instant>,
    rooms: BTreeMap<usize, String>,
    n: u64,
    states: Vec<PeerState>,
    charge: Charge,
    heard_at: Instant,
    /// Nothing until the client has been told the participant's name.
    asked_at: Option<Instant>,
    /// The query whose room was last found full.
    refused: Option<usize>,
}

impl Participants {
    pub fn new(node: u64, liveness: Duration, hub: Arc<Hub>) -> Self {
        Self {
            node,
            liveness,
            hub,
            all: FxHashMap::default(),
            changed: FxHashSet::default(),
            unnamed: FxHashSet::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn is_here(&self, participant: ParticipantId) -> bool {
        participant.0 == self.node
    }

    pub fn note(&mut self, notice: Notice, rooms: &mut Rooms) {
        let (period, subscriber, granted) = match notice {
            Notice::Live { period, subscriber, rooms } => (period, subscriber, rooms),
            Notice::NotLive(id) => {
                return self
                    .all
                    .get_mut(&id)
                    .into_iter()
                    .for_each(|participant| participant.period = Err(Instant::now()));
            }
        };
        let participant = self.all.entry(period.stream).or_insert_with(|| Participant::new(subscriber, period));
        participant.period = Ok(period);
        let before = std::mem::replace(&mut participant.rooms, granted);
        for (&query, left) in before.iter().filter(|(query, left)| participant.rooms.get(query) != Some(left)) {
            rooms.stop_listening(left, (period.stream, query));
        }
        participant.rooms.iter().for_each(|(&query, room)| rooms.listen(room, (period.stream, query)));
        if participant.asked_at.is_none() {
            self.unnamed.insert(period.stream);
        }
        self.changed.insert(period.stream);
    }

    /// Tells clients their participants. The node must be listening to the others, since a post can reach any of them.
    pub fn name(&mut self) {
        for id in self.unnamed.drain() {
            self.all.get_mut(&id).into_iter().for_each(|participant| participant.ask(self.node, &self.hub));
        }
    }

    /// Posts may have been lost, and clients answer a name with all that they show.
    pub fn name_again(&mut self) {
        self.unnamed.extend(self.all.keys());
    }

    /// Returns whether the post was to a participant of its user's.
    pub fn take(&mut self, post: Post) -> bool {
        let size_bytes = if post.states.is_empty() { 0 } else { COPIES * post.size_bytes() };
        let Post { user, participant: ParticipantId(_, stream), n, states, .. } = post;
        let Some(participant) = self.all.get_mut(&StreamId(stream)).filter(|participant| participant.user() == user)
        else {
            return false;
        };
        if n >= participant.n && participant.charge.resize(size_bytes).is_ok() {
            (participant.n, participant.states, participant.heard_at) = (n, states, Instant::now());
            self.changed.insert(StreamId(stream));
        }
        true
    }

    /// Takes the peers off a participant, on any node, that its user has moved on from.
    pub fn retire(&mut self, participant: ParticipantId, user: &str, rooms: &mut Rooms) {
        if self.is_here(participant) {
            self.take(Post {
                user: user.to_owned(),
                participant,
                previous: None,
                n: u64::MAX,
                states: Vec::new(),
                _charge: None,
            });
        } else if rooms.shown(participant).is_some_and(|shown| shown.user == user) {
            rooms.show(participant, Shown::default());
        }
    }

    /// Asks quiet clients whether they are there. An answer needs no timer, which a hidden tab would not get.
    pub fn sweep(&mut self, rooms: &mut Rooms) {
        self.all.retain(|&id, participant| {
            if participant.period.is_err_and(|since| since.elapsed() > GRACE) {
                self.changed.insert(id);
                if participant.subscriber.outbox.has_ended() {
                    participant.rooms.iter().for_each(|(&query, room)| rooms.stop_listening(room, (id, query)));
                    return false;
                }
            }
            if participant.heard_at.elapsed() > self.liveness && !std::mem::take(&mut participant.states).is_empty() {
                self.changed.insert(id);
            }
            if participant
                .asked_at
                .is_some_and(|asked_at| asked_at.max(participant.heard_at).elapsed() >= self.liveness / 3)
            {
                participant.ask(self.node, &self.hub);
            }
            true
        });
    }

    /// Brings the rooms up to date with the participants, and returns what other nodes need to know.
    pub fn publish(&mut self, rooms: &mut Rooms) -> Vec<News> {
        let publish = |id: StreamId| {
            let name = ParticipantId(self.node, id.0);
            let before = rooms.shown(name).map_or(&[][..], |shown| &shown.peers);
            let shown = self
                .all
                .get_mut(&id)
                .map(|participant| participant.shown(before, rooms, &self.hub))
                .unwrap_or_default();
            (shown.peers != before).then(|| {
                rooms.show(name, shown.clone());
                News::Shown { participant: name, shown }
            })
        };
        self.changed.drain().filter_map(publish).collect()
    }

    fn period_if_reading(&self, id: StreamId) -> Option<LivePeriod> {
        let participant = self
            .all
            .get(&id)
            .filter(|participant| participant.subscriber.outbox.waiting_bytes() <= MAX_BACKLOG_BYTES)?;
        participant.period.ok()
    }
}

impl Listeners for Participants {
    fn can_take(&self, id: StreamId) -> bool {
        self.period_if_reading(id).is_some()
    }

    fn hold(&self, event: String) -> Bytes {
        self.hub.budget.shared.hold(event)
    }

    fn send(&self, events: Vec<(Member, Bytes, &mut bool)>) {
        let events = events.into_iter().filter_map(|((id, query), event, is_sent)| {
            *is_sent = false;
            Some((self.period_if_reading(id)?, [event_head(query), event], is_sent))
        });
        let events: Vec<_> = events.collect();
        if !events.is_empty() {
            let streams = self.hub.beside_rows();
            events.into_iter().for_each(|(period, pieces, is_sent)| *is_sent = streams(period, &pieces));
        }
    }
}

impl Participant {
    fn new(subscriber: Arc<Subscriber>, period: LivePeriod) -> Self {
        let (rooms, states, heard_at) = (BTreeMap::new(), Vec::new(), Instant::now());
        let charge = subscriber.account().overdraw(0);
        Self { subscriber, period: Ok(period), rooms, n: 0, states, charge, heard_at, asked_at: None, refused: None }
    }

    fn user(&self) -> &str {
        self.subscriber.user()
    }

    fn ask(&mut self, node: u64, hub: &Hub) {
        let Ok(period) = self.period else { return };
        let name = Some(ParticipantId(node, period.stream.0).to_string());
        let event = events::presence(&PresenceEvent { seat: name, ..PresenceEvent::default() });
        self.asked_at = hub.beside_rows()(period, &[event]).then(Instant::now);
    }

    /// While its access may have changed a participant can take peers away, but can say nothing new.
    fn shown(&mut self, before: &[Peer], rooms: &Rooms, hub: &Hub) -> Shown {
        let (mut peers, mut added, mut refused) = (Vec::<Peer>::new(), Vec::new(), None);
        let stays = |peer: &Peer| {
            let is_in_room = |query: usize| self.rooms.get(&query) == Some(&peer.room);
            self.states.iter().any(|state| state.id == peer.id && is_in_room(state.query))
        };
        let leaving: Vec<_> = before.iter().filter(|peer| !stays(peer)).map(|peer| &peer.room).collect();
        for PeerState { query, id, json } in &self.states {
            let Some(room) = self.rooms.get(query) else { continue };
            let is_same = |peer: &&Peer| peer.room == *room && peer.id == *id;
            let (old, peer) =
                (before.iter().find(is_same), Peer { room: room.clone(), id: id.clone(), json: json.clone() });
            let count = |all: &[&String]| all.iter().filter(|other| **other == room).count();
            match self.period {
                _ if peers.iter().any(|peer| is_same(&peer)) => {}
                Err(since) => peers.extend(old.filter(|_| since.elapsed() <= GRACE).cloned()),
                Ok(_) if old.is_some() => peers.push(peer),
                Ok(_) if rooms.admits(room, self.user(), id, count(&added), count(&leaving)) => {
                    added.push(room);
                    peers.push(peer);
                }
                Ok(_) => refused = Some(*query),
            }
        }
        if let Ok(period) = self.period
            && std::mem::replace(&mut self.refused, refused) != refused
            && let Some(query) = refused
        {
            let event = PresenceEvent { query: Some(query), full: Some(true), ..PresenceEvent::default() };
            hub.beside_rows()(period, &[events::presence(&event)]);
        }
        Shown { user: self.user().to_owned(), peers }
    }
}
