//! `db.presence`.

use shiprel::Manifest;
use shiprel::manifest::Room;
use shiprel::value::Type;

use super::helper::Helper;
use crate::signature::signature;
use crate::syntax::{call, member, name, object, object_type, property, string};
use crate::types;

pub fn helper(manifest: &Manifest, Room { query, state }: &Room) -> Option<Helper> {
    let params = &manifest.queries.iter().find(|each| each.name == *query)?.params;
    let fields = object(state.iter().map(|(field, ty)| property(field, &types::runtime(ty))));
    let typed = |spell: fn(&Type) -> String| {
        object_type(state.iter().map(|(field, ty)| format!("readonly {}: {} | null", name(field), spell(ty))))
    };
    let room = format!("presence.Room<{}, {}>", typed(types::in_row), typed(types::in_argument));
    Some(Helper {
        name: query.clone(),
        code: call("rooms", ["core".to_owned(), string(query), format!("{}.params", member("queries", query)), fields]),
        ty: signature(params, None, &room),
    })
}
