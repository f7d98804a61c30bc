//! Generates the Ship Sync client: a database's declarations as ES modules, beside the runtime.

mod collabs;
mod declarations;
mod expression;
mod ops;
mod parts;
mod schema;
mod syntax;
mod tables;
mod templates;
mod types;
mod view;

use std::hash::{DefaultHasher, Hash, Hasher};

use shiprel::Manifest;
use shiprel::manifest::{Kind, PatchField};

use crate::tables::Tables;

const RUNTIME: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));
const HEADER: &str = "// Written by `ship generate`. Change the declarations in SQL, then run it again.\n";

/// The posture and the optional parts of a client.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "parts")]
pub struct Options {
    /// A smaller client with no storage, tabs or offline writes, for an app that has no accepted write
    #[arg(long)]
    pub thin: bool,

    /// Add `react.js`, with hooks for React
    #[arg(long)]
    pub react: bool,

    /// Add `shell.js` and `service-worker.js`, which let a page open without a network
    #[arg(long)]
    pub service_worker: bool,
}

/// One file of the generated client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative to the output folder, with `/` between its parts.
    pub path: String,
    pub contents: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot generate \"{function}\": {problem}")]
pub struct Error {
    /// The query or mutation at fault.
    pub function: String,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("table \"{0}\" does not sync")]
    UnknownTable(String),
    #[error("column \"{0}\" does not sync")]
    UnknownColumn(String),
    #[error("it has no parameter ${}", .0 + 1)]
    UnknownParam(usize),
    #[error("it holds an expression that only the server can evaluate")]
    ServerOnly,
    #[error("it is accepted, so it must be safe offline, and a thin client stores nothing: {0}, or leave out --thin")]
    NotThin(&'static str),
}

/// The whole client for `manifest`. Its entry is `index.js`.
pub fn generate(manifest: &Manifest, options: &Options) -> Result<Vec<File>, Error> {
    if options.thin {
        check_thin(manifest)?;
    }
    let tables = Tables::new(manifest);
    let file = |path: &str, contents: String| File { path: path.into(), contents };
    let declarations = declarations::module(manifest, &tables, options.thin)?;
    let schema = schema::module(manifest, &tables)?;
    let index = if options.thin { include_str!("thin.js.in") } else { include_str!("index.js.in") };
    let index = index.replace("$EXPORTS", include_str!("exports.js.in")).replace("$BUILD", &build(&schema));
    let mut files = vec![
        file("index.js", format!("{HEADER}{index}")),
        file("index.d.ts", format!("{HEADER}{declarations}")),
        file("schema.js", format!("{HEADER}{schema}")),
        // Node reads the nearest package.json, so this one spares the user from changing theirs.
        file("package.json", "{ \"type\": \"module\" }\n".into()),
    ];
    files.extend(runtime(""));
    let folders = [("presence", manifest.rooms.len()), ("collab", manifest.collabs.len())];
    files.extend(folders.into_iter().filter(|(_, count)| *count > 0).flat_map(|(folder, _)| runtime(folder)));
    files.extend(view::files(manifest, options));
    Ok(files)
}

/// The compiled files in one folder of the runtime. The core's is the empty name.
pub fn runtime(folder: &str) -> impl Iterator<Item = File> {
    let inside = RUNTIME.iter().filter(move |(path, _)| path.rsplit_once('/').unwrap_or_default().0 == folder);
    inside.map(|(path, contents)| File { path: format!("runtime/{path}"), contents: (*contents).into() })
}

fn check_thin(manifest: &Manifest) -> Result<(), Error> {
    if let Some(mutation) = manifest.mutations.iter().find(|mutation| mutation.kind == Kind::Accepted) {
        return Err(Problem::NotThin("declare it with kind => 'request'").within(&mutation.name));
    }
    let mut patches = manifest.tables.iter().filter_map(|table| table.patch.as_ref());
    let is_accepted = |field: &PatchField| field.set == Kind::Accepted || field.inc == Some(Kind::Accepted);
    match patches.find(|patch| patch.fields.iter().any(is_accepted)) {
        Some(patch) => Err(Problem::NotThin("replace the writable columns with a mutation").within(&patch.name)),
        None => Ok(()),
    }
}

/// Names the code that a tab runs. If another release names the same code otherwise, tabs only share less.
fn build(schema: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (schema, RUNTIME).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Problem {
    fn within(self, function: &str) -> Error {
        Error { function: function.into(), problem: self }
    }
}
