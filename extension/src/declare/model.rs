//! What is declared, for the simulator.

use pgrx::{extension_sql_file, pg_extern};
use shiprel::authority::model::Model;
use shiprel::format;

use crate::compile::catalog::Catalog;
use crate::compile::problem::or_raise;
use crate::compile::relations;

extension_sql_file!("../../../sql/model.sql", name = "model", requires = ["declarations"]);

#[pg_extern(sql = false)]
fn model() -> Vec<u8> {
    // This also refuses a role that may not read the declarations.
    let manifest = super::manifest::current();
    format::encode(&Model { manifest, relations: or_raise(relations::all(&Catalog::default())) })
}
