//! `ship.join`: what each identity may read of its queries, and what would change that.

use std::collections::BTreeSet;
use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, pg_extern};
use rustc_hash::FxHashMap;
use shiprel::access::{SetId, Watch};
use shiprel::filter::Filter;
use shiprel::manifest::Type;
use shiprel::rpc::{Call, Grant, Join, JoinRefusal, Joined, Scope, Tripwire};
use shiprel::{Expr, Value, format};

use crate::args::{Input, Signature};
use crate::cache::{Cache, cache};
use crate::pg::error::{in_subtransaction, raise};
use crate::pg::session::current_role;
use crate::pg::statement::Statement;
use crate::plan::{LiveQuery, Shape};
use crate::{compile, identity, write};

cache!(static QUERIES: Cache<(String, Oid), Prepared>);

pub struct Prepared {
    pub signature: Signature,
    pub rows: Statement,
    sets: Vec<Statement>,
    plan: LiveQuery,
}

/// A declared live query, for the current role.
pub fn prepared(name: &str) -> Rc<Prepared> {
    let role = current_role();
    let prepare = || {
        let mut plan = compile::live_query(name, role);
        let signature = Signature::new(name, std::mem::take(&mut plan.parameters));
        let rows = Statement::new(&plan.sql, signature.types());
        let sets = plan.access.sets.iter().map(|set| Statement::new(&set.sql, Vec::new())).collect();
        let relations = plan.relations.clone();
        (Prepared { signature, rows, sets, plan }, relations)
    };
    QUERIES.with(|all| all.get((name.to_owned(), role), prepare))
}

#[pg_extern(sql = false)]
fn join(joins: &[u8]) -> Vec<u8> {
    let joins: Vec<Join> = crate::decode(joins);
    format::encode(&joins.iter().map(join_one).collect::<Vec<_>>())
}

fn join_one(join: &Join) -> Result<Joined, JoinRefusal> {
    let mut query = None;
    in_subtransaction(|| {
        let progress =
            join.client.as_ref().map(|client| write::progress(&join.identity.user, client)).unwrap_or_default();
        let mut known = KnownSets::default();
        let grant = |(position, call)| {
            query = Some(position);
            grant(call, &mut known)
        };
        Joined {
            progress,
            grants: identity::assume(&join.identity, || join.queries.iter().enumerate().map(grant).collect()),
        }
    })
    .map_err(|failure| JoinRefusal { query, refusal: failure.refusal() })
}

/// The sets that were fetched for one identity, by their SQL.
type KnownSets = FxHashMap<String, Value>;

fn grant(call: &Call, known: &mut KnownSets) -> Grant {
    let query = prepared(&call.name);
    let LiveQuery { predicate, shape, key, access, watched, .. } = &query.plan;
    let arguments = query.signature.values(&query.signature.parse(&call.args));
    for (set, statement) in access.sets.iter().zip(&query.sets) {
        if !known.contains_key(&set.sql) {
            known.insert(set.sql.clone(), Value::Array(statement.read(&[]).concat()));
        }
    }
    let bind = |expr: &Expr, shape: &Shape| {
        Filter::bind(expr, &mut |input| match input {
            Expr::Column(name) => Expr::Cell(cell(shape, name)),
            Expr::Param(position) => Expr::Const(arguments[*position].clone()),
            Expr::Set(set) => Expr::Const(known[&access.sets[*set].sql].clone()),
            Expr::Caller(ty) => Expr::Const(caller(ty)),
            _ => unreachable!("the compiler admits no other input in a query"),
        })
    };

    let wanted = bind(predicate, shape);
    let tripwire = |set: SetId, watch: &Watch| {
        let of = &watched[&watch.relation];
        let mut guard = bind(&watch.guard, of);
        // A query on one project does not care which other projects its user can read.
        if let Some(column) = &watch.yields
            && let Some(topics) = access.topic_of(set).and_then(|topic| wanted.pins(cell(shape, topic)))
        {
            guard = guard.and(&Filter::among(cell(of, column), &(&topics | &BTreeSet::from([Value::Null]))));
        }
        Tripwire { shape: of.id, cells: watch.columns.iter().map(|name| cell(of, name)).collect(), guard }
    };
    let watches = access.sets.iter().enumerate().flat_map(|(id, set)| set.watches.iter().map(move |watch| (id, watch)));
    Grant {
        tripwires: watches.map(|(set, watch)| tripwire(set, watch)).collect(),
        scope: Scope {
            shape: shape.id,
            filter: wanted.and(&bind(&access.rule, shape)),
            columns: shape.columns[..shape.synced].to_vec(),
            key: key.iter().map(|name| cell(shape, name)).collect(),
        },
    }
}

/// A column that is not captured would read as null, and that can grant access.
fn cell(shape: &Shape, column: &str) -> usize {
    let position = shape.columns.iter().position(|name| name == column);
    position.unwrap_or_else(|| panic!("column \"{column}\" is needed but not captured"))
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
