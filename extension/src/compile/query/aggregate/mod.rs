//! The strategy `aggregate`: counts, sums, averages and extremes over some rows of one table.

mod subtotals;
mod term;

use shiprel::Expr;
use shiprel::expr::Comparison;
use shiprel::manifest::{self, Field, SortTerm, Total};

pub use self::subtotals::Subtotals;
use self::term::{Term, Terms};
use super::body::Body;
use super::columns::check_synced;
use super::filter;
use crate::catalog::Catalog;
use crate::compile::access::source::Source;
use crate::compile::ast::analyzer::{collation_of, type_of};
use crate::compile::ast::{Aggregate, Node, Query, SortClause, SubLink, Var};
use crate::compile::expr::scalar::{Binding, Name, Scalars};
use crate::pg::problem::{Outcome, unsupported};

/// Of one query, with those that travel and are not shown.
const MAX_TOTALS: usize = 200;

pub struct Totals {
    pub manifest: manifest::Aggregate,
    pub own: Source,
    pub subtotals: Subtotals,
}

pub fn compile(catalog: &Catalog, body: &Body) -> Outcome<Totals> {
    let is_one = !body.returns.is_set;
    let select = &if is_one { body.select.clone().without_limit_one() } else { body.select.clone() };
    check_clauses(select)?;
    let (own, _) = filter::source(catalog, select)?;
    let table = own.table.clone();
    let terms = Terms { catalog, table: &table, is_grouped: !select.group_by().is_empty() };
    let mut columns = Columns { terms, all: Vec::new() };

    if select.targets().len() != body.returns.columns.len() || select.targets().is_empty() {
        unsupported!("its result is not a list of totals"; "Select each total as a column, with RETURNS TABLE.");
    }
    for (target, (name, ty)) in select.targets().into_iter().zip(&body.returns.columns) {
        // Postgres casts the result to the declared type.
        columns.all.push((name.clone(), terms.of(target)?.cast(ty)?));
    }
    let shown = columns.all.len();
    for term in select.group_by() {
        let value = select.sorted_value(term);
        columns.name(terms.of(value)?);
        catalog.comparison(term.equality(), [type_of(value); 2], collation_of(value))?;
    }
    let having = select.having().map_or(Ok(Expr::TRUE), |having| columns.having(having))?;
    let order = select.order_by().into_iter().map(|term| columns.sort_term(select, term)).collect::<Outcome<_>>()?;
    for part in columns.all.iter().flat_map(|(_, term)| terms.parts(term)).collect::<Vec<_>>() {
        columns.name(part);
    }
    if !columns.all.iter().any(|(_, term)| term.counts_rows()) {
        columns.name(Term::row_count());
    }
    if columns.all.len() > MAX_TOTALS {
        unsupported!("it has more than {MAX_TOTALS} totals");
    }

    let read: Vec<_> = columns.all.iter().flat_map(|(_, term)| term.columns()).collect();
    check_synced(&table, read.iter().copied())?;
    let reads_trash = table.soft_delete.as_deref().is_some_and(|trash| read.contains(&trash));
    let own = if reads_trash { own } else { own.without_trash() };
    let subtotals = Subtotals::of(catalog, &table, columns.all.iter().map(|(_, term)| term));
    let describe =
        |(name, Term { total, ty, nullable, .. })| -> (Field, Total) { (Field { name, ty, nullable }, total) };
    let manifest = manifest::Aggregate {
        name: body.name.clone(),
        params: body.params.clone(),
        table: table.table_name(),
        predicate: own.predicate.clone(),
        related: own.manifest_related(),
        totals: columns.all.into_iter().map(describe).collect(),
        shown,
        having,
        order,
        is_one,
        is_scalar: body.returns.is_scalar,
    };
    Ok(Totals { manifest, own, subtotals })
}

fn check_clauses(select: &Query) -> Outcome<()> {
    if select.limit().is_some() || select.offset().is_some() {
        unsupported!("it has both totals and LIMIT or OFFSET"; "Select all the groups, and cut the list on the client.");
    }
    let clauses = [
        (!select.grouping_sets().is_empty(), "GROUPING SETS, ROLLUP or CUBE"),
        (!select.distinct().is_empty(), "DISTINCT"),
        (select.has_window_functions(), "a window function"),
        (select.has_set_returning_targets(), "a set-returning function"),
        (!select.ctes().is_empty(), "WITH"),
    ];
    if let Some((_, clause)) = clauses.into_iter().find(|(is_used, _)| *is_used) {
        unsupported!("it has both totals and {clause}");
    }
    Ok(())
}

/// What travels for each group, by name.
struct Columns<'a> {
    terms: Terms<'a>,
    all: Vec<(String, Term)>,
}

impl Columns<'_> {
    /// Adds a column for it, unless there is one.
    fn name(&mut self, term: Term) -> String {
        if let Some((name, _)) = self.all.iter().find(|(_, known)| (&known.total, &known.ty) == (&term.total, &term.ty))
        {
            return name.clone();
        }
        let is_free = |name: &String| self.all.iter().all(|(known, _)| known != name);
        let name = (1..).map(|number| format!("${number}")).find(is_free).expect("the names do not end");
        self.all.push((name.clone(), term));
        name
    }

    fn having(&mut self, having: &Node) -> Outcome<Expr> {
        let mut bound = Vec::new();
        self.bind(having, &mut bound)?;
        let condition = Scalars::without_row(self.terms.catalog).with(&bound).translate(having)?;
        if condition.reads_clock() {
            unsupported!("its HAVING reads the clock"; "Compare with the clock in WHERE or in FILTER.");
        }
        Ok(condition)
    }

    /// Names each of the largest parts of an expression that can be a column.
    fn bind(&mut self, node: &Node, bound: &mut Vec<Binding>) -> Outcome<()> {
        if node.is::<SubLink>() && node.bare_subquery().is_none() {
            unsupported!("its HAVING has a subquery");
        }
        // A comparison looks through a cast that only widens.
        let node = self.terms.without_widening(node);
        match self.terms.of(node) {
            Ok(term) => bound.push(Binding { name: Name::Call(node.clone()), value: Expr::Column(self.name(term)) }),
            Err(problem) if node.is::<Aggregate>() || node.is::<Var>() => return Err(problem),
            Err(_) => node.children().into_iter().try_for_each(|child| self.bind(child, bound))?,
        }
        Ok(())
    }

    fn sort_term(&mut self, select: &Query, term: &SortClause) -> Outcome<SortTerm> {
        let value = select.sorted_value(term);
        let column = self.name(self.terms.of(value)?);
        let how = self.terms.catalog.comparison(term.operator(), [type_of(value); 2], collation_of(value));
        let how = how.map_err(|problem| problem.within("the client cannot sort its groups"))?;
        Ok(SortTerm { column, descending: how == Comparison::Gt, nulls_first: term.nulls_first() })
    }
}
