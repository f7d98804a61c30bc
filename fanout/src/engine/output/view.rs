//! A view, with what its client has been sent of it.

use std::sync::Arc;

use imbl::OrdMap;
use rustc_hash::FxHashMap;
use shiprel::access::{Grant, Scope};
use shiprel::view::{ContentHash, Key, RowChange, SharedRow, View};

use super::delta::Delta;
use super::events::Rendered;

#[derive(Clone)]
pub struct SentView {
    pub grant: Arc<Grant>,
    pub view: View,
    sent: Sent,
    /// As for a [`View`], and with what was sent of its rows.
    pub content: Option<ContentHash>,
}

#[derive(Clone, Default)]
struct Sent {
    rows: OrdMap<Key, Fingerprint>,
    content: ContentHash,
}

#[derive(Clone, PartialEq)]
struct Fingerprint {
    /// As it was spelled, since the client does not know that `1.0` equals `1.00`.
    key: Arc<[u8]>,
    hash: ContentHash,
}

impl SentView {
    /// Calls `send` with every row of a view that has just been read.
    pub fn first(grant: Arc<Grant>, mut view: View, renderer: &mut Renderer, mut send: impl FnMut(&Rendered)) -> Self {
        let mut sent = Sent::default();
        for RowChange { key, row } in view.take_changes() {
            let Some(row) = row else { continue };
            let (text, fingerprint) = renderer.render(&grant.scope, row);
            send(text);
            sent.insert(key, fingerprint);
        }
        Self::new(grant, view, sent)
    }

    /// `view` is this one after an update, or else it `is_whole`: it has been read anew, and reports all its rows.
    pub fn followed_by(
        &self,
        grant: Arc<Grant>,
        mut view: View,
        is_whole: bool,
        renderer: &mut Renderer,
    ) -> (Self, Delta) {
        let (mut sent, mut delta) = (self.sent.clone(), Delta::default());
        let mut changes = view.take_changes();
        if is_whole {
            changes.sort_by(|a, b| a.key.cmp(&b.key));
            let is_gone = |key: &&Key| changes.binary_search_by(|change| change.key.cmp(key)).is_err();
            let gone: Vec<_> =
                sent.rows.keys().filter(is_gone).map(|key| RowChange { key: key.clone(), row: None }).collect();
            changes.extend(gone);
        }
        for RowChange { key, row } in changes {
            let Some(row) = row else {
                sent.remove(&key).into_iter().for_each(|old| delta.remove(&old.key));
                continue;
            };
            let (text, new) = renderer.render(&grant.scope, row);
            if sent.rows.get(&key) != Some(new) {
                sent.insert(key, new).filter(|old| old.key != new.key).inspect(|old| delta.remove(&old.key));
                delta.put(&text.row);
            }
        }
        (Self::new(grant, view, sent), delta)
    }

    /// `other` had the same content, and has since gone the way that this one would.
    pub fn with_rows_of(&self, other: &Self) -> Self {
        let Self { view, sent, content, .. } = other;
        Self { grant: self.grant.clone(), view: self.view.with_rows_of(view), sent: sent.clone(), content: *content }
    }

    fn new(grant: Arc<Grant>, view: View, sent: Sent) -> Self {
        let Scope { columns, cells, key, .. } = &*grant.scope;
        let content = view.content().map(|rows| ContentHash::of((rows, sent.content, columns.len(), cells, key)));
        Self { grant, view, sent, content }
    }
}

impl Sent {
    fn insert(&mut self, key: Key, new: &Fingerprint) -> Option<Fingerprint> {
        self.content += new.hash;
        self.rows.insert(key, new.clone()).inspect(|old| self.content -= old.hash)
    }

    fn remove(&mut self, key: &Key) -> Option<Fingerprint> {
        self.rows.remove(key).inspect(|old| self.content -= old.hash)
    }
}

/// Renders a row once, however many views show it.
#[derive(Default)]
pub struct Renderer {
    texts: FxHashMap<usize, Text>,
    /// A row is written here and then copied, so that its buffers need not grow.
    draft: Rendered,
}

struct Text {
    /// It keeps the address that the text is found by.
    _row: SharedRow,
    scope: Arc<Scope>,
    rendered: Rendered,
    fingerprint: Fingerprint,
}

impl Renderer {
    fn render(&mut self, scope: &Arc<Scope>, row: SharedRow) -> (&Rendered, &Fingerprint) {
        let address = Arc::as_ptr(&row).addr();
        if !self.texts.get(&address).is_some_and(|text| text.scope.is_laid_out_like(scope)) {
            self.draft.write(scope, &row);
            let rendered = self.draft.clone();
            let fingerprint = Fingerprint { key: rendered.key[..].into(), hash: ContentHash::of(&rendered.row) };
            self.texts.insert(address, Text { _row: row, scope: scope.clone(), rendered, fingerprint });
        }
        let text = &self.texts[&address];
        (&text.rendered, &text.fingerprint)
    }
}
