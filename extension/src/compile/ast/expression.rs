//! The parts of an analysed expression.

use pgrx::pg_sys::CoercionForm::{COERCE_EXPLICIT_CAST, COERCE_IMPLICIT_CAST};
use pgrx::pg_sys::{Oid, ParamKind, SubLinkType};

use super::field::BoolOp;
use super::nodes::{DistinctExpr, DomainCast, NodeKind, OpExpr, ParamRef, Query, Relabel, RowCompare, SubLink, Var};
use super::query::word;
use super::text::{Field, Node};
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

    /// A parameter of the function, by its position from zero.
    pub fn of_parameter(position: usize, type_oid: Oid, collation: Oid) -> Self {
        let fields = [
            ("paramkind", ParamKind::PARAM_EXTERN.to_string()),
            ("paramid", (position + 1).to_string()),
            ("paramtype", u32::from(type_oid).to_string()),
            ("paramtypmod", "-1".to_owned()),
            ("paramcollid", u32::from(collation).to_string()),
            ("location", "-1".to_owned()),
        ];
        Self::new("PARAM", fields.map(|(name, value)| (name, Field::Words(value))))
    }

    /// A copy of an expression over one row, as if that row's table were the only one of the expression's own query.
    pub fn over_one_row(&self) -> Self {
        self.replacing(&|node| {
            let number = word(&node.get::<Var>()?.number().to_string());
            let moved = node.clone().with("varno", word("1")).with("varlevelsup", word("0"));
            Some(moved.with("varnosyn", word("1")).with("varattnosyn", number))
        })
    }

    /// The value before it is given another type of the same representation.
    pub fn without_relabel(&self) -> &Self {
        self.get::<Relabel>().map_or(self, |cast| cast.operand().without_relabel())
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

impl RowCompare {
    /// Its operator on each pair of fields alone.
    pub fn pairs(&self) -> Vec<OpExpr> {
        let operators = self.operators().0.into_iter().zip(self.collations().0);
        let pair = |((operator, collation), (left, right)): ((i64, i64), (&Node, &Node))| {
            let fields = [
                ("opno", word(&operator.to_string())),
                ("opfuncid", word("0")),
                ("opresulttype", word(&u32::from(pgrx::pg_sys::BOOLOID).to_string())),
                ("opretset", word("false")),
                ("opcollid", word("0")),
                ("inputcollid", word(&collation.to_string())),
                ("args", Field::List(vec![Field::Node(left.clone()), Field::Node(right.clone())])),
                ("location", word("-1")),
            ];
            OpExpr(Node::new("OPEXPR", fields))
        };
        operators.zip(self.left().into_iter().zip(self.right())).map(pair).collect()
    }
}
