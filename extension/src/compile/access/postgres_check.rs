//! The parts of a policy that only Postgres can evaluate for a row.

use pgrx::pg_sys::{NullTestType, SubLinkType};
use shiprel::Expr;
use shiprel::access::{CandidateTest, PostgresCheck, Set, Test};
use shiprel::expr::Comparison;

use super::Compiler;
use super::declared::declared_reads;
use super::rule::{any_of, ignores_row, of_row};
use crate::catalog::table::Table;
use crate::compile::ast::analyzer::{expression_sql, query_sql, type_of};
use crate::compile::ast::{FuncExpr, NamedArgument, Node, NodeKind, Relabel};
use crate::compile::expr::scalar::Scalars;
use crate::pg::oid::Id;
use crate::pg::problem::Outcome;
use crate::pg::select::select;

impl Compiler<'_> {
    pub(super) fn postgres_check(&mut self, condition: &Node, table: &Table) -> Outcome<Expr> {
        let (mut found, mut watches) = (Vec::new(), Vec::new());
        let deadlines = self.watch_condition(condition, table, &self.caller.clone(), &mut found)?;
        // A check has the watches of all those that it leads to, so repeats would multiply with each level.
        for watch in found {
            if !watches.contains(&watch) {
                watches.push(watch);
            }
        }
        self.check_nameable(condition)?;
        let test = self.test(condition, table)?;
        if let Some((own, sql, candidate_test)) =
            self.candidate_test(condition, table, &test).filter(|_| deadlines.is_empty())
        {
            let set = Set { sql, candidate_test: Some(candidate_test), watches, ..Set::default() };
            return Ok(any_of(own, Expr::Set(self.add_set(set))));
        }
        self.postgres_checks.push(PostgresCheck { test, watches, deadlines });
        Ok(Expr::PostgresCheck(self.postgres_checks.len() - 1))
    }

    /// The condition over a row that is made of parameters.
    fn test(&self, condition: &Node, table: &Table) -> Outcome<Test> {
        let numbers = condition.column_numbers();
        numbers.iter().filter(|number| **number != 0).try_for_each(|number| table.column(*number).map(drop))?;
        let (mut columns, mut fields) = (Vec::new(), Vec::new());
        for column in table.columns.iter().filter(|column| numbers.contains(&column.number) || numbers.contains(&0)) {
            table.column(column.number)?;
            // A stored value need not pass its domain's checks as they are now.
            let domains = self.catalog.domains(column.type_oid.0);
            let Id(base) = domains.last().and_then(|domain| domain.base).unwrap_or(column.type_oid);
            let collation: Vec<String> = select!(
                "SELECT to_json(' COLLATE ' || attcollation::regcollation) FROM pg_attribute
                 WHERE (attrelid, attnum) = ($1, $2) AND attcollation <> 0",
                table.oid.0,
                column.number as i16
            );
            columns.push((column.name.clone(), base.into()));
            fields.push(format!("${}{} AS {}", columns.len(), collation.concat(), column.sql));
        }
        let condition = expression_sql(condition, table.oid.0);
        Ok(Test { columns, sql: format!("SELECT ({condition}) IS TRUE FROM (SELECT {}) ship_row", fields.join(", ")) })
    }

    /// Recognises a condition that can hold only if a function finds a row for one of our columns,
    /// as `is_member(team_id)` or `role_in(team_id) = 'admin'` do. Returns that column, and the
    /// SQL that lists every value that the function can find a row for.
    fn candidate_test(&self, condition: &Node, table: &Table, test: &Test) -> Option<(Expr, String, CandidateTest)> {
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
        let candidate_test =
            CandidateTest { role: rights.user.into(), search_path: rights.search_path, test: test.clone() };
        is_sound.then(|| (own, query_sql(&members), candidate_test))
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
