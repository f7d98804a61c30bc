//! Splits a policy into what depends on the row, and sets that depend on the caller.

use pgrx::pg_sys::{ParamKind, SubLinkType};
use shiprel::Expr;
use shiprel::access::Set;
use shiprel::expr::Comparison;

use super::steady::clock;
use super::{Compiler, read_policies};
use crate::catalog::table::Table;
use crate::compile::ast::analyzer::{constant, expression_sql, query_sql};
use crate::compile::ast::{BoolExpr, BoolOp, Node, NodeKind, ParamRef, Query, Relabel, SubLink};
use crate::compile::expr::clock::compared;
use crate::compile::expr::scalar::{Scalars, not, not_if};
use crate::pg::problem::{Outcome, Problem, unsupported};

/// Where in a policy a condition stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    table: &'a Table,
    /// Under a `NOT`, false and unknown differ, and a set's other members matter to a row.
    is_negated: bool,
}

impl Compiler<'_> {
    /// The permissive policies ORed, and the restrictive ones ANDed.
    pub(super) fn rule(&mut self, table: &Table) -> Outcome<Expr> {
        if let Some(known) = self.rules.get(&table.oid.0) {
            return known.clone();
        }
        let rule = self.inside(table.oid.0, self.caller.user, |compiler| compiler.combine(table));
        self.rules.insert(table.oid.0, rule.clone());
        rule
    }

    fn combine(&mut self, table: &Table) -> Outcome<Expr> {
        let (mut any, mut all) = (Vec::new(), Vec::new());
        for policy in read_policies(table, self.caller.user)? {
            let term = self.condition(&policy.condition, Place { table, is_negated: false }).map_err(|problem| {
                problem.within(format!("policy \"{}\" on table \"{}\" cannot be synced", policy.name, table.name))
            })?;
            if policy.is_permissive { &mut any } else { &mut all }.push(term);
        }
        // An index prefers a filter's last term, and this one tells tenants apart.
        all.push(if any.len() > 1 { Expr::Or(any) } else { any.pop().unwrap_or(Expr::FALSE) });
        Ok(if all.len() > 1 { Expr::And(all) } else { all.remove(0) })
    }

    /// What has no set form is a Postgres check. Under a `NOT` that is left to the whole negation, so that an
    /// answer is only ever true or not.
    fn condition(&mut self, node: &Node, place: Place) -> Outcome<Expr> {
        let is_junction = node.get::<BoolExpr>().is_some_and(|logic| logic.operation() != BoolOp::Not);
        match self.in_set_form(node, place) {
            Err(_) if !place.is_negated && !is_junction => self.postgres_check(node, place.table),
            outcome => outcome,
        }
    }

    fn in_set_form(&mut self, node: &Node, place: Place) -> Outcome<Expr> {
        if let Some(constant) = constant(node) {
            return Ok(Expr::Const(constant.value));
        }
        if ignores_row(node) {
            return Ok(any_of(Expr::TRUE, self.value_set(node, place, |value| value)?));
        }
        let scalars = Scalars::over(self.catalog, place.table, 1);
        let is_outside = |side: &Node| ignores_row(side) && constant(side).is_none();
        match node.kind() {
            NodeKind::OpExpr(test) if compared(self.catalog, test).is_some() => of_row(scalars.with_clock(), node),
            NodeKind::BoolExpr(logic) => {
                let place = Place { is_negated: place.is_negated || logic.operation() == BoolOp::Not, ..place };
                let terms = logic.terms().into_iter().map(|term| self.condition(term, place));
                let mut terms = terms.collect::<Outcome<Vec<_>>>()?;
                Ok(match logic.operation() {
                    BoolOp::And => Expr::And(terms),
                    BoolOp::Or => Expr::Or(terms),
                    BoolOp::Not => not(terms.remove(0)),
                })
            }
            NodeKind::OpExpr(test) if test.arguments().into_iter().any(is_outside) => {
                let (left, how, right) = scalars.operands(test)?;
                let (own, value) = if is_outside(left) { (right, left) } else { (left, right) };
                if !matches!(how, Comparison::Eq | Comparison::Ne) {
                    unsupported!("it orders a column against a value that is not a constant");
                }
                let member = any_of(of_row(scalars, own)?, self.value_set(value, place, |value| value)?);
                Ok(not_if(how == Comparison::Ne, member))
            }
            NodeKind::ScalarArrayOp(test) if is_outside(test.arguments()[1]) => {
                let (needle, array, is_negated) = scalars.membership(test)?;
                let place = Place { is_negated: place.is_negated || is_negated, ..place };
                let set = if let Some(query) = array.subquery(SubLinkType::ARRAY_SUBLINK) {
                    self.query_set(query, place, |query| query)?
                } else {
                    // A null array gives the answers of an array that holds a null.
                    self.value_set(array, place, |array| format!("pg_catalog.unnest(COALESCE({array}, '{{NULL}}'))"))?
                };
                Ok(not_if(is_negated, any_of(of_row(scalars, needle)?, set)))
            }
            NodeKind::SubLink(link) if link.link_type() == SubLinkType::ANY_SUBLINK => self.among(link, place),
            NodeKind::SubLink(link) if link.link_type() == SubLinkType::EXISTS_SUBLINK => {
                self.exists(link.query(), place)
            }
            _ => of_row(scalars.with_clock(), node),
        }
    }

    /// `column IN (SELECT …)`.
    fn among(&mut self, sublink: &SubLink, place: Place) -> Outcome<Expr> {
        let scalars = Scalars::over(self.catalog, place.table, 1);
        let query = sublink.query();
        let Some(test) = sublink.test().and_then(Node::get).filter(|_| ignores_row(query)) else {
            unsupported!("its IN compares several columns, or has a subquery that reads the row");
        };
        let (own, how, mut member) = scalars.operands(test)?;
        while let Some(cast) = member.get::<Relabel>().filter(|cast| scalars.keeps_value(cast)) {
            member = cast.operand();
        }
        let is_listed = member.get::<ParamRef>().is_some_and(|param| param.source() == ParamKind::PARAM_SUBLINK);
        if how != Comparison::Eq || !is_listed {
            unsupported!("it compares a column with a subquery otherwise than by equality within one type");
        }
        Ok(any_of(of_row(scalars, own)?, self.query_set(query, place, |query| query)?))
    }

    /// `EXISTS (SELECT … WHERE theirs = own AND rest)`, which is `own IN (SELECT theirs … WHERE rest)`.
    fn exists(&mut self, query: &Query, place: Place) -> Outcome<Expr> {
        let query = query.without_idle_bounds();
        let (links, rest): (Vec<_>, Vec<_>) = query.conditions().into_iter().partition(|term| !term.vars(1).is_empty());
        let scalars = Scalars::over(self.catalog, place.table, 1);
        let unlinked = || Problem::unsupported("its EXISTS is not tied to the row by one equality");
        let (left, how, right) = match links[..] {
            [link]
                if let Some(link) = link.get()
                    && query.is_plain_select() =>
            {
                scalars.operands(link)?
            }
            _ => return Err(unlinked()),
        };
        let (own, theirs) = if left.vars(1).is_empty() { (right, left) } else { (left, right) };
        let members = query.listing(theirs, &rest);
        if how != Comparison::Eq || !own.vars(0).is_empty() || !ignores_row(&members) {
            return Err(unlinked());
        }
        let own = of_row(scalars.one_level_down(), own)?;
        if !place.is_negated {
            return Ok(any_of(own, self.query_set(&members, place, |query| query)?));
        }
        // EXISTS is false where IN is unknown.
        let known = |query| format!("SELECT member FROM ({query}) members WHERE member IS NOT NULL");
        let set = self.query_set(&members, place, known)?;
        Ok(Expr::And(vec![not(Expr::IsNull(own.clone().into())), any_of(own, set)]))
    }

    fn value_set(&mut self, value: &Node, place: Place, wrap: impl FnOnce(String) -> String) -> Outcome<Expr> {
        let mut watches = Vec::new();
        self.watch(value, &self.caller.clone(), &mut watches)?;
        self.check_nameable(value)?;
        let sql = format!("SELECT {}", wrap(expression_sql(value, place.table.oid.0)));
        Ok(Expr::Set(self.add_set(Set { sql, watches, ..Set::default() })))
    }

    fn query_set(&mut self, query: &Query, place: Place, wrap: impl FnOnce(String) -> String) -> Outcome<Expr> {
        let mut watches = Vec::new();
        self.watch_query(query, &self.caller.clone(), (!place.is_negated).then_some(0), &mut watches)?;
        self.check_nameable(query)?;
        let set = Set { sql: wrap(query_sql(query)), watches, ..Set::default() };
        let lookup = self.lookup(query, &set);
        let definition = lookup.as_ref().and_then(|_| self.definition(query, &set));
        Ok(Expr::Set(self.add_set(Set { lookup, definition, ..set })))
    }
}

pub fn ignores_row(node: &Node) -> bool {
    node.vars(0).is_empty()
}

pub fn any_of(needle: Expr, set: Expr) -> Expr {
    Expr::AnyOf(needle.into(), set.into())
}

/// An expression over nothing but the row's columns and constants, and the clock if `scalars` follows that.
pub fn of_row(scalars: Scalars, node: &Node) -> Outcome<Expr> {
    let expr = scalars.translate(node)?;
    if expr.reads_clock() && !scalars.follows_clock {
        return Err(clock());
    }
    if expr.contains(|part| matches!(part, Expr::Caller(_) | Expr::Param(_))) {
        unsupported!("it compares the caller with the row otherwise than by equality with a column");
    }
    Ok(expr)
}
