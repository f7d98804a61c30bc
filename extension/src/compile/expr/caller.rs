//! Recognises the caller's id as existing schemas spell it: the `sub` of `request.jwt.claims`,
//! read directly or through functions such as `auth.uid()`.

use shiprel::Value;
use shiprel::value::Type;

use crate::catalog::Catalog;
use crate::catalog::types::operator_name;
use crate::compile::ast::analyzer::{constant, default_search_path, type_of};
use crate::compile::ast::{Node, NodeKind};
use crate::pg::oid::is_builtin;
use crate::pg::session::CLAIMS;

const MAX_CALLS: usize = 8;

#[derive(PartialEq)]
enum Part {
    /// One of the settings that PostgREST made before it had one for all claims. We make none.
    Unset,
    ClaimsText,
    Claims,
    Subject(Type),
}

/// The type that `node` has the caller's id as, if that is its value.
pub fn caller_type(catalog: &Catalog, node: &Node) -> Option<Type> {
    if let Part::Subject(ty) = part(catalog, node, 0)? { Some(ty) } else { None }
}

fn part(catalog: &Catalog, node: &Node, calls: usize) -> Option<Part> {
    let inner = |node| part(catalog, node, calls);
    match node.kind() {
        NodeKind::CastViaText(_) | NodeKind::Relabel(_) => {
            match (inner(node.cast_operand()?)?, catalog.type_of(type_of(node), -1)) {
                (Part::ClaimsText, Type::Json | Type::Jsonb) => Some(Part::Claims),
                (Part::Subject(Type::Text(None)), to) if is_user_type(&to) => Some(Part::Subject(to)),
                (Part::Unset, _) => Some(Part::Unset),
                _ => None,
            }
        }
        // Neither the claims nor their subject is ever empty.
        NodeKind::NullIfExpr(call)
            if let [value, other] = call.arguments()[..]
                && text(other)?.is_empty() =>
        {
            inner(value)
        }
        NodeKind::Coalesce(call) => call.arguments().into_iter().map(inner).find(|part| *part != Some(Part::Unset))?,
        NodeKind::OpExpr(call)
            if let [object, key] = call.arguments()[..]
                && is_builtin(call.operator())
                && text(key)? == "sub" =>
        {
            let is_lookup = inner(object)? == Part::Claims && operator_name(call.operator()) == "->>";
            is_lookup.then_some(Part::Subject(Type::Text(None)))
        }
        NodeKind::SubLink(_) => inner(node.bare_subquery()?),
        NodeKind::FuncExpr(call) => match (&*catalog.function(call.function()), &call.arguments()[..]) {
            (function, _) if function.is_user_id => Some(Part::Subject(Type::Text(None))),
            (function, [name, ..]) if function.is_builtin && function.name == "current_setting" => {
                let name = text(name)?.to_lowercase();
                let is_old = name == "request.jwt.claim" || name.starts_with("request.jwt.claim.");
                if name.as_bytes() == CLAIMS.to_bytes() {
                    Some(Part::ClaimsText)
                } else {
                    is_old.then_some(Part::Unset)
                }
            }
            (function, []) if function.language == "sql" && function.types.is_empty() && calls < MAX_CALLS => {
                let body = function.body(function.owner.0, &default_search_path()).ok()?;
                let [statement] = &body[..] else { return None };
                let is_plain = |value: &&Node| {
                    !function.changes_settings() && !function.returns_set && type_of(value) == function.result.0
                };
                part(catalog, statement.bare_value().filter(is_plain)?, calls + 1)
            }
            _ => None,
        },
        _ => None,
    }
}

fn text(node: &Node) -> Option<String> {
    if let Value::Text(text) = constant(node)?.value { Some(text.into_string()) } else { None }
}

fn is_user_type(ty: &Type) -> bool {
    matches!(ty, Type::Text(None) | Type::Uuid | Type::SmallInt | Type::Int | Type::BigInt | Type::Numeric(None))
}
