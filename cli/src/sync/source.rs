//! The places that a report can come from.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use tempfile::TempDir;

use super::report::Report;
use crate::dev::{DevDatabase, Script};

pub enum Source {
    Database(String),
    Schema(PathBuf),
    /// A schema file, in a copy of its repository as that was at some revision.
    Revision(TempDir, PathBuf),
    Saved(PathBuf),
}

impl Source {
    /// What `--against` names. Anything that is neither a URL nor a file is a revision of `schema`.
    pub fn named(name: &str, schema: Option<&Path>) -> anyhow::Result<Self> {
        if name.contains("://") {
            return Ok(Self::Database(name.to_owned()));
        }
        match Path::new(name) {
            path if path.extension().is_some_and(|end| end == "json") => Ok(Self::Saved(path.into())),
            path if path.extension().is_some_and(|end| end == "sql") => Ok(Self::Schema(path.into())),
            _ => {
                let schema = schema.context(
                    "--against takes a URL, a .json report or a .sql file, or a git revision if --schema is given",
                )?;
                check_out(name, schema).with_context(|| format!("cannot read {} at {name}", schema.display()))
            }
        }
    }

    pub async fn report(&self) -> anyhow::Result<Report> {
        match self {
            Self::Database(url) => Report::of(&url.parse()?).await,
            Self::Schema(path) => build(path).await,
            Self::Revision(copy, path) => build(&copy.path().join(path)).await,
            Self::Saved(path) => {
                let json = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
                Report::parse(&json).with_context(|| format!("{} is not from ship sync report --json", path.display()))
            }
        }
    }
}

async fn build(schema: &Path) -> anyhow::Result<Report> {
    let script = Script::read(schema)?;
    let mut database = DevDatabase::new(None, None)?;
    database.open(Some(&script)).await?;
    Report::of(&database.url().parse()?).await
}

/// Copies the whole tree, since a schema file may include others.
fn check_out(revision: &str, schema: &Path) -> anyhow::Result<Source> {
    let (schema, copy) = (schema.canonicalize()?, tempfile::Builder::new().prefix("ship-diff-").tempdir()?);
    let git = |folder: &Path, arguments: &[&str]| {
        let mut git = Command::new("git");
        // An index of our own leaves the user's untouched.
        git.arg("-C").arg(folder).args(arguments).env("GIT_INDEX_FILE", copy.path().join("index"));
        let output = git.output().context("cannot run git")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
        Ok(String::from_utf8(output.stdout)?)
    };
    let root = PathBuf::from(git(schema.parent().unwrap_or(&schema), &["rev-parse", "--show-toplevel"])?.trim_end());
    git(&root, &["read-tree", "--end-of-options", revision])?;
    git(&root, &["checkout-index", "--all", &format!("--prefix={}/tree/", copy.path().display())])?;
    let path = Path::new("tree").join(schema.strip_prefix(root)?);
    ensure!(copy.path().join(&path).exists(), "that revision does not have the file");
    Ok(Source::Revision(copy, path))
}
