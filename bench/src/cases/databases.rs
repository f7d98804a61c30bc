//! The two databases that cases run on. Each starts when a case first needs it.

use super::issues::{Size, Tracker};
use crate::stack::{SOURCES, Stack};

pub struct Databases {
    size: Size,
    items: Option<Stack>,
    tracker: Option<Tracker>,
}

impl Databases {
    pub fn new(size: Size) -> Self {
        Self { size, items: None, tracker: None }
    }

    /// That of `schema.sql`, settled.
    pub async fn items(&mut self) -> anyhow::Result<&Stack> {
        let stack = match self.items.take() {
            Some(stack) => stack,
            None => Stack::start(|dev| _ = dev.arg(format!("--schema={SOURCES}/schema.sql"))).await?,
        };
        stack.settle().await?;
        Ok(self.items.insert(stack))
    }

    /// That of `issues/schema.sql`, settled.
    pub async fn tracker(&mut self) -> anyhow::Result<&Tracker> {
        let tracker = match self.tracker.take() {
            Some(tracker) => tracker,
            None => Tracker::start(self.size).await?,
        };
        tracker.stack.settle().await?;
        Ok(self.tracker.insert(tracker))
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        for stack in self.items.into_iter().chain(self.tracker.map(|tracker| tracker.stack)) {
            stack.stop().await?;
        }
        Ok(())
    }
}
