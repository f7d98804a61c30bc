//! What nodes say to each other. Each that has participants holds a copy of what all participants show.
//!
//! A node that is alone only says that it is there, three times per liveness period.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::bus::{Bus, Heard};
use super::mailbox::{ParticipantId, Post};
use super::rooms::{Rooms, Shown};

#[derive(Serialize, Deserialize)]
pub enum News {
    Shown {
        #[serde(rename = "seat")]
        participant: ParticipantId,
        shown: Shown,
    },
    /// The user has moved on from this participant, whose own node may be dead.
    Replaced {
        #[serde(rename = "seat")]
        participant: ParticipantId,
        user: String,
    },
    /// It reached a node that does not have its participant.
    Posted(Post),
}

#[derive(Default, Serialize, Deserialize)]
struct Message {
    from: u64,
    /// A node with none only forwards posts, and needs to be told nothing.
    #[serde(rename = "has_seats")]
    has_participants: bool,
    /// Asks every node for all that its participants show.
    asks: bool,
    /// It has all that the sender's participants show.
    is_whole: bool,
    news: Vec<News>,
}

pub struct Nodes {
    bus: Bus,
    liveness: Duration,
    /// When each of those with participants was last heard.
    others: FxHashMap<u64, Instant>,
    next: Message,
    /// The next message goes out even if it has no news.
    is_due: bool,
    sent_at: Instant,
    /// It has heard a message since the last gap.
    pub is_listening: bool,
}

impl Nodes {
    pub fn new(node: u64, liveness: Duration, bus: Bus) -> Self {
        let next = Message { from: node, ..Message::default() };
        Self {
            bus,
            liveness,
            others: FxHashMap::default(),
            next,
            is_due: false,
            sent_at: Instant::now(),
            is_listening: false,
        }
    }

    pub fn take_part(&mut self, has_participants: bool, rooms: &mut Rooms) {
        if std::mem::replace(&mut self.next.has_participants, has_participants) == has_participants {
            return;
        }
        if has_participants {
            return self.start_over();
        }
        self.is_due |= !self.others.is_empty();
        self.others.drain().for_each(|(node, _)| rooms.hide_node(node, |_| true));
    }

    pub fn tell(&mut self, news: News) {
        if !self.others.is_empty() {
            self.next.news.push(news);
        }
    }

    pub fn forward(&mut self, post: Post) {
        self.next.news.push(News::Posted(post));
    }

    pub fn hear(&mut self, heard: Heard, rooms: &mut Rooms) -> Vec<News> {
        self.is_listening = matches!(heard, Heard::Message(_));
        if !self.next.has_participants {
            return Vec::new();
        }
        let Heard::Message(text) = heard else {
            self.start_over();
            return Vec::new();
        };
        let Message { from, has_participants, asks, is_whole, news } = match serde_json::from_str::<Message>(&text) {
            Ok(message) if message.from != self.next.from => message,
            _ => return Vec::new(),
        };
        if has_participants {
            let is_new = self.others.insert(from, Instant::now()).is_none();
            self.next.asks |= is_new && !is_whole;
            self.next.is_whole |= is_new || asks;
            if is_whole {
                let shown: FxHashMap<_, _> = news.iter().filter_map(News::shown).collect();
                rooms.hide_node(from, |participant| !shown.contains_key(&participant));
            }
        } else if self.others.remove(&from).is_some() {
            rooms.hide_node(from, |_| true);
        }
        news.into_iter().filter(|news| has_participants || news.shown().is_none()).collect()
    }

    pub fn sweep(&mut self, rooms: &mut Rooms) {
        for (node, _) in self.others.extract_if(|_, heard_at| heard_at.elapsed() > self.liveness) {
            rooms.hide_node(node, |_| true);
        }
        self.is_due |= self.next.has_participants && self.sent_at.elapsed() >= self.liveness / 3;
    }

    pub fn flush(&mut self, rooms: &Rooms) {
        let Message { from, has_participants, asks, is_whole, .. } = self.next;
        if !(std::mem::take(&mut self.is_due) || asks || is_whole || !self.next.news.is_empty()) {
            return;
        }
        let mut message = std::mem::replace(&mut self.next, Message { from, has_participants, ..Message::default() });
        if is_whole {
            message.news.extend(
                rooms.of_node(from).map(|(participant, shown)| News::Shown { participant, shown: shown.clone() }),
            );
        }
        self.sent_at = Instant::now();
        if !self.bus.send(serde_json::to_string(&message).expect("these types have only text keys")) {
            self.next.is_whole = has_participants;
        }
    }

    fn start_over(&mut self) {
        (self.next.asks, self.next.is_whole) = (true, true);
    }
}

impl News {
    fn shown(&self) -> Option<(ParticipantId, &Shown)> {
        if let Self::Shown { participant, shown } = self { Some((*participant, shown)) } else { None }
    }
}
