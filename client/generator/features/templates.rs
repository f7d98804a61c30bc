//! A template, in the form of `runtime/features/templates/fork.ts`.

use shiprel::Manifest;
use shiprel::manifest::{Bag, CopyStep, Link, Template};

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
        let steps = expansion.steps.iter().map(|each| step(manifest, tables.get(&each.table)?, each, &expansion.steps));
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

fn step(
    manifest: &Manifest,
    Labelled { label, table }: &Labelled,
    step: &CopyStep,
    all: &[CopyStep],
) -> Result<String, Problem> {
    let is_inner = holds_own_values(manifest, step, all);
    let mut properties = vec![property("table", &member("tables", label))];
    properties.extend(table.tree.as_ref().map(|tree| property("tree", &hierarchy(table, tree))));
    properties.extend(table.soft_delete.as_ref().map(|trash| property("trash", &string(trash))));
    properties.extend([
        property("params", &object(step.params.iter().map(|(column, param)| property(column, &string(param))))),
        property("fresh", &strings(&step.fresh)),
        property("cleared", &strings(&step.cleared)),
        property("links", &list(step.links.iter().map(|each| link(each, is_inner && !each.is_under)))),
    ]);
    Ok(object(properties))
}

/// Whether a step has the values of properties, and copies their definitions from the same parent as their rows.
fn holds_own_values(manifest: &Manifest, step: &CopyStep, all: &[CopyStep]) -> bool {
    let is_values = |bag: &Bag| step.table.schema == bag.table.schema && step.table.name == bag.part("values");
    let parents = |link: &Link| {
        let above = all[link.step].links.iter().filter(|it| it.is_under && it.step != link.step);
        above.map(|it| it.step).collect::<Vec<_>>()
    };
    let definitions = step.links.iter().find(|link| link.on.iter().any(|(own, _)| own == "type"));
    let rows = step.links.iter().find(|link| link.is_under);
    manifest.bags.iter().any(is_values)
        && rows.zip(definitions).is_some_and(|(rows, its)| parents(rows) == parents(its))
}

fn link(Link { step, on, is_under, is_parent }: &Link, is_inner: bool) -> String {
    let pairs = list(on.iter().map(|(own, its)| list([string(own), string(its)])));
    let flags = [flag("under", *is_under), flag("parent", *is_parent), flag("inner", is_inner)].into_iter().flatten();
    object([property("step", &step.to_string()), property("on", &pairs)].into_iter().chain(flags))
}
