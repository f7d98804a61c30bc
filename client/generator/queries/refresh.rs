//! A query whose strategy is `refresh`.

use shiprel::Expr;
use shiprel::manifest::Refreshed;

use super::writer::{Reruns, Writer, result_table, same_names};
use super::{limits, rows};
use crate::Problem;
use crate::signature::params;
use crate::syntax::{flag, object, property, string};

pub fn definition(writer: &Writer, query: &Refreshed) -> Result<String, Problem> {
    if let Some(rows) = &query.collated {
        return rows::definition(writer, rows, true);
    }
    let limit = query.limit.map(Expr::Param);
    // The server selects the rows and ranks them.
    let mut properties = vec![params(&query.params), property("order", "[]")];
    match &query.table {
        Some(table) => {
            properties.extend(writer.selection(table, &Expr::TRUE, &[])?);
            properties.extend(writer.includes(table, &query.includes, Reruns::Always)?);
        }
        None => properties.extend([result_table(query.fields.iter(), &[]), property("where", "() => true")]),
    }
    properties.extend(flag("one", query.is_one));
    properties.extend(limits::property(limit.as_ref(), &query.params)?);

    let mut code = object(properties);
    if limit.is_some() || query.includes.iter().any(|step| step.limit.is_some()) {
        let mut paged = limits::paged(limit.as_ref(), Vec::new(), &query.includes);
        // The body may read any other parameter that the function declares.
        paged.retain(|at| Some(*at) == query.limit);
        code = writer.windowed(code, &paged);
    }
    let Some(table) = &query.table else {
        return Ok(writer.projected(code, &same_names(query.fields.iter()), query.is_scalar, Reruns::Always));
    };
    let trash = writer.tables.get(table)?.table.soft_delete.as_ref();
    let options = [trash.map(|column| property("trash", &string(column))), flag("stored", query.has_stored_rows)];
    Ok(writer.rerun(code, Reruns::Always, options.into_iter().flatten()))
}
