//! The grant of a query whose strategy is `aggregate`, and its subtotals as Postgres shows them to the caller.

mod parts;

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::access::{Delivery, Grant, Presentation, Scope};
use shiprel::expr::Filter;
use shiprel::manifest::{Aggregate, Field, Total};
use shiprel::protocol::rpc::{Call, Identity, Read, Subscription};
use shiprel::view::totals::{Excess, TotalsPlan};
use shiprel::view::{Plan, Select, Selection};
use shiprel::{Row, Value};

use self::parts::Parts;
use super::access::binder::{Binder, Caller};
use super::access::binding::Inputs;
use super::access::selector::PreparedSelector;
use super::access::topics::Topics;
use super::snapshot::{check_row, each_row};
use super::statements::Statements;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::access::selector::Selector;
use crate::compile::query::aggregate::Totals;
use crate::compile::query::live::{Form, Live};
use crate::compile::query::privileges::check_privileges;
use crate::pg::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::planner;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::session::current_role;
use crate::request::arguments::Signature;

cache!(static QUERIES: Cache<(String, Oid), Prepared>);

pub fn grant(Subscription { call, include }: &Subscription, caller: &mut Caller) -> Grant {
    if let Some(path) = include {
        let message = format!("live query \"{}\" does not include \"{path}\"", call.name);
        raise(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message, None);
    }
    let query = Prepared::of(&call.name);
    let datums = query.signature.parse(&call.args);
    let mut binder = Binder::new(caller, &query.signature, &datums);
    let (selection, shape) = (binder.selection(&query.selector), &query.selector.plan.shape);
    let mut manifest = query.totals.manifest.clone();
    for (_, total) in &mut manifest.totals {
        if let Total::Of { filter, .. } = total {
            *filter = binder.bind(filter, shape).into();
        }
    }
    let split = query.parts.split(&selection, &binder.caller.identity.user);
    let plan = query.plan(&manifest, selection, &binder.arguments).with_split(split);
    let is_sorted = |(field, total): &&(Field, Total)| {
        matches!(total, Total::Group(_)) || manifest.order.iter().any(|term| term.column == field.name)
    };
    let sorted = manifest.totals.iter().filter(is_sorted).map(|(field, _)| (field.name.clone(), field.ty.clone()));
    let scope = Scope {
        presentation: Presentation::new(Some(manifest.definition()), sorted),
        shape: shape.id,
        filter: Filter::NONE,
        columns: manifest.totals.into_iter().map(|(field, _)| field.name).collect(),
        cells: None,
        key: plan.key(),
        postgres_checks: None,
    };
    binder.grant(scope, Delivery::View(Plan::Totals(plan).into()))
}

/// Raises an error if the subtotals take more than `limit_bytes`, or have no result.
pub fn select(identity: &Identity, call: &Call, select: &Select, limit_bytes: usize) -> Vec<Row> {
    let query = Prepared::of(&call.name);
    let (Totals { manifest, own, subtotals }, shape) = (&query.totals, &query.selector.plan.shape);
    query.selector.lock();
    let datums = query.signature.parse(&call.args);
    let arguments = query.signature.values(&datums);
    let topics = query.topics.condition((&own.table, &query.selector), identity, (&query.signature, &datums));
    let (topics, mut further) = topics.map_or_else(Default::default, |(condition, arrays)| (vec![condition], arrays));
    let part = select.part.iter().map(|part| query.parts.sql(part, datums.len(), &mut further)).collect();
    let conditions = [own.conditions_for(&arguments), topics, part].concat();
    let first_array = select.keys.as_ref().map(|_| datums.len() + further.len() + 1);
    if let Some(keys) = &select.keys {
        let values = |at: usize| Value::Array(keys.iter().filter_map(|key| key.get(at).cloned()).collect());
        further.extend(subtotals.key.iter().zip(0..).map(|((_, array), at)| (*array, values(at))));
    }

    let sql = subtotals.sql(&own.select_where(&subtotals.inputs, &conditions), first_array);
    let open = || query.statements.open(&query.signature, sql, &datums, &further);
    let (mut rows, mut size_bytes) = (Vec::new(), 0);
    each_row(planner::for_tenant(open), |row| {
        check_row(&call.name, &row, limit_bytes);
        let row_bytes = row.iter().map(Value::size_bytes).sum::<usize>();
        size_bytes += row_bytes;
        if size_bytes > limit_bytes {
            raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, Read::too_large(limit_bytes), None);
        }
        rows.push(row);
        Some(row_bytes)
    });
    let selection = Selection { shape: shape.id, filter: Filter::NONE, related: Vec::new(), checked: Vec::new() };
    if let Err(excess) = query.plan(manifest, selection, &arguments).evaluate(&rows) {
        let code = match excess {
            // The other part may bring it back into range.
            Excess::OutOfRange(_) if select.part.is_some() => return rows,
            Excess::OutOfRange(_) => PgSqlErrorCode::ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
            Excess::Groups(_) => PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        };
        raise(code, format!("live query \"{}\" has no result: {excess}", call.name), None);
    }
    rows
}

/// For one role.
struct Prepared {
    totals: Totals,
    signature: Signature,
    selector: PreparedSelector,
    topics: Topics,
    parts: Parts,
    statements: Statements,
}

impl Prepared {
    fn of(name: &str) -> Rc<Self> {
        let role = current_role();
        QUERIES.with(|all| all.get((name.to_owned(), role), || or_raise(Self::compile(name, role))))
    }

    fn compile(name: &str, role: Oid) -> Outcome<(Self, Vec<Oid>)> {
        let catalog = Catalog::locking();
        let live = Live::of(&catalog, &Declaration::callable(Purpose::Live, name, role)?)?;
        let Form::Aggregate(totals) = live.form else {
            let message = format!("live query \"{name}\" has changed, and no longer has totals");
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE, message));
        };
        check_privileges(name, &totals.own, role)?;
        let (topics, selector) = (Topics::of(&totals.own.table), Selector::of(&catalog, &totals.own, role)?);
        let parts = Parts::of(&catalog, &totals.own.table, &selector.shape);
        let signature = Signature::new(name, live.parameters);
        let selector = PreparedSelector::new(selector, &signature);
        Ok((
            Self { totals: *totals, signature, selector, topics, parts, statements: Statements::default() },
            catalog.relations(),
        ))
    }

    fn plan(&self, manifest: &Aggregate, selection: Selection, arguments: &[Value]) -> TotalsPlan {
        let (inputs, shape) = (Inputs::of(arguments), &self.selector.plan.shape);
        let types = |column: &str| self.totals.subtotals.types[column].clone();
        TotalsPlan::new(manifest, selection, &types, &mut |input| inputs.fill(input, shape))
    }
}
