//! A list of the issues that were modified last, and what Postgres says that it holds.

use anyhow::ensure;
use serde::Serialize;
use serde_json::json;
use tokio_postgres::{Client, Statement};

use super::tracker::ACME;
use crate::client::Query;
use crate::replica::Line;

pub const PAGE: usize = 100;

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum List {
    All {},
    Labelled { label: String },
    Assigned { assignee: String },
    Search { words: String },
}

impl List {
    /// The large workspace has twelve labels.
    pub fn labelled(n: usize) -> Self {
        Self::Labelled { label: format!("00000002-0000-4000-8000-{:012}", n % 12) }
    }

    pub fn arguments(&self) -> serde_json::Value {
        let mut arguments = json!(self);
        (arguments["workspace"], arguments["n"]) = (ACME.into(), PAGE.into());
        arguments
    }

    pub fn query(&self) -> Query {
        let name = if matches!(self, Self::Search { .. }) { "search_issues" } else { "recent_issues" };
        json!({ "name": name, "args": self.arguments() })
    }

    /// As SQL about the issue `i`.
    pub fn condition(&self) -> String {
        let filter = match self {
            Self::All {} => "true".to_owned(),
            Self::Labelled { label } => {
                format!("EXISTS (SELECT FROM issue_labels WHERE issue_id = i.id AND label_id = '{label}')")
            }
            Self::Assigned { assignee } => format!("i.assignee_id = '{assignee}'"),
            Self::Search { words } => format!("i.title ILIKE '%{words}%'"),
        };
        format!("i.workspace_id = '{ACME}' AND {filter}")
    }

    pub async fn bare_sql(&self, sql: &Client, limit: usize) -> anyhow::Result<Statement> {
        Ok(sql.prepare(&self.bare_text(limit)).await?)
    }

    /// The list in one statement without row security, for the user `$1`. The policies are spelled out.
    pub fn bare_text(&self, limit: usize) -> String {
        format!(
            "SELECT i.id::text, i.title::text, (SELECT name FROM users WHERE id = i.assignee_id) AS assignee,
               ARRAY(SELECT name FROM issue_labels JOIN labels ON labels.id = label_id WHERE issue_id = i.id ORDER BY name)
                 AS labels,
               i.*
             FROM issues i
             WHERE {} AND EXISTS (SELECT FROM members WHERE workspace_id = '{ACME}' AND user_id = $1)
               AND (NOT confidential OR $1 IN (creator_id, assignee_id))
             ORDER BY i.modified_at DESC, i.id LIMIT {limit}",
            self.condition()
        )
    }
}

/// Fails unless `lines` are what the bare SQL gives this user.
pub async fn check(sql: &Client, bare: &Statement, user: &str, lines: &[Line]) -> anyhow::Result<()> {
    let line =
        |row: tokio_postgres::Row| Line { id: row.get(0), title: row.get(1), assignee: row.get(2), labels: row.get(3) };
    let due: Vec<_> = sql.query(bare, &[&user]).await?.into_iter().map(line).collect();
    ensure!(!due.is_empty(), "the list of {user} is empty, which shows nothing");
    let wrong = lines.iter().zip(&due).find(|(line, due)| line != due);
    ensure!(lines == due, "{user} has {} of {} issues. Held and due: {wrong:?}", lines.len(), due.len());
    Ok(())
}
