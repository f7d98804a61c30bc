//! Follows the dirty keys about a grant down to the rows that they can concern.

use shiprel::access::{DirtyKeys, MAX_DIRTY_KEYS, PartialResync};

use super::search::{Search, Values};
use crate::catalog::shape::Shape;
use crate::compile::access::descent::Lineage;
use crate::pg::statement::Argument;
use crate::request::arguments::Signature;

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

/// The part of a query that is dirty.
pub struct DirtyPart {
    /// For each set, the values that may have changed.
    pub dirty: Vec<Values>,
    pub partial_resync: PartialResync,
}

impl Tracer {
    pub fn new(lineage: Lineage, signature: &Signature) -> Self {
        let descents = lineage.descents.iter().map(|descent| Search::new(&descent.search)).collect();
        Self { descents, rows: Search::after(signature.types(), &lineage.rows), lineage }
    }

    /// Nothing, if the dirty keys are total, are about another plan or reach too far. The rows are taken off
    /// `budget_bytes`.
    pub fn trace(
        &self,
        dirty_keys: &DirtyKeys,
        shape: &Shape,
        arguments: &[Argument],
        budget_bytes: &mut usize,
    ) -> Option<DirtyPart> {
        let Lineage { link_column, linked, names, descents, .. } = &self.lineage;
        let mut dirty = vec![Values::new(); names.len()];
        let DirtyKeys::Values(dirty_keys) = dirty_keys else { return None };
        for (name, values) in dirty_keys {
            dirty[names.iter().position(|known| *known == Some(*name))?].clone_from(values);
        }
        for (descent, search) in descents.iter().zip(&self.descents) {
            let values = pool(&mut dirty, &descent.from);
            if !values.is_empty() {
                let found = search.read([&values]);
                (found.len() <= MAX_DIRTY_KEYS).then_some(())?;
                dirty[descent.into].extend(found.into_iter().flatten().filter(|value| !value.is_null()));
            }
        }
        let values = pool(&mut dirty, linked);
        let allowed_bytes = MAX_PARTIAL_RESYNC_BYTES.min(*budget_bytes);
        let mut left_bytes = allowed_bytes;
        let rows = if values.is_empty() {
            Some(Vec::new())
        } else {
            self.rows.read_within(arguments, &values, &mut left_bytes)
        };
        *budget_bytes -= allowed_bytes - left_bytes;
        Some(DirtyPart {
            dirty,
            partial_resync: PartialResync { link_column: shape.cell(link_column), values, rows: rows? },
        })
    }
}

/// Sets that one column is looked for in share their dirty keys, so that what is watched for that value is found anew.
fn pool(dirty: &mut [Values], sets: &[usize]) -> Values {
    let values: Values = sets.iter().flat_map(|&set| &dirty[set]).cloned().collect();
    sets.iter().for_each(|&set| dirty[set].clone_from(&values));
    values
}
