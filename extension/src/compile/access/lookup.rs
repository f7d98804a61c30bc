//! Ways to read a set by an index. Postgres tests a policy row by row, so to list all that one user may read of a
//! table it reads the rows of every tenant.

use pgrx::pg_sys::{self, Oid};
use shiprel::Expr;
use shiprel::access::{Lookup, Search, Set};
use shiprel::expr::SetId;

use super::Compiler;
use crate::catalog::table::{Attribute, Table};
use crate::compile::ast::{Query, RelationEntry, Var};
use crate::pg::select::{holds, select};

impl Compiler<'_> {
    /// For the set that `query` lists, if its members are the values of an indexed column.
    pub(super) fn lookup(&self, query: &Query, set: &Set) -> Option<Lookup> {
        let watch = set.watches.iter().find(|watch| watch.yields.is_some())?;
        let entry = query.entry(query.targets()[0].get::<Var>()?.place()).get::<RelationEntry>()?;
        let table = self.catalog.table(entry.relation());
        let is_whole_table = table.kind != 'v' && entry.has_descendants() && entry.sample().is_none();
        let member = table.named(watch.yields.as_deref().filter(|_| is_whole_table)?);
        let lookup = self.searches(&table, member, &watch.guard)?;
        let sift = (query.range_table().len() > 1 || !query.conditions().is_empty()).then(|| Search {
            sql: format!("SELECT member FROM ({}) members (member) WHERE member = ANY ($1)", set.sql),
            ..lookup.by_member.clone()
        });
        Some(Lookup { sift, ..lookup })
    }

    /// For a table's own rows, if its rule has a set that may be as large as a tenant.
    pub(super) fn by_key(&self, table: &Table, rule: &Expr) -> Option<Lookup> {
        let [key] = &table.key[..] else { return None };
        let has_large_set = rule.contains(|part| matches!(part, Expr::Set(set) if self.sets[*set].lookup.is_some()));
        (has_large_set && self.may_select(table, key)).then(|| self.searches(table, table.named(key), rule))?
    }

    fn searches(&self, table: &Table, member: &Attribute, rule: &Expr) -> Option<Lookup> {
        let mut topics: Vec<_> = rule.columns().into_iter().map(str::to_owned).collect();
        topics.sort();
        topics.dedup();
        topics.retain(|topic| self.may_select(table, topic));
        let read = [member].into_iter().chain(topics.iter().map(|topic| table.named(topic)));
        let select = read.map(|column| &*column.sql).collect::<Vec<_>>().join(", ");
        let leading = table.leading_columns();
        let search = |columns: &[&Attribute]| {
            let array =
                |column: &&Attribute| array_type(column).filter(|_| leading.contains(&column.name)).map(u32::from);
            // With OR, Postgres would read all the entries of each index before it gave a row.
            let branch = |(column, number): (&&Attribute, usize)| {
                format!("SELECT {select} FROM {} ship_row WHERE {}", table.sql, in_arrays(&[column], number))
            };
            let sql = columns.iter().zip(1..).map(branch).collect::<Vec<_>>().join(" UNION ALL ");
            Some(Search { sql, arrays: columns.iter().map(array).collect::<Option<_>>()?, owner: None })
        };

        let by_member = search(&[member])?;
        let by_topic = listings(rule, &|column| topics.iter().any(|topic| topic == column)).and_then(|all| {
            let (columns, sets): (Vec<_>, _) = all.into_iter().map(|(column, set)| (table.named(column), set)).unzip();
            Some((search(&columns)?, sets))
        });
        let by_key = as_owner(table, by_member.sql.clone(), member).filter(|_| table.key == [member.name.as_str()]);
        Some(Lookup { topics, by_member, by_key, by_topic, sift: None })
    }

    fn may_select(&self, table: &Table, column: &str) -> bool {
        holds(select!(
            "SELECT to_json(has_column_privilege($1, $2, $3, 'SELECT'))",
            self.caller.user,
            table.oid.0,
            column
        ))
    }
}

/// `sql`, which takes values of `column`, as a search past the table's row security.
pub fn as_owner(table: &Table, sql: String, column: &Attribute) -> Option<Search> {
    let search = Search { sql, arrays: vec![array_type(column)?.into()], owner: Some(table.owner.0.into()) };
    table.owner_may_read.then_some(search)
}

/// Columns with sets, such that each row for which `rule` holds has a member of one of them in its column.
pub fn listings<'a>(rule: &'a Expr, is_usable: &impl Fn(&str) -> bool) -> Option<Vec<(&'a str, SetId)>> {
    match rule {
        Expr::AnyOf(needle, array) => match (&**needle, &**array) {
            (Expr::Column(column), Expr::Set(set)) if is_usable(column) => Some(vec![(column, *set)]),
            _ => None,
        },
        Expr::And(terms) => terms.iter().find_map(|term| listings(term, is_usable)),
        Expr::Or(terms) => {
            Some(terms.iter().map(|term| listings(term, is_usable)).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

/// The condition that some column of `ship_row` is in its array. Those are the parameters from `first` on.
pub fn in_arrays(columns: &[&Attribute], first: usize) -> String {
    let terms =
        columns.iter().zip(first..).map(|(column, number)| format!("ship_row.{} = ANY (${number})", column.sql));
    terms.collect::<Vec<_>>().join(" OR ")
}

/// The type in which to pass values of a column. A set may hold some that a narrower type or a domain would refuse.
pub fn array_type(column: &Attribute) -> Option<Oid> {
    // SAFETY: a catalog lookup.
    match unsafe { pg_sys::getBaseType(column.type_oid.0) } {
        pg_sys::INT2OID | pg_sys::INT4OID | pg_sys::INT8OID => Some(pg_sys::INT8ARRAYOID),
        pg_sys::UUIDOID => Some(pg_sys::UUIDARRAYOID),
        pg_sys::TEXTOID | pg_sys::VARCHAROID => Some(pg_sys::TEXTARRAYOID),
        _ => None,
    }
}
