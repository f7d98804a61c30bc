//! One query among those that enclose it, and what its conditions say of the rows that can matter to it.
//!
//! A condition is noted for an entry only if removing the entry's rows that fail it leaves the result as it is. What
//! is not sure is left out, which only costs reruns.

use pgrx::pg_sys::JoinType;
use shiprel::Expr;
use shiprel::expr::Comparison;

use crate::catalog::Catalog;
use crate::compile::ast::{
    BoolExpr, BoolOp, Collate, Cte, CteEntry, EntryRef, JoinExpr, Node, Query, SubqueryEntry, Var,
};
use crate::compile::expr::scalar::{Binding, Name, Scalars};

/// A query's joins can pass a condition on by more ways than are worth following.
const MAX_TERMS: usize = 32;

pub struct Level<'a> {
    pub query: &'a Query,
    pub outer: Option<&'a Level<'a>>,
    /// For each entry of its range table: conditions in which `Cell(n)` is the entry's column number `n`.
    terms: Vec<Vec<Expr>>,
}

/// What a condition may read besides the row.
#[derive(Clone, Copy)]
pub struct Known {
    /// Its parameters are those of the live query.
    pub arguments: bool,
    /// The settings that name the caller are as the request made them.
    pub caller: bool,
}

impl<'a> Level<'a> {
    /// One that knows nothing of its rows.
    pub fn bare(query: &'a Query, outer: Option<&'a Self>) -> Self {
        Self { query, outer, terms: vec![Vec::new(); query.range_table().len()] }
    }

    /// `wanted` are conditions on its result's columns, outside which no row of the result matters.
    pub fn new(catalog: &Catalog, query: &'a Query, outer: Option<&'a Self>, wanted: &[Expr], known: Known) -> Self {
        let mut level = Self::bare(query, outer);
        let (filters, preserved) = (filters(query), preserved_places(query));
        for (condition, places) in &filters {
            for &place in places {
                level.note(place, weakened(catalog, condition, place, known));
            }
        }
        for term in wanted.iter().filter(|_| commutes_with_filters(query)) {
            let target = sole_column(term).and_then(|number| plain_var(query.targets().get(number - 1)?));
            if let Some(var) = target.filter(|var| var.levels_up() == 0 && preserved.contains(&var.place())) {
                level.note(var.place(), moved(term, var.number()));
            }
        }

        let mut links = Vec::new();
        for (condition, places) in &filters {
            let both_ways =
                equated(catalog, condition).into_iter().flat_map(|(one, other)| [(one, other), (other, one)]);
            links.extend(both_ways.filter(|(to, _)| to.levels_up() == 0 && places.contains(&to.place())));
        }
        for (to, from) in &links {
            let entry = (from.levels_up() == 0).then(|| query.entry(from.place()));
            let Some(inner) = entry.and_then(Node::get::<SubqueryEntry>) else { continue };
            for term in Level::new(catalog, inner.query(), None, &[], known).of_output(catalog, from.number(), known) {
                level.note(to.place(), moved(&term, to.number()));
            }
        }
        for _ in 0..level.terms.len() {
            for (to, from) in &links {
                level.of_column(from).iter().for_each(|term| level.note(to.place(), moved(term, to.number())));
            }
        }
        level
    }

    pub fn terms(&self, place: i64) -> &[Expr] {
        &self.terms[place as usize - 1]
    }

    /// What holds of one column of its result, wherever that is not null. `Cell(number)` stands for the column.
    pub fn of_output(&self, catalog: &Catalog, number: i64, known: Known) -> Vec<Expr> {
        let target = self.query.targets().get((number as usize).wrapping_sub(1)).copied().and_then(plain_var);
        let Some(var) = target.filter(|var| var.levels_up() == 0 && self.query.set_operations().is_none()) else {
            return Vec::new();
        };
        let mut terms = self.of_column(var);
        if let Some(inner) = self.query.entry(var.place()).get::<SubqueryEntry>() {
            terms.extend(Level::new(catalog, inner.query(), None, &[], known).of_output(catalog, var.number(), known));
        }
        terms.iter().map(|term| moved(term, number)).collect()
    }

    pub fn above(&self, levels: i64) -> Option<&Self> {
        if levels == 0 { Some(self) } else { self.outer?.above(levels - 1) }
    }

    /// The `WITH` query that an entry names, and the level that has it.
    pub fn cte(&self, entry: &CteEntry) -> Option<(&Cte, &Self)> {
        let home = self.above(entry.levels_up())?;
        let mut all = home.query.ctes().into_iter().filter_map(Node::get::<Cte>);
        Some((all.find(|cte| cte.name() == entry.name())?, home))
    }

    fn of_column(&self, var: &Var) -> Vec<Expr> {
        let terms = self.above(var.levels_up()).map_or(&[][..], |level| level.terms(var.place()));
        terms.iter().filter(|term| sole_column(term) == Some(var.number() as usize)).cloned().collect()
    }

    fn note(&mut self, place: i64, term: Expr) {
        let terms = &mut self.terms[place as usize - 1];
        if term != Expr::TRUE && !terms.contains(&term) && terms.len() < MAX_TERMS {
            terms.push(term);
        }
    }
}

/// Each term of `WHERE` and `ON`, with the places of the entries whose rows count only if they meet it.
pub fn filters(query: &Query) -> Vec<(&Node, Vec<i64>)> {
    let preserved_by_all = preserved_places(query);
    let mut all: Vec<_> = query.conditions().into_iter().map(|term| (term, preserved_by_all.clone())).collect();
    let mut pending = query.join_tree().items();
    while let Some(item) = pending.pop() {
        let Some(join) = item.get::<JoinExpr>() else { continue };
        let places = match join.join_type() {
            JoinType::JOIN_INNER => preserved(item),
            JoinType::JOIN_LEFT => preserved(join.right()),
            JoinType::JOIN_RIGHT => preserved(join.left()),
            _ => Vec::new(),
        };
        all.extend(join.condition().into_iter().flat_map(Node::conjuncts).map(|term| (term, places.clone())));
        pending.extend([join.left(), join.right()]);
    }
    all
}

/// The places of the entries for which no outer join puts nulls.
pub fn preserved_places(query: &Query) -> Vec<i64> {
    query.join_tree().items().into_iter().flat_map(preserved).collect()
}

fn preserved(item: &Node) -> Vec<i64> {
    let Some(join) = item.get::<JoinExpr>() else { return Vec::from_iter(item.get().map(EntryRef::place)) };
    match join.join_type() {
        JoinType::JOIN_INNER => [preserved(join.left()), preserved(join.right())].concat(),
        JoinType::JOIN_LEFT => preserved(join.left()),
        JoinType::JOIN_RIGHT => preserved(join.right()),
        _ => Vec::new(),
    }
}

/// A column, perhaps as another type that has the same values.
pub fn plain_var(node: &Node) -> Option<&Var> {
    node.without_relabel().get::<Var>().filter(|var| var.number() > 0)
}

/// Whether to filter its result by a column is the same as to filter its rows first.
fn commutes_with_filters(query: &Query) -> bool {
    let picks_rows = query.limit().is_some() || query.offset().is_some() || query.has_distinct_on();
    !picks_rows && !query.has_window_functions() && query.grouping_sets().is_empty() && query.set_operations().is_none()
}

/// What follows from a condition for the entry at `place` alone.
fn weakened(catalog: &Catalog, condition: &Node, place: i64, known: Known) -> Expr {
    let Some(logic) = condition.get::<BoolExpr>().filter(|logic| logic.operation() != BoolOp::Not) else {
        return translated(catalog, condition, place, known).unwrap_or(Expr::TRUE);
    };
    let mut terms: Vec<_> = logic.terms().into_iter().map(|term| weakened(catalog, term, place, known)).collect();
    if logic.operation() == BoolOp::Or {
        return if terms.contains(&Expr::TRUE) { Expr::TRUE } else { Expr::Or(terms) };
    }
    terms.retain(|term| *term != Expr::TRUE);
    if terms.is_empty() { Expr::TRUE } else { Expr::And(terms) }
}

/// A condition that reads no other entry and not the clock, if ShipRel can evaluate it.
pub fn translated(catalog: &Catalog, condition: &Node, place: i64, known: Known) -> Option<Expr> {
    let bind = |var: &Var| Binding {
        name: Name::Variable { place, number: var.number(), type_oid: var.type_oid() },
        value: Expr::Cell(var.number() as usize),
    };
    let own: Vec<_> = condition.vars(0).into_iter().filter(|var| var.place() == place && var.number() > 0).collect();
    let bound: Vec<_> = own.into_iter().map(bind).collect();
    let expr = Scalars::without_row(catalog).with(&bound).translate(condition).ok();
    let is_unknown = |part: &Expr| match part {
        Expr::Param(_) => !known.arguments,
        Expr::Caller(_) => !known.caller,
        _ => part.reads_clock(),
    };
    // Values that a `GROUP BY` or a join finds equal may differ in another collation.
    expr.filter(|expr| !expr.contains(is_unknown) && !condition.contains::<Collate>())
}

/// The two columns of `one = other`.
fn equated<'a>(catalog: &Catalog, condition: &'a Node) -> Option<(&'a Var, &'a Var)> {
    let (left, how, right) = Scalars::without_row(catalog).operands(condition.get()?).ok()?;
    plain_var(left).zip(plain_var(right)).filter(|_| how == Comparison::Eq)
}

fn sole_column(term: &Expr) -> Option<usize> {
    let mut numbers = Vec::new();
    term.visit(&mut |part| numbers.extend(if let Expr::Cell(number) = part { Some(*number) } else { None }));
    numbers.dedup();
    if let [number] = numbers[..] { Some(number) } else { None }
}

/// A condition on one column, said of another.
pub fn moved(term: &Expr, number: i64) -> Expr {
    match term {
        Expr::Cell(_) => Expr::Cell(number as usize),
        _ => term.map_children(|child| moved(child, number)),
    }
}
