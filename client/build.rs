//! Lists the compiled runtime, so that the generator can embed it.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=dist");
    let dist = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("dist");
    let mut list = String::from("&[");
    for entry in WalkDir::new(&dist).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() {
            writeln!(list, "({:?}, include_str!({path:?})),", path.strip_prefix(&dist)?)?;
        }
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("runtime.rs"), list + "]")?;
    Ok(())
}
