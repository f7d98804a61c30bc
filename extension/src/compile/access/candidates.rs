//! A policy that calls a helper function on one column, as a set: the values that the function can find a row for, and
//! that the policy is then true of.

use pgrx::pg_sys::{NullTestType, SubLinkType};
use shiprel::Expr;
use shiprel::access::{CandidateTest, Set, Test, Watch};
use shiprel::expr::Comparison;

use super::declared::declared_reads;
use super::lookup::array_type;
use super::rule::{any_of, ignores_row, of_row};
use super::{Compiler, Listing};
use crate::catalog::table::Table;
use crate::compile::ast::analyzer::{query_sql, type_of};
use crate::compile::ast::{FuncExpr, NamedArgument, Node, NodeKind, Relabel, Var};
use crate::compile::expr::scalar::Scalars;

pub(super) struct Candidates {
    /// The column that is passed to the function.
    own: Expr,
    /// Lists every value that the function can find a row for.
    sql: String,
    test: CandidateTest,
    /// Present if the function finds those in a column.
    pub listing: Option<Listing>,
}

impl Compiler<'_> {
    pub(super) fn candidate_set(&mut self, Candidates { own, sql, test, .. }: Candidates, watches: Vec<Watch>) -> Expr {
        let definition = test.array.and_then(|_| self.definition_of_candidates(&watches));
        let set = Set { sql, candidate_test: Some(test), watches, definition, ..Set::default() };
        any_of(own, Expr::Set(self.add_set(set)))
    }

    /// Recognises a condition that can hold only if a function finds a row for one of our columns,
    /// as `is_member(team_id)` or `role_in(team_id) = 'admin'` do.
    pub(super) fn candidates(&self, condition: &Node, table: &Table, test: &Test) -> Option<Candidates> {
        let ([var], (call, is_bare)) = (&condition.vars(0)[..], self.call_within(condition)?) else { return None };
        let scalars = Scalars::over(self.catalog, table, 1);
        (!call.contains::<NamedArgument>()).then_some(())?;
        let position = call.arguments().iter().position(|argument| !ignores_row(argument))?;
        let argument = call.arguments()[position];
        let own = of_row(scalars, argument).ok().filter(|own| matches!(own, Expr::Column(_)))?;

        let function = self.catalog.function(call.function());
        let rights = self.caller.inside(&function);
        let is_followed = function.language == "sql" && !function.returns_set && declared_reads(&function).is_none();
        let body = (is_followed && rights.is_callers).then(|| self.body_of_call(call, &self.caller).ok())??;
        let [statement] = &body[..] else { return None };
        // With no row, a query gives null and EXISTS gives false.
        let exists = match statement.targets()[..] {
            [found] if is_bare && statement.range_table().is_empty() => found.subquery(SubLinkType::EXISTS_SUBLINK),
            _ => None,
        };
        let query = exists.unwrap_or(statement).without_idle_bounds();

        // The other terms must not read our column, nor any other parameter that is still unknown.
        let (links, rest): (Vec<_>, Vec<_>) = query.conditions().into_iter().partition(|term| term.has_parameters());
        let [link] = links[..] else { return None };
        let link = link.get().filter(|_| query.is_plain_select() && !query.range_table().is_empty())?;
        let (left, how, right) = scalars.operands(link).ok()?;
        let (ours, theirs) = if left.has_parameters() { (left, right) } else { (right, left) };
        let members = query.listing(theirs, &rest);
        let [stored, passed, listed] = [var, ours, theirs].map(|node| self.catalog.type_of(type_of(node), -1));
        let is_sound = how == Comparison::Eq
            && ours.parameter() == Some(position)
            && !members.has_parameters()
            && (stored == passed && passed == listed)
            && (rights.user != self.caller.user || self.check_nameable(&members).is_ok());
        let array = array_type(table.column(var.number()).ok()?).map(u32::from);
        let test =
            CandidateTest { role: rights.user.into(), search_path: rights.search_path, array, test: test.clone() };

        let calls = condition.descendants().into_iter().filter(|node| node.called_function() == Some(call.function()));
        let is_plain = calls.count() == 1 && query.inner_conditions().is_some();
        let listing =
            theirs.get::<Relabel>().map_or(theirs, Relabel::operand).get::<Var>().filter(|_| is_plain).map(|member| {
                let open = [&self.open[..], &[(call.function(), rights.user)]].concat();
                Listing { open, query: exists.unwrap_or(statement).clone(), member: member.clone() }
            });
        is_sound.then(|| Candidates { own, sql: query_sql(&members), test, listing })
    }

    /// The call in a condition that is not true when the call gives null, and whether the call is
    /// all there is to it.
    fn call_within<'a>(&self, condition: &'a Node) -> Option<(&'a FuncExpr, bool)> {
        let is_strict = |function| self.catalog.function(function).is_strict;
        let operands = match condition.kind() {
            NodeKind::FuncExpr(call) => return Some((call, true)),
            NodeKind::NullTest(test) if test.test() == NullTestType::IS_NOT_NULL => vec![test.operand()],
            NodeKind::OpExpr(test) if is_strict(test.function()) => test.arguments(),
            NodeKind::ScalarArrayOp(test) if test.is_any() && is_strict(test.function()) => test.arguments(),
            _ => return None,
        };
        let mut operand = operands.into_iter().find(|operand| !ignores_row(operand))?;
        while let Some(cast) = operand.get::<Relabel>() {
            operand = cast.operand();
        }
        Some((operand.get()?, false))
    }
}
