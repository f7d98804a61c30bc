//! The types that a node's field can be read as.

use pgrx::pg_sys::Oid;

use super::text::{Field, Node};

pub trait FromField<'a>: Sized {
    /// Nothing, if the field holds something else.
    fn from_field(field: &'a Field) -> Option<Self>;
}

/// One of the types in `nodes.rs`.
pub trait NodeType {
    /// Nothing, if the node is of another type.
    fn of(node: &Node) -> Option<&Self>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum BoolOp {
    And,
    Or,
    Not,
}

/// A list of integers or oids, or a bitmap.
pub struct Numbers(pub Vec<i64>);

impl Node {
    /// Nothing, if the field is missing or holds something else.
    pub(super) fn field<'a, T: FromField<'a>>(&'a self, name: &str) -> Option<T> {
        T::from_field(&self.fields.iter().find(|(known, _)| known == name)?.1)
    }
}

impl NodeType for Node {
    fn of(node: &Node) -> Option<&Self> {
        Some(node)
    }
}

impl<'a, T: NodeType> FromField<'a> for &'a T {
    fn from_field(field: &'a Field) -> Option<Self> {
        if let Field::Node(node) = field { T::of(node) } else { None }
    }
}

impl<'a, T: FromField<'a>> FromField<'a> for Option<T> {
    fn from_field(field: &'a Field) -> Option<Self> {
        if let Field::Absent = field { Some(None) } else { T::from_field(field).map(Some) }
    }
}

impl<'a, T: FromField<'a>> FromField<'a> for Vec<T> {
    fn from_field(field: &'a Field) -> Option<Self> {
        items(field)?.iter().map(T::from_field).collect()
    }
}

impl FromField<'_> for Numbers {
    fn from_field(field: &Field) -> Option<Self> {
        let numbers = match items(field)? {
            [] => &[],
            [marker, numbers @ ..] => matches!(word(marker)?, "b" | "i" | "o").then_some(numbers)?,
        };
        numbers.iter().map(i64::from_field).collect::<Option<_>>().map(Self)
    }
}

impl FromField<'_> for BoolOp {
    fn from_field(field: &Field) -> Option<Self> {
        match word(field)? {
            "and" => Some(Self::And),
            "or" => Some(Self::Or),
            "not" => Some(Self::Not),
            _ => None,
        }
    }
}

impl FromField<'_> for Oid {
    fn from_field(field: &Field) -> Option<Self> {
        u32::from_field(field).map(Self::from)
    }
}

macro_rules! parsed {
    ($($type:ty),*) => {$(
        impl FromField<'_> for $type {
            fn from_field(field: &Field) -> Option<Self> {
                word(field)?.parse().ok()
            }
        }
    )*};
}
parsed!(bool, i32, i64, u32, String);

fn word(field: &Field) -> Option<&str> {
    if let Field::Words(word) = field { Some(word) } else { None }
}

/// Postgres writes an empty list as null.
fn items(field: &Field) -> Option<&[Field]> {
    match field {
        Field::Absent => Some(&[]),
        Field::List(items) => Some(items),
        Field::Words(_) | Field::Node(_) => None,
    }
}
