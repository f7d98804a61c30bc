//! What a client holds of one query, as far as its node knows.

use std::sync::Arc;

use shiprel::access::{DirtyKeys, Grant};
use shiprel::protocol::digest::Digest;
use shiprel::protocol::rpc::Questions;

use crate::engine::output::delta::Answers;
use crate::engine::output::subscriber::Query;
use crate::engine::output::view::SentView;

/// What a client has of one query.
pub struct Held {
    pub query: Arc<Query>,
    pub basis: Basis,
    pub digest: Option<Arc<Digest>>,
    pub answers: Arc<Answers>,
    /// It was added to an open stream, which has sent nothing about it yet.
    pub is_new: bool,
    /// Until then: the number of the query that it ends, and whose rows the client keeps for it.
    pub replaces: Option<usize>,
    /// Present if the client's rows are those of a view.
    pub view: Option<SentView>,
}

/// What is known of the scope that a client's rows came from.
pub enum Basis {
    /// The rows are read again.
    Nothing,
    /// They are replayed to, if Postgres grants a scope with this tag. It answers the questions too.
    Tag(Questions),
    /// They are replayed to. Postgres is asked only about the dirty keys, if there are any.
    Grant(Arc<Grant>, DirtyKeys),
}

impl Held {
    pub fn new(query: Arc<Query>, basis: Basis, digest: Option<Arc<Digest>>) -> Self {
        Self { query, basis, digest, answers: Arc::default(), is_new: false, replaces: None, view: None }
    }

    /// Has the rows read again.
    pub fn forget_scope(&mut self) {
        (self.basis, self.answers) = (Basis::Nothing, Arc::default());
    }

    /// Its grant, if Postgres need not be asked about that.
    pub fn clean_grant(&self) -> Option<&Arc<Grant>> {
        match &self.basis {
            Basis::Grant(grant, dirty_keys) if *dirty_keys == DirtyKeys::NONE => Some(grant),
            _ => None,
        }
    }
}

impl Held {
    /// Keeps the answers to the questions that were sent to Postgres.
    pub fn learn(&mut self, grant: &Grant) {
        if let Basis::Tag(Questions { all, .. }) = &mut self.basis
            && !all.is_empty()
        {
            Arc::make_mut(&mut self.answers).extend(all.drain(..).zip(grant.answers.iter().copied()));
        }
    }
}
