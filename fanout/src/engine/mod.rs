//! Every decision about streams, with no I/O, no clock and no randomness.
//!
//! A real node and the simulator both drive an [`Engine`]. They give it commits, requests and the time, carry out its
//! [`Action`]s, and read what each [`Subscriber`] is sent.

mod action;
mod limits;
mod output;
mod position;
mod refresh;
mod replay_buffer;
mod requests;
mod reruns;
mod resync;
mod routing;
mod sqlstate;
mod state;
mod stream_id;
mod streams;
mod timestamp;

pub use self::action::{Action, LivePeriod, Notice};
pub use self::limits::budget::{Account, Budget, Charge};
pub use self::limits::caller::{Admitted, Caller};
pub use self::limits::quota::Quotas;
pub use self::output::events;
pub use self::output::events::HEARTBEAT;
pub use self::output::subscriber::{Query, Subscriber};
pub use self::position::{BadSnapshot, Commit, Cursor, POSTGRES_EPOCH, Visibility, Xid};
pub use self::refresh::pacing::RerunLimits;
pub use self::refresh::rerun::{RerunFailure, RerunResult, RerunTask};
pub use self::replay_buffer::Tick;
pub use self::requests::fields;
pub use self::requests::queries::CheckedChange;
pub use self::requests::stream::CheckedStream;
pub use self::resync::answer::{Answer, Found, Granted, Unanswered, inquiry_of, refusal_of};
pub use self::resync::snapshot::{Snapshot, SnapshotBuilder};
pub use self::resync::task::ResyncTask;
pub use self::resync::view_reads::ViewReads;
pub use self::sqlstate::{is_exhausted, may_pass};
pub use self::state::Engine;
pub use self::stream_id::{Member, StreamId, StreamName};
pub use self::streams::admit::AnsweredBatch;
pub use self::timestamp::Timestamp;
