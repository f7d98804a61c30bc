//! The folder that holds a development database, and the swap that replaces it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::TempDir;

const PASSWORD: &str = "ship-password";
const CURRENT: &str = "pgdata";
const NEXT: &str = "pgdata.next";
const PREVIOUS: &str = "pgdata.previous";
/// Inside a data folder: the fingerprint of the schema that it was built from.
const SCHEMA: &str = "ship-schema";

pub struct Store {
    folder: PathBuf,
    pub password: String,
    temporary: Option<TempDir>,
    _lock: File,
}

impl Store {
    pub fn open(folder: Option<&Path>) -> anyhow::Result<Self> {
        let (folder, temporary) = match folder {
            Some(folder) => (std::path::absolute(folder)?, None),
            None => {
                let temporary = tempfile::Builder::new().prefix("ship-dev-").tempdir()?;
                (temporary.path().to_owned(), Some(temporary))
            }
        };
        let lock = claim(&folder).with_context(|| format!("cannot keep a database in {}", folder.display()))?;
        let store = Self { password: fs::read_to_string(folder.join(PASSWORD))?, folder, temporary, _lock: lock };

        // A swap that was cut short.
        if !store.current().exists() && store.folder.join(PREVIOUS).exists() {
            fs::rename(store.folder.join(PREVIOUS), store.current())?;
        }
        Ok(store)
    }

    pub fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    pub fn current(&self) -> PathBuf {
        self.folder.join(CURRENT)
    }

    pub fn password_file(&self) -> PathBuf {
        self.folder.join(PASSWORD)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("postgres.log")
    }

    pub fn schema_fingerprint(&self) -> Option<String> {
        fs::read_to_string(self.current().join(SCHEMA)).ok()
    }

    /// An empty data folder, for [`Self::promote_next`].
    pub fn empty_next(&self) -> io::Result<PathBuf> {
        let next = self.folder.join(NEXT);
        remove(&next)?;
        DirBuilder::new().mode(0o700).create(&next)?;
        Ok(next)
    }

    /// Makes the next data folder current, and keeps the one that it replaces. Neither may be running.
    pub fn promote_next(&self, schema_fingerprint: &str) -> io::Result<()> {
        let [next, previous] = [NEXT, PREVIOUS].map(|name| self.folder.join(name));
        fs::write(next.join(SCHEMA), schema_fingerprint)?;
        if self.current().exists() {
            remove(&previous)?;
            fs::rename(self.current(), previous)?;
        }
        fs::rename(next, self.current())
    }
}

/// Marks a new or empty folder as ours by its password file, and locks it.
fn claim(folder: &Path) -> anyhow::Result<File> {
    fs::create_dir_all(folder)?;
    let lock = File::open(folder)?;
    lock.try_lock().ok().context("another ship dev is using it")?;
    let password = folder.join(PASSWORD);
    if !password.exists() {
        ensure!(fs::read_dir(folder)?.next().is_none(), "it holds other files; name a new or empty folder");
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(password)?;
        write!(file, "{}", uuid::Uuid::new_v4().simple())?;
        file.sync_all()?;
    }
    Ok(lock)
}

fn remove(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}
