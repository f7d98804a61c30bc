//! What a simulation says nothing about.

use shiprel::manifest::Kind;
use shiprel::model::{Model, Rule};

/// A paragraph, or nothing if the model is the whole schema.
pub fn of(Model { manifest, relations }: &Model) -> String {
    let on_server = manifest.mutations.iter().filter(|mutation| mutation.kind == Kind::Server);
    let mut lines: Vec<_> =
        on_server.map(|each| format!("{}: its body, so each call changed nothing", each.name)).collect();
    lines.extend(manifest.fetches.iter().map(|each| format!("{}: it is no live query, and was not called", each.name)));
    for relation in relations.iter().filter(|relation| !relation.left_out.is_empty()) {
        let has_stand_in = relation.rules.iter().any(|rule| matches!(rule, Rule::Topic { .. }));
        let access = if has_stand_in { "; its rows were granted and revoked at random" } else { "" };
        lines.push(format!("{}: {}{access}", relation.name, relation.left_out.join(", ")));
    }
    let title = if lines.is_empty() { "" } else { "\nNot simulated, since only Postgres can run it:\n" };
    lines.iter().fold(title.to_owned(), |text, line| format!("{text}  {line}\n"))
}
