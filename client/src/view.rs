//! The parts of a client that draw: the elements, and on request React's hooks and the offline shell.

use crate::{File, HEADER, Options, runtime};

pub fn files(options: &Options) -> Vec<File> {
    let entry = |path: &str, code: &str| File { path: path.into(), contents: format!("{HEADER}{code}\n") };
    let mut files = vec![File { path: "elements.css".into(), contents: include_str!("elements.css").into() }];
    for (part, is_wanted) in [("elements", true), ("react", options.react), ("shell", options.service_worker)] {
        if is_wanted {
            let exports = format!("export * from \"./runtime/{part}/index.js\";");
            files.extend(["js", "d.ts"].map(|extension| entry(&format!("{part}.{extension}"), &exports)));
            files.extend(runtime(part));
        }
    }
    if options.service_worker {
        files.push(entry("service-worker.js", "import \"./runtime/shell/worker.js\";"));
    }
    files
}
