//! What is declared, for the simulator.

mod relations;

use pgrx::pg_extern;
use shiprel::format;
use shiprel::model::Model;

use crate::catalog::Catalog;
use crate::declare::manifest::current;
use crate::pg::problem::or_raise;

#[pg_extern(sql = false)]
fn model() -> Vec<u8> {
    // This also refuses a role that may not read the declarations.
    let manifest = current();
    format::encode(&Model { manifest, relations: or_raise(relations::all(&Catalog::default())) })
}
