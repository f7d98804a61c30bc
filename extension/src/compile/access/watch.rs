//! Finds every table that some part of a policy reads, and narrows which of its changes matter.
//!
//! The walk itself misses nothing: it enters every node, view, function and policy. Guards and
//! `yields` only narrow, so each is left out wherever it may be wrong.

use std::collections::BTreeSet;

use pgrx::pg_sys::{CmdType, Oid};
use shiprel::Expr;
use shiprel::access::{Deadline, Set, Watch, timeless};
use shiprel::expr::{Clock, Comparison};
use shiprel::log::fact::RelationId;

use super::declared::{declared_reads, reads_claims, reads_derived_setting};
use super::rule::{any_of, of_row};
use super::steady::{check_node, is_builtin_steady};
use super::{Compiler, Rights, is_bound, read_policies, replace_postgres_checks};
use crate::catalog::table::Table;
use crate::compile::ast::analyzer::expression_sql;
use crate::compile::ast::{Node, ParamRef, Query, RelationEntry, Var};
use crate::compile::expr::caller::caller_type;
use crate::compile::expr::clock::{comparisons, fixed_deadline, without};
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
    /// Where the query compares its columns with the clock.
    deadlines: Vec<Deadline>,
}

/// What the policies of a table read of its own rows.
#[derive(Default)]
pub(super) struct Reads {
    /// Of columns.
    pub numbers: Vec<i64>,
    pub deadlines: Vec<Deadline>,
}

impl Compiler<'_> {
    pub(super) fn watch(&mut self, node: &Node, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        if let Some(query) = node.get() {
            return self.watch_query(query, rights, None, into);
        }
        if let Some(deadline) = fixed_deadline(self.catalog, node) {
            check_zone(&deadline, rights)?;
            self.deadlines.extend((!self.deadlines.contains(&deadline)).then_some(deadline));
            return Ok(());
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

    /// For a condition on the rows of `table`. Returns where it compares those with the clock.
    pub(super) fn watch_condition(
        &mut self,
        condition: &Node,
        table: &Table,
        rights: &Rights,
        into: &mut Vec<Watch>,
    ) -> Outcome<Vec<Deadline>> {
        let timed = comparisons(self.catalog, condition, table, 1);
        self.watch(&without(condition, &timed), rights, into)?;
        timed.into_iter().map(|found| check_zone(&found.deadline, rights).map(|()| found.deadline)).collect()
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
        let listing = self.listing.clone().filter(|listing| listing.open == self.open && listing.query == *query);
        let member = member.and_then(Node::get::<Var>).or(listing.as_ref().map(|listing| &listing.member));
        let member = member.filter(|var| var.levels_up() == 0);
        let mut timed = Vec::new();
        for (place, entry) in (1..).zip(query.range_table()) {
            let Some(entry) = entry.get::<RelationEntry>() else { continue };
            let table = self.catalog.table(entry.relation());
            let yields = member.filter(|var| var.place() == place).map(Var::number);
            let yields = yields.filter(|number| *number > 0);
            match table.kind {
                // Before Postgres 16, a view's query lists the view itself as OLD and NEW.
                'v' if !entry.is_in_from_clause() => {}
                'v' => self.watch_view(&table, yields, rights, into)?,
                _ => {
                    let found = comparisons(self.catalog, query, &table, place);
                    found.iter().try_for_each(|found| check_zone(&found.deadline, rights))?;
                    let deadlines = found.iter().map(|found| found.deadline.clone()).collect();
                    self.watch_table(&table, &Occurrence { query, entry, place, yields, deadlines }, rights, into)?;
                    timed.extend(found);
                }
            }
        }
        // Any clock that is left is refused.
        let rest = (!timed.is_empty()).then(|| without(query, &timed));
        rest.as_ref().unwrap_or(query).children().into_iter().try_for_each(|child| self.watch(child, rights, into))
    }

    fn watch_view(&mut self, view: &Table, yields: Option<i64>, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        let query = Query::read(view.definition.as_deref().expect("a view has a query"))?;
        let reader = if view.is_invoker_view { rights.user } else { view.owner.0 };
        let (rights, members) = (Rights { reader, ..rights.clone() }, yields.map(|number| number as usize - 1));
        self.inside(view.oid.0, reader, |compiler| compiler.watch_query(&query, &rights, members, into))
    }

    fn watch_table(&mut self, table: &Table, at: &Occurrence, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        table.check_capturable()?;
        let mut reads = Reads { numbers: at.query.columns_read(at.entry), deadlines: at.deadlines.clone() };
        let mut guards = Vec::new();
        if is_bound(table, rights.reader) {
            let role = self.caller.user;
            // Sets are run as the caller, so they can stand only for a rule that is applied to the caller.
            let is_callers = rights.is_callers
                && (rights.user, rights.reader) == (role, role)
                && rights.search_path == self.caller.search_path;
            match is_callers.then(|| self.rule(table)) {
                Some(Ok(rule)) => guards.push(self.as_guard(&rule, table, &mut reads, into)),
                _ => self.watch_policies(table, rights, &mut reads, into)?,
            }
        }
        let scalars = Scalars::over(self.catalog, table, at.place);
        for condition in at.query.inner_conditions().unwrap_or_default() {
            guards.extend(of_row(scalars, condition).ok().or_else(|| self.equality(scalars, table, condition, rights)));
        }
        let guard = if guards.len() > 1 { Expr::And(guards) } else { guards.pop().unwrap_or(Expr::TRUE) };

        let Reads { numbers, deadlines } = reads;
        numbers.iter().filter(|number| **number != 0).try_for_each(|number| table.column(*number).map(drop))?;
        let yields = at.yields.and_then(|number| table.names(&[number]).pop());
        let needed = guard.columns().into_iter().chain(deadlines.iter().filter_map(Deadline::column));
        let mut columns: BTreeSet<_> = needed.map(str::to_owned).chain(yields.clone()).collect();
        let read = table.names(&numbers);
        let is_whole = read.len() == table.columns.len() && columns.len() < read.len();
        if !is_whole {
            columns.extend(read);
        }
        let (relation, columns) = (RelationId(table.oid.0.into()), Vec::from_iter(columns));
        let watch = Watch { relation, columns, is_whole, guard, yields, deadlines };
        if !into.contains(&watch) {
            into.push(watch);
        }
        Ok(())
    }

    /// A guard may admit too much, so it does without Postgres checks and the clock. What those read of the row goes
    /// into `reads`, and the checks' watches into `into`.
    pub(super) fn as_guard(&self, rule: &Expr, table: &Table, reads: &mut Reads, into: &mut Vec<Watch>) -> Expr {
        reads.numbers.extend(rule.columns().into_iter().map(|name| table.named(name).number));
        reads.deadlines.extend(Deadline::all_in(rule));
        replace_postgres_checks(&timeless(rule), &mut |check| {
            let check = &self.postgres_checks[check];
            reads.numbers.extend(check.test.columns.iter().map(|(name, _)| table.named(name).number));
            reads.deadlines.extend(check.deadlines.iter().cloned());
            into.extend(check.watches.iter().cloned());
            Expr::TRUE
        })
    }

    /// Watches all that a table's policies read of other rows.
    fn watch_policies(
        &mut self,
        table: &Table,
        rights: &Rights,
        reads: &mut Reads,
        into: &mut Vec<Watch>,
    ) -> Outcome<()> {
        for policy in read_policies(table, rights.reader)? {
            reads.numbers.extend(policy.condition.column_numbers());
            let walk = |compiler: &mut Self| compiler.watch_condition(&policy.condition, table, rights, into);
            reads.deadlines.extend(self.inside(table.oid.0, rights.reader, walk).map_err(|problem| {
                problem.within(format!("it depends on policy \"{}\" on table \"{}\"", policy.name, table.name))
            })?);
        }
        Ok(())
    }

    /// Watches all of a table, or all that a view reads.
    pub(super) fn watch_whole(&mut self, table: &Table, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        if table.kind == 'v' {
            return self.watch_view(table, None, rights, into);
        }
        table.check_capturable()?;
        let mut reads = Reads::default();
        if is_bound(table, rights.reader) && !self.open.contains(&(table.oid.0, rights.reader)) {
            self.watch_policies(table, rights, &mut reads, into)?;
        }
        let (relation, deadlines) = (RelationId(table.oid.0.into()), reads.deadlines);
        let columns = deadlines.iter().filter_map(Deadline::column).map(str::to_owned).collect();
        into.push(Watch { relation, columns, is_whole: true, guard: Expr::TRUE, yields: None, deadlines });
        Ok(())
    }

    fn watch_function(&mut self, call: &Node, oid: Oid, rights: &Rights, into: &mut Vec<Watch>) -> Outcome<()> {
        let function = self.catalog.function(oid);
        let (inner, declared) = (rights.inside(&function), declared_reads(&function));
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
    pub(super) fn equality(
        &mut self,
        scalars: Scalars,
        table: &Table,
        condition: &Node,
        rights: &Rights,
    ) -> Option<Expr> {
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

/// Days and months depend on the time zone, and a grant knows only the caller's.
fn check_zone(deadline: &Deadline, rights: &Rights) -> Outcome<()> {
    if !rights.is_callers && !matches!(deadline.clock, Clock::Instant { months: 0, days: 0, .. }) {
        unsupported!("it counts days or months from the clock, in a function that has settings of its own";
            "Give the interval in hours, or remove the function's SET clauses other than search_path.");
    }
    Ok(())
}
