//! Follows the doubts about a grant down to the rows that they can concern.

use shiprel::amendment::{Amendment, Doubts, MAX_DOUBTS};

use super::search::{Search, Values};
use crate::args::Signature;
use crate::pg::statement::Argument;
use crate::plan::{Lineage, Shape};

/// With more rows under its doubts, a scope is read again whole.
const MAX_AMENDMENT_BYTES: usize = 1 << 20;
/// The same for all that one call answers.
pub const MAX_AMENDMENTS_BYTES: usize = 32 << 20;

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
    pub amendment: Amendment,
}

impl Tracer {
    pub fn new(lineage: Lineage, signature: &Signature) -> Self {
        let descents = lineage.descents.iter().map(|descent| Search::new(&descent.search)).collect();
        Self { descents, rows: Search::after(signature.types(), &lineage.rows), lineage }
    }

    /// Nothing, if the doubts are total, are about another plan or reach too far. The rows are taken off `room_bytes`.
    pub fn trace(
        &self,
        doubts: &Doubts,
        shape: &Shape,
        arguments: &[Argument],
        room_bytes: &mut usize,
    ) -> Option<Part> {
        let Lineage { tie, tied, names, descents, .. } = &self.lineage;
        let mut doubted = vec![Values::new(); names.len()];
        let Doubts::Values(doubts) = doubts else { return None };
        for (name, values) in doubts {
            doubted[names.iter().position(|known| *known == Some(*name))?].clone_from(values);
        }
        for (descent, search) in descents.iter().zip(&self.descents) {
            let values = pool(&mut doubted, &descent.from);
            if !values.is_empty() {
                let found = search.read([&values]);
                (found.len() <= MAX_DOUBTS).then_some(())?;
                doubted[descent.into].extend(found.into_iter().flatten().filter(|value| !value.is_null()));
            }
        }
        let values = pool(&mut doubted, tied);
        let allowed_bytes = MAX_AMENDMENT_BYTES.min(*room_bytes);
        let mut left_bytes = allowed_bytes;
        let rows = if values.is_empty() {
            Some(Vec::new())
        } else {
            self.rows.read_within(arguments, &values, &mut left_bytes)
        };
        *room_bytes -= allowed_bytes - left_bytes;
        Some(Part { doubted, amendment: Amendment { tie: shape.cell(tie), values, rows: rows? } })
    }
}

/// Sets that one column is looked for in share their doubts, so that what is watched for that value is found anew.
fn pool(doubted: &mut [Values], sets: &[usize]) -> Values {
    let values: Values = sets.iter().flat_map(|&set| &doubted[set]).cloned().collect();
    sets.iter().for_each(|&set| doubted[set].clone_from(&values));
    values
}
