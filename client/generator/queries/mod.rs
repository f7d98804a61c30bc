//! The definitions of live queries. Each is a plain one, wrapped in the runtime's functions for what else it needs.

mod aggregate;
mod collation;
mod limits;
mod refresh;
mod rows;
mod writer;

use std::cell::RefCell;
use std::collections::BTreeSet;

use shiprel::Manifest;

use self::writer::Writer;
use crate::Error;
use crate::syntax::{object, property};
use crate::tables::Tables;

/// The statements that import what the definitions use, and the object of them all.
pub fn definitions(manifest: &Manifest, tables: &Tables) -> Result<(String, String), Error> {
    let imports = RefCell::new(BTreeSet::new());
    let writer = |params| Writer { manifest, tables, params, imports: &imports };
    let all = (manifest.queries.iter().map(|it| (&it.name, rows::definition(&writer(&it.params), it, false))))
        .chain(manifest.aggregates.iter().map(|it| (&it.name, aggregate::definition(&writer(&it.params), it))))
        .chain(manifest.refreshed.iter().map(|it| (&it.name, refresh::definition(&writer(&it.params), it))))
        .map(|(name, code)| code.map(|code| property(name, &code)).map_err(|problem| problem.within(name)));
    let code = object(all.collect::<Result<Vec<_>, _>>()?);
    Ok((imports.take().into_iter().collect(), code))
}
