//! Analysed expressions into ShipRel's, where the two are sure to agree.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, BoolTestType, NullTestType, Oid, SQLValueFunctionOp};
use shiprel::Expr;
use shiprel::access::NOW;
use shiprel::expr::{Comparison, Function};
use shiprel::value::Type;

use super::caller::caller_type;
use super::clock;
use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::catalog::types::{integer_range, is_comparable, is_exact_widening};
use crate::compile::ast::analyzer::{self, constant};
use crate::compile::ast::{ArrayExpr, BoolOp, DomainCast, FuncExpr, Node, NodeKind, OpExpr, ScalarArrayOp, Var};
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::{holds, select};

/// What the names in an expression can refer to.
#[derive(Clone, Copy)]
pub struct Scalars<'a> {
    pub catalog: &'a Catalog,
    /// The table of the row at hand, and its place in the range table.
    row: Option<(&'a Table, i64)>,
    /// How many subqueries lie between the expression and that range table.
    levels: i64,
    /// What `VALUE` stands for, in a domain's constraint.
    domain_value: Option<&'a Expr>,
    bound: &'a [Binding],
    /// The clock may stand in the comparisons that a grant can follow, and nowhere else.
    pub follows_clock: bool,
}

/// A value that is no column of a stored row: an element of an array, or a column of `EXCLUDED`.
pub struct Binding {
    pub name: Name,
    pub value: Expr,
}

#[derive(PartialEq)]
pub enum Name {
    Variable {
        place: i64,
        number: i64,
        type_oid: Oid,
    },
    /// An `unnest` that stands in the list of a `SELECT`.
    Call(Node),
}

impl<'a> Scalars<'a> {
    pub fn without_row(catalog: &'a Catalog) -> Self {
        Self { catalog, row: None, levels: 0, domain_value: None, bound: &[], follows_clock: false }
    }

    pub fn over(catalog: &'a Catalog, table: &'a Table, place: i64) -> Self {
        Self { row: Some((table, place)), ..Self::without_row(catalog) }
    }

    pub fn for_domain(catalog: &'a Catalog, value: &'a Expr) -> Self {
        Self { domain_value: Some(value), ..Self::without_row(catalog) }
    }

    pub fn with(self, bound: &'a [Binding]) -> Self {
        Self { bound, ..self }
    }

    /// For the predicate of a live query, or a policy.
    pub fn with_clock(self) -> Self {
        Self { follows_clock: true, ..self }
    }

    pub fn one_level_down(self) -> Self {
        Self { levels: self.levels + 1, ..self }
    }

    pub fn translate(self, node: &Node) -> Outcome<Expr> {
        if let Some(constant) = constant(node) {
            return Ok(Expr::Const(constant.value));
        }
        let all = |nodes: Vec<&Node>| nodes.into_iter().map(|item| self.translate(item)).collect::<Outcome<Vec<_>>>();
        Ok(match node.kind() {
            _ if let Some(binding) = self.binding(node) => binding.value.clone(),
            _ if let Some(ty) = caller_type(self.catalog, node) => Expr::Caller(ty),
            _ if self.follows_clock && clock::clock_of(self.catalog, node).is_some() => return Err(clock::unfollowed()),
            NodeKind::Var(var) => match self.row {
                Some((table, place)) if var.place() == place && var.levels_up() == self.levels => {
                    Expr::Column(table.column(var.number())?.name.clone())
                }
                _ => unsupported!("a value is computed from a stored row";
                    "Use parameters and constants. If a column has a parameter's name, write function_name.parameter."),
            },
            _ if let Some(position) = node.parameter() => Expr::Param(position),
            NodeKind::DomainValue(_) if let Some(value) = self.domain_value => value.clone(),
            NodeKind::Collate(collate) => self.translate(collate.operand())?,
            NodeKind::BoolExpr(logic) => match logic.operation() {
                BoolOp::And => Expr::And(all(logic.terms())?),
                BoolOp::Or => Expr::Or(all(logic.terms())?),
                BoolOp::Not => not(self.translate(logic.terms()[0])?),
            },
            NodeKind::NullTest(test) if !test.is_of_row() => {
                not_if(test.test() == NullTestType::IS_NOT_NULL, Expr::IsNull(self.translate(test.operand())?.into()))
            }
            NodeKind::BooleanTest(test) => boolean_test(test.test(), self.translate(test.operand())?),
            NodeKind::OpExpr(test) => self.compare(test)?,
            NodeKind::DistinctExpr(test) => {
                let equality = test.equality();
                let (left, _, right) = self.operands(&equality)?;
                let (left, right) = (self.compared(left)?, self.compared(right)?);
                let both_null = Expr::And(vec![Expr::IsNull(left.into()), Expr::IsNull(right.into())]);
                not(Expr::Or(vec![both_null, boolean_test(BoolTestType::IS_TRUE, self.compare(&equality)?)]))
            }
            NodeKind::ScalarArrayOp(test) => {
                let (needle, array, is_negated) = self.membership(test)?;
                not_if(is_negated, Expr::AnyOf(self.compared(needle)?.into(), self.compared(array)?.into()))
            }
            NodeKind::ArrayExpr(array) => Expr::Array(all(array.elements())?),
            NodeKind::SqlValueFunction(call) if call.operation() == SQLValueFunctionOp::SVFOP_CURRENT_TIMESTAMP => {
                Expr::Now
            }
            NodeKind::SubLink(_) if let Some(value) = node.bare_subquery() => self.translate(value)?,
            NodeKind::SubLink(_) => unsupported!("a subquery cannot be evaluated outside Postgres"),
            _ if let Some(inner) = node.cast_operand() => self.cast(node, inner)?,
            NodeKind::FuncExpr(call) => match &*self.catalog.function(call.function()) {
                function if function.is_builtin && ["now", "transaction_timestamp"].contains(&&*function.name) => {
                    Expr::Now
                }
                _ if let Some(function) = self.text_function(call) => {
                    Expr::Apply(function, self.translate(call.arguments()[0])?.into())
                }
                function => unsupported!("function {}() cannot be evaluated outside Postgres", function.name),
            },
            NodeKind::Case(_) => unsupported!("CASE cannot be evaluated outside Postgres"),
            NodeKind::Coalesce(_) => unsupported!("COALESCE cannot be evaluated outside Postgres"),
            _ => unsupported!("an expression of kind {} cannot be evaluated outside Postgres", node.kind_name()),
        })
    }

    /// The operands of a binary operator, if it is a comparison that ShipRel can make.
    pub fn operands(self, node: &OpExpr) -> Outcome<(&Node, Comparison, &Node)> {
        let [left, right] = node.arguments()[..] else {
            unsupported!("a prefix operator cannot be evaluated outside Postgres");
        };
        let types = [left, right].map(analyzer::type_of);
        Ok((left, self.catalog.comparison(node.operator(), types, node.collation())?, right))
    }

    /// The needle and the array of `= ANY`, or of its negation `<> ALL`.
    pub fn membership(self, node: &ScalarArrayOp) -> Outcome<(&Node, &Node, bool)> {
        let [needle, array] = node.arguments()[..] else { unreachable!("it has two operands") };
        let Some(element) = self.catalog.type_entry(analyzer::type_of(array)).element else {
            unsupported!("a domain over an array cannot be searched outside Postgres");
        };
        let types = [analyzer::type_of(needle), element.0];
        match (self.catalog.comparison(node.operator(), types, node.collation())?, node.is_any()) {
            (Comparison::Eq, true) => Ok((needle, array, false)),
            (Comparison::Ne, false) => Ok((needle, array, true)),
            _ => unsupported!("only = ANY and <> ALL can be evaluated outside Postgres"),
        }
    }

    fn binding(self, node: &Node) -> Option<&'a Binding> {
        self.bound.iter().find(|bound| match &bound.name {
            Name::Call(call) => call == node,
            Name::Variable { place, number, type_oid } => node.get::<Var>().is_some_and(|var| {
                (var.place(), var.number(), var.levels_up(), var.type_oid()) == (*place, *number, 0, *type_oid)
            }),
        })
    }

    fn text_function(self, call: &FuncExpr) -> Option<Function> {
        let function = self.catalog.function(call.function());
        let takes_text = function.is_builtin && function.types.iter().map(|id| id.0).eq([pg_sys::TEXTOID]);
        // Under SQL_ASCII, Postgres counts bytes.
        let counts_letters = || holds(select!("SELECT to_json(getdatabaseencoding() <> 'SQL_ASCII')"));
        match function.name.as_str() {
            "btrim" if takes_text => Some(Function::Trim),
            "length" | "char_length" | "character_length" if takes_text && counts_letters() => Some(Function::Length),
            _ => None,
        }
    }

    /// An operand of a comparison, which ShipRel makes across some types that Postgres first widens.
    fn compared(self, node: &Node) -> Outcome<Expr> {
        let widens = |inner: &&Node| {
            let modifier = match node.kind() {
                NodeKind::Relabel(cast) => cast.modifier(),
                NodeKind::ArrayCast(cast) => cast.modifier(),
                _ => -1,
            };
            let from = self.catalog.type_of(analyzer::type_of(inner), -1);
            !node.is::<DomainCast>()
                && is_exact_widening(&from, &self.catalog.type_of(analyzer::type_of(node), modifier))
        };
        match node.cast_operand().filter(widens) {
            _ if let Some(constant) = constant(node) => Ok(Expr::Const(constant.value)),
            Some(inner) => self.compared(inner),
            None if let Some(array) = node.get::<ArrayExpr>() => {
                array.elements().into_iter().map(|item| self.compared(item)).collect::<Outcome<_>>().map(Expr::Array)
            }
            None => self.translate(node),
        }
    }

    fn compare(self, node: &OpExpr) -> Outcome<Expr> {
        let (left_node, how, right_node) = self.operands(node)?;
        if self.follows_clock
            && let Some((operand, clock)) = clock::compared(self.catalog, node)
        {
            let value @ (Expr::Column(_) | Expr::Param(_) | Expr::Const(_)) = self.translate(operand)? else {
                return Err(clock::unfollowed());
            };
            let time = if clock == NOW { Expr::Now } else { Expr::Clock(clock) };
            let is_first = clock::clock_of(self.catalog, left_node).is_some();
            let (left, right) = if is_first { (time, value) } else { (value, time) };
            return Ok(Expr::Compare(left.into(), how, right.into()));
        }
        let (mut left, mut right) = (self.compared(left_node)?, self.compared(right_node)?);
        if let Expr::Column(name) = &left
            && left == right
        {
            return Err(hidden_parameter(name, "compared with"));
        }
        if let Type::Enum { labels, .. } = self.catalog.type_of(analyzer::type_of(left_node), -1)
            && !matches!(how, Comparison::Eq | Comparison::Ne)
        {
            (left, right) = (Expr::Rank(left.into(), labels.clone()), Expr::Rank(right.into(), labels));
        }
        Ok(Expr::Compare(left.into(), how, right.into()))
    }

    fn cast(self, node: &Node, inner: &Node) -> Outcome<Expr> {
        let value = self.translate(inner)?;
        if !self.keeps_value(node) {
            let [from, to] = [inner, node].map(|side| self.catalog.type_entry(analyzer::type_of(side)).sql.clone());
            unsupported!("a cast from {from} to {to} cannot be evaluated outside Postgres";
                "Give both sides the same type.");
        }
        Ok(value)
    }

    /// Whether `node` is a cast that can neither fail nor change the value.
    pub fn keeps_value(self, node: &Node) -> bool {
        let Some(inner) = node.cast_operand() else { return false };
        let [from, to] = [inner, node].map(|side| self.catalog.type_of(analyzer::type_of(side), -1));
        match (node.kind(), &from, &to) {
            (NodeKind::CastViaText(_), Type::Enum { .. }, Type::Text(_)) => true,
            (NodeKind::Relabel(_), ..) => from == to || is_comparable(&from, &to),
            (NodeKind::FuncExpr(_), ..) => {
                integer_range(&from).zip(integer_range(&to)).is_some_and(|(from, to)| from.1 <= to.1)
            }
            (NodeKind::ArrayCast(cast), ..) => self.keeps_value(cast.element_cast()),
            _ => false,
        }
    }
}

/// `how` says what is done to the column with itself.
pub fn hidden_parameter(name: &str, how: &str) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_AMBIGUOUS_COLUMN, format!("column \"{name}\" is {how} itself"))
        .detail("A column hides a parameter of the same name.")
        .hint(format!("Write the parameter as function_name.{name}, or rename it."))
}

pub fn not(inner: Expr) -> Expr {
    Expr::Not(inner.into())
}

pub fn not_if(is_negated: bool, inner: Expr) -> Expr {
    if is_negated { not(inner) } else { inner }
}

fn boolean_test(test: BoolTestType::Type, operand: Expr) -> Expr {
    use BoolTestType::{IS_FALSE, IS_NOT_FALSE, IS_NOT_TRUE, IS_NOT_UNKNOWN, IS_TRUE};
    let unknown = Expr::IsNull(operand.clone().into());
    let answer = match test {
        IS_TRUE | IS_NOT_TRUE => Expr::And(vec![not(unknown), operand]),
        IS_FALSE | IS_NOT_FALSE => Expr::And(vec![not(unknown), not(operand)]),
        _ => unknown,
    };
    not_if(matches!(test, IS_NOT_TRUE | IS_NOT_FALSE | IS_NOT_UNKNOWN), answer)
}
