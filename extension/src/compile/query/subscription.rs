//! A live query, or one step of its includes, as a plan for one role.

use std::collections::BTreeSet;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::Expr;
use shiprel::access::{Access, Presentation, Scope};
use shiprel::expr::{Comparison, Filter};
use shiprel::manifest::{Include, Projection, SortTerm};
use shiprel::value::Type;
use shiprel::view::SortCell;

use super::live::{Form, Live};
use super::plan::{LiveQuery, Step};
use super::privileges::check_privileges;
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::{Attribute, Table};
use crate::compile::access::descent::lineage;
use crate::compile::access::include::{self, Sources};
use crate::compile::access::lookup::{array_type, in_arrays, listings};
use crate::compile::access::selector::Selector;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::{holds, select};

pub fn plan(declaration: &Declaration, include: Option<&str>, role: Oid) -> Outcome<LiveQuery> {
    let (catalog, name) = (Catalog::locking(), &declaration.name);
    let live = Live::of(&catalog, declaration)?;
    let Form::Rows(rows) = &live.form else {
        unsupported!("live query \"{name}\" does not give the rows of one table")
    };
    let find = |path: &str| {
        let message = format!("live query \"{name}\" does not include \"{path}\"");
        let step = live.includes.iter().position(|step| step.path == path);
        step.ok_or_else(|| Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message))
    };
    let step = include.map(find).transpose()?;
    let parameters = live.parameters.len();
    let sources = Sources { own: &rows.own, includes: &live.includes, included: &live.included, parameters };
    let steps = steps(&catalog, name, &sources, step, role)?;
    let included = step.map(|step| include::source(&catalog, &sources, step, role)).transpose()?;

    let ((_, root), (last, _)) = (&steps[0], &steps[steps.len() - 1]);
    let (source, selector) = included.as_ref().map_or((&rows.own, root), |(source, selector)| (source, selector));
    let (table, mut source) = (&*last.source.table, source.clone());
    let topics = indexed_topics(&rows.own.table, &root.predicate, &root.access).unwrap_or_default();
    let needs_sets = !topics.is_empty() && !pins_indexed_id(&rows.own.predicate, &rows.own.table);
    let topics = if step.is_none() { topics } else { Vec::new() };
    let key: Vec<_> = table.key.iter().map(|name| table.named(name)).collect();
    let room_sql = live.room.as_ref().filter(|_| step.is_none()).map(|_| format!("{} LIMIT 2", source.select(&key)));
    let columns: Vec<_> = topics.iter().map(|(column, _)| *column).collect();
    source.conditions.extend((!columns.is_empty()).then(|| in_arrays(&columns, parameters + 1)));
    let Selector { predicate, access, shape, .. } = selector;
    let lineage = match room_sql {
        Some(_) => None,
        None => lineage(&catalog, &last.source, parameters, predicate, access, shape),
    };
    let definition =
        step.map_or_else(|| rows.query.definition(), |at| live.includes[at].definition(&rows.query.params));
    let projection = rows.query.projection.as_ref().filter(|_| step.is_none());
    Ok(LiveQuery {
        lineage,
        sql: source.select_where(&source.cells()?, &source.conditions),
        room_sql,
        indexed_topics: topics.iter().map(|(column, array)| (column.name.clone(), *array)).collect(),
        needs_sets,
        shape: shape.clone(),
        layout: layout(selector, projection, last.source.presentation(&catalog, definition)),
        included: included.map(|(_, selector)| selector),
        steps,
        parameters: live.parameters,
        relations: catalog.relations(),
    })
}

/// The query's own rows, and then each step down to `last`.
fn steps(
    catalog: &Catalog,
    name: &str,
    live: &Sources,
    last: Option<usize>,
    role: Oid,
) -> Outcome<Vec<(Step, Selector)>> {
    let source = last.map_or(live.own, |last| &live.included[last]);
    check_privileges(name, source, role)?;
    let include = last.map(|last| &live.includes[last]);
    let mut all = include.map_or(Ok(Vec::new()), |include| steps(catalog, name, live, include.parent, role))?;
    let (selector, link) = match include.zip(all.last()) {
        Some((include, (step, parent))) => {
            let (ours, theirs) = link(include, &step.source.table, &source.table);
            let selector = Selector::under(catalog, source, (&step.source.table, ours, theirs), role)?;
            let cells = (parent.shape.cell(ours), selector.shape.cell(theirs));
            (selector, Some(cells))
        }
        None => (Selector::of(catalog, source, role)?, None),
    };
    let sort_cell = |SortTerm { column, descending, nulls_first }| {
        let ty = catalog.type_of(source.table.named(&column).type_oid.0, -1);
        let labels = if let Type::Enum { labels, .. } = ty { Some(labels) } else { None };
        SortCell { cell: selector.shape.cell(&column), descending, nulls_first, labels }
    };
    let order = source.limit.iter().flat_map(|_| source.sort_terms()).map(sort_cell).collect();
    let further = live.includes.iter().zip(live.included).filter(|(include, _)| include.parent == last);
    let outgoing = further.map(|(include, to)| selector.shape.cell(&self::link(include, &source.table, &to.table).0));
    let outgoing = Vec::from_iter(outgoing.collect::<BTreeSet<_>>());
    let include = include.map(|include| include.path.clone());
    all.push((Step { include, source: source.clone(), link, outgoing, order }, selector));
    Ok(all)
}

/// The pair of columns by which a view finds the rows of a step.
///
/// With a key of several columns, that can admit a row that no key names, but only one that the caller may read, and
/// the client links rows by the whole key. A column that points at a third table, as a tenant's id does, is shared by
/// many rows, so another one is better.
pub fn link<'a>(include: &'a Include, parent: &Table, table: &Table) -> &'a (String, String) {
    let is_shared = |(ours, theirs): &&(String, String)| {
        let (referenced, column) = if include.is_many { (parent, ours) } else { (table, theirs) };
        holds(select!(
            "SELECT to_json(count(*) > 0) FROM pg_constraint
             WHERE (conrelid, contype) = ($1, 'f') AND $2 = ANY (conkey) AND confrelid <> conrelid",
            referenced.oid.0,
            referenced.named(column).number as i16
        ))
    };
    include.on.iter().rev().min_by_key(is_shared).expect("a key has a column")
}

fn layout(
    Selector { shape, key, .. }: &Selector,
    projection: Option<&Projection>,
    presentation: Presentation,
) -> Scope {
    let cells = |names: &[String]| names.iter().map(|name| shape.cell(name)).collect();
    Scope {
        shape: shape.id,
        filter: Filter::NONE,
        columns: projection.map_or(&shape.columns[..shape.synced], |projection| &projection.sent).to_vec(),
        cells: projection.map(|projection| cells(&projection.sent)),
        key: cells(key),
        postgres_checks: None,
        presentation,
    }
}

/// Whether an index finds the rows by an id that the call gives. A constant, a range or an enum may match rows of every
/// tenant.
fn pins_indexed_id(predicate: &Expr, table: &Table) -> bool {
    match predicate {
        Expr::And(terms) => terms.iter().any(|term| pins_indexed_id(term, table)),
        Expr::Or(terms) => terms.iter().all(|term| pins_indexed_id(term, table)),
        Expr::Compare(left, Comparison::Eq, right) | Expr::AnyOf(left, right) => match (&**left, &**right) {
            (Expr::Column(name), Expr::Param(_) | Expr::Caller(_))
            | (Expr::Param(_) | Expr::Caller(_), Expr::Column(name)) => {
                array_type(table.named(name)).is_some() && table.leading_columns().contains(name)
            }
            _ => false,
        },
        _ => false,
    }
}

/// Columns whose readable values the sets list, each with the type of an array of them. A query with no
/// topic of its own would read every tenant's rows unless it is told these values.
fn indexed_topics<'a>(table: &'a Table, predicate: &Expr, access: &Access) -> Option<Vec<(&'a Attribute, Oid)>> {
    let leading = table.leading_columns();
    let is_useful = |name: &str| {
        let is_indexed = leading.iter().any(|first| first == name) && array_type(table.named(name)).is_some();
        is_indexed && table.syncs(name) && !predicate.columns().contains(&name)
    };
    let names: BTreeSet<_> = listings(&access.rule, &is_useful)?.into_iter().map(|(name, _)| name).collect();
    names.into_iter().map(|name| table.named(name)).map(|column| Some((column, array_type(column)?))).collect()
}
