//! Follows the dirty keys about a grant down to the rows that they can concern.

use shiprel::access::{DirtyKeys, MAX_DIRTY_KEYS, PartialResync};

use super::search::{Search, Values};
use crate::args::Signature;
use crate::pg::statement::Argument;
use crate::plan::{Lineage, Shape};

/// With more rows under its dirty keys, a scope is read again whole.
const MAX_PARTIAL_RESYNC_BYTES: usize = 1 << 20;
/// The same for all that one call answers.
pub const MAX_PARTIAL_RESYNCS_BYTES: usize = 32 << 20;

/// A lineage with its statements.
pub struct Tracer {
    pub lineage: Lineage,
    descents: Vec<Search>,
    rows: Search,
}

/// The part of a query that is in doubt.
pub struct Part {
    /// For each set, the values that may have changed.
    pub doubted: Vec<Values>,
    pub partial_resync: PartialResync,
}

impl Tracer {
    pub fn new(lineage: Lineage, signature: &Signature) -> Self {
        let descents = lineage.descents.iter().map(|descent| Search::new(&descent.search)).collect();
        Self { descents, rows: Search::after(signature.types(), &lineage.rows), lineage }
    }

    /// Nothing, if the dirty keys are total, are about another plan or reach too far. The rows are taken off `room_bytes`.
    pub fn trace(
        &self,
        dirty_keys: &DirtyKeys,
        shape: &Shape,
        arguments: &[Argument],
        room_bytes: &mut usize,
    ) -> Option<Part> {
        let Lineage { link_column, tied, names, descents, .. } = &self.lineage;
        let mut doubted = vec![Values::new(); names.len()];
        let DirtyKeys::Values(dirty_keys) = dirty_keys else { return None };
        for (name, values) in dirty_keys {
            doubted[names.iter().position(|known| *known == Some(*name))?].clone_from(values);
        }
        for (descent, search) in descents.iter().zip(&self.descents) {
            let values = pool(&mut doubted, &descent.from);
            if !values.is_empty() {
                let found = search.read([&values]);
                (found.len() <= MAX_DIRTY_KEYS).then_some(())?;
                doubted[descent.into].extend(found.into_iter().flatten().filter(|value| !value.is_null()));
            }
        }
        let values = pool(&mut doubted, tied);
        let allowed_bytes = MAX_PARTIAL_RESYNC_BYTES.min(*room_bytes);
        let mut left_bytes = allowed_bytes;
        let rows = if values.is_empty() {
            Some(Vec::new())
        } else {
            self.rows.read_within(arguments, &values, &mut left_bytes)
        };
        *room_bytes -= allowed_bytes - left_bytes;
        Some(Part {
            doubted,
            partial_resync: PartialResync { link_column: shape.cell(link_column), values, rows: rows? },
        })
    }
}

/// Sets that one column is looked for in share their dirty keys, so that what is watched for that value is found anew.
fn pool(doubted: &mut [Values], sets: &[usize]) -> Values {
    let values: Values = sets.iter().flat_map(|&set| &doubted[set]).cloned().collect();
    sets.iter().for_each(|&set| doubted[set].clone_from(&values));
    values
}
