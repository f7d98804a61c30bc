//! The parts of a client that draw: the elements, the editor of documents, and on request React's hooks and the offline shell.

use shiprel::Manifest;

use crate::{File, HEADER, Options, runtime};

pub fn files(manifest: &Manifest, options: &Options) -> Vec<File> {
    let entry = |path: &str, code: &str| File { path: path.into(), contents: format!("{HEADER}{code}\n") };
    let mut files = vec![File { path: "elements.css".into(), contents: include_str!("elements.css").into() }];
    let has_text = !manifest.collabs.is_empty();
    let parts = [("elements", true), ("editor", has_text), ("react", options.react), ("shell", options.service_worker)];
    for (part, _) in parts.into_iter().filter(|(_, is_wanted)| *is_wanted) {
        let exports = format!("export * from \"./runtime/{part}/index.js\";");
        files.extend(["js", "d.ts"].map(|extension| entry(&format!("{part}.{extension}"), &exports)));
        files.extend(runtime(part));
    }
    if options.service_worker {
        files.push(entry("service-worker.js", "import \"./runtime/shell/worker.js\";"));
    }
    files
}
