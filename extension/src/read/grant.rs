//! Binds a live query for one identity: its scope, and what would change that.

use sha2::{Digest, Sha256};
use shiprel::access::{Access, Watch};
use shiprel::filter::Filter;
use shiprel::rpc::{Asks, Grant, Identity, Questions, Scope, Subscription, Tripwire};
use shiprel::{Expr, Value, format, wire};

use super::binding::Binding;
use super::prepared::{Prepared, Test};
use super::sets::{Lister, Values};
use crate::plan::LiveQuery;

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
        let Binding { inputs, wanted, demand, strays } = Binding::read(&query, &datums, &mut self.lister);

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
            access.asks.iter().flat_map(|ask| &ask.watches).map(|watch| tripwire(watch, None)).chain(strays).collect();
        for (id, set) in access.sets.iter().enumerate() {
            tripwires.extend(set.watches.iter().map(|watch| tripwire(watch, demand.of(id))));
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

    fn context(&self, access: &Access) -> [u8; 32] {
        let tests: Vec<_> = access.asks.iter().map(|ask| (&ask.test.columns, &ask.test.sql)).collect();
        Sha256::digest(format::encode(&(self.identity, tests))).into()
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
