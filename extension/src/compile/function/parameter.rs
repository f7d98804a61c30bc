//! A function's parameter, as the parser of arguments needs it.

use pgrx::pg_sys::Oid;

pub struct Parameter {
    pub name: String,
    pub type_oid: Oid,
    pub omitted: Omitted,
}

/// What it means to leave an argument out.
pub enum Omitted {
    Refused,
    /// Only such a parameter may also be given as null.
    Null,
    /// A constant, as its type's input function reads it.
    Default(String),
}
