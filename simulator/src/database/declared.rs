//! What the live queries of all strategies have in common.

use shiprel::manifest::{Aggregate, Include, Param, Projection, Query, Refreshed, Related, SortTerm, TableName};
use shiprel::{Expr, Manifest};

/// The model cannot run the SQL of a `refresh` query, so its stand-in has no condition and no order. If the query gives
/// no table's rows, the stand-in has none.
#[derive(Clone)]
pub struct Declared<'m> {
    pub name: &'m str,
    pub params: &'m [Param],
    pub source: Option<Source<'m>>,
    pub includes: &'m [Include],
    pub output: Output<'m>,
}

/// The rows of one table that a query, one of its steps or one of its relations reads.
#[derive(Clone)]
pub struct Source<'m> {
    pub table: &'m TableName,
    pub predicate: &'m Expr,
    pub related: &'m [Related],
    pub order: &'m [SortTerm],
    pub limit: Option<Expr>,
}

#[derive(Clone, Copy)]
pub enum Output<'m> {
    Rows,
    Columns(&'m Projection),
    Totals(&'m Aggregate),
    Refreshed(&'m Refreshed),
}

static ANY_ROW: Expr = Expr::TRUE;

impl<'m> Declared<'m> {
    pub fn all(Manifest { queries, aggregates, refreshed, .. }: &'m Manifest) -> impl Iterator<Item = Self> {
        let (queries, aggregates) = (queries.iter().map(Self::of_rows), aggregates.iter().map(Self::of_totals));
        queries.chain(aggregates).chain(refreshed.iter().map(Self::of_refreshed))
    }

    /// Its own, then those of its steps, each followed by those of its relations.
    pub fn sources(&self) -> Vec<Source<'m>> {
        self.source
            .iter()
            .cloned()
            .chain(self.includes.iter().map(Source::of_step))
            .flat_map(Source::with_related)
            .collect()
    }

    fn of_rows(query: &'m Query) -> Self {
        let Query { name, params, table, predicate, related, order, includes, limit, projection, .. } = query;
        let source = Some(Source { table, predicate, related, order, limit: limit.clone() });
        Self { name, params, source, includes, output: projection.as_ref().map_or(Output::Rows, Output::Columns) }
    }

    fn of_totals(query: &'m Aggregate) -> Self {
        let Aggregate { name, params, table, predicate, related, .. } = query;
        let source = Some(Source { table, predicate, related, order: &[], limit: None });
        Self { name, params, source, includes: &[], output: Output::Totals(query) }
    }

    fn of_refreshed(query: &'m Refreshed) -> Self {
        let Refreshed { name, params, table, includes, limit, .. } = query;
        let source =
            |table| Source { table, predicate: &ANY_ROW, related: &[], order: &[], limit: limit.map(Expr::Param) };
        Self { name, params, source: table.as_ref().map(source), includes, output: Output::Refreshed(query) }
    }
}

impl<'m> Source<'m> {
    pub fn of_step(Include { table, predicate, related, order, limit, .. }: &'m Include) -> Self {
        Self { table, predicate, related, order, limit: limit.clone() }
    }

    pub fn of_related(Related { table, predicate, related, .. }: &'m Related) -> Self {
        Self { table, predicate, related, order: &[], limit: None }
    }

    pub fn reads_clock(&self) -> bool {
        self.predicate.contains(|part| matches!(part, Expr::Now | Expr::Clock(_)))
    }

    fn with_related(self) -> Vec<Self> {
        let related = self.related.iter().flat_map(|related| Self::of_related(related).with_related());
        [self].into_iter().chain(related).collect()
    }
}
