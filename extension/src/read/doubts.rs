//! Follows the doubts about a grant down to the rows that they can concern.

use pgrx::pg_sys::Oid;
use shiprel::amendment::{Amendment, Doubts, MAX_DOUBTS};
use shiprel::{Row, Value};

use super::sets::{Search, Values};
use crate::args::Signature;
use crate::pg::session::as_table_owner;
use crate::pg::statement::Argument;
use crate::plan::{Lineage, OwnersSearch, Shape};

/// With more rows under its doubts, a scope is read again whole.
const MAX_AMENDMENT_BYTES: usize = 1 << 20;
/// The same for all that one call answers.
pub const MAX_AMENDMENTS_BYTES: usize = 32 << 20;
const ROWS_PER_FETCH: u32 = 64;

/// A lineage with its statements.
pub struct Tracer {
    pub lineage: Lineage,
    descents: Vec<(Oid, Search)>,
    rows: Search,
}

/// The part of a query that is in doubt.
pub struct Part {
    /// For each set, the values that may have changed.
    pub doubted: Vec<Values>,
    pub amendment: Amendment,
}

impl Tracer {
    pub fn new(lineage: Lineage, signature: &Signature) -> Self {
        let prepare = |OwnersSearch { owner, search }: &OwnersSearch| (*owner, Search::new(search));
        let descents = lineage.descents.iter().map(|descent| prepare(&descent.search)).collect();
        Self { descents, rows: Search::after(signature.types(), &lineage.rows.search), lineage }
    }

    /// Nothing, if the doubts are about another plan or reach too far. The rows are taken off `room_bytes`.
    pub fn trace(
        &self,
        doubts: &Doubts,
        shape: &Shape,
        arguments: &[Argument],
        room_bytes: &mut usize,
    ) -> Option<Part> {
        let Lineage { tie, tied, names, descents, .. } = &self.lineage;
        let mut doubted = vec![Values::new(); names.len()];
        for (name, values) in &doubts.0 {
            doubted[names.iter().position(|known| *known == Some(*name))?].clone_from(values);
        }
        for (descent, (owner, search)) in descents.iter().zip(&self.descents) {
            let values = pool(&mut doubted, &descent.from);
            if !values.is_empty() {
                let found = as_table_owner(*owner, || search.read([&values]));
                (found.len() <= MAX_DOUBTS).then_some(())?;
                doubted[descent.into].extend(found.into_iter().flatten().filter(|value| !value.is_null()));
            }
        }
        let values = pool(&mut doubted, tied);
        let rows = if values.is_empty() { Vec::new() } else { self.rows(arguments, &values, room_bytes)? };
        Some(Part { doubted, amendment: Amendment { tie: shape.cell(tie), values, rows } })
    }

    fn rows(&self, arguments: &[Argument], values: &Values, room_bytes: &mut usize) -> Option<Vec<Row>> {
        let (mut rows, mut size_bytes, limit_bytes) = (Vec::new(), 0, MAX_AMENDMENT_BYTES.min(*room_bytes));
        as_table_owner(self.lineage.rows.owner, || {
            let cursor = self.rows.open(arguments, values);
            let mut has_more = true;
            while has_more && size_bytes <= limit_bytes {
                let take = |row: Row| {
                    size_bytes += row.iter().map(Value::size_bytes).sum::<usize>();
                    rows.push(row);
                };
                has_more = cursor.fetch(ROWS_PER_FETCH, take) == u64::from(ROWS_PER_FETCH);
            }
            cursor.close();
        });
        *room_bytes = room_bytes.saturating_sub(size_bytes);
        (size_bytes <= limit_bytes).then_some(rows)
    }
}

/// Sets that one column is looked for in share their doubts, so that what is watched for that value is found anew.
fn pool(doubted: &mut [Values], sets: &[usize]) -> Values {
    let values: Values = sets.iter().flat_map(|&set| &doubted[set]).cloned().collect();
    sets.iter().for_each(|&set| doubted[set].clone_from(&values));
    values
}
