//! Live queries and fetches, as a report has them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shiprel::manifest::{self, Aggregate, Fetch, Field, Include, Manifest, Refreshed, Returns, Strategy};
use shiprel::{Expr, format};

use super::slots::{Slots, params};

#[derive(Default, Serialize, Deserialize)]
pub struct Query {
    pub is_live: bool,
    strategy: Option<Strategy>,
    /// Why it has no cheaper strategy.
    #[serde(default)]
    pub reasons: Vec<String>,
    pub params: Slots,
    /// The same under any strategy.
    pub returns: String,
    /// The fields that may be null, of a live query that does not give a table's rows.
    #[serde(default)]
    pub nullable: BTreeSet<String>,
    /// The table that each path reaches.
    pub includes: BTreeMap<String, String>,
    /// Of a live query's condition, order and limit, which clients evaluate too.
    pub filter_hash: Option<String>,
    /// What a deployed client must agree with, by include path. The query's own has an empty path.
    #[serde(default)]
    pub definitions: BTreeMap<String, String>,
}

impl Query {
    /// A report of 0.1.0 names none, since `rows` was the only one.
    pub fn strategy(&self) -> Option<Strategy> {
        self.strategy.or(self.is_live.then_some(Strategy::Rows))
    }

    /// Whether a client that was generated from `old` would refuse its rows. One of 0.1.0 checks nothing.
    pub fn is_redefined(&self, old: &Self) -> bool {
        let is_known = |path: &String| path.is_empty() || old.includes.contains_key(path);
        let differs = |(path, hash)| is_known(path) && old.definitions.get(path) != Some(hash);
        old.strategy.is_some() && self.definitions.iter().any(differs)
    }

    fn live(strategy: Strategy, params: Slots, is_one: bool, row: Row, includes: &[Include]) -> Self {
        Self {
            is_live: true,
            strategy: Some(strategy),
            params,
            returns: one_or_set(!is_one, row.text),
            nullable: row.nullable,
            includes: includes.iter().map(|step| (step.path.clone(), step.table.to_string())).collect(),
            ..Self::default()
        }
    }
}

/// One row of a result.
struct Row {
    text: String,
    nullable: BTreeSet<String>,
}

impl Row {
    fn of_table(table: &manifest::TableName) -> Self {
        Self { text: table.to_string(), nullable: BTreeSet::new() }
    }

    fn of_fields(fields: &[Field], is_scalar: bool) -> Self {
        let name = |field: &Field| if is_scalar { "value".to_owned() } else { field.name.clone() };
        let typed = || fields.iter().map(|Field { name, ty, .. }| format!("{name} {ty}")).collect::<Vec<_>>();
        let text = match fields {
            [field] if is_scalar => field.ty.to_string(),
            _ => format!("({})", typed().join(", ")),
        };
        Self { text, nullable: fields.iter().filter(|field| field.nullable).map(name).collect() }
    }
}

/// By name.
pub fn of(manifest: &Manifest) -> BTreeMap<String, Query> {
    let live = (manifest.queries.iter().map(|query| (&query.name, rows(manifest, query))))
        .chain(manifest.aggregates.iter().map(|query| (&query.name, aggregate(query))))
        .chain(manifest.refreshed.iter().map(|query| (&query.name, refreshed(query))))
        .map(|(name, query)| {
            (name, Query { reasons: manifest.reasons.get(name).cloned().unwrap_or_default(), ..query })
        });
    let fetches = manifest.fetches.iter().map(|query| (&query.name, fetch(query)));
    live.chain(fetches).map(|(name, query)| (name.clone(), query)).collect()
}

fn rows(manifest: &Manifest, query: &manifest::Query) -> Query {
    let columns = || manifest.tables.iter().filter(|table| table.name == query.table).flat_map(|table| &table.columns);
    let field = |(name, shown): &(String, String)| {
        let column = columns().find(|column| column.name == *shown)?;
        Some(Field { name: name.clone(), ty: column.ty.clone(), nullable: column.nullable })
    };
    let row = query.projection.as_ref().map_or_else(
        || Row::of_table(&query.table),
        |projection| Row::of_fields(&Vec::from_iter(projection.fields.iter().filter_map(field)), projection.is_scalar),
    );
    // What 0.1.0 did not have counts only where it is present, so that the hashes of its reports stay.
    let mut filter = format::encode(&(&query.predicate, &query.order));
    query.related.iter().for_each(|related| format::append(&mut filter, related));
    query.limit.iter().filter(|_| !query.is_one).for_each(|limit| format::append(&mut filter, limit));
    for Include { predicate, related, order, limit, .. } in &query.includes {
        if !matches!(predicate, Expr::Const(_) | Expr::IsNull(_)) || !order.is_empty() || limit.is_some() {
            format::append(&mut filter, &(predicate, related, order, limit));
        }
    }
    let described = Query::live(query.strategy(), params(&query.params), query.is_one, row, &query.includes);
    let steps = query.includes.iter().map(|step| (step.path.clone(), step.definition(&query.params)));
    let definitions = steps.chain([(String::new(), query.definition())]).filter_map(|(path, hash)| Some((path, hash?)));
    Query { filter_hash: Some(hash(&filter)), definitions: definitions.collect(), ..described }
}

fn aggregate(query: &Aggregate) -> Query {
    let shown: Vec<_> = query.totals[..query.shown].iter().map(|(field, _)| field.clone()).collect();
    let row = Row::of_fields(&shown, query.is_scalar);
    let totals: Vec<_> = query.totals.iter().map(|(_, total)| total).collect();
    let filter = format::encode(&(&query.table, &query.predicate, &query.related, totals, &query.having, &query.order));
    let described = Query::live(Strategy::Aggregate, params(&query.params), query.is_one, row, &[]);
    Query { filter_hash: Some(hash(&filter)), definitions: [(String::new(), query.definition())].into(), ..described }
}

fn refreshed(query: &Refreshed) -> Query {
    let row = query.table.as_ref().map_or_else(|| Row::of_fields(&query.fields, query.is_scalar), Row::of_table);
    Query::live(Strategy::Refresh, params(&query.params), query.is_one, row, &query.includes)
}

fn fetch(query: &Fetch) -> Query {
    let Returns { columns, is_set, is_scalar } = &query.returns;
    let field = |(name, ty): &(String, _)| Field { name: name.clone(), ty: Clone::clone(ty), nullable: true };
    let row = Row::of_fields(&Vec::from_iter(columns.iter().map(field)), *is_scalar);
    Query { params: params(&query.params), returns: one_or_set(*is_set, row.text), ..Query::default() }
}

fn one_or_set(is_set: bool, row: String) -> String {
    if is_set { format!("setof {row}") } else { row }
}

fn hash(bytes: &[u8]) -> String {
    const_hex::encode(&Sha256::digest(bytes)[..12])
}
