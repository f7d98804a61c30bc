//! Which rows a live query selects, and in what order.

use std::cmp::Ordering;
use std::rc::Rc;

use serde_json::value::to_raw_value;
use shiprel::log::fact::Refusal;
use shiprel::manifest::{Column, Query, SortTerm, TableName};
use shiprel::model::{Model, cells};
use shiprel::protocol::rpc::Subscription;
use shiprel::value::Type;
use shiprel::{Expr, Row, Value};

use super::call::{Call, Inputs};
use super::state::{Right, State};
use crate::values::parse::Json;

/// One query with its arguments, or one step of its includes, for one user.
pub struct Scope<'m> {
    pub relation: usize,
    /// Over the cells of a row.
    pub predicate: Expr,
    order: &'m [SortTerm],
    /// The scope before it, with the columns there and here that must be equal.
    pub link: Option<(Rc<Self>, Vec<usize>, Vec<usize>)>,
}

pub type AtPath<'m> = (Option<&'m str>, Rc<Scope<'m>>);

impl<'m> Scope<'m> {
    /// The query's own scope, then one for each step, each with its path.
    pub fn all(model: &'m Model, call: Call, user: &str) -> Result<Vec<AtPath<'m>>, Refusal> {
        let name = call.name();
        let query = model.manifest.queries.iter().find(|query| query.name == name);
        let Query { params, table, predicate, order, includes, .. } =
            query.ok_or_else(|| Refusal::new("42883", format!("live query \"{name}\" does not exist")))?;
        let args = call.values(params, Json::Inline)?;
        let inputs = Inputs { args: &args, user: Some(user), ..Inputs::default() };
        let scope = |table: &TableName, predicate| {
            let relation = model.position(table).expect("a query's tables sync");
            Self {
                relation,
                predicate: inputs.fill(predicate, &model.relations[relation].columns),
                order: &[],
                link: None,
            }
        };
        let mut all = vec![(None, Rc::new(Self { order, ..scope(table, predicate) }))];
        for step in includes {
            let (before, own) =
                (all[step.parent.map_or(0, |at| at + 1)].1.clone(), scope(&step.table, &step.predicate));
            let place =
                |scope: &Self, name| model.relations[scope.relation].position(name).expect("a key's columns exist");
            let (there, here) = step.on.iter().map(|(there, here)| (place(&before, there), place(&own, here))).unzip();
            all.push((Some(step.path.as_str()), Rc::new(Self { link: Some((before, there, here)), ..own })));
        }
        Ok(all)
    }

    /// The one scope that a stream's request names.
    pub fn named(
        model: &'m Model,
        Subscription { call, include }: &Subscription,
        user: &str,
    ) -> Result<Rc<Self>, Refusal> {
        let name = to_raw_value(&call.name).expect("a text is JSON");
        let args = serde_json::from_str(&call.args).expect("it was taken from JSON");
        let mut all = Self::all(model, Call { name: &name, args }, user)?.into_iter();
        let found = all.find(|(path, _)| *path == include.as_deref()).map(|(_, scope)| scope);
        found.ok_or_else(|| Refusal::new("42704", "the query has no such include".to_owned()))
    }

    /// Whether the predicate holds. It says nothing of access, or of the rows that an included one is linked to.
    pub fn selects(&self, row: &[Value]) -> bool {
        self.predicate.truth(row) == Some(true)
    }

    pub fn rows(&self, state: &State, user: &str) -> Vec<Rc<Row>> {
        let link = self.link.as_ref().map(|(before, there, here)| (before.rows(state, user), there, here));
        let is_linked = |row: &Row| {
            link.as_ref().is_none_or(|(earlier, there, here)| {
                !cells(row, here).any(Value::is_null)
                    && earlier.iter().any(|other| cells(other, there).eq(cells(row, here)))
            })
        };
        let selected = state.tables[self.relation].iter().filter(|row| self.selects(row) && is_linked(row));
        selected.filter(|row| state.permits(user, Right::Read, self.relation, row)).cloned().collect()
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
