//! The SQL files that `ship dev` is given.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use sha2::{Digest, Sha256};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);

/// A psql script, as it was when last read.
#[derive(PartialEq)]
pub struct Script {
    /// Absolute, because psql runs in the script's folder.
    pub path: PathBuf,
    contents: Vec<u8>,
}

impl Script {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let contents = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: std::path::absolute(path)?, contents })
    }

    pub fn fingerprint(&self) -> String {
        const_hex::encode(Sha256::digest(&self.contents))
    }

    /// A plain `CREATE EXTENSION` fails if we have run it first.
    pub fn creates_extension(&self) -> bool {
        let text = String::from_utf8_lossy(&self.contents).to_lowercase();
        let code = text.lines().map(|line| line.split_once("--").map_or(line, |(code, _)| code));
        let words: Vec<_> = code
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .filter(|word| !matches!(*word, "" | "if" | "not" | "exists"))
            .collect();
        words.windows(3).any(|words| words == ["create", "extension", "ship_sync"])
    }
}

impl fmt::Display for Script {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(formatter)
    }
}

/// Waits for other contents. Reading them, unlike file events, follows editors that save by renaming.
pub async fn next_edit(script: Option<&Script>) -> Script {
    let Some(script) = script else { return std::future::pending().await };
    let mut last_read = None;
    loop {
        tokio::time::sleep(WATCH_INTERVAL).await;
        match Script::read(&script.path).ok().filter(|read| read != script) {
            // The same twice, so the editor has finished writing.
            Some(read) if last_read.as_ref() == Some(&read) => return read,
            read => last_read = read,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_statement_counts_as_creating_the_extension() {
        for (text, creates) in [
            ("\u{feff}CREATE EXTENSION ship_sync;\r\n", true),
            ("create extension\n  if not exists \"ship_sync\" cascade;", true),
            ("-- CREATE EXTENSION ship_sync;\nCREATE EXTENSION citext;", false),
            ("SELECT ship.sync('notes', owner => 'user_id');", false),
        ] {
            let script = Script { path: PathBuf::new(), contents: text.into() };
            assert_eq!(script.creates_extension(), creates, "{text}");
        }
    }
}
