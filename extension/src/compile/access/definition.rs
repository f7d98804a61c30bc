//! A set as a condition on the rows of one table, so that a view can look a value up and need not list the set.

use shiprel::Expr;
use shiprel::access::{Definition, Set, Watch};

use super::rule::of_row;
use super::{Compiler, is_bound, replace_postgres_checks};
use crate::compile::ast::{Query, Var};
use crate::compile::expr::scalar::Scalars;

/// What only Postgres can decide about a row.
const UNDECIDED: Expr = Expr::PostgresCheck(0);

impl Compiler<'_> {
    /// For the set that `query` lists, which has a lookup.
    pub(super) fn definition(&mut self, query: &Query, set: &Set) -> Option<Definition> {
        let watch = set.watches.iter().find(|watch| watch.yields.is_some())?;
        let (table, caller) = (self.catalog.table(watch.relation.0.into()), self.caller.clone());
        let scalars = Scalars::over(self.catalog, &table, query.targets()[0].get::<Var>()?.place());

        let mut terms = Vec::new();
        for condition in query.inner_conditions()? {
            let exact = of_row(scalars.with_clock(), condition).ok();
            terms.push(exact.or_else(|| self.equality(scalars, &table, condition, &caller)).unwrap_or(UNDECIDED));
        }
        terms.extend((query.range_table().len() > 1).then_some(UNDECIDED));
        let is_all_readable = terms.is_empty();
        if is_bound(&table, caller.user) {
            terms.push(self.rule(&table).map_or(UNDECIDED, |rule| replace_postgres_checks(&rule, &mut |_| UNDECIDED)));
        }

        let condition = Expr::And(terms);
        let is_decided = !condition.contains(|part| *part == UNDECIDED);
        // A whole watch does not tell which columns Postgres reads.
        (is_decided || !watch.is_whole).then_some(Definition {
            relation: watch.relation,
            column: watch.yields.clone()?,
            condition,
            checked: if is_decided { Vec::new() } else { watch.columns.clone() },
            is_all_readable,
        })
    }

    /// A helper function finds nothing without a row that meets the guard. What it makes of one, Postgres decides.
    pub(super) fn definition_of_candidates(&self, watches: &[Watch]) -> Option<Definition> {
        let watch = watches.iter().find(|watch| watch.yields.is_some() && !watch.is_whole)?;
        let leading = self.catalog.table(watch.relation.0.into()).leading_columns();
        Some(Definition {
            relation: watch.relation,
            column: watch.yields.clone().filter(|column| leading.contains(column))?,
            condition: Expr::And(vec![watch.guard.clone(), UNDECIDED]),
            checked: watch.columns.clone(),
            is_all_readable: false,
        })
    }
}
