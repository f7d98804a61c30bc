//! Presence: who is in a room, and what each of them last said. It lives in memory alone.
//!
//! A stream whose queries name rooms is a participant. The node that has the stream decides what the participant shows
//! and hears, from the grants of its resync, and tells the other nodes what it shows.

mod bus;
mod fence;
mod mailbox;
mod nodes;
mod participants;
mod rooms;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::bus::Heard;
use self::fence::Fence;
pub use self::mailbox::{Mailbox, ParticipantId, PeerState, Post};
use self::nodes::{News, Nodes};
use self::participants::Participants;
use self::rooms::Rooms;
use crate::config::Config;
use crate::engine::Notice;
use crate::hub::Hub;
use crate::postgres::Database;

/// What arrives meanwhile shares the next round, and its one question to Postgres.
const ROUND: Duration = Duration::from_millis(10);
const SWEEP: Duration = Duration::from_secs(1);
const MAX_HEARD_PER_ROUND: usize = 1024;

pub fn start(
    config: &Config,
    database: &Database,
    hub: Arc<Hub>,
    notices: mpsc::UnboundedReceiver<Notice>,
    tasks: &mut JoinSet<()>,
) -> Arc<Mailbox> {
    let (node, liveness) = (uuid::Uuid::new_v4().as_u64_pair().1, Duration::from_secs(config.presence_seconds.into()));
    let (bus, heard) = bus::through_postgres(database.clone(), tasks);
    let mailbox = Arc::new(Mailbox::default());
    let presence = Presence {
        fence: Fence::new(database, hub.streamed()),
        participants: Participants::new(node, liveness, hub),
        nodes: Nodes::new(node, liveness, bus),
        rooms: Rooms::default(),
        mailbox: mailbox.clone(),
    };
    tasks.spawn(presence.run(notices, heard));
    mailbox
}

/// One task has all of it, so rows wait for presence only while it queues a room's event.
struct Presence {
    mailbox: Arc<Mailbox>,
    fence: Fence,
    participants: Participants,
    rooms: Rooms,
    nodes: Nodes,
}

impl Presence {
    async fn run(mut self, mut notices: mpsc::UnboundedReceiver<Notice>, mut bus: mpsc::Receiver<Heard>) {
        let mut next_sweep = Instant::now();
        loop {
            let mut heard = Vec::new();
            tokio::select! {
                Some(notice) = notices.recv() => self.participants.note(notice, &mut self.rooms),
                1.. = bus.recv_many(&mut heard, MAX_HEARD_PER_ROUND) => {}
                () = self.mailbox.arrival() => {}
                () = std::future::ready(()), if self.rooms.has_news() => {}
                () = sleep_until(next_sweep) => {}
            }
            let began = Instant::now();
            heard.extend(std::iter::from_fn(|| bus.try_recv().ok()).take(MAX_HEARD_PER_ROUND));
            let mut posts = self.mailbox.take();
            let is_needed = !self.participants.is_empty() && (!posts.is_empty() || !heard.is_empty());
            if is_needed && let Err(error) = self.fence.pass().await {
                tracing::warn!("presence is held back: {error}");
                self.mailbox.put_back(std::mem::take(&mut posts));
                heard = vec![Heard::Gap];
                sleep_until(began + SWEEP).await;
            }
            // After the fence, so that whoever has lost access is known to have.
            while let Ok(notice) = notices.try_recv() {
                self.participants.note(notice, &mut self.rooms);
            }
            self.nodes.take_part(!self.participants.is_empty(), &mut self.rooms);
            posts.into_iter().for_each(|post| self.posted(post));
            heard.into_iter().for_each(|heard| self.heard(heard));
            if self.nodes.is_listening {
                self.participants.name();
            }
            if began >= next_sweep {
                next_sweep = began + SWEEP;
                self.participants.sweep(&mut self.rooms);
                self.nodes.sweep(&mut self.rooms);
            }
            for participant in self.participants.publish(&mut self.rooms) {
                self.nodes.tell(participant);
            }
            self.nodes.flush(&self.rooms);
            self.rooms.send(&self.participants);
            sleep_until(began + ROUND).await;
        }
    }

    fn posted(&mut self, post: Post) {
        if !self.participants.is_here(post.participant) {
            return self.nodes.forward(post);
        }
        let replaced = post
            .previous
            .filter(|previous| *previous != post.participant)
            .map(|participant| (participant, post.user.clone()));
        if self.participants.take(post)
            && let Some((participant, user)) = replaced
        {
            self.participants.retire(participant, &user, &mut self.rooms);
            self.nodes.tell(News::Replaced { participant, user });
        }
    }

    fn heard(&mut self, heard: Heard) {
        if matches!(heard, Heard::Gap) {
            self.participants.name_again();
        }
        for news in self.nodes.hear(heard, &mut self.rooms) {
            match news {
                News::Shown { participant, shown } => self.rooms.show(participant, shown),
                News::Replaced { participant, user } => self.participants.retire(participant, &user, &mut self.rooms),
                News::Posted(post) if self.participants.is_here(post.participant) => self.posted(post),
                News::Posted(_) => {}
            }
        }
    }
}
