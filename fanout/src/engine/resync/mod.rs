//! The one way onto the stream of commits. First load, a change of access, a slow reader and a reset all come here.
//!
//! A [`task`] says what a client holds. Postgres's [`answer`] and [`snapshot`] say what it should hold. When the
//! barrier is streamed, [`catch_up`] adds the commits that the snapshot missed, and the client is sent one [`frame`].

pub mod answer;
pub mod catch_up;
pub mod frame;
pub mod held;
pub mod send;
pub mod snapshot;
pub mod task;
pub mod timeline;
pub mod validity;
mod view_catch_up;
pub mod view_reads;
mod view_source;
mod view_update;
