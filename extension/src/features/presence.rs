//! `ship.presence`. A room is a live query, which `compile/query/room.rs` checks, and the fanout does the rest.

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;
use serde_json::json;

use crate::declare::arguments::required;
use crate::declare::queries::declare_live;
use crate::pg::select::select;

#[pg_extern(sql = false)]
fn presence(function: Option<&str>, state: Option<Oid>) {
    let state: Vec<(String, String)> = select!(
        "SELECT json_build_array(nspname, typname) FROM pg_type type JOIN pg_namespace space ON space.oid = typnamespace
         WHERE type.oid = $1",
        required(state, "state")
    );
    declare_live(function, json!({ "include": [], "state": required(state.first(), "state") }));
}
