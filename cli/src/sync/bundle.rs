//! What the generated client weighs, once a bundler has minified it and a server has gzipped it.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use ship_client::{File, Options};
use shiprel::Manifest;
use tokio::process::Command;

const BUNDLER: &str = "esbuild@0.28.2";
const CONNECT: &str = "export { connect, Entry, Live, Synced, inc, set } from \"./index.js\";";
const ELEMENTS: &str = "export * from \"./elements.js\";";
const ROOMS: &str = "export { rooms } from \"./runtime/features/presence/room.js\";";
const LOCAL: &str = "export { local } from \"./runtime/features/local/view.js\";";
const TEXT: &str = "export { documents } from \"./runtime/features/text/open-documents.js\";\nimport \"./runtime/features/editor/index.js\";";
const WITHOUT_TEXT: &str = "without_text";
/// The bundles that are no use alone, each with the one that it adds to.
const ADDITIONS: [(&str, &str); 3] = [("local", "core"), ("presence", "core"), ("text", WITHOUT_TEXT)];

#[derive(Serialize)]
pub struct Bundle {
    pub name: &'static str,
    pub holds: &'static str,
    pub minified_bytes: usize,
    pub gzipped_bytes: usize,
}

/// Each is measured by itself, but for those that add to another. An app that cannot be thin has no line for that.
pub async fn receipt(manifest: &Manifest) -> anyhow::Result<Vec<Bundle>> {
    let (full, thin) = (Options { react: true, ..Options::default() }, Options { thin: true, ..Options::default() });
    let nothing = Manifest::default();
    let can_be_thin = ship_client::generate(manifest, &thin).is_ok();
    let parts = [
        Some(("app", "The core with this database's declarations", manifest, &full, CONNECT.to_owned())),
        can_be_thin.then(|| ("app_thin", "The same with --thin", manifest, &thin, CONNECT.to_owned())),
        Some(("core", "Queries, writes, storage, tabs and undo", &nothing, &full, CONNECT.to_owned())),
        Some(("thin", "Queries and writes, in memory", &nothing, &thin, CONNECT.to_owned())),
        Some(("local", "What local answers add to either", &nothing, &full, [CONNECT, LOCAL].join("\n"))),
        Some(("elements", "All of elements.js", &nothing, &full, ELEMENTS.to_owned())),
        Some(("react", "All of react.js, without React", &nothing, &full, "export * from \"./react.js\";".to_owned())),
        Some(("presence", "What rooms add to the core", &nothing, &full, [CONNECT, ROOMS].join("\n"))),
        Some((WITHOUT_TEXT, "", &nothing, &full, [CONNECT, ROOMS, ELEMENTS].join("\n"))),
        Some((
            "text",
            "What documents and editor.js add to those",
            &nothing,
            &full,
            [CONNECT, ROOMS, ELEMENTS, TEXT].join("\n"),
        )),
    ];
    let folder = tempfile::Builder::new().prefix("ship-bundle-").tempdir()?;
    let (mut entries, out) = (Vec::new(), folder.path().join("out"));
    for (name, _, manifest, options, entry) in parts.iter().flatten() {
        let (client, mut files) = (folder.path().join(name), ship_client::generate(manifest, options)?);
        files.push(File { path: "entry.js".into(), contents: entry.clone() });
        ship_client::add_imports(&mut files);
        crate::generate::write(&files, &client)?;
        entries.push(format!("{name}={}", client.join("entry.js").display()));
    }
    minify(&entries, &out).await?;
    let weigh = |name: &str| {
        let code = std::fs::read(out.join(format!("{name}.js")))?;
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(&code)?;
        anyhow::Ok((code.len(), gzip.finish()?.len()))
    };
    let measure = |(name, holds, ..): (_, _, _, _, _)| {
        let base = ADDITIONS.iter().find(|(addition, _)| *addition == name).map(|(_, base)| weigh(base));
        let (whole, base) = (weigh(name)?, base.transpose()?.unwrap_or_default());
        Ok(Bundle { name, holds, minified_bytes: whole.0 - base.0, gzipped_bytes: whole.1 - base.1 })
    };
    parts.into_iter().flatten().filter(|(name, ..)| *name != WITHOUT_TEXT).map(measure).collect()
}

async fn minify(entries: &[String], out: &Path) -> anyhow::Result<()> {
    let mut npx = Command::new("npx");
    npx.args(["--yes", BUNDLER, "--bundle", "--minify", "--format=esm", "--target=es2022", "--external:react"]);
    npx.args(entries).arg(format!("--outdir={}", out.display())).kill_on_drop(true);
    let output = npx.output().await.context("cannot run npx: --bundle needs Node.js")?;
    ensure!(output.status.success(), "{BUNDLER} failed: {}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(())
}
