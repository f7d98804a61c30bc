//! Pruning the log. Each hot window sweeps it once, oldest first.
//!
//! A row of the log can tell of several tables. A sweep replaces the changes whose time is up by
//! placeholders, and the sweep of the database's own window deletes the row unless a hold needs it.

use pgrx::datum::TimestampWithTimeZone;
use pgrx::pg_extern;
use rustc_hash::FxHashSet;
use shiprel::log::fact::{Fact, ShapeId};
use shiprel::log::note::{Note, Reversal};
use shiprel::log::seal::writes;

use super::steps::begin_step;
use crate::log::stored;
use crate::pg::select::{change, holds, perform, select};

#[derive(serde::Deserialize)]
struct DueRows {
    hot: String,
    /// The window is the database's.
    is_widest: bool,
    after: i64,
    last: i64,
    latest: String,
}

/// Takes one step, and returns whether it found anything to do.
#[pg_extern(sql = false)]
fn prune_log(began: TimestampWithTimeZone) -> bool {
    begin_step();
    let mut due: Vec<DueRows> = select!(
        "SELECT to_json(batch) FROM (
           SELECT hot::text, is_widest, due.*
           FROM (SELECT hot, bool_or(relation IS NULL) AS is_widest FROM ship.kept WHERE NOT is_held GROUP BY hot) windows,
             ship.due_rows(hot, $1) due
           WHERE last IS NOT NULL ORDER BY is_widest DESC LIMIT 1) batch",
        began
    );
    // A narrow window is no reason to apply a retried call twice, so keys get at least the default.
    let forgot_keys = holds(change!(
        "WITH gone AS (
           DELETE FROM ship.keys WHERE ctid = ANY (ARRAY(
             SELECT ctid FROM ship.keys
             WHERE at < (SELECT least($1, now()) - greatest(hot, '30 days') FROM ship.kept WHERE relation IS NULL)
             ORDER BY at LIMIT 500))
           RETURNING 1)
         SELECT to_json(EXISTS (TABLE gone))",
        began
    ));
    due.pop().inspect(DueRows::sweep).is_some() || forgot_keys
}

impl DueRows {
    fn sweep(&self) {
        let staying: Vec<ShapeId> = select!(
            "SELECT to_json(id) FROM ship.shapes LEFT JOIN ship.kept USING (relation)
             WHERE coalesce(is_held OR hot > $1::interval, NOT $2)",
            self.hot.as_str(),
            self.is_widest
        );
        let (staying, mut spared) = (FxHashSet::from_iter(staying), Vec::new());
        if !self.is_widest || !staying.is_empty() {
            stored::each(self.after, self.last, |id, row| {
                let mut facts = stored::decode(row);
                let shape =
                    |fact: &Fact| if let Fact::Reset(shape) = fact { Some(*shape) } else { Some(fact.images()?.shape) };
                if !self.is_widest || facts.iter().filter_map(shape).any(|shape| staying.contains(&shape)) {
                    expire(&mut facts, &staying);
                    stored::replace(id, row, &facts);
                    spared.push(id);
                }
            });
        }
        perform!(
            "WITH gone AS (DELETE FROM ship.log WHERE id > $1 AND id <= $2 AND id <> ALL ($3)),
               unmarked AS (DELETE FROM ship.trail WHERE log_id > $1 AND log_id <= $2 AND log_id <> ALL ($3)),
               passed AS (
                 INSERT INTO ship.horizons SELECT relation, $5::timestamptz + '1 microsecond' FROM ship.kept
                 WHERE relation IS NOT NULL AND hot <= $4::interval AND NOT is_held
                 ON CONFLICT (relation) DO UPDATE SET at = greatest(horizons.at, excluded.at))
             INSERT INTO ship.sweeps VALUES ($4::interval, $2) ON CONFLICT (hot) DO UPDATE SET log_id = $2",
            self.after,
            self.last,
            spared,
            self.hot.as_str(),
            self.latest.as_str()
        );
    }
}

/// Leaves no value of a shape that is not `staying`, also in a write's arguments or result.
fn expire(facts: &mut [Fact], staying: &FxHashSet<ShapeId>) {
    for fact in facts.iter_mut() {
        fact.forget_outcome();
        if fact.images().is_some_and(|images| !staying.contains(&images.shape)) {
            *fact = Fact::Expired;
        }
    }
    for (position, changes) in writes(facts.iter()) {
        if changes.is_none_or(|changes| changes.iter().any(|change| facts[*change] == Fact::Expired))
            && let Fact::Note(Note::End(mut end)) = facts[position].bare().clone()
        {
            if end.reversal != Reversal::Derived {
                end.reversal = Reversal::None;
            }
            facts[position] = Fact::Note(Note::End(end));
        }
    }
}
