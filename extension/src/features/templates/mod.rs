//! Copying a row with everything under it: on the server with `ship.fork`, and on a client with `ship.template`.

mod client;
mod declare;
mod fork;
mod plan;

use shiprel::Manifest;
use shiprel::manifest::Template;

use super::patterns;
use crate::catalog::Catalog;
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::hooks::Feature;
use crate::pg::problem::Outcome;

pub struct Templates;

impl Feature for Templates {
    fn describe_table(&self, catalog: &Catalog, table: &Table, manifest: &mut Manifest) -> Outcome<()> {
        for pattern in Pattern::of_kind(table.oid.0, Kind::Template) {
            let expansion = client::expansion(catalog, &pattern, &client::steps(catalog, &pattern)?).ok();
            manifest.templates.push(Template { name: pattern.name, expansion });
        }
        Ok(())
    }

    fn renew(&self) {
        patterns::renew(Kind::Template, |_| Ok(()));
    }
}
