//! What a viewer of a list of issues holds, from either side's frames.

use std::collections::HashMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

/// The messages of one commit, unparsed, so that reading them takes little from the servers.
pub type Frame = Vec<Bytes>;

/// A subscription to a list, with us or with Zero.
pub trait Frames: Send + 'static {
    fn next_frame(&mut self) -> impl Future<Output = anyhow::Result<Frame>> + Send;

    fn replay<'a>(frames: impl Iterator<Item = &'a Frame>) -> anyhow::Result<Replica>;

    /// The frames up to the first that has this text.
    async fn frames_until(&mut self, text: &str) -> anyhow::Result<Vec<Frame>> {
        let has_text = |message: &Bytes| memchr::memmem::find(message, text.as_bytes()).is_some();
        let mut frames: Vec<Frame> = Vec::new();
        while !frames.last().is_some_and(|frame| frame.iter().any(has_text)) {
            frames.push(self.next_frame().await?);
        }
        Ok(frames)
    }
}

/// Each table's rows, as objects, by the JSON of their keys.
#[derive(Default)]
pub struct Replica(HashMap<String, HashMap<String, Value>>);

/// An issue as a list shows it.
#[derive(Debug, Deserialize, PartialEq)]
pub struct Line {
    pub id: String,
    pub title: String,
    pub assignee: Option<String>,
    pub labels: Vec<String>,
}

impl Replica {
    pub fn table(&mut self, name: &str) -> &mut HashMap<String, Value> {
        self.0.entry(name.to_owned()).or_default()
    }

    /// The issues that were modified last.
    pub fn lines(&self, limit: usize) -> Vec<Line> {
        let rows = |table| self.0.get(table).into_iter().flat_map(HashMap::values);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let name = |table, id: &Value| rows(table).find(|row| row["id"] == *id).map(|row| text(&row["name"]));
        // Zero's times are numbers of milliseconds, and ours are text that sorts.
        let time = |time: &Value| time.as_f64().map_or_else(|| text(time), |number| format!("{number:020.3}"));
        let mut issues: Vec<_> = rows("issues").collect();
        issues.sort_by_cached_key(|issue| (std::cmp::Reverse(time(&issue["modified_at"])), text(&issue["id"])));
        let line = |issue: &Value| {
            let links = rows("issue_labels").filter(|link| link["issue_id"] == issue["id"]);
            let mut labels: Vec<_> = links.filter_map(|link| name("labels", &link["label_id"])).collect();
            labels.sort();
            let assignee = name("users", &issue["assignee_id"]);
            Line { id: text(&issue["id"]), title: text(&issue["title"]), assignee, labels }
        };
        issues.into_iter().take(limit).map(line).collect()
    }
}
