//! Finds Postgres's programs, and runs its server as a user that it accepts.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use tempfile::TempDir;

/// A Postgres that has the extension.
pub struct Installation {
    bin: PathBuf,
    /// Whom the server runs as when we are root, which Postgres refuses.
    account: Option<User>,
    /// Holds `bin`, if the account cannot reach the original.
    copy: Option<TempDir>,
}

impl Installation {
    /// The Postgres built with this `ship`, else that of `PG_CONFIG`, else that of `pg_config` on `PATH`.
    pub fn find() -> anyhow::Result<Self> {
        let beside = std::env::current_exe()?.with_file_name("pg_config");
        let pg_config = match beside.exists() {
            true => beside,
            false => std::env::var_os("PG_CONFIG").unwrap_or_else(|| "pg_config".into()).into(),
        };
        let [bin, lib, share] = folders(&pg_config).with_context(|| {
            format!("cannot run {}: install Postgres 15 or later, or set PG_CONFIG", pg_config.display())
        })?;
        ensure!(bin.join("initdb").exists(), "{} has no Postgres server: install it, or set PG_CONFIG", bin.display());
        ensure!(
            share.join("extension/ship_sync.control").exists(),
            "the Postgres in {} has no ship_sync extension: install it there, or set PG_CONFIG",
            bin.display()
        );

        let mut installation = Self { bin, account: None, copy: None };
        if Uid::effective().is_root() {
            let nobody = User::from_name("nobody")?;
            installation.account =
                Some(nobody.context("Postgres cannot run as root, and there is no user \"nobody\"")?);
            if installation.as_account("postgres").arg("--version").output().is_err() {
                installation
                    .copy_within_reach(&[&lib, &share])
                    .context("cannot copy Postgres to a temporary folder")?;
            }
        }
        Ok(installation)
    }

    /// A client program, which runs as us and so can read the user's files.
    pub fn client(&self, program: &str) -> tokio::process::Command {
        supervised(self.command(program))
    }

    /// `initdb` or `postgres`, on this data folder.
    pub fn server(&self, program: &str, data: &Path) -> anyhow::Result<tokio::process::Command> {
        let mut command = self.as_account(program);
        let data = self.hand_over(&mut command, data)?;
        command.arg("-D").arg(data);
        Ok(supervised(command))
    }

    /// Gives a file or folder to the server's account, and returns the name by which `command` can open it.
    pub fn hand_over(&self, command: &mut Command, path: &Path) -> anyhow::Result<OsString> {
        let Some(account) = &self.account else { return Ok(path.into()) };
        let file = File::open(path)?;
        let owner = Uid::from_raw(file.metadata()?.uid());
        ensure!(owner.is_root() || owner == account.uid, "{} is user {owner}'s: run ship dev as them", path.display());
        fchown(&file, Some(account.uid.as_raw()), Some(account.gid.as_raw()))?;
        // The folders above it, such as root's home, may be closed to the account. A descriptor skips them.
        let name = format!("/proc/self/fd/{}", file.as_raw_fd());
        // SAFETY: `fcntl` is async-signal-safe, and the closure allocates nothing.
        unsafe { command.pre_exec(move || Ok(fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)) };
        Ok(name.into())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        // Settings meant for the user's other databases must not redirect ours.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
            command.env_remove(name);
        }
        command.stdin(Stdio::null());
        command
    }

    fn as_account(&self, program: &str) -> Command {
        let mut command = self.command(program);
        // With RUST_BACKTRACE, pgrx takes a slow backtrace at every ordinary error and adds it to the DETAIL.
        command.current_dir("/").env("LC_ALL", "C").env_remove("RUST_BACKTRACE");
        if let Some(account) = &self.account {
            command.uid(account.uid.as_raw()).gid(account.gid.as_raw());
        }
        command
    }

    /// Postgres finds its files relative to its programs, so the copy keeps the layout.
    fn copy_within_reach(&mut self, folders: &[&Path]) -> anyhow::Result<()> {
        let copy = tempfile::Builder::new().prefix("ship-postgres-").tempdir()?;
        let copied =
            Command::new("cp").args(["-RL", "--parents"]).arg(&self.bin).args(folders).arg(copy.path()).status()?;
        ensure!(copied.success(), "cp failed");
        ensure!(Command::new("chmod").args(["-R", "a+rX"]).arg(copy.path()).status()?.success(), "chmod failed");
        self.bin = copy.path().join(self.bin.strip_prefix("/")?);
        self.copy = Some(copy);
        Ok(())
    }
}

fn folders(pg_config: &Path) -> anyhow::Result<[PathBuf; 3]> {
    let output = Command::new(pg_config).args(["--bindir", "--pkglibdir", "--sharedir"]).output()?;
    let folders: Vec<_> = String::from_utf8(output.stdout)?.lines().map(PathBuf::from).collect();
    folders.try_into().ok().with_context(|| String::from_utf8_lossy(&output.stderr).trim().to_owned())
}

/// Ties a program's life to ours, even through `kill -9`. Its own process group keeps Ctrl+C from it,
/// so that we choose the order of stopping.
fn supervised(mut command: Command) -> tokio::process::Command {
    command.process_group(0);
    // The signal comes when the spawning thread ends, so only the main thread may spawn these.
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is async-signal-safe, and the closure allocates nothing.
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGINT)?));
    }
    command.into()
}
