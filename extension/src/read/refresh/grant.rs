//! Binds a refreshed query for one identity: which commits matter to it, and who gets the same result.

use std::sync::Arc;

use pgrx::PgSqlErrorCode;
use sha2::{Digest, Sha256};
use shiprel::access::{Delivery, Dependency, Grant, Readable, Refresh, Scope};
use shiprel::expr::Filter;
use shiprel::format;
use shiprel::log::fact::ShapeId;
use shiprel::protocol::rpc::Subscription;

use super::prepared::Prepared;
use crate::compile::query::refresh::ADDED_COLUMNS;
use crate::compile::query::refresh::plan::Watched;
use crate::pg::error::raise;
use crate::read::access::binder::{Binder, Caller};

pub fn grant(Subscription { call, include }: &Subscription, caller: &mut Caller) -> Grant {
    let query = Prepared::of(&call.name);
    let datums = query.signature.parse(&call.args);
    let mut binder = Binder::new(caller, &query.signature, &datums);
    let refresh = bind(&query, &call.name, &mut binder);
    let step = include.as_ref().map(|path| step(&query, &call.name, path));
    let (shape, columns, key) = match step {
        Some(step) => {
            let (_, shape, key) = &query.plan.steps[step];
            (shape.id, shape.columns[..shape.synced].to_vec(), key.clone())
        }
        None => {
            let fields = &query.plan.fields;
            (NO_SHAPE, fields.iter().cloned().chain(ADDED_COLUMNS.map(str::to_owned)).collect(), vec![fields.len()])
        }
    };
    let presentation = step.map(|step| query.plan.presentations[step].clone()).unwrap_or_default();
    let scope = Scope { shape, filter: Filter::NONE, columns, cells: None, key, postgres_checks: None, presentation };
    binder.grant(scope, Delivery::Refresh(Arc::new(refresh)))
}

/// A result is no table's rows as facts have them. Shapes are numbered from one.
const NO_SHAPE: ShapeId = ShapeId(0);

pub fn step(query: &Prepared, name: &str, path: &str) -> usize {
    query.plan.steps.iter().position(|(step, ..)| step.path == path).unwrap_or_else(|| {
        let message = format!("live query \"{name}\" does not include \"{path}\"");
        raise(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message, None)
    })
}

fn bind(query: &Prepared, name: &str, binder: &mut Binder) -> Refresh {
    let identity = binder.caller.identity;
    let (plan, mut reads, mut access) = (&query.plan, Vec::new(), Vec::new());
    let settings = plan.settings.as_ref().filter(|_| identity.pre_request.is_some());
    let all = query.reads.iter().map(|(watched, selector)| (watched, selector.as_ref()));
    for (Watched { shape, condition, cells }, selector) in
        all.chain(settings.into_iter().flatten().map(|it| (it, None)))
    {
        let Some(selector) = selector else {
            let guard = binder.bind(condition, shape);
            reads.push(Dependency { shape: shape.id, cells: cells.clone(), guard, yields: None });
            continue;
        };
        let readable = binder.readable(selector);
        let Readable { wanted, rows } = &readable;
        let cells = cells.as_ref().map(|cells| [cells.clone(), rows.cells()].concat());
        reads.push(Dependency { shape: shape.id, cells, guard: wanted.and(&rows.filter.loosened()), yields: None });
        reads.extend(Dependency::on(rows).into_iter().skip(1).filter(|_| *wanted != Filter::NONE));
        access.push(readable);
    }
    let mut distinct: Vec<Arc<Dependency>> = Vec::new();
    for read in reads.into_iter().filter(|read| read.guard != Filter::NONE).map(Arc::new) {
        if !distinct.contains(&read) {
            distinct.push(read);
        }
    }

    // All else that the result depends on is in the snapshot, or the same in every session.
    let is_private = plan.is_private || settings.is_some() || access.iter().any(|readable| readable.rows.has_checks());
    let readers = if is_private { Err(identity) } else { Ok((&identity.role, &access)) };
    let call = (name, &plan.run.sql, &binder.arguments);
    let sharing = Sha256::digest(format::encode(&(call, readers))).into();
    Refresh { sharing, reads: distinct, access, every_ms: plan.every_ms }
}
