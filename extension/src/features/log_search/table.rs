//! A synced table, with every shape that it has had.

use std::rc::Rc;

use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::history::{self, Layout};
use shiprel::log::fact::ShapeId;
use shiprel::log::mark::Mark;

use crate::catalog::Catalog;
use crate::catalog::keys::Keys;
use crate::catalog::table::Table;
use crate::pg::cache::{Cache, cache};
use crate::pg::oid::{lock_definition, oids};
use crate::pg::select::select;

cache!(static TABLES: Cache<Oid, Option<Rc<LoggedTable>>>);
cache!(static RELATIONS: Cache<ShapeId, Option<Oid>>);

pub struct LoggedTable {
    pub table: Rc<Table>,
    pub keys: Keys,
    /// That of its present shape.
    pub layout: Rc<Layout>,
    pub layouts: FxHashMap<ShapeId, Rc<Layout>>,
}

impl LoggedTable {
    /// Nothing, unless the table syncs. Its definition then stays until the transaction ends.
    pub fn of(relation: Oid) -> Option<Rc<Self>> {
        lock_definition(relation);
        Self::unlocked(relation)
    }

    /// The table that an image is of.
    pub fn of_table(table: &history::Table) -> Option<Rc<Self>> {
        Self::of(relation(ShapeId(table.id.0))?)
    }

    /// Nothing, unless the shape's table syncs.
    pub fn layout_of(shape: ShapeId) -> Option<Rc<Layout>> {
        Self::unlocked(relation(shape)?)?.layouts.get(&shape).cloned()
    }

    /// A layout of just these columns.
    pub fn partial<'a>(&self, columns: impl IntoIterator<Item = &'a String>) -> Rc<Layout> {
        let columns = columns.into_iter().cloned().map(Some).collect();
        Rc::new(Layout { table: self.layout.table.clone(), columns, synced: 0 })
    }

    /// The columns as SQL, each after `prefix`.
    pub fn list<'a>(&self, prefix: &str, columns: impl IntoIterator<Item = &'a String>) -> String {
        let spell = |name: &String| format!("{prefix}{}", self.table.named(name).sql);
        columns.into_iter().map(spell).collect::<Vec<_>>().join(", ")
    }

    pub fn reset_marks(&self) -> impl Iterator<Item = Mark> {
        self.layouts.keys().map(|shape| Mark::of_reset(*shape))
    }

    fn unlocked(relation: Oid) -> Option<Rc<Self>> {
        Option::clone(&TABLES.with(|all| all.get(relation, || (Self::read(relation).map(Rc::new), vec![relation]))))
    }

    fn read(relation: Oid) -> Option<Self> {
        type Shape = (ShapeId, Vec<Option<String>>, usize);
        let mut found: Vec<(history::Table, Vec<Shape>)> = select!(include_str!("table.sql"), relation);
        let (described, shapes) = found.pop()?;
        let table = Catalog::default().table(relation);
        let described = Rc::new(history::Table { key: table.key.clone(), ..described });
        let layout = |(id, columns, synced)| (id, Rc::new(Layout { table: described.clone(), columns, synced }));
        let layouts: Vec<_> = shapes.into_iter().map(layout).collect();
        let layout = layouts.last()?.1.clone();
        Some(Self { keys: Keys::of(&table), table, layout, layouts: layouts.into_iter().collect() })
    }
}

fn relation(shape: ShapeId) -> Option<Oid> {
    let read = || {
        let sql =
            select!("SELECT to_json(relation::oid) FROM ship.shapes WHERE id = $1 AND relation IS NOT NULL", shape.0);
        (oids(sql).pop(), Vec::new())
    };
    *RELATIONS.with(|all| all.get(shape, read))
}
