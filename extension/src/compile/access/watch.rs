//! Finds every table that some part of a policy reads, and narrows which of its changes matter.
//!
//! The walk itself misses nothing: it enters every node, view, function and policy. Guards and
//! `yields` only narrow, so each is left out wherever it may be wrong.

use std::collections::BTreeSet;

use pgrx::pg_sys::{CmdType, Oid};
use shiprel::Expr;
use shiprel::access::{Set, Watch};
use shiprel::expr::Comparison;
use shiprel::log::fact::RelationId;

use super::declared::{reads_claims, reads_derived_setting};
use super::rule::{any_of, of_row};
use super::steady::{check_node, is_builtin_steady};
use super::{Compiler, Rights, is_bound, read_policies, replace_postgres_checks};
use crate::catalog::table::Table;
use crate::compile::ast::analyzer::expression_sql;
use crate::compile::ast::{Node, ParamRef, Query, RelationEntry, Var};
use crate::compile::expr::caller::caller_type;
use crate::compile::expr::scalar::Scalars;
use crate::pg::problem::{Outcome, unsupported};

/// One place where a query reads a table or a view.
struct Occurrence<'a> {
    query: &'a Query,
    entry: &'a RelationEntry,
    /// Its place in the range table, from one.
    place: i64,
    /// The number of the column whose values the set lists, if they come from here.
    yields: Option<i64>,
}

impl Compiler<'_> {
    pub(super) fn watch(&mut self, node: &Node, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        if let Some(query) = node.get() {
            return self.watch_query(query, rights, None, into);
        }
        check_node(self.catalog, node)?;
        let has_read_claims = self.reads_claims;
        // Operands first, since the clock is a better reason than the comparison that it is in.
        node.children().into_iter().try_for_each(|child| self.watch(child, rights, into))?;
        if let Some(function) = node.called_function() {
            self.watch_function(node, function, rights, into)?;
        }
        // Taking the user's id out of the claims reads no other claim.
        if self.reads_claims && !has_read_claims && caller_type(self.catalog, node).is_some() {
            self.reads_claims = false;
        }
        Ok(())
    }

    /// `members` is the position of the query's column that a set lists, if it lists one.
    pub(super) fn watch_query(
        &mut self,
        query: &Query,
        rights: &Rights,
        members: Option<usize>,
        into: &mut Vec<Watch>,
    ) -> Outcome<()> {
        if query.command() != CmdType::CMD_SELECT || !query.row_locks().is_empty() {
            unsupported!("it writes or locks rows");
        }
        let is_filter = query.is_plain_select() && query.inner_conditions().is_some();
        let member = members.filter(|_| is_filter).and_then(|position| query.targets().get(position).copied());
        let member = member.and_then(Node::get::<Var>).filter(|var| var.levels_up() == 0);
        for (place, entry) in (1..).zip(query.range_table()) {
            let Some(entry) = entry.get::<RelationEntry>() else { continue };
            let table = self.catalog.table(entry.relation());
            let yields = member.filter(|var| var.place() == place).map(Var::number);
            let occurrence = Occurrence { query, entry, place, yields: yields.filter(|number| *number > 0) };
            match table.kind {
                // Before Postgres 16, a view's query lists the view itself as OLD and NEW.
                'v' if !entry.is_in_from_clause() => {}
                'v' => self.watch_view(&table, occurrence.yields, rights, into)?,
                _ => self.watch_table(&table, &occurrence, rights, into)?,
            }
        }
        query.children().into_iter().try_for_each(|child| self.watch(child, rights, into))
    }

    fn watch_view(&mut self, view: &Table, yields: Option<i64>, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        let query = Query::read(view.definition.as_deref().expect("a view has a query"))?;
        let reader = if view.is_invoker_view { rights.user } else { view.owner.0 };
        let (rights, members) = (Rights { reader, ..rights.clone() }, yields.map(|number| number as usize - 1));
        self.inside(view.oid.0, reader, |compiler| compiler.watch_query(&query, &rights, members, into))
    }

    fn watch_table(&mut self, table: &Table, at: &Occurrence, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        table.check_capturable()?;
        let mut numbers = at.query.columns_read(at.entry);
        let mut guards = Vec::new();
        if is_bound(table, rights.reader) {
            let role = self.caller.user;
            // Sets are run as the caller, so they can stand only for a rule that is applied to the caller.
            let is_callers = rights.is_callers
                && (rights.user, rights.reader) == (role, role)
                && rights.search_path == self.caller.search_path;
            match is_callers.then(|| self.rule(table)) {
                Some(Ok(rule)) => guards.push(self.as_guard(&rule, table, &mut numbers, into)),
                _ => numbers.extend(self.watch_policies(table, rights, into)?),
            }
        }
        let scalars = Scalars::over(self.catalog, table, at.place);
        for condition in at.query.inner_conditions().unwrap_or_default() {
            guards.extend(of_row(scalars, condition).ok().or_else(|| self.equality(scalars, table, condition, rights)));
        }
        let guard = if guards.len() > 1 { Expr::And(guards) } else { guards.pop().unwrap_or(Expr::TRUE) };

        numbers.iter().filter(|number| **number != 0).try_for_each(|number| table.column(*number).map(drop))?;
        let yields = at.yields.and_then(|number| table.names(&[number]).pop());
        let mut columns: BTreeSet<_> = guard.columns().into_iter().map(str::to_owned).chain(yields.clone()).collect();
        let read = table.names(&numbers);
        let is_whole = read.len() == table.columns.len() && columns.len() < read.len();
        if !is_whole {
            columns.extend(read);
        }
        let (relation, columns) = (RelationId(table.oid.0.into()), Vec::from_iter(columns));
        let watch = Watch { relation, columns, is_whole, guard, yields };
        if !into.contains(&watch) {
            into.push(watch);
        }
        Ok(())
    }

    /// A guard may admit too much, so a Postgres check counts as true in it. The numbers of the
    /// columns that those checks read go into `numbers`, and their watches into `into`.
    pub(super) fn as_guard(&self, rule: &Expr, table: &Table, numbers: &mut Vec<i64>, into: &mut Vec<Watch>) -> Expr {
        replace_postgres_checks(rule, &mut |check| {
            numbers.extend(self.postgres_checks[check].test.columns.iter().map(|(name, _)| table.named(name).number));
            into.extend(self.postgres_checks[check].watches.iter().cloned());
            Expr::TRUE
        })
    }

    /// Watches all that a table's policies read, and returns the numbers of its own columns among that.
    fn watch_policies(&mut self, table: &Table, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<Vec<i64>> {
        let mut numbers = Vec::new();
        for policy in read_policies(table, rights.reader)? {
            numbers.extend(policy.condition.column_numbers());
            self.inside(table.oid.0, rights.reader, |compiler| compiler.watch(&policy.condition, rights, into))
                .map_err(|problem| {
                    problem.within(format!("it depends on policy \"{}\" on table \"{}\"", policy.name, table.name))
                })?;
        }
        Ok(numbers)
    }

    /// Watches all of a table, or all that a view reads.
    pub(super) fn watch_whole(&mut self, table: &Table, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        if table.kind == 'v' {
            return self.watch_view(table, None, rights, into);
        }
        table.check_capturable()?;
        if is_bound(table, rights.reader) && !self.open.contains(&(table.oid.0, rights.reader)) {
            self.watch_policies(table, rights, into)?;
        }
        let relation = RelationId(table.oid.0.into());
        into.push(Watch { relation, columns: Vec::new(), is_whole: true, guard: Expr::TRUE, yields: None });
        Ok(())
    }

    fn watch_function(&mut self, call: &Node, oid: Oid, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        let function = self.catalog.function(oid);
        let (inner, declared) = (rights.inside(&function), self.declared_reads(&function));
        self.reads_claims |= declared.is_some() || reads_claims(&function, call);
        if declared.is_some() || reads_derived_setting(&function, call) {
            self.watch_settings(into)?;
        }
        if declared.is_none() && is_builtin_steady(&function)? {
            return Ok(());
        }
        let walk = |compiler: &mut Self| {
            function.defaults()?.iter().try_for_each(|default| compiler.watch(default, rights, into))?;
            let statements = match declared {
                Some(_) => return compiler.watch_declared(&function, &inner, into),
                None if let Some(call) = call.get() => compiler.body_of_call(call, rights)?,
                None => compiler.body(&function, inner.user, &inner.search_path)?,
            };
            statements.iter().try_for_each(|statement| compiler.watch(statement, &inner, into))
        };
        self.inside(oid, inner.user, walk).map_err(|problem| problem.within(format!("it calls {}()", function.name)))
    }

    /// `column = value` as a guard, where the caller can work out the same value.
    fn equality(&mut self, scalars: Scalars, table: &Table, condition: &Node, rights: &Rights) -> Option<Expr> {
        let (left, how, right) = scalars.operands(condition.get()?).ok()?;
        let (own, value) = if left.contains::<Var>() { (left, right) } else { (right, left) };
        let own = of_row(scalars, own).ok().filter(|_| how == Comparison::Eq && rights.is_callers)?;
        let is_closed = !value.contains::<Var>() && !value.contains::<ParamRef>();
        (is_closed && self.is_same_for_all(value, rights, 0) && self.check_nameable(value).is_ok()).then(|| {
            let sql = format!("SELECT {}", expression_sql(value, table.oid.0));
            any_of(own, Expr::Set(self.add_set(Set { sql, ..Set::default() })))
        })
    }
}
