//! Writes the whole compiled runtime to the folder that it is given, for the tests and benchmarks that import it.

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("usage: compile FOLDER")?);
    let files: Vec<_> = ship_client::runtime("").collect();
    ship_client::remove_stale(&files, &folder)?;
    for file in files {
        let path = folder.join(file.path);
        fs::create_dir_all(path.parent().unwrap_or(&folder))?;
        fs::write(path, file.contents)?;
    }
    Ok(())
}
