//! The rows of a captured table that have some values in one cell, past row security.

use pgrx::pg_sys::Oid;
use shiprel::log::fact::ShapeId;
use shiprel::{Row, Value};

use super::access::search::as_array;
use super::snapshot::each_row;
use crate::catalog::Catalog;
use crate::catalog::shape::Shape;
use crate::compile::access::lookup::array_type;
use crate::compile::access::source::Source;
use crate::pg::cache::{Cache, cache};
use crate::pg::oid::{oids, try_lock};
use crate::pg::select::select;
use crate::pg::session::{as_table_owner, with_settings};
use crate::pg::statement::Statement;
use crate::request::arguments::Input;

cache!(static LOOKUPS: Cache<(ShapeId, usize), (Oid, Option<Lookup>)>);

struct Lookup {
    statement: Statement,
    input: Input,
    owner: Oid,
}

/// Nothing, if no index finds them, if the table is locked, or if they are more than either limit.
pub fn rows(shape: ShapeId, cell: usize, values: &[Value], most_rows: usize, limit_bytes: usize) -> Option<Vec<Row>> {
    let found = LOOKUPS.with(|all| {
        all.find((shape, cell), || {
            let captured = oids(select!("SELECT to_json(relation::oid) FROM ship.captures WHERE shape = $1", shape.0));
            let (table, catalog) = (*captured.first()?, Catalog::locking());
            Some(((table, Lookup::compile(&catalog, table, cell)), catalog.relations()))
        })
    })?;
    let lookup = found.1.as_ref().filter(|_| try_lock(found.0))?;
    let (arguments, mut rows, mut size_bytes) = ([as_array(&lookup.input, values)], Vec::new(), 0);
    // The plan is kept, and the table may have been small when it was made. A bitmap would list every row first.
    let settings = [(c"enable_seqscan", c"off"), (c"enable_bitmapscan", c"off")];
    let is_whole = as_table_owner(lookup.owner, || {
        each_row(with_settings(&settings, || lookup.statement.open(&arguments, true)), |row| {
            let row_bytes = row.iter().map(Value::size_bytes).sum::<usize>();
            size_bytes += row_bytes;
            (rows.len() < most_rows && size_bytes <= limit_bytes).then(|| rows.push(row)).map(|()| row_bytes)
        })
    });
    is_whole.then_some(rows)
}

impl Lookup {
    fn compile(catalog: &Catalog, relation: Oid, cell: usize) -> Option<Self> {
        let (table, shape) = (catalog.table(relation), Shape::of(relation)?);
        let columns = shape.columns.iter().map(|name| table.attribute(name).ok()).collect::<Option<Vec<_>>>()?;
        let column = columns.get(cell).filter(|column| table.leading_columns().contains(&column.name))?;
        let array = array_type(column).filter(|_| table.owner_may_read)?;
        let sql = format!("{} AND ship_row.{} = ANY ($1)", Source::all(table.clone()).select(&columns), column.sql);
        let statement = Statement::new(&sql, vec![array]).planned_once();
        Some(Self { statement, input: Input::of_cell(array), owner: table.owner.0 })
    }
}
