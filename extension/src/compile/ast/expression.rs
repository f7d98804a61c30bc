//! The parts of an analysed expression.

use pgrx::pg_sys::CoercionForm::{COERCE_EXPLICIT_CAST, COERCE_IMPLICIT_CAST};
use pgrx::pg_sys::{Oid, ParamKind, SubLinkType};

use super::field::BoolOp;
use super::nodes::{DistinctExpr, DomainCast, NodeKind, OpExpr, ParamRef, Query, SubLink};
use super::text::Node;
use crate::pg::oid::is_builtin;

impl Node {
    /// The terms that must all hold for this condition to.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self.kind() {
            NodeKind::BoolExpr(all) if all.operation() == BoolOp::And => {
                all.terms().into_iter().flat_map(Self::conjuncts).collect()
            }
            _ => vec![self],
        }
    }

    /// Whether it reads a parameter of the function that it stands in.
    pub fn has_parameters(&self) -> bool {
        self.descendants().into_iter().any(|node| node.parameter().is_some())
    }

    /// Which of the function's parameters this is, from zero.
    pub fn parameter(&self) -> Option<usize> {
        let param = self.get::<ParamRef>().filter(|param| param.source() == ParamKind::PARAM_EXTERN)?;
        Some(param.number() as usize - 1)
    }

    /// The function that this node itself calls.
    pub fn called_function(&self) -> Option<Oid> {
        match self.kind() {
            NodeKind::Aggregate(call) => Some(call.function()),
            NodeKind::WindowFunction(call) => Some(call.function()),
            _ => self.called_plain_function(),
        }
    }

    /// The same, unless that is an aggregate or a window function.
    pub fn called_plain_function(&self) -> Option<Oid> {
        match self.kind() {
            NodeKind::FuncExpr(call) => Some(call.function()),
            NodeKind::OpExpr(call) => Some(call.function()),
            NodeKind::DistinctExpr(call) => Some(call.function()),
            NodeKind::NullIfExpr(call) => Some(call.function()),
            NodeKind::ScalarArrayOp(call) => Some(call.function()),
            _ => None,
        }
    }

    /// The type that the SQL of this node itself may name.
    pub fn named_type(&self) -> Option<Oid> {
        match self.kind() {
            NodeKind::Const(node) => Some(node.type_oid()),
            NodeKind::Relabel(node) => Some(node.type_oid()),
            NodeKind::CastViaText(node) => Some(node.type_oid()),
            NodeKind::ArrayCast(node) => Some(node.type_oid()),
            NodeKind::DomainCast(node) => Some(node.type_oid()),
            NodeKind::RowCast(node) => Some(node.type_oid()),
            NodeKind::FieldSelect(node) => Some(node.type_oid()),
            NodeKind::FieldStore(node) => Some(node.type_oid()),
            _ => None,
        }
    }

    /// What a built-in cast is applied to.
    pub fn cast_operand(&self) -> Option<&Self> {
        match self.kind() {
            NodeKind::Relabel(cast) => Some(cast.operand()),
            NodeKind::CastViaText(cast) => Some(cast.operand()),
            NodeKind::ArrayCast(cast) => Some(cast.operand()),
            NodeKind::DomainCast(cast) => Some(cast.operand()),
            NodeKind::FuncExpr(call) if is_builtin(call.function()) => {
                let is_cast = matches!(call.format(), COERCE_EXPLICIT_CAST | COERCE_IMPLICIT_CAST);
                call.arguments().first().copied().filter(|_| is_cast)
            }
            _ => None,
        }
    }

    /// The value before it is checked against the domain of the column that it is stored in.
    pub fn without_domain(&self) -> &Self {
        self.get().map_or(self, DomainCast::operand)
    }

    /// The query of a subquery of this type, such as `EXISTS_SUBLINK`.
    pub fn subquery(&self, link_type: SubLinkType::Type) -> Option<&Query> {
        self.get::<SubLink>().filter(|link| link.link_type() == link_type).map(SubLink::query)
    }

    /// The `value` of `(SELECT value)`.
    pub fn bare_subquery(&self) -> Option<&Self> {
        self.subquery(SubLinkType::EXPR_SUBLINK)?.bare_value()
    }
}

impl DistinctExpr {
    /// The `=` of the same operands. Postgres has one struct for both.
    pub fn equality(&self) -> OpExpr {
        OpExpr(Node { tag: "OPEXPR".to_owned(), fields: self.fields.clone() })
    }
}
