//! What the generated client weighs, once a bundler has minified it and a server has gzipped it.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use ship_client::Options;
use shiprel::Manifest;
use tokio::process::Command;

const BUNDLER: &str = "esbuild@0.28.2";
const CONNECT: &str = "export { connect, Entry, Live, Synced, inc, set } from \"./index.js\";";

#[derive(Serialize)]
pub struct Bundle {
    pub name: &'static str,
    pub holds: &'static str,
    pub minified_bytes: usize,
    pub gzipped_bytes: usize,
}

/// Each is measured by itself. An app that cannot be thin has no line for that.
pub async fn receipt(manifest: &Manifest) -> anyhow::Result<Vec<Bundle>> {
    let (full, thin) = (Options { react: true, ..Options::default() }, Options { thin: true, ..Options::default() });
    let nothing = Manifest::default();
    let can_be_thin = ship_client::generate(manifest, &thin).is_ok();
    let parts = [
        Some(("app", "The core with this database's declarations", manifest, &full, CONNECT)),
        can_be_thin.then_some(("app_thin", "The same with --thin", manifest, &thin, CONNECT)),
        Some(("core", "Queries, writes, storage, tabs and undo", &nothing, &full, CONNECT)),
        Some(("thin", "Queries and writes, in memory", &nothing, &thin, CONNECT)),
        Some(("elements", "All of elements.js", &nothing, &full, "export * from \"./elements.js\";")),
        Some(("react", "All of react.js, without React", &nothing, &full, "export * from \"./react.js\";")),
    ];
    let folder = tempfile::Builder::new().prefix("ship-bundle-").tempdir()?;
    let (mut entries, out) = (Vec::new(), folder.path().join("out"));
    for (name, _, manifest, options, entry) in parts.iter().flatten() {
        let client = folder.path().join(name);
        crate::generate::write(&ship_client::generate(manifest, options)?, &client)?;
        std::fs::write(client.join("entry.js"), entry)?;
        entries.push(format!("{name}={}", client.join("entry.js").display()));
    }
    minify(&entries, &out).await?;
    let measure = |(name, holds, ..): (_, _, _, _, _)| {
        let code = std::fs::read(out.join(format!("{name}.js")))?;
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(&code)?;
        Ok(Bundle { name, holds, minified_bytes: code.len(), gzipped_bytes: gzip.finish()?.len() })
    };
    parts.into_iter().flatten().map(measure).collect()
}

async fn minify(entries: &[String], out: &Path) -> anyhow::Result<()> {
    let mut npx = Command::new("npx");
    npx.args(["--yes", BUNDLER, "--bundle", "--minify", "--format=esm", "--target=es2022", "--external:react"]);
    npx.args(entries).arg(format!("--outdir={}", out.display())).kill_on_drop(true);
    let output = npx.output().await.context("cannot run npx: --bundle needs Node.js")?;
    ensure!(output.status.success(), "{BUNDLER} failed: {}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(())
}
