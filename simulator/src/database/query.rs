//! Which rows a live query selects, and in what order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::value::to_raw_value;
use shiprel::expr::Clock;
use shiprel::log::fact::Refusal;
use shiprel::manifest::{Column, Related, SortTerm};
use shiprel::model::{Model, cells};
use shiprel::protocol::rpc;
use shiprel::value::{MICROS_PER_DAY, Type};
use shiprel::{Expr, Row, Value};

use super::call::{Call, Inputs};
use super::declared::{Declared, Output, Source};
use super::state::{Right, State};
use crate::values::clock::QUERY_TIME;
use crate::values::parse::Json;

/// A live query with its arguments, for one user.
pub struct Bound<'m> {
    pub output: Output<'m>,
    /// Its own scope, then one for each step. A `refresh` query has none unless it gives a table's rows.
    pub scopes: Vec<Rc<Scope<'m>>>,
    args: Vec<Value>,
    user: String,
}

/// The rows of one table that a query, or one step of its includes, selects.
pub struct Scope<'m> {
    /// The path of its step.
    pub include: Option<&'m str>,
    pub relation: usize,
    /// Over the cells of a row.
    pub predicate: Expr,
    /// What each `Expr::Related` stands for. It has no tie if the model lacks the table, which then counts as empty.
    pub related: Vec<(&'m Related, Option<Tie<'m>>)>,
    pub reads_clock: bool,
    order: &'m [SortTerm],
    /// Under each row of the scope before.
    pub limit: Option<usize>,
    /// To the scope before.
    pub link: Option<Tie<'m>>,
}

/// Another scope, with the columns there and here that must be equal.
pub struct Tie<'m> {
    pub scope: Rc<Scope<'m>>,
    pub there: Vec<usize>,
    pub here: Vec<usize>,
}

impl<'m> Bound<'m> {
    pub fn new(model: &'m Model, call: Call, user: &str) -> Result<Self, Refusal> {
        let name = call.name();
        let query = Declared::all(&model.manifest).find(|query| query.name == name);
        let Declared { params, source, includes, output, .. } =
            query.ok_or_else(|| Refusal::new("42883", format!("live query \"{name}\" does not exist")))?;
        let args = call.values(params, Json::Inline)?;
        let mut bound = Self { output, scopes: Vec::new(), args, user: user.to_owned() };
        bound.scopes.extend(source.and_then(|source| bound.scope(model, &source)).map(Rc::new));
        for step in includes {
            let own = bound.scope(model, &Source::of_step(step)).expect("an included table syncs");
            let before = bound.scopes[step.parent.map_or(0, |at| at + 1)].clone();
            let link = Some(Tie::new(model, before, own.relation, step.on.iter().map(|(there, here)| (there, here))));
            bound.scopes.push(Rc::new(Scope { include: Some(&step.path), link, ..own }));
        }
        Ok(bound)
    }

    /// The query that a stream's request names.
    pub fn named(model: &'m Model, call: &rpc::Call, user: &str) -> Result<Self, Refusal> {
        let name = to_raw_value(&call.name).expect("a text is JSON");
        let args = serde_json::from_str(&call.args).expect("it was taken from JSON");
        Self::new(model, Call { name: &name, args }, user)
    }

    pub fn at(&self, include: Option<&str>) -> Result<&Rc<Scope<'m>>, Refusal> {
        let found = self.scopes.iter().find(|scope| scope.include == include);
        found.ok_or_else(|| Refusal::new("42704", "the query has no such include".to_owned()))
    }

    /// The columns of one of its scopes that travel.
    pub fn sent(&self, model: &Model, scope: &Scope) -> Vec<usize> {
        let relation = &model.relations[scope.relation];
        match self.output {
            Output::Columns(projection) if scope.include.is_none() => {
                projection.sent.iter().filter_map(|name| relation.position(name)).collect()
            }
            _ => relation.synced.clone(),
        }
    }

    /// `expr` over the cells of a row with these columns. The clock stands still, and a month has 30 days.
    pub fn fill(&self, expr: &Expr, columns: &[Column]) -> Expr {
        match *expr {
            Expr::Clock(Clock::Instant { months, days, micros }) => {
                let days = 30 * i64::from(months) + i64::from(days);
                Expr::Const(Value::TimestampTz(
                    days.saturating_mul(MICROS_PER_DAY).saturating_add(micros).saturating_add(QUERY_TIME),
                ))
            }
            Expr::Clock(Clock::Date { days }) => {
                Expr::Const(Value::Date(days.saturating_add((QUERY_TIME / MICROS_PER_DAY) as i32)))
            }
            _ if expr.children().is_empty() => {
                Inputs { args: &self.args, items: &[], user: Some(&self.user), now: QUERY_TIME }.fill(expr, columns)
            }
            _ => expr.map_children(|child| self.fill(child, columns)),
        }
    }

    fn scope(&self, model: &'m Model, source: &Source<'m>) -> Option<Scope<'m>> {
        let relation = model.position(source.table)?;
        let tie = |related: &'m Related| {
            let scope = Rc::new(self.scope(model, &Source::of_related(related))?);
            Some(Tie::new(model, scope, relation, [(&related.on.1, &related.on.0)].into_iter()))
        };
        let limit = source.limit.as_ref().and_then(|limit| match self.fill(limit, &[]) {
            Expr::Const(Value::Int(count)) => usize::try_from(count).ok(),
            Expr::Const(Value::BigInt(count)) => usize::try_from(count).ok(),
            _ => None,
        });
        Some(Scope {
            include: None,
            relation,
            predicate: self.fill(source.predicate, &model.relations[relation].columns),
            related: source.related.iter().map(|related| (related, tie(related))).collect(),
            reads_clock: source.reads_clock(),
            order: source.order,
            limit,
            link: None,
        })
    }
}

impl<'m> Tie<'m> {
    fn new<'a>(
        model: &Model,
        scope: Rc<Scope<'m>>,
        own: usize,
        on: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> Self {
        let place = |relation: usize, name| model.relations[relation].position(name).expect("a key's columns exist");
        let (there, here) = on.map(|(there, here)| (place(scope.relation, there), place(own, here))).unzip();
        Self { scope, there, here }
    }

    /// Whether the row is tied to one of the other scope's rows.
    fn holds(&self, row: &[Value], others: &[Rc<Row>]) -> bool {
        !cells(row, &self.here).any(Value::is_null)
            && others.iter().any(|other| cells(other, &self.there).eq(cells(row, &self.here)))
    }
}

impl Scope<'_> {
    /// Whether the predicate holds, unless that turns on other tables' rows. It says nothing of access, or of the rows
    /// that an included one is linked to.
    pub fn selects(&self, row: &[Value]) -> Option<bool> {
        let [least, most] = [false, true].map(|guess| self.holds(row, &|_| guess));
        (least == most).then_some(most)
    }

    /// Whether its predicate turns on the rows of this other relation.
    pub fn is_related_to(&self, relation: usize) -> bool {
        let mut ties = self.related.iter().filter_map(|(_, tie)| tie.as_ref());
        ties.any(|Tie { scope, .. }| scope.relation == relation || scope.is_related_to(relation))
    }

    /// The cells that its predicate and its relations read.
    pub fn deciding_cells(&self) -> impl Iterator<Item = usize> {
        let mut all: Vec<_> = self.related.iter().filter_map(|(_, tie)| Some(tie.as_ref()?.here[0])).collect();
        self.predicate.visit(&mut |part| all.extend(if let Expr::Cell(at) = part { Some(*at) } else { None }));
        all.into_iter()
    }

    /// The rows that meet its predicate and that the user may read, in order, whatever they are linked to.
    pub fn candidates(&self, state: &State, user: &str) -> Vec<Rc<Row>> {
        let ties = self.related.iter().map(|(_, tie)| tie.as_ref());
        let others: Vec<_> = ties.map(|tie| tie.map(|tie| (tie, tie.scope.candidates(state, user)))).collect();
        let is_related = |row: &Row, at: usize| {
            others[at].as_ref().is_some_and(|(tie, rows)| tie.holds(row, rows)) != self.related[at].0.is_negated
        };
        let selected = state.tables[self.relation].iter().filter(|row| self.holds(row, &|at| is_related(row, at)));
        let mut rows: Vec<_> =
            selected.filter(|row| state.permits(user, Right::Read, self.relation, row)).cloned().collect();
        rows.sort_by(|a, b| self.compare(state.model, a, b));
        rows
    }

    /// Its rows in order.
    pub fn rows(&self, state: &State, user: &str) -> Vec<Rc<Row>> {
        self.first(self.under(state, user, &|before| before.rows(state, user)), self.limit)
    }

    /// Its rows in order, if neither it nor any scope before it had a limit.
    pub fn unlimited_rows(&self, state: &State, user: &str) -> Vec<Rc<Row>> {
        self.under(state, user, &|before| before.unlimited_rows(state, user))
    }

    /// So many of these rows under each row of the scope before.
    pub fn first(&self, mut rows: Vec<Rc<Row>>, limit: Option<usize>) -> Vec<Rc<Row>> {
        let Some(limit) = limit else { return rows };
        let mut counts = BTreeMap::<Row, usize>::new();
        rows.retain(|row| {
            let count =
                counts.entry(self.link.iter().flat_map(|link| cells(row, &link.here)).cloned().collect()).or_default();
            *count += 1;
            *count <= limit
        });
        rows
    }

    /// Its order, and then the columns of the key that the order lacks.
    pub fn total_order(&self, model: &Model) -> Vec<SortTerm> {
        let relation = &model.relations[self.relation];
        let key = relation.key.iter().map(|at| &relation.columns[*at].name);
        let rest = key.filter(|name| !self.order.iter().any(|term| term.column == **name));
        let ascending = |name: &String| SortTerm { column: name.clone(), descending: false, nulls_first: false };
        self.order.iter().cloned().chain(rest.map(ascending)).collect()
    }

    fn under(&self, state: &State, user: &str, rows_of: &dyn Fn(&Self) -> Vec<Rc<Row>>) -> Vec<Rc<Row>> {
        let mut rows = self.candidates(state, user);
        if let Some(link) = &self.link {
            let earlier = rows_of(&link.scope);
            rows.retain(|row| link.holds(row, &earlier));
        }
        rows
    }

    fn holds(&self, row: &[Value], is_related: &dyn Fn(usize) -> bool) -> bool {
        fn decided(expr: &Expr, is_related: &dyn Fn(usize) -> bool) -> Expr {
            match expr {
                Expr::Related(at) => Expr::Const(Value::Bool(is_related(*at))),
                _ => expr.map_children(|child| decided(child, is_related)),
            }
        }
        let truth = if self.related.is_empty() {
            self.predicate.truth(row)
        } else {
            decided(&self.predicate, is_related).truth(row)
        };
        truth == Some(true)
    }

    /// The query's order, then the key's.
    pub fn compare(&self, model: &Model, a: &[Value], b: &[Value]) -> Ordering {
        let relation = &model.relations[self.relation];
        let by_key =
            || relation.key.iter().map(|at| by_column(&relation.columns[*at], &a[*at], &b[*at])).find(|it| it.is_ne());
        compare(self.order, &relation.columns, a, b).then_with(|| by_key().unwrap_or(Ordering::Equal))
    }
}

/// How `order` places two rows that have these columns.
pub fn compare(order: &[SortTerm], columns: &[Column], a: &[Value], b: &[Value]) -> Ordering {
    let by_term = |term: &SortTerm| {
        let at = columns.iter().position(|column| column.name == term.column)?;
        let is_reversed = if a[at].is_null() || b[at].is_null() { term.nulls_first } else { term.descending };
        let order = by_column(&columns[at], &a[at], &b[at]);
        order.is_ne().then(|| if is_reversed { order.reverse() } else { order })
    };
    order.iter().find_map(by_term).unwrap_or(Ordering::Equal)
}

fn by_column(column: &Column, a: &Value, b: &Value) -> Ordering {
    match (&column.ty, a, b) {
        (Type::Enum { labels, .. }, Value::Text(a), Value::Text(b)) => {
            labels.iter().position(|label| label == a).cmp(&labels.iter().position(|label| label == b))
        }
        _ => a.cmp(b),
    }
}
