//! A template, in the form of `runtime/features/templates/fork.ts`.

use shiprel::expr::Comparison;
use shiprel::manifest::{CopyStep, Link, Query, Table, Template};
use shiprel::{Expr, Manifest};

use super::helper::Helper;
use super::trees::hierarchy;
use crate::Problem;
use crate::signature::signature;
use crate::syntax::{call, flag, list, member, object, property, string, strings};
use crate::tables::{Labelled, Tables};

pub fn helper(manifest: &Manifest, tables: &Tables, template: &Template) -> Result<Helper, Problem> {
    let Template { name, expansion } = template;
    let mut properties = vec![property("name", &string(name)), property("mutation", &member("mutations", name))];
    if let Some(expansion) = expansion {
        let steps = expansion.steps.iter().map(|each| step(manifest, tables.get(&each.table)?, each));
        let steps = list(steps.collect::<Result<Vec<_>, _>>()?);
        let described = object([property("name", &string(&expansion.mutation)), property("steps", &steps)]);
        properties.push(property("expansion", &described));
    }
    let mutation = manifest.mutations.iter().find(|mutation| mutation.name == *name).ok_or(Problem::ServerOnly)?;
    Ok(Helper {
        name: name.clone(),
        code: call("template", ["core".to_owned(), "db".to_owned(), object(properties)]),
        ty: signature(&mutation.params, Some("id"), "Promise<string>"),
    })
}

fn step(manifest: &Manifest, Labelled { label, table }: &Labelled, step: &CopyStep) -> Result<String, Problem> {
    let mut properties = vec![property("table", &member("tables", label))];
    properties.extend(table.tree.as_ref().map(|tree| property("tree", &hierarchy(tree))));
    properties.extend(table.soft_delete.as_ref().map(|trash| property("trash", &string(trash))));
    properties.extend([
        property("params", &object(step.params.iter().map(|(column, param)| property(column, &string(param))))),
        property("fresh", &strings(&step.fresh)),
        property("cleared", &strings(&step.cleared)),
        property("links", &list(step.links.iter().map(link))),
        property("covers", &list(manifest.queries.iter().flat_map(|query| covers(query, table)))),
    ]);
    Ok(object(properties))
}

fn link(Link { step, on, is_under, is_parent }: &Link) -> String {
    let pairs = list(on.iter().map(|(own, its)| list([string(own), string(its)])));
    let flags = [flag("under", *is_under), flag("parent", *is_parent)].into_iter().flatten();
    object([property("step", &step.to_string()), property("on", &pairs)].into_iter().chain(flags))
}

/// The parts of `query` that hold every live row of `table` with some value in a column.
pub fn covers(query: &Query, table: &Table) -> Vec<String> {
    let own = member("queries", &query.name);
    let at = |step: Option<usize>| step.map_or(own.clone(), |step| format!("{own}.includes.steps[{step}].query"));
    let cover = |step, by: Vec<String>| object([property("query", &at(step))].into_iter().chain(by));
    let mut all = Vec::from_iter(selection(query, table).map(|by| cover(None, by)));
    for (position, include) in query.includes.iter().enumerate().filter(|(_, it)| it.table == table.name) {
        if let [(earlier, here)] = &include.on[..] {
            let parent = property("parent", &list([at(include.parent), string(earlier)]));
            all.push(cover(Some(position), vec![property("column", &string(here)), parent]));
        }
    }
    all
}

/// The column and parameter that the query's predicate compares, if it does no more than that.
fn selection(query: &Query, table: &Table) -> Option<Vec<String>> {
    fn terms(predicate: &Expr) -> Vec<&Expr> {
        if let Expr::And(all) = predicate { all.iter().flat_map(terms).collect() } else { vec![predicate] }
    }
    let is_kept = table.soft_delete.clone().map(|trash| Expr::IsNull(Expr::Column(trash).into()));
    let mut terms = terms(&query.predicate);
    terms.retain(|term| **term != Expr::TRUE && Some(*term) != is_kept.as_ref());
    let sides = match terms[..] {
        _ if query.table != table.name => return None,
        [] => return Some(Vec::new()),
        [Expr::Compare(left, Comparison::Eq, right) | Expr::AnyOf(left, right)] => (&**left, &**right),
        _ => return None,
    };
    let ((Expr::Column(column), Expr::Param(param)) | (Expr::Param(param), Expr::Column(column))) = sides else {
        return None;
    };
    Some(vec![property("column", &string(column)), property("param", &string(&query.params[*param].name))])
}
