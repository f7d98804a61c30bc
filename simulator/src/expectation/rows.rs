//! What the laws say that a client must show. It shares no code with the client.

use std::rc::Rc;

use serde::Serialize;
use shiprel::model::{Model, Relation, cells};
use shiprel::{Expr, Row, Value};

use crate::database::change::{Action, Change, Edit};
use crate::database::query::Scope;

/// A write that a client shows on its rows.
pub struct Overlay {
    pub is_request: bool,
    pub has_failed: bool,
    pub changes: Vec<Change>,
}

pub struct Expected {
    pub row: Rc<Row>,
    pub verdict: Verdict,
    /// If one write touches the row: its position, and the columns in which another answer is a correction.
    pub decided: Option<(usize, Vec<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Confirmed,
    /// It is confirmed, but past a limit. It can show only in the place of a row that a write has taken out.
    Spare,
    /// It is confirmed, and a write to a related table or to an ancestor may take it out. Only some clients hold the rows that tell.
    Unsure,
    Saving,
    Pending,
    /// Only a request says that it has left.
    FilteredOut,
    /// Its one write has failed, and the row is what that tried.
    Attempted,
    /// Some of its writes have failed, and the row is what the others leave.
    Failed,
    /// A write takes it out, or leaves it out.
    Absent,
    /// The laws allow more than one answer.
    Open,
}

/// Confirmed rows of one table.
#[derive(Default)]
pub struct Held {
    /// A client has these, whole.
    pub surely: Vec<Rc<Row>>,
    /// It may have these too, as a window's spare rows or with only some of their columns.
    pub perhaps: Vec<Rc<Row>>,
}

/// The rows of `scope` in its order. It has `own`, and the client has `held` of that table in all its scopes.
pub fn expect(model: &Model, scope: &Scope, own: &Held, held: &Held, overlays: &[Overlay]) -> Vec<Expected> {
    let relation = &model.relations[scope.relation];
    let mut touched: Vec<Touched> = Vec::new();
    for (position, overlay) in overlays.iter().enumerate() {
        for change in overlay.changes.iter().filter(|change| change.relation == scope.relation) {
            match touched.iter_mut().find(|row| row.key == change.key) {
                Some(row) => row.effects.push((position, overlay, change)),
                None => touched.push(Touched { key: &change.key, effects: vec![(position, overlay, change)] }),
            }
        }
    }
    let has_key = |row: &Row, key: &[Value]| cells(row, &relation.key).eq(key);
    let mut all = Vec::new();
    for (rows, verdict) in [(&own.surely, Verdict::Confirmed), (&own.perhaps, Verdict::Spare)] {
        let untouched = rows.iter().filter(|row| !touched.iter().any(|other| has_key(row, other.key)));
        all.extend(untouched.map(|row| Expected { row: row.clone(), verdict, decided: None }));
    }
    for row in &touched {
        let [member, spare, borrowed, doubtful] = [&own.surely, &own.perhaps, &held.surely, &held.perhaps]
            .map(|rows| rows.iter().find(|other| has_key(other, row.key)));
        all.extend(match member.map_or(spare.or(doubtful.filter(|_| borrowed.is_none())), |_| None) {
            Some(row) => Some(Expected { row: row.clone(), verdict: Verdict::Open, decided: None }),
            None => row.expected(relation, scope, member.or(borrowed), member.is_some()),
        });
    }
    let reaches_others = |change: &Change| {
        scope.is_related_to(change.relation) || (change.relation == scope.relation && cascades(relation, change))
    };
    if overlays.iter().flat_map(|overlay| &overlay.changes).any(reaches_others) {
        for Expected { verdict, .. } in &mut all {
            *verdict =
                if matches!(verdict, Verdict::Confirmed | Verdict::Spare) { Verdict::Unsure } else { Verdict::Open };
        }
        for row in held.surely.iter().chain(&held.perhaps) {
            if !all.iter().any(|other| cells(&other.row, &relation.key).eq(cells(row, &relation.key))) {
                all.push(Expected { row: row.clone(), verdict: Verdict::Open, decided: None });
            }
        }
    }
    all.sort_by(|a, b| scope.compare(model, &a.row, &b.row));
    all
}

/// Whether it trashes or restores a row of a tree. The descendants that follow are those that the client held then.
fn cascades(relation: &Relation, change: &Change) -> bool {
    let (Action::Update(edit) | Action::Insert { instead: Some(edit), .. }) = &change.action else { return false };
    edit.fields.iter().any(|(at, _)| relation.tree.is_some_and(|tree| tree.trash == Some(*at)))
}

struct Touched<'a> {
    key: &'a [Value],
    effects: Vec<(usize, &'a Overlay, &'a Change)>,
}

impl Touched<'_> {
    fn expected(
        &self,
        relation: &Relation,
        scope: &Scope,
        base: Option<&Rc<Row>>,
        is_member: bool,
    ) -> Option<Expected> {
        let requests = self.effects.iter().filter(|(_, write, _)| write.is_request).count();
        let has_failed = self.effects.iter().any(|(_, write, _)| write.has_failed);
        let is_alone = self.effects.iter().all(|(position, ..)| *position == self.effects[0].0);
        let (mut target, mut last, mut is_sure, mut columns) = (base.cloned(), base.cloned(), true, Vec::new());
        for (_, _, change) in self.effects.iter().filter(|(_, write, _)| is_alone || !write.has_failed) {
            match predict(relation, change, target.as_ref(), &mut columns) {
                Some(next) => target = next,
                None => is_sure = false,
            }
            last = target.clone().or(last);
        }
        let is_unchanged = target.as_ref().map(Rc::as_ptr) == base.map(Rc::as_ptr);
        let selection = match &target {
            // It may show under a row that a write has brought in.
            Some(_) if is_unchanged && !is_member && scope.link.is_some() => None,
            _ if is_unchanged => Some(is_member),
            None => Some(false),
            // The client has a clock of its own, and the model's stands still.
            Some(_) if scope.reads_clock => None,
            Some(row) => {
                let stays =
                    || base.is_some_and(|base| is_member && scope.deciding_cells().all(|at| base[at] == row[at]));
                scope.selects(row).or_else(|| stays().then_some(true))
            }
        };
        let is_selected = selection == Some(true);
        let verdict = match () {
            () if !is_sure || selection.is_none() => Verdict::Open,
            () if has_failed && is_alone && (is_selected || is_member) => Verdict::Attempted,
            () if has_failed && is_selected => Verdict::Failed,
            () if has_failed => Verdict::Open,
            () if is_selected && requests > 0 => Verdict::Pending,
            () if is_selected => Verdict::Saving,
            () if is_member && requests == self.effects.len() => Verdict::FilteredOut,
            () if requests > 0 && self.effects.len() > 1 => Verdict::Open,
            () => Verdict::Absent,
        };
        let keyed = || {
            let mut row = vec![Value::Null; relation.columns.len()];
            relation.key.iter().zip(self.key).for_each(|(at, value)| row[*at] = value.clone());
            Rc::new(row)
        };
        let row = last.or_else(|| (verdict == Verdict::Open).then(keyed))?;
        Some(Expected { row, verdict, decided: is_alone.then_some((self.effects[0].0, columns)) })
    }
}

/// The row after `change` with no constraint in its way, unless a sum overflows. It adds to the `columns` that are
/// written.
fn predict(
    relation: &Relation,
    change: &Change,
    row: Option<&Rc<Row>>,
    columns: &mut Vec<usize>,
) -> Option<Option<Rc<Row>>> {
    // A client takes a guard on a column that it lacks to hold.
    let is_hidden = |part: &Expr| matches!(part, Expr::Cell(at) if !relation.synced.contains(at));
    let admits =
        |edit: &Edit, row: &Row| edit.admits(row) || edit.guard.as_ref().is_some_and(|guard| guard.contains(is_hidden));
    Some(match (&change.action, row) {
        (Action::Insert { instead: Some(edit), .. } | Action::Update(edit), Some(row)) if admits(edit, row) => {
            columns.extend(edit.fields.iter().map(|(at, _)| *at));
            Some(edit.apply(relation, row).ok()?.into())
        }
        (Action::Insert { instead: None, row, unknown }, _) | (Action::Insert { row, unknown, .. }, None) => {
            columns.extend((0..row.len()).filter(|at| !unknown.contains(at)));
            Some(row.clone().into())
        }
        (Action::Delete(edit), Some(row)) if admits(edit, row) => None,
        (_, row) => row.cloned(),
    })
}
