//! A view, with what its client has been sent of it.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use imbl::OrdMap;
use rustc_hash::FxHashMap;
use shiprel::Row;
use shiprel::access::{Grant, Scope};
use shiprel::view::{NoSource, Noted, RowChange, SharedRow, View};

use super::delta::Delta;
use super::events::Rendered;

/// Users write the rows, so the hash is one that they cannot make collide.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone)]
pub struct SentView {
    pub grant: Arc<Grant>,
    pub view: View,
    /// By the values of their keys.
    sent: OrdMap<Row, Fingerprint>,
}

#[derive(Clone, PartialEq)]
struct Fingerprint {
    /// As it was spelled, since the client does not know that `1.0` equals `1.00`.
    key: Arc<[u8]>,
    hash: u64,
}

impl SentView {
    /// Calls `send` with every row of a view that has just been read.
    pub fn first(grant: Arc<Grant>, mut view: View, renderer: &mut Renderer, mut send: impl FnMut(&Rendered)) -> Self {
        let mut sent = OrdMap::new();
        for RowChange { key, row } in view.take_changes() {
            let Some(row) = row else { continue };
            let (text, fingerprint) = renderer.render(&grant.scope, row);
            send(text);
            sent.insert(key, fingerprint.clone());
        }
        Self { grant, view, sent }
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
            let is_gone = |key: &&Row| changes.binary_search_by(|change| change.key.cmp(key)).is_err();
            let gone: Vec<_> =
                sent.keys().filter(is_gone).map(|key| RowChange { key: key.clone(), row: None }).collect();
            changes.extend(gone);
        }
        for RowChange { key, row } in changes {
            let Some(row) = row else {
                sent.remove(&key).into_iter().for_each(|old| delta.remove(&old.key));
                continue;
            };
            let (text, new) = renderer.render(&grant.scope, row);
            if sent.get(&key) != Some(new) {
                sent.insert(key, new.clone()).filter(|old| old.key != new.key).inspect(|old| delta.remove(&old.key));
                delta.put(&text.row);
            }
        }
        (Self { grant, view, sent }, delta)
    }

    /// After the changes of one commit that concern it. Nothing, if it cannot tell without Postgres.
    pub fn after(&self, changes: &[&Noted], renderer: &mut Renderer) -> Option<(Self, Delta)> {
        let mut view = self.view.clone();
        view.note(changes);
        view.settle(&mut NoSource).then(|| self.followed_by(self.grant.clone(), view, false, renderer))
    }
}

/// Renders a row once, however many views show it.
#[derive(Default)]
pub struct Renderer(FxHashMap<usize, Text>);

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
        if !self.0.get(&address).is_some_and(|text| text.scope.is_laid_out_like(scope)) {
            let mut rendered = Rendered::default();
            rendered.write(scope, &row);
            let fingerprint = Fingerprint { key: rendered.key[..].into(), hash: HASHER.hash_one(&rendered.row) };
            self.0.insert(address, Text { _row: row, scope: scope.clone(), rendered, fingerprint });
        }
        let text = &self.0[&address];
        (&text.rendered, &text.fingerprint)
    }
}
