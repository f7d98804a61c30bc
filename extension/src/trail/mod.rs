//! Who made each change, and how to find it in the log again.

pub mod author;
pub mod search;
mod traced;
mod tracer;

pub use traced::Traced;
pub use tracer::Tracer;

pgrx::extension_sql_file!("../../../sql/trail.sql", name = "trail", requires = ["declarations"]);
