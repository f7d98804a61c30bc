//! Generates the Ship Sync client: a database's declarations as ES modules, beside the part of the runtime that they use.

mod conditions;
mod declarations;
mod entries;
mod error;
mod expression;
mod features;
mod file;
mod ops;
mod options;
mod queries;
mod runtime;
mod schema;
mod signature;
mod stale;
mod syntax;
mod tables;
mod thin;
mod types;

use shiprel::Manifest;

pub use crate::error::{Error, Problem};
pub use crate::file::File;
pub use crate::options::Options;
pub use crate::runtime::{add_imports, runtime};
pub use crate::stale::remove_stale;
use crate::tables::Tables;

/// The whole client for `manifest`. Its entry is `index.js`.
pub fn generate(manifest: &Manifest, options: &Options) -> Result<Vec<File>, Error> {
    if options.thin {
        thin::check(manifest)?;
    }
    let tables = Tables::new(manifest);
    let declarations = declarations::module(manifest, &tables, options.thin)?;
    let schema = schema::module(manifest, &tables)?;
    let mut files = vec![
        entries::index(&schema, options),
        File::module("index.d.ts", &declarations),
        File::module("schema.js", &schema),
        // Node reads the nearest package.json, so this one spares the user from changing theirs.
        File { path: "package.json".into(), contents: "{ \"type\": \"module\" }\n".into() },
    ];
    files.extend(entries::others(manifest, options));
    add_imports(&mut files);
    Ok(files)
}
