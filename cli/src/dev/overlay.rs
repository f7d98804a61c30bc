//! What `ship dev --offline` adds to the client that it serves, and to no other.

use anyhow::{Context, ensure};
use ship_client::File;

const HOST: &str = "\"./runtime/platform.js\"";
const INDEX: &str = r#"// Served by `ship dev --offline`.
import { connect as connectPlainly } from "./client.js";
import { withOverlay } from "./runtime/dev/overlay.js";

export * from "./client.js";

export function connect(options) {
  const db = connectPlainly(options);
  return globalThis.document ? withOverlay(db) : db;
}
"#;

/// Puts the airplane switch on the client's network, and the overlay on each page that connects.
pub fn add(files: &mut Vec<File>) -> anyhow::Result<()> {
    let index = files.iter_mut().find(|file| file.path == "index.js").context("the client has no index")?;
    ensure!(index.contents.contains(HOST), "this client has no network that --offline can cut");
    let contents = std::mem::replace(&mut index.contents, INDEX.into()).replace(HOST, "\"./runtime/dev/platform.js\"");
    files.push(File { path: "client.js".into(), contents });
    ship_client::add_imports(files);
    Ok(())
}
