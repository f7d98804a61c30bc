//! The collaborative columns, in the form of `runtime/features/text/binding.ts`.

use shiprel::Manifest;
use shiprel::manifest::{Collab, Room};

use super::helper::Helper;
use crate::syntax::{call, member, name, object, object_type, property, string};
use crate::tables::{Labelled, Tables, column};
use crate::{Error, Problem, types};

/// One for each table that has any.
pub fn helpers(manifest: &Manifest, tables: &Tables) -> Result<Vec<Helper>, Error> {
    let mut helpers = Vec::new();
    for Labelled { label, table } in tables.iter() {
        let (mut members, mut signatures) = (Vec::new(), Vec::new());
        for collab in manifest.collabs.iter().filter(|collab| collab.table == table.name) {
            let within = |problem: Problem| problem.within(&collab.name);
            let described = described(collab);
            let key = types::in_argument(&column(table, &table.key[0]).map_err(within)?.ty);
            members.push(property(&collab.column, &call("documents", ["core".to_owned(), "db".to_owned(), described])));
            signatures.push(format!("readonly {}: (key: {key}) => text.TextDocument", name(&collab.column)));
        }
        if !members.is_empty() {
            helpers.push(Helper { name: label.clone(), code: object(members), ty: object_type(signatures) });
        }
    }
    Ok(helpers)
}

/// Whether it is the room of a column's cursors.
pub fn has_room(manifest: &Manifest, room: &Room) -> bool {
    manifest.collabs.iter().any(|collab| room.query == format!("{}_room", collab.name))
}

fn described(collab: &Collab) -> String {
    let [edits_of, edits_from, _] = Collab::QUERIES.map(|part| format!("{}_{part}", collab.name));
    object([
        property("name", &string(&collab.name)),
        property("edits", &member("queries", &edits_of)),
        property("from", &member("queries", &edits_from)),
    ])
}
