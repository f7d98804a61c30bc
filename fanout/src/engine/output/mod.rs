//! What a stream is sent: its events, and the queue in which they wait for the socket.

pub mod delta;
pub mod events;
pub mod outbox;
pub mod subscriber;
pub mod view;
pub mod view_updates;
