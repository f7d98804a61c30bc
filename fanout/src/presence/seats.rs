//! This node's streams that have rooms: what each may show and hear, and whether its client is still there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::mailbox::{Post, SeatId, State};
use super::nodes::News;
use super::rooms::{Peer, Rooms, Shown};
use crate::budget::Charge;
use crate::hub::{Hub, Member, StreamId, Term};
use crate::subscriber::Subscriber;

/// How long the peers of a stream that has ended or is joining again stay. A client that reconnects is
/// back on a new stream by then, and nobody sees it blink.
const GRACE: Duration = Duration::from_secs(2);
/// A stream with more than this unsent is skipped, and later gets only the latest.
const MAX_BACKLOG_BYTES: usize = 64 * 1024;
/// A state is kept in its seat, in what that shows, in its room, and in the news for other nodes.
const COPIES: usize = 4;

/// What the hub says of a stream that has had a room.
pub enum Notice {
    /// By the number of its query, each room that it may be in for as long as the term lasts.
    Live {
        term: Term,
        subscriber: Arc<Subscriber>,
        rooms: BTreeMap<usize, String>,
    },
    NotLive(StreamId),
}

pub struct Seats {
    node: u64,
    liveness: Duration,
    hub: Arc<Hub>,
    all: FxHashMap<StreamId, Seat>,
    /// Those that may have something else to show.
    changed: FxHashSet<StreamId>,
    /// Those whose clients have yet to be told their names.
    unnamed: FxHashSet<StreamId>,
}

struct Seat {
    subscriber: Arc<Subscriber>,
    /// Or since when it has not been live.
    term: Result<Term, Instant>,
    rooms: BTreeMap<usize, String>,
    n: u64,
    states: Vec<State>,
    charge: Charge,
    heard_at: Instant,
    /// Nothing until the client has been told the seat's name.
    asked_at: Option<Instant>,
    /// The query whose room was last found full.
    refused: Option<usize>,
}

impl Seats {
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

    pub fn is_here(&self, seat: SeatId) -> bool {
        seat.0 == self.node
    }

    pub fn note(&mut self, notice: Notice, rooms: &mut Rooms) {
        let (term, subscriber, granted) = match notice {
            Notice::Live { term, subscriber, rooms } => (term, subscriber, rooms),
            Notice::NotLive(id) => {
                return self.all.get_mut(&id).into_iter().for_each(|seat| seat.term = Err(Instant::now()));
            }
        };
        let seat = self.all.entry(term.stream).or_insert_with(|| Seat::new(subscriber, term));
        seat.term = Ok(term);
        let before = std::mem::replace(&mut seat.rooms, granted);
        for (&query, left) in before.iter().filter(|(query, left)| seat.rooms.get(query) != Some(left)) {
            rooms.stop_listening(left, (term.stream, query));
        }
        seat.rooms.iter().for_each(|(&query, room)| rooms.listen(room, (term.stream, query)));
        if seat.asked_at.is_none() {
            self.unnamed.insert(term.stream);
        }
        self.changed.insert(term.stream);
    }

    /// Tells clients their seats. The node must be listening to the others, since a post can reach any of them.
    pub fn name(&mut self) {
        for id in self.unnamed.drain() {
            self.all.get_mut(&id).into_iter().for_each(|seat| seat.ask(self.node, &self.hub));
        }
    }

    /// Posts may have been lost, and clients answer a name with all that they show.
    pub fn name_again(&mut self) {
        self.unnamed.extend(self.all.keys());
    }

    /// Returns whether the post was to a seat of its user's.
    pub fn take(&mut self, post: Post) -> bool {
        let size_bytes = if post.states.is_empty() { 0 } else { COPIES * post.size_bytes() };
        let Post { user, seat: SeatId(_, stream), n, states, .. } = post;
        let Some(seat) = self.all.get_mut(&StreamId(stream)).filter(|seat| seat.user() == user) else { return false };
        if n >= seat.n && seat.charge.resize(size_bytes).is_ok() {
            (seat.n, seat.states, seat.heard_at) = (n, states, Instant::now());
            self.changed.insert(StreamId(stream));
        }
        true
    }

    /// Takes the peers off a seat, on any node, that its user has moved on from.
    pub fn retire(&mut self, seat: SeatId, user: &str, rooms: &mut Rooms) {
        if self.is_here(seat) {
            self.take(Post {
                user: user.to_owned(),
                seat,
                previous: None,
                n: u64::MAX,
                states: Vec::new(),
                _charge: None,
            });
        } else if rooms.shown(seat).is_some_and(|shown| shown.user == user) {
            rooms.show(seat, Shown::default());
        }
    }

    /// Asks quiet clients whether they are there. An answer needs no timer, which a hidden tab would not get.
    pub fn sweep(&mut self, rooms: &mut Rooms) {
        self.all.retain(|&id, seat| {
            if seat.term.is_err_and(|since| since.elapsed() > GRACE) {
                self.changed.insert(id);
                if seat.subscriber.outbox.has_ended() {
                    seat.rooms.iter().for_each(|(&query, room)| rooms.stop_listening(room, (id, query)));
                    return false;
                }
            }
            if seat.heard_at.elapsed() > self.liveness && !std::mem::take(&mut seat.states).is_empty() {
                self.changed.insert(id);
            }
            if seat.asked_at.is_some_and(|asked_at| asked_at.max(seat.heard_at).elapsed() >= self.liveness / 3) {
                seat.ask(self.node, &self.hub);
            }
            true
        });
    }

    /// Brings the rooms up to date with the seats, and returns what other nodes need to know.
    pub fn publish(&mut self, rooms: &mut Rooms) -> Vec<News> {
        let publish = |id: StreamId| {
            let name = SeatId(self.node, id.0);
            let before = rooms.shown(name).map_or(&[][..], |shown| &shown.peers);
            let shown = self.all.get_mut(&id).map(|seat| seat.shown(before, rooms, &self.hub)).unwrap_or_default();
            (shown.peers != before).then(|| {
                rooms.show(name, shown.clone());
                News::Shown { seat: name, shown }
            })
        };
        self.changed.drain().filter_map(publish).collect()
    }

    pub fn can_take(&self, id: StreamId) -> bool {
        self.term_if_reading(id).is_some()
    }

    /// Counts an event that listeners share.
    pub fn hold(&self, event: String) -> Bytes {
        self.hub.budget.shared.hold(event)
    }

    /// Sends each listener the end of an event, and notes whether it could take it.
    pub fn send(&self, events: Vec<(Member, Bytes, &mut bool)>) {
        let events = events.into_iter().filter_map(|((id, query), event, is_sent)| {
            *is_sent = false;
            Some((self.term_if_reading(id)?, [head(query), event], is_sent))
        });
        let events: Vec<_> = events.collect();
        if !events.is_empty() {
            let streams = self.hub.beside_rows();
            events.into_iter().for_each(|(term, pieces, is_sent)| *is_sent = streams(term, &pieces));
        }
    }

    fn term_if_reading(&self, id: StreamId) -> Option<Term> {
        let seat = self.all.get(&id).filter(|seat| seat.subscriber.outbox.waiting_bytes() <= MAX_BACKLOG_BYTES)?;
        seat.term.ok()
    }
}

impl Seat {
    fn new(subscriber: Arc<Subscriber>, term: Term) -> Self {
        let (rooms, states, heard_at) = (BTreeMap::new(), Vec::new(), Instant::now());
        let charge = subscriber.account().overdraw(0);
        Self { subscriber, term: Ok(term), rooms, n: 0, states, charge, heard_at, asked_at: None, refused: None }
    }

    fn user(&self) -> &str {
        self.subscriber.user()
    }

    fn ask(&mut self, node: u64, hub: &Hub) {
        let Ok(term) = self.term else { return };
        let event = format!("event: presence\ndata: {{\"seat\":\"{}\"}}\n\n", SeatId(node, term.stream.0));
        self.asked_at = hub.beside_rows()(term, &[event.into()]).then(Instant::now);
    }

    /// While its access is in doubt a seat can take peers away, but can say nothing new.
    fn shown(&mut self, before: &[Peer], rooms: &Rooms, hub: &Hub) -> Shown {
        let (mut peers, mut added, mut refused) = (Vec::<Peer>::new(), Vec::new(), None);
        let stays = |peer: &Peer| {
            let is_in_room = |query: usize| self.rooms.get(&query) == Some(&peer.room);
            self.states.iter().any(|state| state.id == peer.id && is_in_room(state.query))
        };
        let leaving: Vec<_> = before.iter().filter(|peer| !stays(peer)).map(|peer| &peer.room).collect();
        for State { query, id, json } in &self.states {
            let Some(room) = self.rooms.get(query) else { continue };
            let is_same = |peer: &&Peer| peer.room == *room && peer.id == *id;
            let (old, peer) =
                (before.iter().find(is_same), Peer { room: room.clone(), id: id.clone(), json: json.clone() });
            let count = |all: &[&String]| all.iter().filter(|other| **other == room).count();
            match self.term {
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
        if let Ok(term) = self.term
            && std::mem::replace(&mut self.refused, refused) != refused
            && let Some(query) = refused
        {
            hub.beside_rows()(term, &[head(query), Bytes::from_static(b"\"full\":true}\n\n")]);
        }
        Shown { user: self.user().to_owned(), peers }
    }
}

fn head(query: usize) -> Bytes {
    format!("event: presence\ndata: {{\"query\":{query},").into()
}
