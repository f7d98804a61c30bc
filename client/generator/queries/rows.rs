//! A query whose strategy is `rows` or `window`.

use shiprel::Manifest;
use shiprel::manifest::{Collab, Query, Strategy};

use super::collation::orders_text;
use super::limits;
use super::writer::{Reruns, Writer, definition_property};
use crate::Problem;
use crate::signature::params;
use crate::syntax::{call, flag, object, strings};

/// With `is_rerun`, the database that it comes from sorts its text by a language's rules.
pub fn definition(writer: &Writer, query: &Query, is_rerun: bool) -> Result<String, Problem> {
    let Query { table, predicate, related, order, includes, .. } = query;
    let tables = writer.tables;
    let compares = orders_text(tables, table, predicate, related, &[])
        || includes.iter().any(|step| orders_text(tables, &step.table, &step.predicate, &step.related, &step.order));
    let reruns = match () {
        () if compares => Reruns::Maybe,
        () if is_rerun => Reruns::Sorted,
        () if orders_text(tables, table, predicate, related, order) => Reruns::MaybeSorted,
        () => Reruns::Never,
    };

    let mut properties = vec![params(&query.params)];
    properties.extend(writer.selection(table, predicate, related)?);
    properties.push(writer.conditions(table, predicate, related)?);
    properties.extend(flag("transient", is_transient(writer.manifest, query)));
    properties.push(writer.order(tables.get(table)?.table, order)?);
    properties.extend(flag("one", query.is_one));
    properties.extend(limits::property(query.limit.as_ref(), &query.params)?);
    properties.extend(definition_property(query.definition()));
    properties.extend(writer.includes(table, includes, reruns)?);

    let code = writer.local(writer.limited(object(properties), query.limit.as_ref()));
    let mut code = writer.sorted(writer.related(code, related), tables.get(table)?.table, order);
    if query.strategy() == Strategy::Window {
        let paged = limits::paged(query.limit.as_ref(), limits::predicates(predicate, related), includes);
        code = writer.windowed(code, &paged);
    }
    let Some(projection) = &query.projection else { return Ok(writer.rerun(code, reruns, [])) };
    let code = call(writer.uses("partial", "projections"), [code, strings(&projection.sent)]);
    Ok(writer.projected(code, &projection.fields, projection.is_scalar, reruns))
}

/// A room brings its peers' every move, and the edits that a document has missed are of use once.
fn is_transient(manifest: &Manifest, Query { name, .. }: &Query) -> bool {
    let [_, edits_from, _] = Collab::QUERIES;
    manifest.rooms.iter().any(|room| room.query == *name)
        || manifest.collabs.iter().any(|collab| format!("{}_{edits_from}", collab.name) == *name)
}
