//! All that a node asks of Postgres, but for reading the log.

pub mod barrier;
mod cancel;
pub mod checkup;
pub mod database;
pub mod fetches;
pub mod pool;
pub mod pruning;
pub mod reruns;
pub mod resyncs;
pub mod text_settling;
pub mod tls;
mod url;
mod visibility;
pub mod wal;
pub mod writes;

pub use self::checkup::Checkup;
pub use self::database::Database;
pub use self::fetches::Fetches;
pub use self::url::decoded;
pub use self::wal::FLUSHED;
pub use self::writes::Writes;
