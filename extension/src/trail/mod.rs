//! Who made each change, and how to find it in the log again.

pub mod author;
mod tracer;

pub use tracer::Tracer;

pgrx::extension_sql_file!("../../../sql/trail.sql", name = "trail", requires = ["declarations"]);
