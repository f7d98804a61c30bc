//! Some rows of one level of a view, as Postgres shows them to the caller.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::protocol::rpc::{Call, Read};
use shiprel::value::json;
use shiprel::view::Select;
use shiprel::{Row, Value};

use super::prepared::refuse_locked;
use super::snapshot::{check_row, each_row};
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::query::live::Live;
use crate::compile::query::reading::Reading;
use crate::pg::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::oid::try_lock;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::session::current_role;
use crate::pg::statement::{Argument, Cursor, Statement};
use crate::request::arguments::{Input, Signature};

/// Of one query. Each optional filter doubles the statements that it can have.
const MAX_STATEMENTS: usize = 256;

cache!(static QUERIES: Cache<(String, Oid), Levels>);

/// A live query's statements, for one role.
struct Levels {
    signature: Signature,
    /// By the path of the include.
    readings: BTreeMap<Option<String>, Reading>,
    statements: RefCell<FxHashMap<String, Rc<Statement>>>,
}

/// Raises an error as soon as the rows take more than `limit_bytes`.
pub fn rows(call: &Call, select: &Select, limit_bytes: usize) -> Vec<Row> {
    let role = current_role();
    let levels = QUERIES.with(|all| all.get((call.name.clone(), role), || or_raise(Levels::compile(&call.name, role))));
    let Some(reading) = levels.readings.get(&select.include) else {
        let message = format!("live query \"{}\" has changed, and no longer has these rows", call.name);
        Problem::new(PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE, message).raise();
    };
    if !reading.source.sources().iter().all(|source| try_lock(source.table.oid.0)) {
        refuse_locked();
    }
    let arguments = levels.signature.parse(&call.args);
    let all = reading.draft(&levels.signature.values(&arguments), select.keys.as_deref());
    let ranges = select.after.as_ref().map_or_else(|| vec![all.clone()], |after| reading.ranges(&all, after));

    // How many more rows each parent takes. Rows with no link all count as under null.
    let parents = if reading.link_cell().is_some() { &select.parents[..] } else { &[Value::Null] };
    let mut room: BTreeMap<_, _> = parents.iter().map(|it| (it.clone(), select.limit.unwrap_or(usize::MAX))).collect();
    let (mut rows, mut size_bytes) = (Vec::new(), 0);
    for range in ranges {
        room.retain(|_, count| *count > 0);
        let Some(most) = room.values().max().copied() else { break };
        let (sql, further) = reading.finish(range, &Vec::from_iter(room.keys().cloned()), select.limit.map(|_| most));
        each_row(levels.open(sql, &arguments, &further), |row| {
            check_row(&call.name, &row, limit_bytes);
            let row_bytes = row.iter().map(Value::size_bytes).sum::<usize>();
            let parent = reading.link_cell().map_or(&Value::Null, |cell| &row[cell]);
            if let Some(count) = room.get_mut(parent).filter(|count| **count > 0) {
                (*count, size_bytes) = (*count - 1, size_bytes + row_bytes);
                rows.push(row);
            }
            if size_bytes > limit_bytes {
                raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, Read::too_large(limit_bytes), None);
            }
            Some(row_bytes)
        });
    }
    rows
}

impl Levels {
    fn compile(name: &str, role: Oid) -> Outcome<(Self, Vec<Oid>)> {
        let catalog = Catalog::locking();
        let live = Live::of(&catalog, &Declaration::callable(Purpose::Live, name, role)?)?;
        let mut readings = BTreeMap::new();
        if let Some(own) = live.own() {
            readings.insert(None, Reading::of(own, None)?);
        }
        for (step, source) in live.includes.iter().zip(&live.included) {
            readings.insert(Some(step.path.clone()), Reading::of(source, Some(&step.on[0].1))?);
        }
        let signature = Signature::new(name, live.parameters);
        Ok((Self { signature, readings, statements: RefCell::default() }, catalog.relations()))
    }

    fn open(&self, sql: String, arguments: &[Argument], further: &[(Oid, Value)]) -> Cursor {
        let prepare = |sql: &String| {
            let types = self.signature.types().into_iter().chain(further.iter().map(|(type_oid, _)| *type_oid));
            Rc::new(Statement::new(sql, types.collect()))
        };
        let statement = {
            let mut statements = self.statements.borrow_mut();
            if statements.len() >= MAX_STATEMENTS {
                statements.clear();
            }
            statements.entry(sql).or_insert_with_key(prepare).clone()
        };
        let datums = further.iter().map(|(type_oid, value)| {
            let array = json::array_text([value]);
            Input::of_cell(*type_oid).cell(&array[1..array.len() - 1])
        });
        statement.open(&arguments.iter().copied().chain(datums).collect::<Vec<_>>(), true)
    }
}
