//! A Postgres with the example issue tracker.

use crate::stack::{SOURCES, Stack};
use crate::zero::App;

/// The large workspace.
pub const ACME: &str = "00000001-0000-4000-8000-000000000000";

pub const ZERO_APP: App = App {
    module: "issues.mjs",
    schema: include_str!("../../../../examples/issues/tables.sql"),
    tables: &[
        ("users", "users"),
        ("workspaces", "workspaces"),
        ("members", "members"),
        ("labels", "labels"),
        ("issues", "issues"),
        ("issue_labels", "issue_labels"),
        ("comments", "comments"),
    ],
};

#[derive(Clone, Copy)]
pub struct Size {
    pub issues: usize,
    /// The members of the large workspace, who are its viewers.
    pub people: usize,
    /// The pages that a list grows to.
    pub pages: usize,
    /// In one round.
    pub writes: usize,
}

impl Size {
    pub const FULL: Self = Self { issues: 200_000, people: 1000, pages: 50, writes: 1000 };
    pub const SMALL: Self = Self { issues: 4000, people: 40, pages: 5, writes: 100 };
}

pub struct Tracker {
    pub stack: Stack,
    pub size: Size,
}

impl Tracker {
    pub async fn start(size: Size) -> anyhow::Result<Self> {
        let stack = Stack::start(|dev| {
            dev.args(["schema", "seed"].map(|script| format!("--{script}={SOURCES}/issues/{script}.sql")));
            dev.env("ISSUES", size.issues.to_string()).env("PEOPLE", size.people.to_string());
        });
        Ok(Self { stack: stack.await?, size })
    }

    /// The nth member of the large workspace, counting from 0 and wrapping around.
    pub fn user(&self, n: usize) -> String {
        format!("user{}", 1 + n % self.size.people)
    }
}
