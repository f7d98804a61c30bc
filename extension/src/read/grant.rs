//! Binds a live query for one identity: its scope, and what would change that.

use std::rc::Rc;

use pgrx::{PgSqlErrorCode, pg_sys};
use sha2::{Digest, Sha256};
use shiprel::access::{Access, Watch};
use shiprel::demand::Demand;
use shiprel::filter::Filter;
use shiprel::manifest::Type;
use shiprel::rpc::{Asks, Grant, Identity, Questions, Scope, Subscription, Tripwire};
use shiprel::{Expr, Value, format, wire};

use super::prepared::{Prepared, Test};
use super::sets::{Lister, Values};
use crate::args::Input;
use crate::identity;
use crate::pg::error::raise;
use crate::plan::{LiveQuery, Shape};

/// A query that pins more topics than this has them asked one by one, as rows bring them.
const MAX_PINNED_TOPICS: usize = 256;

/// Serves the queries of one join, as its identity.
pub struct Grantor<'a> {
    identity: &'a Identity,
    lister: Lister,
}

impl<'a> Grantor<'a> {
    pub fn new(identity: &'a Identity) -> Self {
        Self { identity, lister: Lister::default() }
    }

    pub fn grant(&mut self, subscription: &Subscription, questions: Option<&Questions>) -> Grant {
        let query = Prepared::of(subscription);
        let LiveQuery { predicate, shape, key, access, watched, .. } = &query.plan;
        let datums = query.signature.parse(&subscription.call.args);
        let mut inputs = Inputs { arguments: query.signature.values(&datums), sets: vec![None; access.sets.len()] };
        for (id, _) in access.sets.iter().enumerate().filter(|(_, set)| set.reads_arguments) {
            inputs.sets[id] = Some(self.lister.whole(&query.sets, id, &datums));
        }
        let wanted = inputs.bind(predicate, shape);
        let demand = self.read_access(&query, &wanted, &mut inputs);

        let topics: Vec<Vec<_>> =
            access.asks.iter().map(|ask| ask.test.columns.iter().map(|(name, _)| shape.cell(name)).collect()).collect();
        let filter = wanted.and(&Filter::bind(&access.rule, &mut |input| match *input {
            Expr::Asked(ask) => asked_now(&query.asks[ask], &topics[ask], &wanted).unwrap_or(Expr::Asked(ask)),
            _ => inputs.fill(input, shape),
        }));
        let scope = Scope {
            shape: shape.id,
            asks: filter.asks().then(|| Asks { context: self.context(access), topics }),
            filter,
            columns: shape.columns[..shape.synced].to_vec(),
            key: key.iter().map(|name| shape.cell(name)).collect(),
        };

        let tripwire = |watch: &Watch, pins: Option<&Values>| {
            let of = &watched[&watch.relation];
            let mut guard = inputs.bind(&watch.guard, of);
            if let (Some(column), Some(pins)) = (&watch.yields, pins) {
                guard = guard.and(&Filter::among(of.cell(column), pins));
            }
            Tripwire { shape: of.id, cells: watch.columns.iter().map(|name| of.cell(name)).collect(), guard }
        };
        let mut tripwires: Vec<_> =
            access.asks.iter().flat_map(|ask| &ask.watches).map(|watch| tripwire(watch, None)).collect();
        for (id, set) in access.sets.iter().enumerate() {
            let pins = demand.of(id).filter(|_| !set.reads_arguments);
            tripwires.extend(set.watches.iter().map(|watch| tripwire(watch, pins)));
        }

        let questions =
            questions.filter(|questions| questions.tag == scope.tag()).into_iter().flat_map(|questions| &questions.all);
        let answers = questions.map(|question| query.asks[question.ask].holds(&question.topic)).collect();

        // A share link does not reveal who the members are.
        let room = query.room.as_ref().filter(|_| self.identity.share.is_none()).and_then(|keys| {
            // The room is found anew whenever a row comes or goes.
            let read = predicate.columns().into_iter().chain(access.topic()).chain(key.iter().map(String::as_str));
            let guard = if scope.asks.is_some() { wanted } else { scope.filter.clone() };
            tripwires.push(Tripwire { shape: shape.id, cells: read.map(|name| shape.cell(name)).collect(), guard });
            let [key] = &keys.read(&datums)[..] else { return None };
            Some(format!("{} {}", wire::array_text(key), subscription.call.name))
        });
        Grant { scope, tripwires, answers, room }
    }

    /// Reads as much of each other set as matters to the `wanted` rows, or to a guard.
    fn read_access(&mut self, query: &Prepared, wanted: &Filter, inputs: &mut Inputs) -> Demand {
        let LiveQuery { shape, access, watched, .. } = &query.plan;
        let mut demand = Demand::new(access.sets.len());
        demand.add(&access.rule, &|column| wanted.pins(shape.cell(column)));
        let guarded = |demand: &mut Demand, watch: &Watch| {
            let of = &watched[&watch.relation];
            let known = inputs.bind(&inputs.known_part(&watch.guard), of);
            demand.add(&watch.guard, &|column| known.pins(of.cell(column)));
        };
        access.asks.iter().flat_map(|ask| &ask.watches).for_each(|watch| guarded(&mut demand, watch));

        let mut read = Vec::new();
        for (id, set) in access.sets.iter().enumerate().rev() {
            let values = demand.of(id).filter(|_| !set.reads_arguments);
            let found = values.and_then(|values| self.lister.among(&query.sets, id, values));
            // A set that has every value that matters can only lose one, and only with a row that was found.
            let is_full = found.as_ref().map(|found| &found.members) == values;
            if !set.reads_arguments {
                let members = match (&found, values) {
                    (Some(found), _) => Rc::new(found.members.clone()),
                    (None, Some(values)) => {
                        let all = self.lister.whole(&query.sets, id, &[]);
                        Rc::new(values.intersection(&all).cloned().collect())
                    }
                    (None, None) => self.lister.whole(&query.sets, id, &[]),
                };
                read.push((id, members));
            }
            for watch in &set.watches {
                match found.as_ref().zip(set.lookup.as_ref()).filter(|_| is_full && watch.yields.is_some()) {
                    Some((found, lookup)) => demand.add(&watch.guard, &|column| {
                        let cell = 1 + lookup.topics.iter().position(|topic| topic == column)?;
                        Some(found.rows.iter().map(|row| row[cell].clone()).collect())
                    }),
                    None => guarded(&mut demand, watch),
                }
            }
        }
        read.into_iter().for_each(|(id, members)| inputs.sets[id] = Some(members));
        demand
    }

    fn context(&self, access: &Access) -> [u8; 32] {
        let tests: Vec<_> = access.asks.iter().map(|ask| (&ask.test.columns, &ask.test.sql)).collect();
        Sha256::digest(format::encode(&(self.identity, tests))).into()
    }
}

struct Inputs {
    arguments: Vec<Value>,
    /// Those that have been read.
    sets: Vec<Option<Rc<Values>>>,
}

impl Inputs {
    fn bind(&self, expr: &Expr, shape: &Shape) -> Filter {
        Filter::bind(expr, &mut |input| self.fill(input, shape))
    }

    /// A weaker condition, without the sets that have yet to be read.
    fn known_part(&self, expr: &Expr) -> Expr {
        match expr {
            Expr::And(_) => expr.map_children(|term| self.known_part(term)),
            _ if expr.contains(|part| matches!(part, Expr::Set(set) if self.sets[*set].is_none())) => Expr::TRUE,
            _ => expr.clone(),
        }
    }

    fn fill(&self, input: &Expr, shape: &Shape) -> Expr {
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

/// If the query pins every cell that an ask reads, the topics for which it holds. The scope then
/// needs no more answers, and users who got the same ones share it.
fn asked_now(test: &Test, cells: &[usize], wanted: &Filter) -> Option<Expr> {
    let mut topics = vec![Vec::new()];
    for &cell in cells {
        // A policy can tell 1.0 from 1.00, and a pin admits both.
        let has_one_spelling = |value: &Value| !matches!(value, Value::Numeric(_) | Value::Real(_) | Value::Float(_));
        let pins = wanted.pins(cell).filter(|pins| pins.iter().all(has_one_spelling))?;
        (topics.len() * pins.len() <= MAX_PINNED_TOPICS).then_some(())?;
        let longer = |topic: &Vec<Value>| {
            pins.iter().map(|pin| [&topic[..], std::slice::from_ref(pin)].concat()).collect::<Vec<_>>()
        };
        topics = topics.iter().flat_map(longer).collect();
    }
    let is_topic = |topic: Vec<Value>| {
        Expr::And(cells.iter().zip(topic).map(|(&cell, value)| Filter::among(cell, &[value].into()).into()).collect())
    };
    Some(Expr::Or(topics.into_iter().filter(|topic| test.holds(&wire::array_text(topic))).map(is_topic).collect()))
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
