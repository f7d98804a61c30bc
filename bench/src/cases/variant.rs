//! The cases about access run on two schemas, each with a query that pins its topic and one that does not.

use futures_util::future::try_join_all;
use serde_json::json;

use crate::client::{Endpoint, Query, Stream};
use crate::rename::Rename;
use crate::stack::{Fanout, Stack};

/// The first of the crews, and of the workspaces, that the measured writes do not concern.
pub const FIRST_OTHER: i32 = 100;
const LAST_WITH_ROWS: i32 = 115;

#[derive(Clone, Copy)]
pub struct Variant {
    is_tracker: bool,
    is_pinned: bool,
}

impl Variant {
    pub const FIRST: Self = Self { is_tracker: false, is_pinned: true };

    /// Runs a case on each variant.
    pub async fn each<T>(mut case: impl AsyncFnMut(Self) -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
        let mut results = Vec::new();
        for (is_tracker, is_pinned) in [(false, true), (false, false), (true, true), (true, false)] {
            results.push(case(Self { is_tracker, is_pinned }).await?);
        }
        Ok(results)
    }

    pub fn name(self, case: &str) -> String {
        format!(
            "{case}{}{}",
            if self.is_tracker { "_tracker" } else { "" },
            if self.is_pinned { "" } else { "_unpinned" }
        )
    }

    pub async fn fanout(self, stack: &Stack) -> anyhow::Result<Fanout> {
        if self.is_tracker { stack.fanout_as("authenticated").await } else { stack.fanout().await }
    }

    pub async fn rename(self, stack: &Stack) -> anyhow::Result<Rename<'_>> {
        Rename::in_table(&stack.sql, if self.is_tracker { "issues" } else { "items" }).await
    }

    /// What a member of this crew or workspace subscribes to.
    pub async fn query(self, stack: &Stack, group: i32) -> anyhow::Result<Query> {
        Ok(match (self.is_tracker, self.is_pinned) {
            (false, true) => stack.items_of(group).await?,
            (false, false) => json!({ "name": "all_items" }),
            (true, true) => json!({ "name": "issues_in", "args": { "workspace": stack.project(group).await? } }),
            (true, false) => json!({ "name": "all_issues" }),
        })
    }

    /// One stream each for a member of this many other groups.
    pub async fn subscribe_others(self, stack: &Stack, endpoint: &Endpoint, count: i32) -> anyhow::Result<Vec<Stream>> {
        let users = &stack.ids(-3, FIRST_OTHER + count).await?;
        let subscribe = |group: i32| async move {
            let rows = if group <= LAST_WITH_ROWS { 100 } else { 0 };
            endpoint.subscribe(&users[group as usize - 1], "other", &self.query(stack, group).await?, rows).await
        };
        try_join_all((FIRST_OTHER..FIRST_OTHER + count).map(subscribe)).await
    }

    /// SQL that takes that member out of group `$1` if they are in it, and otherwise puts them back.
    pub fn toggle_member(self) -> &'static str {
        if self.is_tracker {
            "UPDATE members SET suspended = NOT suspended WHERE user_id = id(-3, $1)"
        } else {
            "WITH gone AS (DELETE FROM crew_members WHERE user_id = id(-3, $1)::text RETURNING 1)
             INSERT INTO crew_members SELECT id(-1, $1), id(-3, $1) WHERE NOT EXISTS (TABLE gone)"
        }
    }
}
