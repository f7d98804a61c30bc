//! Roles, and which of them read a table.

use pgrx::pg_sys::Oid;

use crate::pg::oid::Id;
use crate::pg::select::{holds, select};

pub fn role_name(role: Oid) -> String {
    let names: Vec<String> = select!("SELECT to_json(pg_get_userbyid($1))", role);
    names.concat()
}

pub fn has_rights_of(role: Oid, other: Oid) -> bool {
    role == other || holds(select!("SELECT to_json(pg_has_role($1, $2, 'USAGE'))", role, other))
}

#[derive(serde::Deserialize)]
pub struct Reader {
    pub role: Id,
    /// It is `ship_user`.
    pub is_default: bool,
    pub may_select: bool,
}

/// The roles that row security binds, among `ship_user` and those that the table's grants and policies name.
pub fn readers(table: Oid) -> Vec<Reader> {
    select!(
        "SELECT json_build_object('role', role.oid, 'is_default', rolname = 'ship_user',
           'may_select', has_any_column_privilege(role.oid, $1, 'SELECT'))
         FROM pg_roles role, pg_class class
         WHERE class.oid = $1 AND (rolname = 'ship_user' OR (
           NOT rolsuper AND NOT rolbypassrls AND NOT pg_has_role(role.oid, relowner, 'USAGE') AND role.oid IN (
             SELECT (aclexplode(relacl)).grantee
             UNION SELECT (aclexplode(attacl)).grantee FROM pg_attribute WHERE attrelid = $1
             UNION SELECT unnest(polroles) FROM pg_policy WHERE polrelid = $1)))
         ORDER BY rolname",
        table
    )
}
