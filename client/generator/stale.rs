//! Removes what an earlier `ship generate` wrote, and never a user's own file.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

use crate::file::{File, MARK};

/// That release put no mark on the files of its runtime, so they are known by name.
const FILES_OF_0_1_0: &str = include_str!("files-0.1.0.txt");

/// Deletes the generated files in `folder` that are not among `files`. Call it before writing those.
pub fn remove_stale(files: &[File], folder: &Path) -> io::Result<()> {
    let kept: HashSet<_> = files.iter().map(|file| folder.join(&file.path)).collect();
    let schema = generated_code(&folder.join("schema.js"));
    let is_from_0_1_0 = schema.is_some_and(|code| code.contains("from \"./runtime/sql.js\";\n"));
    let unmarked: HashSet<_> = FILES_OF_0_1_0.lines().filter(|_| is_from_0_1_0).map(|path| folder.join(path)).collect();
    // Any other subfolder may hold another client.
    let found = WalkDir::new(folder).max_depth(1).into_iter().chain(WalkDir::new(folder.join("runtime")));
    for path in found.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()) {
        if kept.contains(&path) || !(unmarked.contains(&path) || generated_code(&path).is_some()) {
            continue;
        }
        fs::remove_file(&path)?;
        for parent in path.ancestors().skip(1).take_while(|parent| *parent != folder) {
            // Only an empty folder can be removed.
            let _ = fs::remove_dir(parent);
        }
    }
    Ok(())
}

fn generated_code(path: &Path) -> Option<String> {
    path.extension().filter(|extension| *extension == "js" || *extension == "ts")?;
    fs::read_to_string(path).ok().filter(|code| code.starts_with(MARK))
}
