//! A template, in the form of `runtime/features/templates/fork.ts`.

use shiprel::Manifest;
use shiprel::manifest::{CopyStep, Link, Template};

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
        let steps = expansion.steps.iter().map(|each| step(tables.get(&each.table)?, each));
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

fn step(Labelled { label, table }: &Labelled, step: &CopyStep) -> Result<String, Problem> {
    let mut properties = vec![property("table", &member("tables", label))];
    properties.extend(table.tree.as_ref().map(|tree| property("tree", &hierarchy(tree))));
    properties.extend(table.soft_delete.as_ref().map(|trash| property("trash", &string(trash))));
    properties.extend([
        property("params", &object(step.params.iter().map(|(column, param)| property(column, &string(param))))),
        property("fresh", &strings(&step.fresh)),
        property("cleared", &strings(&step.cleared)),
        property("links", &list(step.links.iter().map(link))),
    ]);
    Ok(object(properties))
}

fn link(Link { step, on, is_under, is_parent }: &Link) -> String {
    let pairs = list(on.iter().map(|(own, its)| list([string(own), string(its)])));
    let flags = [flag("under", *is_under), flag("parent", *is_parent)].into_iter().flatten();
    object([property("step", &step.to_string()), property("on", &pairs)].into_iter().chain(flags))
}
