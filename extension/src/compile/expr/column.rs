//! A column as the client knows it: its type, and its default if that can be predicted.

use shiprel::expr::Function;
use shiprel::manifest::Column;
use shiprel::value::Type;
use shiprel::{Expr, Value};

use super::scalar::Scalars;
use crate::catalog::Catalog;
use crate::catalog::table::Attribute;
use crate::compile::ast::Node;

impl Catalog {
    pub fn column(&self, attribute: &Attribute) -> Column {
        let domains = self.domains(attribute.type_oid.0);
        let ty = self.type_of(attribute.type_oid.0, attribute.modifier);
        let default = match attribute.default.as_ref().or(domains.first().and_then(|domain| domain.default.as_ref())) {
            _ if attribute.is_generated || attribute.is_identity => None,
            None => Some(Expr::Const(Value::Null)),
            Some(tree) => {
                let value =
                    Node::read(tree).and_then(|node| Scalars::without_row(self).translate(node.without_domain()));
                // Postgres applies the column's own limit to the default at each insert.
                value.ok().filter(|value| fits(value, &ty) && !self.rounds(attribute.type_oid.0, attribute.modifier))
            }
        };
        let nullable = !attribute.not_null && !domains.iter().any(|domain| domain.not_null);
        Column { name: attribute.name.clone(), ty, nullable, default, server_fills: false }
    }
}

/// Whether storing `value` in a column of this type is sure to leave it as it is.
pub fn fits(value: &Expr, ty: &Type) -> bool {
    match (value, ty) {
        (Expr::Const(Value::Null), _) => true,
        (Expr::Const(Value::Text(text)), Type::Text(Some(limit))) => text.chars().count() <= *limit as usize,
        (Expr::Const(Value::Numeric(digits)), Type::Numeric(Some((_, scale)))) => {
            digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32) == *scale
        }
        (_, Type::Text(Some(_)) | Type::Numeric(Some(_))) => false,
        (Expr::Apply(Function::Length, _), ty) => *ty == Type::Int,
        _ => true,
    }
}
