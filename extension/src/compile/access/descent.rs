//! Which rows of a scope can depend on one member of a set, for [partial resyncs](shiprel::access::PartialResync).

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use shiprel::Expr;
use shiprel::access::{Access, MAX_DIRTY_KEYS, Search, Set, SetName, Watch, uses};
use shiprel::expr::SetId;

use super::lookup::{array_type, as_owner, in_arrays};
use super::source::Source;
use crate::catalog::Catalog;
use crate::catalog::shape::Shape;

/// How a change to a few members of a query's sets reaches its rows. Its searches run past row security, since what the
/// caller has just lost matters too.
pub struct Lineage {
    /// The link column, which points from the rows to their parents, and the sets that it is looked for in.
    pub link_column: String,
    pub linked: Vec<SetId>,
    /// For each set, its name, if a member of it matters to no rows but those under it.
    pub names: Vec<Option<SetName>>,
    /// From the top down.
    pub descents: Vec<Descent>,
    /// Takes the arguments and then values of the link column, and selects every cell of the shape.
    pub rows: Search,
}

/// One watch of set `into`, whose guard looks for `column` in other sets.
pub struct Descent {
    pub from: Vec<SetId>,
    pub into: SetId,
    pub watch: usize,
    pub column: String,
    /// Takes values of that column, and selects what their rows yield.
    pub search: Search,
}

/// `rows` has the query's own conditions, and `predicate` those with the sets of its includes.
pub fn lineage(
    catalog: &Catalog,
    rows: &Source,
    parameters: usize,
    predicate: &Expr,
    access: &Access,
    shape: &Shape,
) -> Option<Lineage> {
    let own = [uses(predicate), uses(&access.rule)].concat();
    let has_parents = |set: SetId| access.sets[set].watches.iter().any(|watch| watch.yields.is_some());
    let links = own.iter().filter_map(|&(set, column)| Some((set, column.filter(|_| has_parents(set))?)));
    let (_, link_column) = links.max_by_key(|&(set, _)| (access.sets[set].reads_arguments, set))?;

    // A set is confined if each of its values matters only to the rows that have it, down to the link column.
    let mut is_confined = vec![true; access.sets.len()];
    own.iter().for_each(|&(set, column)| is_confined[set] &= column == Some(link_column));
    for watch in access.postgres_checks.iter().flat_map(|check| &check.watches) {
        uses(&watch.guard).into_iter().for_each(|(set, _)| is_confined[set] = false);
    }
    let descents = descents(catalog, access, &mut is_confined);
    let can_resync_partly = |(set, is_confined): (&Set, &bool)| {
        let has_one_column = set.watches.last().is_some_and(|own| own.yields.is_some());
        !set.reads_arguments || (*is_confined && has_one_column && set.among.is_some())
    };
    access.sets.iter().zip(&is_confined).all(can_resync_partly).then_some(())?;
    // A grant expires by the rows that its guards admit, and a partial resync does not look again when a set grows.
    let mut timed = access.watches().filter(|watch| !watch.deadlines.is_empty()).flat_map(|watch| uses(&watch.guard));
    timed.all(|(set, _)| access.sets[set].watches.is_empty()).then_some(())?;

    let mut under = rows.clone();
    under.conditions.push(in_arrays(&[rows.table.named(link_column)], parameters + 1));
    let cells: Vec<_> = shape.columns.iter().map(|name| rows.table.named(name)).collect();
    let plan = Sha256::digest(format!("{shape:?} {predicate:?} {access:?}"));
    let first = u64::from_be_bytes(*plan.first_chunk()?);
    Some(Lineage {
        link_column: link_column.to_owned(),
        linked: own.iter().filter(|(_, column)| *column == Some(link_column)).map(|(set, _)| *set).collect(),
        names: is_confined.into_iter().zip(0..).map(|(is, set)| is.then_some(SetName(first ^ set))).collect(),
        descents,
        rows: as_owner(&rows.table, under.select(&cells), rows.table.named(link_column))?,
    })
}

/// The ways down into the confined sets, from the top. A set with a use that is no such way is not confined.
fn descents(catalog: &Catalog, access: &Access, is_confined: &mut [bool]) -> Vec<Descent> {
    let mut all = Vec::new();
    for (into, set) in access.sets.iter().enumerate().rev() {
        for (position, watch) in set.watches.iter().enumerate() {
            let mut by_column = BTreeMap::<_, Vec<_>>::new();
            uses(&watch.guard).into_iter().for_each(|(set, column)| by_column.entry(column).or_default().push(set));
            for (column, from) in by_column {
                let column = column.filter(|_| is_confined[into]);
                match column.and_then(|column| Some((column.to_owned(), yields_under(catalog, watch, column)?))) {
                    Some((column, search)) => all.push(Descent { from, into, watch: position, column, search }),
                    None => from.into_iter().for_each(|set| is_confined[set] = false),
                }
            }
        }
    }
    all.reverse();
    all
}

/// Takes values of `column`, and selects what the watched rows that have them yield.
fn yields_under(catalog: &Catalog, watch: &Watch, column: &str) -> Option<Search> {
    let table = catalog.table(watch.relation.0.into());
    let (column, yields) = (table.named(column), table.named(watch.yields.as_deref()?));
    let (select, filter) = (&yields.sql, in_arrays(&[column], 1));
    let sql = format!("SELECT {select} FROM {} ship_row WHERE {filter} LIMIT {MAX_DIRTY_KEYS} + 1", table.sql);
    array_type(yields).and(as_owner(&table, sql, column))
}
