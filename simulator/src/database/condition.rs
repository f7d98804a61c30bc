//! A query and a user's access as a filter, with the sets that it was built from. The extension compiles policies so.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use shiprel::access::{Dependency, SetName};
use shiprel::expr::Filter;
use shiprel::model::{Place, Rule, cells};
use shiprel::value::json::array_text;
use shiprel::view::{Relation, Selection};
use shiprel::{Expr, Row, Value};

use super::query::{Scope, Tie};
use super::shape::{Shape, TOPICS_SHAPE};
use super::state::State;
use crate::values::parse;

/// In a view, a set of parents is a relation once their table has more rows than this. It is small, so runs meet both.
const MAX_LISTED: usize = 3;

/// Which rows of one relation count for one user, in one state. All positions are cells of its shape.
pub struct Condition<'a> {
    state: &'a State<'a>,
    user: &'a str,
    relation: usize,
    pub shape: Shape,
    pub filter: Filter,
    /// For each Postgres check in the filter, the cells that it reads.
    pub topics: Vec<Vec<usize>>,
    pub sets: Vec<Set<'a>>,
    /// For each `Expr::Related` in the filter: the set that it does not list, and whether it is negated.
    unlisted: Vec<(Set<'a>, bool)>,
}

/// A row's `cells` must equal the `source_cells` of a row that meets `source`.
pub struct Set<'a> {
    name: SetName,
    pub cells: Vec<usize>,
    source: Condition<'a>,
    source_cells: Vec<usize>,
}

impl<'a> Condition<'a> {
    pub fn of_scope(state: &'a State<'a>, user: &'a str, scope: &Scope, name: SetName) -> Self {
        let mut condition = Self::of_access(state, user, scope.relation, name, false);
        let mut terms = vec![condition.shape.condition(&scope.predicate)];
        if let Some(Tie { scope: before, there, here }) = &scope.link {
            let name = condition.next_name(name);
            terms.push(condition.add_set(name, here, Self::of_scope(state, user, before, name), there));
        }
        condition.filter = simplified(&Expr::And(terms)).and(&condition.filter);
        condition
    }

    /// For a view, which follows the scope's link by itself.
    pub fn of_selection(state: &'a State<'a>, user: &'a str, scope: &Scope, name: SetName) -> Self {
        let mut condition = Self::of_access(state, user, scope.relation, name, true);
        let predicate = Filter::bind(&condition.shape.condition(&scope.predicate), &mut |term| {
            let Expr::Related(at) = term else { unreachable!("the rest is filled in") };
            let (related, tie) = &scope.related[*at];
            let Some(Tie { scope: other, there, here }) = tie else {
                return Expr::Const(Value::Bool(related.is_negated));
            };
            let name = condition.next_name(name);
            condition.add_relation(name, here, Self::of_selection(state, user, other, name), there, related.is_negated)
        });
        condition.filter = predicate.and(&condition.filter);
        condition
    }

    /// It has only the relations that are left in the filter.
    pub fn selection(&self) -> Selection {
        let mut related = Vec::new();
        let filter = Filter::bind(self.filter.expr(), &mut |term| {
            let Expr::Related(at) = term else { return term.clone() };
            let (Set { cells, source, source_cells, .. }, is_negated) = &self.unlisted[*at];
            related.push(Relation {
                ours: cells[0],
                theirs: source_cells[0],
                is_negated: *is_negated,
                rows: source.selection(),
            });
            Expr::Related(related.len() - 1)
        });
        Selection { shape: self.shape.id, filter, related, checked: self.topics.concat() }
    }

    /// Every row of the relation, whoever may read it.
    pub fn all_rows(&self) -> impl Iterator<Item = Row> {
        self.state.tables[self.relation].iter().map(|row| self.shape.row(row))
    }

    /// The answer to a Postgres check. `topic` is the JSON of its cells.
    pub fn has_topic(&self, topic: &str) -> bool {
        let mut revoked = self.state.revoked.iter().filter(|it| it.user == self.user && it.relation == self.relation);
        !revoked.any(|it| array_text(&it.values) == topic)
    }

    /// All that can change which rows meet it, but for those rows themselves.
    pub fn dependencies(&self) -> Vec<Arc<Dependency>> {
        let mut all = Vec::new();
        if !self.topics.is_empty() {
            let guard = Filter::among(0, &[Value::Text(self.user.into())].into());
            all.push(Arc::new(Dependency { shape: TOPICS_SHAPE, cells: None, guard, yields: None }));
        }
        for Set { name, source, source_cells, .. } in &self.sets {
            let guard = Filter::bind(&source.filter.clone().into(), &mut |_postgres_check| Expr::TRUE);
            let mut read: BTreeSet<_> = source_cells.iter().chain(source.topics.iter().flatten()).copied().collect();
            Expr::from(guard.clone())
                .visit(&mut |part| read.extend(if let Expr::Cell(at) = part { Some(*at) } else { None }));
            let (cells, yields) = (Some(Vec::from_iter(read)), Some((*name, source_cells[0])));
            all.push(Arc::new(Dependency { shape: source.shape.id, cells, guard, yields }));
            all.extend(source.dependencies());
        }
        all.extend(self.unlisted.iter().flat_map(|(set, _)| set.source.dependencies()));
        all
    }

    fn new(state: &'a State<'a>, user: &'a str, relation: usize) -> Self {
        let shape = Shape::of(state.model, relation);
        Self {
            state,
            user,
            relation,
            shape,
            filter: Filter::NONE,
            topics: Vec::new(),
            sets: Vec::new(),
            unlisted: Vec::new(),
        }
    }

    fn of_access(state: &'a State<'a>, user: &'a str, relation: usize, name: SetName, is_in_view: bool) -> Self {
        let mut condition = Self::new(state, user, relation);
        let terms =
            state.relation(relation).rules.iter().map(|rule| condition.add_rule(rule, name, is_in_view)).collect();
        Self { filter: simplified(&Expr::Or(terms)), ..condition }
    }

    fn add_rule(&mut self, rule: &Rule, name: SetName, is_in_view: bool) -> Expr {
        let (state, user, name) = (self.state, self.user, self.next_name(name));
        match rule {
            Rule::Public => Expr::TRUE,
            Rule::Owner { column } => self.holds_user(*column).into(),
            Rule::Via { column, parent: Place { relation, columns } } => {
                let is_large = is_in_view && state.tables[*relation].len() > MAX_LISTED;
                let parents = Self::of_access(state, user, *relation, name, is_large);
                match is_large {
                    true => self.add_relation(name, &[*column], parents, columns, false),
                    false => self.add_set(name, &[*column], parents, columns),
                }
            }
            Rule::Members { column, list: Place { relation, columns }, .. } => {
                let list = Self::new(state, user, *relation);
                self.add_set(name, &[*column], Self { filter: list.holds_user(columns[1]), ..list }, &columns[..1])
            }
            Rule::Topic { columns } => {
                self.topics.push(self.shape.cells(columns));
                Expr::PostgresCheck(self.topics.len() - 1)
            }
        }
    }

    fn add_set(&mut self, name: SetName, columns: &[usize], source: Self, source_columns: &[usize]) -> Expr {
        let (own_cells, source_cells) = (self.shape.cells(columns), source.shape.cells(source_columns));
        let members = source.all_rows().filter(|row| source.is_met_by(row));
        let members = members.map(|row| Row::from_iter(cells(&row, &source_cells).cloned()));
        let members: BTreeSet<_> = members.filter(|member| !member.iter().any(Value::is_null)).collect();
        let one_of = |cell: usize, values| Expr::OneOf(Expr::Cell(cell).into(), values);
        let all_equal =
            |member: Row| Expr::And(own_cells.iter().zip(member).map(|(at, it)| one_of(*at, vec![it])).collect());
        let term = match own_cells[..] {
            [cell] => one_of(cell, members.into_iter().flatten().collect()),
            _ => Expr::Or(members.into_iter().map(all_equal).collect()),
        };
        self.sets.push(Set { name, cells: own_cells, source, source_cells });
        term
    }

    fn add_relation(
        &mut self,
        name: SetName,
        columns: &[usize],
        source: Self,
        source_columns: &[usize],
        is_negated: bool,
    ) -> Expr {
        let (cells, source_cells) = (self.shape.cells(columns), source.shape.cells(source_columns));
        self.unlisted.push((Set { name, cells, source, source_cells }, is_negated));
        Expr::Related(self.unlisted.len() - 1)
    }

    /// A set is named by the way to it, so it keeps its name from one state to the next.
    fn next_name(&self, SetName(above): SetName) -> SetName {
        SetName(above.wrapping_mul(31).wrapping_add((self.sets.len() + self.unlisted.len()) as u64 + 1))
    }

    fn holds_user(&self, column: usize) -> Filter {
        let user = parse::text(&self.state.relation(self.relation).columns[column].ty, self.user);
        Filter::among(self.shape.cell(column), &user.into_iter().collect())
    }

    fn is_met_by(&self, row: &[Value]) -> bool {
        self.filter.decide(row, &mut |check| Some(self.has_topic(&array_text(cells(row, &self.topics[check])))))
            == Some(true)
    }
}

impl Set<'_> {
    /// Whether it and the sets above it each have one column, so that dirty keys can be followed down.
    pub fn is_simple(&self) -> bool {
        self.cells.len() == 1 && self.source.sets.iter().all(Set::is_simple)
    }

    /// Its own dirty keys, and those of the rows under a dirty key of a set above it.
    pub fn dirty_keys(&self, dirty: &BTreeMap<SetName, BTreeSet<Value>>) -> BTreeSet<Value> {
        let mut keys = dirty.get(&self.name).cloned().unwrap_or_default();
        for above in &self.source.sets {
            let parents = above.dirty_keys(dirty);
            let under = self.source.all_rows().filter(|row| parents.contains(&row[above.cells[0]]));
            keys.extend(under.map(|row| row[self.source_cells[0]].clone()).filter(|key| !key.is_null()));
        }
        keys
    }
}

fn simplified(condition: &Expr) -> Filter {
    Filter::bind(condition, &mut Expr::clone)
}
