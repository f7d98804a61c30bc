//! Some rows of one level of a view, as Postgres shows them to the caller.

use std::collections::BTreeMap;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::protocol::rpc::{Call, Identity, Read, Subscription};
use shiprel::view::Select;
use shiprel::{Row, Value};

use super::access::selector::refuse_locked;
use super::access::topics::Topics;
use super::prepared::Prepared;
use super::snapshot::{check_row, each_row};
use super::statements::Statements;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::query::live::Live;
use crate::compile::query::reading::Reading;
use crate::compile::query::subscription::link;
use crate::pg::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::oid::try_lock;
use crate::pg::planner;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::session::current_role;
use crate::request::arguments::Signature;

cache!(static QUERIES: Cache<(String, Oid), Levels>);

/// A live query's statements, for one role.
struct Levels {
    signature: Signature,
    /// By the path of the include.
    readings: BTreeMap<Option<String>, Reading>,
    topics: Topics,
    statements: Statements,
}

/// Raises an error as soon as the rows take more than `limit_bytes`.
pub fn rows(identity: &Identity, call: &Call, select: &Select, limit_bytes: usize) -> Vec<Row> {
    let role = current_role();
    let levels = QUERIES.with(|all| all.get((call.name.clone(), role), || or_raise(Levels::compile(&call.name, role))));
    let reading = or_raise(levels.readings.get(&select.include).ok_or_else(|| changed(&call.name)));
    if !reading.source.sources().iter().all(|source| try_lock(source.table.oid.0)) {
        refuse_locked();
    }
    let arguments = levels.signature.parse(&call.args);
    let mut all = reading.draft(&levels.signature.values(&arguments), select.keys.as_deref());
    let is_search = select.include.is_none() && select.keys.is_none();
    if is_search {
        let query = Prepared::of(&Subscription { call: call.clone(), include: None });
        let rows = (&*reading.source.table, query.selector());
        if let Some((condition, arrays)) = levels.topics.condition(rows, identity, (&levels.signature, &arguments)) {
            all.conditions.push(condition);
            all.arguments = arrays;
        }
    }
    let ranges = select.after.as_ref().map_or_else(|| vec![all.clone()], |after| reading.ranges(&all, after));

    // How many more rows each parent takes. Rows with no link all count as under null.
    let parents = if reading.link_cell().is_some() { &select.parents[..] } else { &[Value::Null] };
    let mut room: BTreeMap<_, _> = parents.iter().map(|it| (it.clone(), select.limit.unwrap_or(usize::MAX))).collect();
    let (mut rows, mut size_bytes) = (Vec::new(), 0);
    for range in ranges {
        room.retain(|_, count| *count > 0);
        let Some(most) = room.values().max().copied() else { break };
        let (sql, further) = reading.finish(range, &Vec::from_iter(room.keys().cloned()), select.limit.map(|_| most));
        let open = || levels.statements.open(&levels.signature, sql, &arguments, &further);
        each_row(if is_search { planner::for_tenant(open) } else { open() }, |row| {
            check_row(&call.name, &row, limit_bytes);
            let row_bytes = row.iter().map(Value::size_bytes).sum::<usize>();
            let parent = reading.link_cell().map_or(&Value::Null, |cell| &row[cell]);
            if let Some(count) = room.get_mut(parent).filter(|count| **count > 0) {
                (*count, size_bytes) = (*count - 1, size_bytes + row_bytes);
                rows.push(row);
            }
            if size_bytes > limit_bytes {
                raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, Read::too_large(limit_bytes), None);
            }
            Some(row_bytes)
        });
    }
    rows
}

impl Levels {
    fn compile(name: &str, role: Oid) -> Outcome<(Self, Vec<Oid>)> {
        let catalog = Catalog::locking();
        let live = Live::of(&catalog, &Declaration::callable(Purpose::Live, name, role)?)?;
        let mut readings = BTreeMap::new();
        let Some(own) = live.own() else { return Err(changed(name)) };
        readings.insert(None, Reading::of(own, None)?);
        for (step, source) in live.includes.iter().zip(&live.included) {
            let (_, theirs) =
                link(step, &step.parent.map_or(own, |parent| &live.included[parent]).table, &source.table);
            readings.insert(Some(step.path.clone()), Reading::of(source, Some(theirs))?);
        }
        let (topics, signature) = (Topics::of(&own.table), Signature::new(name, live.parameters));
        Ok((Self { signature, readings, topics, statements: Statements::default() }, catalog.relations()))
    }
}

/// The migration that did it has the stream granted again.
fn changed(name: &str) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE, format!("live query \"{name}\" has just changed"))
}
