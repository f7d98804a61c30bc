//! The runtime as `build.rs` compiled it, and the choice of the files that a client needs.

use std::collections::HashSet;
use std::path::Path;

use crate::file::{File, MARK};

/// Each file's path in a generated client, and its code.
pub const COMPILED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

/// Adds the files of the runtime that `files` import, directly or not, and lack.
pub fn add_imports(files: &mut Vec<File>) {
    let mut seen: HashSet<_> = files.iter().map(|file| file.path.clone()).collect();
    let mut wanted: Vec<_> = files.iter().flat_map(imports).collect();
    while let Some(path) = wanted.pop() {
        if let Some(file) = COMPILED.iter().find(|(own, _)| *own == path).filter(|_| seen.insert(path)).map(to_file) {
            wanted.extend(imports(&file));
            files.push(file);
        }
    }
}

/// The files under one folder of the runtime, such as `sim`. The empty name gives them all.
pub fn runtime(folder: &str) -> impl Iterator<Item = File> {
    let folder = Path::new("runtime").join(folder);
    COMPILED.iter().filter(move |(path, _)| Path::new(path).starts_with(&folder)).map(to_file)
}

fn to_file((path, code): &(&str, &str)) -> File {
    File { path: (*path).into(), contents: format!("{MARK}`.\n{code}") }
}

/// Generated and compiled code both end each import with its path and a line break, which no string can hold.
fn imports(file: &File) -> Vec<String> {
    let extension = if file.path.ends_with(".d.ts") { "d.ts" } else { "js" };
    let statements = file.contents.lines().filter_map(|line| line.strip_suffix(".js\";")?.rsplit_once('"'));
    let paths = statements.filter(|(start, _)| start.ends_with(" from ") || *start == "import ");
    paths.map(|(_, path)| format!("{}.{extension}", resolve(&file.path, path))).collect()
}

fn resolve(importer: &str, relative: &str) -> String {
    let mut parts: Vec<_> = importer.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}
