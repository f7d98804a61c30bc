//! Presence: who is in a room, and what each of them last said. It lives in memory alone.
//!
//! A stream whose queries name rooms is a seat. The node that has the stream decides what the seat shows and
//! hears, from the grants of its join, and tells the other nodes what it shows.

mod bus;
mod fence;
mod mailbox;
mod nodes;
mod rooms;
mod seats;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::bus::Heard;
use self::fence::Fence;
pub use self::mailbox::{Mailbox, Post, SeatId, State};
use self::nodes::{News, Nodes};
use self::rooms::Rooms;
pub use self::seats::Notice;
use self::seats::Seats;
use crate::hub::Hub;
use crate::{Config, Database};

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
        seats: Seats::new(node, liveness, hub),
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
    seats: Seats,
    rooms: Rooms,
    nodes: Nodes,
}

impl Presence {
    async fn run(mut self, mut notices: mpsc::UnboundedReceiver<Notice>, mut bus: mpsc::Receiver<Heard>) {
        let mut next_sweep = Instant::now();
        loop {
            let mut heard = Vec::new();
            tokio::select! {
                Some(notice) = notices.recv() => self.seats.note(notice, &mut self.rooms),
                1.. = bus.recv_many(&mut heard, MAX_HEARD_PER_ROUND) => {}
                () = self.mailbox.arrival() => {}
                () = std::future::ready(()), if self.rooms.has_news() => {}
                () = sleep_until(next_sweep) => {}
            }
            let began = Instant::now();
            heard.extend(std::iter::from_fn(|| bus.try_recv().ok()).take(MAX_HEARD_PER_ROUND));
            let mut posts = self.mailbox.take();
            let is_needed = !self.seats.is_empty() && (!posts.is_empty() || !heard.is_empty());
            if is_needed && let Err(error) = self.fence.pass().await {
                tracing::warn!("presence is held back: {error}");
                self.mailbox.put_back(std::mem::take(&mut posts));
                heard = vec![Heard::Gap];
                sleep_until(began + SWEEP).await;
            }
            // After the fence, so that whoever has lost access is known to have.
            while let Ok(notice) = notices.try_recv() {
                self.seats.note(notice, &mut self.rooms);
            }
            self.nodes.take_part(!self.seats.is_empty(), &mut self.rooms);
            posts.into_iter().for_each(|post| self.posted(post));
            heard.into_iter().for_each(|heard| self.heard(heard));
            if self.nodes.is_listening {
                self.seats.name();
            }
            if began >= next_sweep {
                next_sweep = began + SWEEP;
                self.seats.sweep(&mut self.rooms);
                self.nodes.sweep(&mut self.rooms);
            }
            for seat in self.seats.publish(&mut self.rooms) {
                self.nodes.tell(seat);
            }
            self.nodes.flush(&self.rooms);
            self.rooms.send(&self.seats);
            sleep_until(began + ROUND).await;
        }
    }

    fn posted(&mut self, post: Post) {
        if !self.seats.is_here(post.seat) {
            return self.nodes.forward(post);
        }
        let replaced = post.previous.filter(|previous| *previous != post.seat).map(|seat| (seat, post.user.clone()));
        if self.seats.take(post)
            && let Some((seat, user)) = replaced
        {
            self.seats.retire(seat, &user, &mut self.rooms);
            self.nodes.tell(News::Replaced { seat, user });
        }
    }

    fn heard(&mut self, heard: Heard) {
        if matches!(heard, Heard::Gap) {
            self.seats.name_again();
        }
        for news in self.nodes.hear(heard, &mut self.rooms) {
            match news {
                News::Shown { seat, shown } => self.rooms.show(seat, shown),
                News::Replaced { seat, user } => self.seats.retire(seat, &user, &mut self.rooms),
                News::Posted(post) if self.seats.is_here(post.seat) => self.posted(post),
                News::Posted(_) => {}
            }
        }
    }
}
