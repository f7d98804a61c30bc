//! The streams that wait for a connection on which to resync.

use std::sync::Arc;

use crate::engine::ResyncTask;
use crate::fair_queue::{FairQueue, Turn};

/// Views that are updated in one batch share nearly all of the work.
const VIEW_UPDATES_PER_GRANT: usize = 32;

/// It has at most one task per stream, so the limit on streams bounds it.
#[derive(Clone)]
pub struct ResyncQueue(Arc<FairQueue<ResyncTask>>);

impl ResyncQueue {
    pub fn new(workers: usize) -> Self {
        Self(Arc::new(FairQueue::new(workers)))
    }

    pub fn submit(&self, task: ResyncTask) {
        let delay = task.delay();
        if delay.is_zero() && task.subscriber.outbox.waiting_bytes() == 0 {
            return self.push(task);
        }
        let queue = self.clone();
        tokio::spawn(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            std::future::poll_fn(|context| task.subscriber.outbox.poll_drained(context)).await;
            queue.push(task);
        });
    }

    /// Up to `most` tasks that can share a snapshot, or many more if they only bring views up to date.
    pub async fn take(&self, most: usize) -> (Vec<ResyncTask>, Turn<'_, ResyncTask>) {
        let room = |next: &ResyncTask| if next.only_updates_views() { VIEW_UPDATES_PER_GRANT * most } else { most };
        self.0.take(|batch, next| batch.len() < room(next) && batch[0].can_share(next)).await
    }

    fn push(&self, task: ResyncTask) {
        let subscriber = task.subscriber.clone();
        self.0.push(subscriber.user(), task);
    }
}
