//! `ship.read`, answered from a snapshot.

use shiprel::log::fact::{Refusal, ShapeId};
use shiprel::model::cells;
use shiprel::protocol::rpc::{Call, Found, Reading};
use shiprel::view::Select;
use shiprel::{Row, Value};

use super::declared::Output;
use super::query::{Bound, compare};
use super::shape::Shape;
use super::snapshot::Snapshot;
use super::totals;

/// A lookup that finds more is given up. It is small, so that a run also meets views that must do without.
const MOST_LOOKED_UP: usize = 8;

impl Snapshot<'_> {
    pub fn read(&self, reading: &Reading) -> Found {
        match reading {
            Reading::Lookup { shape, cell, values, .. } => self.look_up(*shape, *cell, values),
            Reading::Select { identity, call, select } => self
                .select(&identity.user, call, select)
                .map_or_else(|refusal| Found::Refused(Some(refusal)), Found::Rows),
        }
    }

    fn look_up(&self, ShapeId(relation): ShapeId, cell: usize, values: &[Value]) -> Found {
        let shape = Shape::of(self.state.model, relation as usize);
        let rows = self.state.tables[relation as usize].iter().map(|row| shape.row(row));
        let found: Vec<_> = rows.filter(|row| values.contains(&row[cell])).collect();
        if found.len() > MOST_LOOKED_UP { Found::Unknown } else { Found::Rows(found) }
    }

    fn select(&self, user: &str, call: &Call, select: &Select) -> Result<Vec<Row>, Refusal> {
        let (state, Select { include, parents, keys, after, limit, .. }) = (&self.state, select);
        let query = Bound::named(state.model, call, user)?;
        if let Output::Totals(aggregate) = query.output {
            return Ok(totals::subtotals(state, user, &query, &totals::plan(state.model, &query, aggregate, None)));
        }
        let scope = query.at(include.as_deref())?;
        let (relation, order) = (state.relation(scope.relation), scope.total_order(state.model));
        let bound = after.as_ref().map(|values| {
            let value_of =
                |name: &String| order.iter().position(|term| term.column == *name).map(|at| values[at].clone());
            Row::from_iter(relation.columns.iter().map(|column| value_of(&column.name).unwrap_or(Value::Null)))
        });
        let mut rows = scope.candidates(state, user);
        rows.retain(|row| {
            scope.link.as_ref().is_none_or(|link| parents.contains(&row[link.here[0]]))
                && keys.as_ref().is_none_or(|keys| keys.iter().any(|key| cells(row, &relation.key).eq(key)))
                && bound.as_ref().is_none_or(|bound| compare(&order, &relation.columns, row, bound).is_gt())
        });
        let sent = query.sent(state.model, scope);
        let cell = |row: &Row, at: &usize| if sent.contains(at) { row[*at].clone() } else { Value::Null };
        Ok(scope
            .first(rows, *limit)
            .iter()
            .map(|row| relation.synced.iter().map(|at| cell(row, at)).collect())
            .collect())
    }
}
