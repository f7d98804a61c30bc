//! Lists the compiled runtime, so that the generator can embed it.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=dist");
    let dist = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("dist");
    let mut paths = fs::read_dir(dist)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let mut list = String::from("&[");
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        writeln!(list, "({name:?}, include_str!({path:?})),")?;
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("runtime.rs"), list + "]")?;
    Ok(())
}
