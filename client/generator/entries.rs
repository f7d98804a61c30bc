//! The files that an app imports. Their paths are in the user docs.

use std::hash::{DefaultHasher, Hash, Hasher};

use shiprel::Manifest;

use crate::file::File;
use crate::options::Options;
use crate::runtime::COMPILED;

pub fn index(schema: &str, options: &Options) -> File {
    let code = match options.thin {
        true => include_str!("templates/thin.js.in"),
        false => include_str!("templates/index.js.in"),
    };
    let code = code.replace("$EXPORTS", include_str!("templates/exports.js.in")).replace("$BUILD", &build(schema));
    File::module("index.js", &code)
}

/// The elements, the editor of documents, other storage, and on request React's hooks and the offline shell.
pub fn others(manifest: &Manifest, options: &Options) -> Vec<File> {
    let styles = include_str!("../runtime/features/elements/elements.css");
    let mut files = vec![File { path: "elements.css".into(), contents: styles.into() }];
    let entries = [
        ("elements", "features/elements", true),
        ("editor", "features/editor", !manifest.collabs.is_empty()),
        ("storage", "adapters/storage", !options.thin),
        ("react", "adapters/react", options.react),
        ("shell", "features/shell", options.service_worker),
    ];
    for (name, folder, _) in entries.into_iter().filter(|(.., is_wanted)| *is_wanted) {
        let exports = format!("export * from \"./runtime/{folder}/index.js\";\n");
        files.extend(["js", "d.ts"].map(|extension| File::module(&format!("{name}.{extension}"), &exports)));
    }
    if options.service_worker {
        files.push(File::module("service-worker.js", "import \"./runtime/features/shell/worker.js\";\n"));
    }
    files
}

/// Names the code that a tab runs. If another release names the same code otherwise, tabs only share less.
fn build(schema: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (schema, COMPILED).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
