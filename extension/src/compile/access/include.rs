//! Included rows as one more scope: those whose key is in a set, which the rows before them make.

use pgrx::pg_sys::Oid;
use shiprel::Expr;
use shiprel::access::{Search, Set, Watch, timeless};
use shiprel::log::fact::RelationId;
use shiprel::manifest::Include;

use super::lookup::array_type;
use super::rule::any_of;
use super::selector::Selector;
use super::source::Source;
use super::watch::Reads;
use super::{Compiler, check_bound};
use crate::catalog::Catalog;
use crate::pg::problem::Outcome;

/// What a live query reads, before row security.
pub struct Sources<'a> {
    pub own: &'a Source,
    pub includes: &'a [Include],
    /// One for each of the includes.
    pub included: &'a [Source],
    /// How many the query has.
    pub parameters: usize,
}

/// The rows of one step of a query's includes, and what `role` may read of them. That leaves out limits and related
/// rows, so it serves only for arguments that do without those.
pub fn source(catalog: &Catalog, live: &Sources, step: usize, role: Oid) -> Outcome<(Source, Selector)> {
    let mut compiler = Compiler::new(catalog, live.own.table.owner.0, role);
    let (source, _) = compiler.source(live, Some(step))?;
    let selector = Selector::new(catalog, &source, compiler.finish_for_query(&source.table)?, Vec::new())?;
    Ok((source, selector))
}

impl Compiler<'_> {
    /// The rows twice: in SQL that lists each step's keys first, and in SQL that can look a few rows up from below.
    fn source(&mut self, live: &Sources, step: Option<usize>) -> Outcome<(Source, Source)> {
        let Some(step) = step else { return Ok((live.own.clone(), live.own.clone())) };
        let (include, mut source) = (&live.includes[step], live.included[step].clone());
        let (earlier, earlier_from_below) = self.source(live, include.parent)?;
        let mut from_below = source.clone();
        check_bound(&earlier.table, self.caller.user)?;

        let (mut watches, mut reads) = (Vec::new(), Reads::default());
        let rule = self.rule(&earlier.table)?;
        let guard = Expr::And(vec![
            timeless(&earlier.predicate),
            self.as_guard(&rule, &earlier.table, &mut reads, &mut watches),
        ]);
        let mut columns = earlier.table.names(&reads.numbers);
        columns.extend(
            guard.columns().into_iter().map(str::to_owned).chain(include.on.iter().map(|(ours, _)| ours.clone())),
        );
        let yields = if let [(ours, _)] = &include.on[..] { Some(ours.clone()) } else { None };
        watches.push(Watch {
            relation: RelationId(earlier.table.oid.0.into()),
            columns,
            is_whole: false,
            guard,
            yields,
            deadlines: reads.deadlines,
        });

        // A key of several columns has a set for each. That can admit a row that no key names, but
        // only one that the caller may read, and the client links rows by the whole key.
        let mut terms = vec![source.predicate];
        for (ours, theirs) in &include.on {
            let (ours, link_column) = (earlier.table.named(ours), &source.table.named(theirs).sql);
            let (sql, keys) = (earlier.select(&[ours]), earlier_from_below.select(&[ours]));
            source.conditions.push(format!("ship_row.{link_column} = ANY (ARRAY({sql}))"));
            from_below.conditions.push(format!("ship_row.{link_column} IN ({keys})"));
            let among = array_type(ours).map(|array| Search {
                sql: format!(
                    "SELECT ship_key.value FROM pg_catalog.unnest(${}) ship_key (value),
                       LATERAL ({keys} AND ship_row.{} = ship_key.value LIMIT 1) found",
                    live.parameters + 1,
                    ours.sql
                ),
                arrays: vec![array.into()],
                owner: None,
            });
            let set =
                self.add_set(Set { sql, reads_arguments: true, watches: watches.clone(), among, ..Set::default() });
            terms.push(any_of(Expr::Column(theirs.clone()), Expr::Set(set)));
        }
        Ok((Source { predicate: Expr::And(terms), ..source }, from_below))
    }
}
