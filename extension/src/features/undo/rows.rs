//! Statements over images. Those go in as an array of the table's own row type, so no value or type is spelled in SQL.

use std::rc::Rc;

use indexmap::IndexMap;
use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Datum};
use pgrx::spi::quote_literal;
use rustc_hash::{FxBuildHasher, FxHashMap};
use shiprel::Row;
use shiprel::history::{Columns, Image, Layout};
use shiprel::log::mark::RowId;
use shiprel::log::note::Cause;
use shiprel::value::json;

use crate::capture::author::{Purpose, with_purpose};
use crate::catalog::Catalog;
use crate::features::log_search::table::LoggedTable;
use crate::pg::error::raise;
use crate::pg::session::{as_table_owner, with_latest_snapshot};
use crate::pg::statement::{Argument, Statement};
use crate::request::arguments::Input;

/// Some rows of one table, as `$1`.
pub struct Rows<'a> {
    pub logged: &'a LoggedTable,
    array: Argument,
}

pub fn logged(image: &Image) -> Rc<LoggedTable> {
    LoggedTable::of_table(image.table()).unwrap_or_else(|| {
        raise(PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE, "a table in use no longer syncs".to_owned(), None)
    })
}

/// Tables come in the order of their first rows.
pub fn by_table<'a>(images: impl IntoIterator<Item = &'a Image>) -> Vec<(Rc<LoggedTable>, Vec<&'a Image>)> {
    grouped(images, |image| image.table().id).into_iter().map(|images| (logged(images[0]), images)).collect()
}

/// Groups come in the order of their first items.
pub fn grouped<T, K: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>, FxBuildHasher>::default();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values().collect()
}

/// The rows with these images' keys, as they are now, if the current user can read them.
pub fn current<'a>(images: impl IntoIterator<Item = &'a Image>) -> FxHashMap<RowId, Image> {
    let mut found = FxHashMap::default();
    for (logged, images) in by_table(images) {
        let (rows, layout) = (Rows::keys(&logged, images), &logged.layout);
        let mut stored: FxHashMap<_, _> = rows.stored(layout).into_iter().map(|image| (image.id(), image)).collect();
        let visible = rows.query(&rows.select(&logged.table.key));
        found.extend(visible.iter().filter_map(|key| stored.remove_entry(&RowId::new(layout.table.id, key))));
    }
    found
}

impl<'a> Rows<'a> {
    /// The other columns are null.
    pub fn new<'i, 'c>(
        logged: &'a LoggedTable,
        images: impl IntoIterator<Item = &'i Image>,
        columns: impl IntoIterator<Item = &'c String>,
    ) -> Self {
        let columns = columns.into_iter().map(|name| logged.table.named(name));
        let inputs: Vec<_> = columns.map(|column| (column, Input::of_cell(column.type_oid.0))).collect();
        // SAFETY: the table is locked, so its type is as it was read, and each datum has its attribute's type.
        let array = unsafe {
            let row_type = pg_sys::get_rel_type_id(logged.table.oid.0);
            let description = pg_sys::lookup_rowtype_tupdesc_copy(row_type, -1);
            let width = (*description).natts as usize;
            let form = |image: &Image| {
                let (mut values, mut nulls) = (vec![Datum::null(); width], vec![true; width]);
                for (column, input) in &inputs {
                    let datum = image.get(&column.name).and_then(|value| input.cell(&json::json(value).to_string()));
                    let position = column.number as usize - 1;
                    (values[position], nulls[position]) = (datum.unwrap_or(Datum::null()), datum.is_none());
                }
                let tuple = pg_sys::heap_form_tuple(description, values.as_mut_ptr(), nulls.as_mut_ptr());
                Datum::from((*tuple).t_data)
            };
            let mut tuples: Vec<_> = images.into_iter().map(form).collect();
            pg_sys::construct_array(tuples.as_mut_ptr(), tuples.len() as i32, row_type, -1, false, b'd' as _)
        };
        Self { logged, array: Some(array.into()) }
    }

    pub fn keys<'i>(logged: &'a LoggedTable, images: impl IntoIterator<Item = &'i Image>) -> Self {
        Self::new(logged, images, &logged.table.key)
    }

    /// Keeps others from writing to the rows, and from pointing at them.
    pub fn lock(&self) {
        let order = self.logged.list("own.", &self.logged.table.key);
        self.as_owner(&format!("{} ORDER BY {order} FOR UPDATE OF own", self.select([])));
    }

    /// Whatever the user may read of them.
    pub fn stored(&self, layout: &Rc<Layout>) -> Vec<Image> {
        let rows = self.as_owner(&self.select(layout.columns.iter().flatten()));
        rows.into_iter().map(|cells| Image::new(layout, cells)).collect()
    }

    pub fn insert(&self, columns: &Columns) -> u64 {
        let (table, columns) = (&self.logged.table.sql, self.logged.list("", columns));
        let sql = format!(
            "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM pg_catalog.unnest($1)"
        );
        self.change(&sql, &[], Cause::Statement, &Columns::new())
    }

    /// Gives the columns in `set` the values of the rows in `to`, and adds the differences in `inc`.
    pub fn update(&self, to: &Self, set: &Columns, inc: &Columns) -> u64 {
        let table = &self.logged.table;
        let given = |side: &str, column: &str| format!("given.{side}{}", table.named(column).number);
        let assignment = |column: &String| {
            let (name, from, to) = (&table.named(column).sql, given("from", column), given("to", column));
            // A float that nobody has touched gets its very bits back.
            let credited = format!(
                "CASE WHEN own.{name} OPERATOR(pg_catalog.=) {from} THEN {to}
                 ELSE own.{name} OPERATOR(pg_catalog.+) ({to} OPERATOR(pg_catalog.-) {from}) END"
            );
            format!("{name} = {}", if inc.contains(column) { credited } else { to })
        };
        let names =
            ["from", "to"].iter().flat_map(|side| table.columns.iter().map(move |column| (side, column.number)));
        let names: Vec<_> = names.map(|(side, number)| format!("{side}{number}")).collect();
        let sql = format!(
            "UPDATE {} own SET {} FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2)) given ({}) WHERE {}",
            table.sql,
            set.union(inc).map(assignment).collect::<Vec<_>>().join(", "),
            names.join(", "),
            self.address(|column| given("from", column))
        );
        self.change(&sql, &[to.array], Cause::Statement, inc)
    }

    /// `value` is SQL.
    pub fn trash(&self, column: &str, value: &str) -> u64 {
        let (table, column) = (&self.logged.table.sql, &self.logged.table.named(column).sql);
        let sql = format!("UPDATE {table} own SET {column} = {value} FROM {}", self.given());
        self.change(&sql, &[], Cause::Withdrawal, &Columns::new())
    }

    pub fn delete(&self) -> u64 {
        let sql = format!("DELETE FROM {} own USING {}", self.logged.table.sql, self.given());
        self.change(&sql, &[], Cause::Statement, &Columns::new())
    }

    /// As in any mutation, a foreign key whose target the user cannot read is refused as if that
    /// were missing. This checks the keys with a column in `written`, which are deferred or are not.
    pub fn check_references(&self, written: &Columns, is_deferred: bool) {
        let table = &self.logged.table;
        for foreign in &self.logged.keys.foreign {
            if foreign.is_deferred != is_deferred || !foreign.parts.iter().any(|(part, _)| written.contains(&part.name))
            {
                continue;
            }
            let parent = Catalog::default().table(foreign.parent.0);
            let (mut conditions, mut matches) = (Vec::new(), Vec::new());
            for (part, its) in &foreign.parts {
                let own = &table.named(&part.name).sql;
                conditions.push(format!("own.{own} IS NOT NULL"));
                matches.push(format!("parent.{} {} own.{own}", parent.named(its).sql, part.equals));
            }
            // The rows may bring their own parents.
            let sources = [Some(&*parent.sql), (parent.oid == table.oid).then_some("pg_catalog.unnest($1)")];
            let lacks = |source| format!("NOT EXISTS (SELECT FROM {source} parent WHERE {})", matches.join(" AND "));
            conditions.extend(sources.into_iter().flatten().map(lacks));
            let names = [&table.schema, &table.name, &foreign.name, &parent.name].map(quote_literal).join(", ");
            let conditions = conditions.join(" AND ");
            self.query(&format!(
                "SELECT ship.refuse_reference({names}) FROM pg_catalog.unnest($1) own WHERE {conditions}"
            ));
        }
    }

    fn query(&self, sql: &str) -> Vec<Row> {
        self.statement(sql, 1).write(&[self.array])
    }

    /// Sees all that has been committed, whatever the isolation level.
    pub fn query_latest(&self, sql: &str) -> Vec<Row> {
        with_latest_snapshot(|| self.statement(sql, 1).read(&[self.array]))
    }

    fn as_owner(&self, sql: &str) -> Vec<Row> {
        as_table_owner(self.logged.table.owner.0, || self.query(sql))
    }

    fn select<'c>(&self, columns: impl IntoIterator<Item = &'c String>) -> String {
        format!("SELECT {} FROM {} own, {}", self.logged.list("own.", columns), self.logged.table.sql, self.given())
    }

    fn given(&self) -> String {
        let address = self.address(|column| format!("given.{}", self.logged.table.named(column).sql));
        format!("pg_catalog.unnest($1) given WHERE {address}")
    }

    fn address(&self, given: impl Fn(&str) -> String) -> String {
        let parts = self.logged.keys.primary.iter();
        let equal = parts.map(|part| {
            format!("own.{} {} {}", self.logged.table.named(&part.name).sql, part.equals, given(&part.name))
        });
        equal.collect::<Vec<_>>().join(" AND ")
    }

    fn change(&self, sql: &str, more: &[Argument], cause: Cause, inc: &Columns) -> u64 {
        let (table, inc) = (self.logged.table.table_name(), inc.iter().cloned().collect());
        let purpose = Rc::new(Purpose { table, cause, inc, guard: Vec::new(), is_timed: false });
        let arguments = [&[self.array], more].concat();
        with_purpose(Some(&purpose), || self.statement(sql, arguments.len()).count(&arguments))
    }

    fn statement(&self, sql: &str, arrays: usize) -> Statement {
        // SAFETY: catalog lookups.
        let array_type = unsafe { pg_sys::get_array_type(pg_sys::get_rel_type_id(self.logged.table.oid.0)) };
        Statement::new(sql, vec![array_type; arrays])
    }
}
