//! Reads what a condition on one table's rows depends on: the arguments, and as much of each set as matters to it.

use std::rc::Rc;

use pgrx::{PgSqlErrorCode, pg_sys};
use shiprel::access::{Demand, Set, Watch, clock_in, replace_uses};
use shiprel::expr::{Filter, SetId};
use shiprel::log::fact::RelationId;
use shiprel::value::Type;
use shiprel::{Expr, Value};

use super::clock;
use super::dirty_keys::DirtyPart;
use super::keyed::{Keyed, values_in};
use super::search::Values;
use super::selector::PreparedSelector;
use super::sets::Lister;
use crate::catalog::shape::Shape;
use crate::compile::access::selector::Selector;
use crate::pg::error::raise;
use crate::pg::statement::Argument;
use crate::request::arguments::Input;
use crate::request::identity;

/// The guards of dependencies do without a larger set, and so admit more changes.
const MAX_LISTED_FOR_GUARDS: usize = 4096;

pub struct Binding<'a> {
    pub selector: &'a PreparedSelector,
    /// The table of the rows: the selector's own, or that of one of its sets.
    pub relation: RelationId,
    pub inputs: Inputs,
    /// The query's own predicate.
    pub wanted: Filter,
    /// Present if the sets are narrowed to the parents of the query's rows.
    pub keyed: Option<Keyed>,
    /// With this, it is as if the query had no other rows.
    pub part: Option<&'a DirtyPart>,
    /// Those of the rule's Postgres checks.
    pub watches: Vec<&'a Watch>,
    pub demand: Demand,
    /// What the rule itself needs. The rest of the demand can come from rows that the caller may not read.
    own_demand: Demand,
    /// The sets that lack a member, and were narrowed to the parents that its row has now, if it has a row.
    pub lacking: Vec<SetId>,
    /// The sets that are too large for guards, and were read only as far as the rule needs them.
    unlisted: Vec<SetId>,
    /// Whether the sets that only guards name are read.
    pub is_guarded: bool,
}

impl<'a> Binding<'a> {
    /// For the selector's own rows. It has yet to [read](Self::read) the sets of the rule.
    pub fn new(
        selector: &'a PreparedSelector,
        (datums, arguments): (&[Argument], &[Value]),
        part: Option<&'a DirtyPart>,
        lister: &mut Lister,
    ) -> Self {
        let Selector { relation, predicate, shape, access, .. } = &selector.plan;
        let watches = access.postgres_checks.iter().flat_map(|check| &check.watches).collect();
        let mut binding = Self { part, ..Self::of_all(selector, *relation, watches) };
        binding.inputs.arguments = arguments.to_vec();
        for (id, _) in access.sets.iter().enumerate().filter(|(_, set)| set.reads_arguments) {
            binding.inputs.sets[id] = Some(match part {
                Some(part) => Rc::new(selector.sets.keys_among(id, datums, &part.dirty[id])),
                None => lister.whole(&selector.sets, id, datums),
            });
        }
        binding.wanted = binding.inputs.bind(predicate, shape);
        if let Some(DirtyPart { partial_resync, .. }) = part {
            binding.wanted = binding.wanted.and(&Filter::among(partial_resync.link_column, &partial_resync.values));
        }
        // Any other query has partial resyncs only if its first grant watches all of the sets that change.
        binding.is_guarded = part.is_none() || selector.is_included();
        binding.keyed = binding.is_guarded.then(|| Keyed::read(selector, &binding.wanted)).flatten();
        binding
    }

    /// For all the rows of one of the tables that the selector watches.
    pub fn of_all(selector: &'a PreparedSelector, relation: RelationId, watches: Vec<&'a Watch>) -> Self {
        let sets = &selector.plan.access.sets;
        let inputs = Inputs { arguments: Vec::new(), sets: vec![None; sets.len()] };
        Self {
            selector,
            relation,
            wanted: inputs.bind(&Expr::TRUE, &selector.plan.shape),
            inputs,
            keyed: None,
            part: None,
            watches,
            demand: Demand::new(sets),
            own_demand: Demand::new(sets),
            lacking: Vec::new(),
            unlisted: Vec::new(),
            is_guarded: true,
        }
    }

    pub fn shape(&self) -> &'a Shape {
        &self.selector.plan.watched[&self.relation]
    }

    /// The only values that the rows can have in a column, if there is such a list.
    pub fn pins(&self, column: &str) -> Option<Values> {
        let cell = self.shape().cell(column);
        self.wanted.pins(cell).or_else(|| self.keyed.as_ref()?.topics.pins(cell))
    }

    /// The sets that a scope would list whole: for the rule, or to follow the rows before it in an include.
    pub fn whole_sets(&self) -> Vec<SetId> {
        let access = &self.selector.plan.access;
        let mut demand = Demand::new(&access.sets);
        // What a keyed query pins can depend on rows that the caller may not read.
        if self.keyed.is_none() {
            demand.add(&access.rule, &|column| self.pins(column));
        }
        let of_keys = access.sets.iter().filter(|set| set.reads_arguments).flat_map(|set| &set.watches);
        of_keys.for_each(|watch| self.inputs.demand_guard(&mut demand, watch, &self.selector.plan));
        (0..access.sets.len()).filter(|&set| demand.of(set).is_none()).collect()
    }

    /// Reads the sets that `rule` and the guards need. A set that only guards name is listed if it has at most `most`
    /// members, or is not very large.
    ///
    /// Each set comes before those that its guards name, since what it has tells how much of those matters.
    pub fn read(&mut self, rule: &Expr, most: usize, lister: &mut Lister) {
        let (plan, sets) = (&self.selector.plan, &self.selector.sets);
        let mut demand = Demand::new(&plan.access.sets);
        demand.add(rule, &|column| self.pins(column));
        self.own_demand = demand.clone();
        self.watches.iter().for_each(|watch| self.inputs.demand_guard(&mut demand, watch, plan));

        let mut read = Vec::new();
        for (id, set) in plan.access.sets.iter().enumerate().rev() {
            if demand.ignores(id) {
                read.push((id, Rc::default()));
                continue;
            }
            let (values, own) = (demand.of(id), self.own_demand.of(id));
            let is_unlisted =
                values.is_none() && own.is_some() && !lister.fits(sets, id, most.max(MAX_LISTED_FOR_GUARDS));
            self.unlisted.extend(is_unlisted.then_some(id));
            let found = if is_unlisted { own } else { values }.and_then(|values| lister.among(sets, id, values));
            // A set that has every value that matters can only lose one, and only with a row that was found. A key that
            // it lacks can come only with a change to that key's row, or to the parents that the row has now.
            let is_full = found.as_ref().map(|found| &found.members) == values;
            let hidden = values.filter(|_| !is_full && self.is_guarded).and_then(|keys| sets.rows_by_key(id, keys));
            self.lacking.extend(hidden.is_some().then_some(id));
            let rows = hidden.as_ref().or(found.as_ref().filter(|_| is_full).map(|found| &found.rows));
            if !set.reads_arguments {
                let members = match (&found, values) {
                    (Some(found), _) => Rc::new(found.members.clone()),
                    (None, Some(values)) => Rc::new(values & &*lister.whole(sets, id, &[])),
                    (None, None) => lister.whole(sets, id, &[]),
                };
                read.push((id, members));
            }
            for watch in set.watches.iter().filter(|_| self.is_guarded) {
                match rows.zip(set.lookup.as_ref()).filter(|_| watch.yields.is_some()) {
                    Some((rows, lookup)) => demand.add(&watch.guard, &|column| values_in(column, lookup, rows)),
                    None => self.inputs.demand_guard(&mut demand, watch, plan),
                }
            }
        }
        read.into_iter().for_each(|(id, members)| self.inputs.sets[id] = Some(members));
        self.demand = demand;
    }

    /// Fills in the rule. A scope's tag reaches the client, so it must not depend on a row that the user may not read.
    pub fn fill_rule(&self, input: &Expr) -> Expr {
        match (input, self.inputs.fill(input, self.shape())) {
            (Expr::Set(set), Expr::Const(Value::Array(mut members))) if let Some(own) = self.own_demand.of(*set) => {
                members.retain(|member| own.contains(member));
                Expr::Const(Value::Array(members))
            }
            (_, filled) => filled,
        }
    }

    pub fn bind_guard(&self, guard: &Expr, shape: &Shape) -> Filter {
        self.inputs.bind(&replace_uses(guard, &mut |set, _| self.unlisted.contains(&set).then_some(Expr::TRUE)), shape)
    }
}

pub struct Inputs {
    arguments: Vec<Value>,
    /// Those that have been read.
    sets: Vec<Option<Rc<Values>>>,
}

impl Inputs {
    /// For an expression that names no set.
    pub fn of(arguments: &[Value]) -> Self {
        Self { arguments: arguments.to_vec(), sets: Vec::new() }
    }

    pub fn bind(&self, expr: &Expr, shape: &Shape) -> Filter {
        Filter::bind(expr, &mut |input| self.fill(input, shape))
    }

    /// Whether any of these sets has found a member in a table. One with no watches, such as the link itself, reads
    /// none.
    pub fn has_members(&self, sets: &[Set]) -> bool {
        let has_members = |members: &Rc<Values>| members.iter().any(|member| !member.is_null());
        sets.iter().zip(&self.sets).any(|(set, read)| !set.watches.is_empty() && read.as_ref().is_some_and(has_members))
    }

    fn demand_guard(&self, demand: &mut Demand, watch: &Watch, plan: &Selector) {
        let of = &plan.watched[&watch.relation];
        let known = self.bind(&self.known_part(&watch.guard), of);
        demand.add(&watch.guard, &|column| known.pins(of.cell(column)));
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
            Expr::PostgresCheck(_) | Expr::Related(_) => input.clone(),
            _ if let Some(clock) = clock_in(input) => Expr::Const(clock::value(clock)),
            _ => unreachable!("the compiler admits no other input here"),
        }
    }
}

pub fn caller(ty: &Type) -> Value {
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
