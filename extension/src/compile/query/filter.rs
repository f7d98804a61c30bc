//! The `FROM` and `WHERE` of a `SELECT`, as the rows of one table that other tables only filter.

use std::collections::BTreeSet;
use std::rc::Rc;

use pgrx::pg_sys::{ParamKind, SubLinkType};
use shiprel::Expr;
use shiprel::expr::Comparison;

use super::columns::{check_link, check_synced, is_unique};
use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::compile::access::source::{Optional, RelatedSource, Source};
use crate::compile::ast::analyzer::expression_sql;
use crate::compile::ast::{
    BoolExpr, BoolOp, EntryRef, JoinExpr, Node, NodeKind, ParamRef, Query, RelationEntry, RowCompare, SubLink, Var,
};
use crate::compile::expr::scalar::{Scalars, not_if};
use crate::pg::problem::{Outcome, Problem, unsupported};

/// Of the tables that filter the rows of one query or include.
const MAX_RELATED: usize = 16;
const AS_EXISTS: &str = "To filter by another table, use EXISTS (SELECT FROM other WHERE other.column = this.column).";

/// The rows that a `SELECT` reads, each once and trashed or not, and the place of their table.
pub fn source(catalog: &Catalog, select: &Query) -> Outcome<(Source, i64)> {
    Joins::of(catalog, select)?.rows(select, false)
}

/// The tables of one query, with the conditions that are yet to be compiled.
#[derive(Clone)]
pub struct Joins<'a> {
    catalog: &'a Catalog,
    /// By their places.
    tables: Vec<(i64, Rc<Table>)>,
    terms: Vec<&'a Node>,
}

impl<'a> Joins<'a> {
    pub fn of(catalog: &'a Catalog, query: &'a Query) -> Outcome<Self> {
        if !query.row_locks().is_empty() {
            unsupported!("it uses a locking clause");
        }
        let Some(terms) = query.inner_conditions() else {
            unsupported!("it has an outer join"; "To add another table's rows, use include. To filter by their absence, use NOT EXISTS.");
        };
        let (mut tables, mut pending) = (Vec::new(), query.join_tree().items());
        while let Some(item) = pending.pop() {
            if let Some(join) = item.get::<JoinExpr>() {
                pending.extend([join.left(), join.right()]);
                continue;
            }
            let place = item.get().map(EntryRef::place);
            let Some((place, entry)) = place.and_then(|at| Some((at, query.entry(at).get::<RelationEntry>()?))) else {
                unsupported!("it selects from a subquery or a function"; "Select from the tables themselves.");
            };
            let table = catalog.table(entry.relation());
            if table.definition.is_some() {
                unsupported!("it selects from view \"{}\"", table.name; "Select from the tables themselves.");
            }
            if table.synced.is_none() {
                unsupported!("it reads table \"{}\", which does not sync", table.name; format!("Run ship.sync for {}.", table.sql));
            }
            if entry.sample().is_some() || (table.kind == 'p' && !entry.has_descendants()) {
                unsupported!("it uses TABLESAMPLE or ONLY");
            }
            tables.insert(0, (place, table));
        }
        if tables.is_empty() {
            unsupported!("it selects from no table");
        }
        Ok(Self { catalog, tables, terms })
    }

    /// Takes some conditions out, for the caller to compile.
    pub fn take(&mut self, is_wanted: impl Fn(&Node) -> bool) -> Vec<&'a Node> {
        self.terms.extract_if(.., |term| is_wanted(term)).collect()
    }

    /// The rows of the table that `select` gives columns of, and its place. `may_repeat` says that it does not matter
    /// how often a join gives a row.
    pub fn rows(self, select: &Query, may_repeat: bool) -> Outcome<(Source, i64)> {
        let read = select.target_list().into_iter().map(|entry| entry.value()).chain(select.having());
        let roots = match Vec::from_iter(read.flat_map(places).collect::<BTreeSet<_>>())[..] {
            [] => self.tables.iter().map(|(place, _)| *place).collect(),
            [place] => vec![place],
            _ => unsupported!("it gives or sorts by columns of several tables";
                "Select from one table, and add the others with include."),
        };
        let outcomes = roots.into_iter().map(|place| Ok((self.clone().rooted_at(place, may_repeat)?, place)));
        let (source, place) =
            outcomes.reduce(|first, next| first.or_else(|why| next.or(Err(why)))).expect("a table")?;
        if source.sources().len() > 1 + MAX_RELATED {
            unsupported!("it filters by more than {MAX_RELATED} other tables");
        }
        Ok((source, place))
    }

    fn rooted_at(mut self, place: i64, may_repeat: bool) -> Outcome<Source> {
        let source = self.branch(place, may_repeat)?;
        if !self.tables.is_empty() || !self.terms.is_empty() {
            unsupported!("two of its tables are not joined by exactly one equality of columns"; AS_EXISTS);
        }
        Ok(source)
    }

    /// Takes a table out with its conditions, and with those that are joined to it.
    fn branch(&mut self, place: i64, may_repeat: bool) -> Outcome<Source> {
        let Some((_, table)) = self.tables.extract_if(.., |(other, _)| *other == place).next() else {
            unsupported!("two of its tables are not joined by exactly one equality of columns"; AS_EXISTS);
        };
        let (mut source, mut terms) = (Source::all(table.clone()), Vec::new());
        for term in self.take(|term| places(term).iter().all(|other| *other == place)) {
            terms.push(require(self.catalog, &mut source, term)?);
        }
        for term in self.take(|term| places(term).contains(&place)) {
            let Some([left, right]) = equated_columns(self.catalog, term) else {
                unsupported!("it compares two tables otherwise than by one equality of columns"; AS_EXISTS);
            };
            let (ours, theirs) = if left.place() == place { (left, right) } else { (right, left) };
            let related = relate(&table, ours, self.branch(theirs.place(), may_repeat)?, theirs, false)?;
            if !may_repeat && !is_unique(self.catalog, &related.rows, Some(&related.theirs)) {
                unsupported!("its join with table \"{}\" can repeat a row", related.rows.table.name; AS_EXISTS);
            }
            let (term, sql) = add(&mut source, related);
            terms.push(term);
            source.conditions.push(sql);
        }
        source.predicate = if terms.len() > 1 { Expr::And(terms) } else { terms.pop().unwrap_or(Expr::TRUE) };
        check_synced(&table, source.columns())?;
        Ok(source)
    }
}

/// The places of the tables of its own query that an expression reads.
fn places(node: &Node) -> BTreeSet<i64> {
    node.vars(0).into_iter().map(Var::place).collect()
}

/// Adds a condition to the SQL of `source`, and returns it as a predicate.
fn require(catalog: &Catalog, source: &mut Source, node: &Node) -> Outcome<Expr> {
    let choices = node.get::<BoolExpr>().filter(|logic| logic.operation() == BoolOp::Or);
    let choices = choices.map_or_else(|| vec![node], BoolExpr::terms).into_iter();
    let choices = choices.map(|choice| condition(catalog, source, choice, false)).collect::<Outcome<Vec<_>>>()?;
    let any = |choices: &[(Expr, String)]| {
        let (mut terms, sql): (Vec<_>, Vec<_>) = choices.iter().cloned().unzip();
        (if terms.len() == 1 { terms.remove(0) } else { Expr::Or(terms) }, sql.join(" OR "))
    };
    let is_input = |part: &Expr| part.children().is_empty() && !matches!(part, Expr::Param(_) | Expr::Const(_));
    let (rest, off): (Vec<_>, Vec<_>) = choices.iter().cloned().partition(|(term, _)| term.contains(is_input));
    if !rest.is_empty() && !off.is_empty() {
        source.optional.push(Optional { position: source.conditions.len(), unless: any(&off).0, sql: any(&rest).1 });
    }
    let (term, sql) = any(&choices);
    source.conditions.push(sql);
    Ok(term)
}

/// A condition on the rows of `source`, or its negation, as a predicate and as SQL. No `Related` ends up under a `Not`.
fn condition(catalog: &Catalog, source: &mut Source, node: &Node, is_negated: bool) -> Outcome<(Expr, String)> {
    let table = source.table.clone();
    let is_compound = node
        .descendants()
        .into_iter()
        .any(|part| part.is::<RowCompare>() || part.get::<SubLink>().is_some_and(|_| part.bare_subquery().is_none()));
    match node.kind() {
        NodeKind::BoolExpr(logic) if is_compound && logic.operation() == BoolOp::Not => {
            condition(catalog, source, logic.terms()[0], !is_negated)
        }
        NodeKind::BoolExpr(logic) if is_compound => {
            let terms = logic.terms().into_iter().map(|term| condition(catalog, source, term, is_negated));
            let (terms, sql): (Vec<_>, Vec<_>) = terms.collect::<Outcome<_>>()?;
            Ok(if (logic.operation() == BoolOp::And) != is_negated {
                (Expr::And(terms), format!("({})", sql.join(" AND ")))
            } else {
                (Expr::Or(terms), format!("({})", sql.join(" OR ")))
            })
        }
        NodeKind::SubLink(link) if link.link_type() == SubLinkType::EXISTS_SUBLINK => {
            Ok(add(source, exists(catalog, &table, link.query(), is_negated)?))
        }
        NodeKind::SubLink(link) if link.test().is_some() => Ok(add(source, among(catalog, &table, link, is_negated)?)),
        _ if is_compound && node.contains::<SubLink>() && !node.is::<RowCompare>() => {
            unsupported!("it uses the value of a subquery"; AS_EXISTS)
        }
        _ => {
            let (node, scalars) = (node.over_one_row(), Scalars::over(catalog, &table, 1).with_clock());
            let term = node.get().map_or_else(|| scalars.translate(&node), |rows| compare_rows(scalars, rows))?;
            let sql = expression_sql(&node, table.oid.0);
            Ok((not_if(is_negated, term), if is_negated { format!("(NOT ({sql}))") } else { format!("({sql})") }))
        }
    }
}

fn add(source: &mut Source, related: RelatedSource) -> (Expr, String) {
    let sql = related.sql(&source.table);
    source.related.push(related);
    (Expr::Related(source.related.len() - 1), sql)
}

/// `(a, b) < (x, y)` is `a < x OR (a = x AND b < y)`, nulls included.
fn compare_rows(scalars: Scalars, rows: &RowCompare) -> Outcome<Expr> {
    let mut pairs = rows.pairs().iter().map(|pair| scalars.translate(pair)).collect::<Outcome<Vec<_>>>()?;
    let last = pairs.pop().expect("a row has a field");
    pairs.into_iter().rev().try_fold(last, |rest, pair| {
        let Expr::Compare(left, how, right) = pair else { unsupported!("it compares rows that have constant fields") };
        let strictly = if matches!(how, Comparison::Lt | Comparison::Le) { Comparison::Lt } else { Comparison::Gt };
        let tie = Expr::Compare(left.clone(), Comparison::Eq, right.clone());
        Ok(Expr::Or(vec![Expr::Compare(left, strictly, right), Expr::And(vec![tie, rest])]))
    })
}

/// `EXISTS (SELECT … WHERE theirs = ours AND rest)`.
fn exists(catalog: &Catalog, table: &Table, query: &Query, is_negated: bool) -> Outcome<RelatedSource> {
    let query = query.without_idle_bounds();
    let mut joins = subquery(catalog, &query)?;
    let unlinked = || Problem::unsupported("its EXISTS is not tied to the row by exactly one equality of columns");
    let [link] = joins.take(|term| !term.vars(1).is_empty())[..] else { return Err(unlinked().hint(AS_EXISTS)) };
    let (ours, theirs) = match equated_columns(catalog, link) {
        Some([ours, theirs]) | Some([theirs, ours]) if (ours.levels_up(), theirs.levels_up()) == (1, 0) => {
            (ours, theirs)
        }
        _ => return Err(unlinked().hint(AS_EXISTS)),
    };
    relate(table, ours, joins.rooted_at(theirs.place(), true)?, theirs, is_negated)
}

/// `ours IN (SELECT theirs …)`, or its negation `ours <> ALL (…)`.
fn among(catalog: &Catalog, table: &Table, link: &SubLink, is_negated: bool) -> Outcome<RelatedSource> {
    let unlinked = || Problem::unsupported("its IN does not simply look for a column among the values of a column");
    let (query, test) = (link.query(), link.test().and_then(Node::get).ok_or_else(|| unlinked().hint(AS_EXISTS))?);
    let joins = subquery(catalog, query)?;
    let (ours, how, member) = Scalars::without_row(catalog).operands(test)?;
    let is_negated = match (link.link_type(), how) {
        (SubLinkType::ANY_SUBLINK, Comparison::Eq) => is_negated,
        (SubLinkType::ALL_SUBLINK, Comparison::Ne) => !is_negated,
        _ => return Err(unlinked().hint(AS_EXISTS)),
    };
    let is_listed =
        member.without_relabel().get::<ParamRef>().is_some_and(|it| it.source() == ParamKind::PARAM_SUBLINK);
    let columns = ours.without_relabel().get::<Var>().zip(query.targets()[0].without_relabel().get::<Var>());
    let (ours, theirs) =
        columns.filter(|_| is_listed && query.vars(0).is_empty()).ok_or_else(|| unlinked().hint(AS_EXISTS))?;
    let related = relate(table, ours, joins.rooted_at(theirs.place(), true)?, theirs, is_negated)?;
    for column in [table.named(&related.ours), related.rows.table.named(&related.theirs)] {
        if is_negated && !column.not_null {
            unsupported!("its NOT IN compares column \"{}\", which may be null", column.name; "Use NOT EXISTS.");
        }
    }
    Ok(related)
}

fn subquery<'a>(catalog: &'a Catalog, query: &'a Query) -> Outcome<Joins<'a>> {
    if let Some(clause) = query.reshaping_clause() {
        unsupported!("a subquery uses {clause}");
    }
    Joins::of(catalog, query)
}

/// The two sides of `column = column`.
fn equated_columns<'a>(catalog: &Catalog, term: &'a Node) -> Option<[&'a Var; 2]> {
    let (left, how, right) = Scalars::without_row(catalog).operands(term.get()?).ok()?;
    (how == Comparison::Eq).then_some([left.without_relabel().get()?, right.without_relabel().get()?])
}

fn relate(table: &Table, ours: &Var, rows: Source, theirs: &Var, is_negated: bool) -> Outcome<RelatedSource> {
    let (ours, theirs) = (table.column(ours.number())?, rows.table.column(theirs.number())?);
    check_link(table, ours)?;
    check_link(&rows.table, theirs)?;
    Ok(RelatedSource { ours: ours.name.clone(), theirs: theirs.name.clone(), is_negated, rows: rows.without_trash() })
}
