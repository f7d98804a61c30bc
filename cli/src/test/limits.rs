//! What a simulation says nothing about.

use ship_simulator::{Declared, Output};
use shiprel::manifest::Kind;
use shiprel::model::{Model, Rule};

/// A paragraph, or nothing if the model is the whole schema.
pub fn of(model @ Model { manifest, relations }: &Model) -> String {
    let on_server = manifest.mutations.iter().filter(|mutation| mutation.kind == Kind::Server);
    let mut lines: Vec<_> =
        on_server.map(|each| format!("{}: its body, so each call changed nothing", each.name)).collect();
    lines.extend(Declared::all(manifest).flat_map(|query| of_query(model, &query)));
    lines.extend(manifest.fetches.iter().map(|each| format!("{}: it is no live query, and was not called", each.name)));
    for relation in relations.iter().filter(|relation| !relation.left_out.is_empty()) {
        let has_stand_in = relation.rules.iter().any(|rule| matches!(rule, Rule::Topic { .. }));
        let access = if has_stand_in { "; its rows were granted and revoked at random" } else { "" };
        lines.push(format!("{}: {}{access}", relation.name, relation.left_out.join(", ")));
    }
    let title = if lines.is_empty() { "" } else { "\nNot simulated, since only Postgres can run it:\n" };
    lines.iter().fold(title.to_owned(), |text, line| format!("{text}  {line}\n"))
}

fn of_query(model: &Model, query: &Declared) -> Vec<String> {
    let (sources, mut gaps) = (query.sources(), Vec::new());
    if let Output::Refreshed(_) = query.output {
        gaps.push(match &query.source {
            Some(source) => format!("its SQL, so it gave the readable rows of {} by their keys", source.table),
            None => "its SQL, so it gave no rows".to_owned(),
        });
    }
    gaps.extend(sources.iter().any(|source| source.reads_clock()).then(|| "the clock, which stood still".to_owned()));
    let unknown = sources.iter().filter(|source| model.position(source.table).is_none());
    gaps.extend(unknown.map(|source| format!("{}, which does not sync and counted as empty", source.table)));
    gaps.iter().map(|gap| format!("{}: {gap}", query.name)).collect()
}
