//! Reads what a live query's expressions depend on: its arguments, and as much of each set as matters to it.

use std::rc::Rc;

use pgrx::{PgSqlErrorCode, pg_sys};
use shiprel::access::{Demand, Dependency, Set, Watch};
use shiprel::expr::{Filter, SetId};
use shiprel::value::Type;
use shiprel::{Expr, Value};

use super::dirty_keys::DirtyPart;
use super::keyed::{Keyed, values_in};
use super::prepared::Prepared;
use super::search::Values;
use super::sets::Lister;
use crate::catalog::shape::Shape;
use crate::compile::query::plan::LiveQuery;
use crate::pg::error::raise;
use crate::pg::statement::Argument;
use crate::request::arguments::Input;
use crate::request::identity;

pub struct Binding {
    pub inputs: Inputs,
    /// The query's own predicate, or false if that names keys of which the caller finds none.
    pub wanted: Filter,
    pub demand: Demand,
    /// What the rule itself needs. The rest of the demand can come from rows that the caller may not read.
    own_demand: Demand,
    /// The sets that lack a member, and were narrowed to the parents that its row has now, if it has a row.
    pub lacking: Vec<SetId>,
    /// If the sets were narrowed to the parents of the query's rows: a change that gives one of those another.
    pub moved_rows: Option<Dependency>,
    /// Whether the sets that only guards name were read.
    pub is_guarded: bool,
}

impl Binding {
    /// With a `part`, it is as if the query had no other rows.
    pub fn read(query: &Prepared, datums: &[Argument], part: Option<&DirtyPart>, lister: &mut Lister) -> Self {
        let LiveQuery { predicate, shape, access, .. } = &query.plan;
        let mut inputs = Inputs { arguments: query.signature.values(datums), sets: vec![None; access.sets.len()] };
        for (id, _) in access.sets.iter().enumerate().filter(|(_, set)| set.reads_arguments) {
            inputs.sets[id] = Some(match part {
                Some(part) => Rc::new(query.sets.keys_among(id, datums, &part.dirty[id])),
                None => lister.whole(&query.sets, id, datums),
            });
        }
        let mut wanted = inputs.bind(predicate, shape);
        if let Some(DirtyPart { partial_resync, .. }) = part {
            wanted = wanted.and(&Filter::among(partial_resync.link_column, &partial_resync.values));
        }
        // Any other query has partial resyncs only if its first grant watches all of the sets that change.
        let is_guarded = part.is_none() || query.is_included();
        let keyed = is_guarded.then(|| Keyed::read(query, &wanted)).flatten();
        let mut demand = Demand::new(&access.sets);
        demand.add(&access.rule, &|column| {
            let cell = shape.cell(column);
            wanted.pins(cell).or_else(|| keyed.as_ref()?.topics.pins(cell))
        });
        if keyed.as_ref().is_some_and(|keyed| keyed.finds_none) {
            wanted = Filter::NONE;
        }
        let (own_demand, moved_rows) = (demand.clone(), keyed.map(|keyed| keyed.moved_rows));
        let mut binding = Self { inputs, wanted, demand, own_demand, lacking: Vec::new(), moved_rows, is_guarded };
        binding.read_access(query, lister);
        binding
    }

    /// Fills in the rule. A scope's tag reaches the client, so it must not depend on a row that the user may not read.
    pub fn fill_rule(&self, input: &Expr, shape: &Shape) -> Expr {
        match (input, self.inputs.fill(input, shape)) {
            (Expr::Set(set), Expr::Const(Value::Array(mut members))) if let Some(own) = self.own_demand.of(*set) => {
                members.retain(|member| own.contains(member));
                Expr::Const(Value::Array(members))
            }
            (_, filled) => filled,
        }
    }

    /// Each set comes before those that its guards name, since what it has tells how much of those matters.
    fn read_access(&mut self, query: &Prepared, lister: &mut Lister) {
        let (Self { inputs, demand, lacking, is_guarded, .. }, LiveQuery { access, watched, .. }) = (self, &query.plan);
        let guarded = |demand: &mut Demand, watch: &Watch| {
            let of = &watched[&watch.relation];
            let known = inputs.bind(&inputs.known_part(&watch.guard), of);
            demand.add(&watch.guard, &|column| known.pins(of.cell(column)));
        };
        access.postgres_checks.iter().flat_map(|check| &check.watches).for_each(|watch| guarded(demand, watch));

        let mut read = Vec::new();
        for (id, set) in access.sets.iter().enumerate().rev() {
            let values = demand.of(id);
            let found = values.and_then(|values| lister.among(&query.sets, id, values));
            // A set that has every value that matters can only lose one, and only with a row that was found. A key that
            // it lacks can come only with a change to that key's row, or to the parents that the row has now.
            let is_full = found.as_ref().map(|found| &found.members) == values;
            let hidden = values.filter(|_| !is_full && *is_guarded).and_then(|keys| query.sets.rows_by_key(id, keys));
            lacking.extend(hidden.is_some().then_some(id));
            let rows = hidden.as_ref().or(found.as_ref().filter(|_| is_full).map(|found| &found.rows));
            if !set.reads_arguments {
                let members = match (&found, values) {
                    (Some(found), _) => Rc::new(found.members.clone()),
                    (None, Some(values)) => Rc::new(values & &*lister.whole(&query.sets, id, &[])),
                    (None, None) => lister.whole(&query.sets, id, &[]),
                };
                read.push((id, members));
            }
            for watch in set.watches.iter().filter(|_| *is_guarded) {
                match rows.zip(set.lookup.as_ref()).filter(|_| watch.yields.is_some()) {
                    Some((rows, lookup)) => demand.add(&watch.guard, &|column| values_in(column, lookup, rows)),
                    None => guarded(demand, watch),
                }
            }
        }
        read.into_iter().for_each(|(id, members)| inputs.sets[id] = Some(members));
    }
}

pub struct Inputs {
    arguments: Vec<Value>,
    /// Those that have been read.
    sets: Vec<Option<Rc<Values>>>,
}

impl Inputs {
    pub fn bind(&self, expr: &Expr, shape: &Shape) -> Filter {
        Filter::bind(expr, &mut |input| self.fill(input, shape))
    }

    /// Whether any of these sets has found a member in a table. One with no watches, such as the link itself, reads
    /// none.
    pub fn has_members(&self, sets: &[Set]) -> bool {
        let has_members = |members: &Rc<Values>| members.iter().any(|member| !member.is_null());
        sets.iter().zip(&self.sets).any(|(set, read)| !set.watches.is_empty() && read.as_ref().is_some_and(has_members))
    }

    /// A weaker condition, without the sets that have yet to be read.
    fn known_part(&self, expr: &Expr) -> Expr {
        match expr {
            Expr::And(_) => expr.map_children(|term| self.known_part(term)),
            _ if expr.contains(|part| matches!(part, Expr::Set(set) if self.sets[*set].is_none())) => Expr::TRUE,
            _ => expr.clone(),
        }
    }

    pub fn fill(&self, input: &Expr, shape: &Shape) -> Expr {
        match input {
            Expr::Column(name) => Expr::Cell(shape.cell(name)),
            Expr::Param(position) => Expr::Const(self.arguments[*position].clone()),
            Expr::Set(set) => {
                Expr::Const(Value::Array(self.sets[*set].as_deref().expect("it was read").iter().cloned().collect()))
            }
            Expr::Caller(ty) => Expr::Const(caller(ty)),
            _ => unreachable!("the compiler admits no other input here"),
        }
    }
}

fn caller(ty: &Type) -> Value {
    let Some(user) = identity::user_id() else { return Value::Null };
    let type_oid = match ty {
        Type::Uuid => pg_sys::UUIDOID,
        Type::SmallInt | Type::Int | Type::BigInt => pg_sys::INT8OID,
        Type::Numeric(_) => pg_sys::NUMERICOID,
        _ => pg_sys::TEXTOID,
    };
    Input::of(type_oid).value(&user).unwrap_or_else(|why| {
        raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("the token's \"sub\" does not fit: {why}"), None)
    })
}
