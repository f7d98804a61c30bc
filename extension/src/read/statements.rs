//! Statements whose text depends on a call, each planned once.

use std::cell::RefCell;
use std::rc::Rc;

use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::value::json;

use crate::pg::statement::{Argument, Cursor, Statement};
use crate::request::arguments::{Input, Signature};

/// Of one query. Each optional filter doubles the statements that it can have.
const MAX_STATEMENTS: usize = 256;

/// Those of one live query, by their text.
#[derive(Default)]
pub struct Statements(RefCell<FxHashMap<String, Rc<Statement>>>);

impl Statements {
    /// `sql` takes the query's arguments, and then the `further` ones, each with its type.
    pub fn open(&self, signature: &Signature, sql: String, arguments: &[Argument], further: &[(Oid, Value)]) -> Cursor {
        let prepare = |sql: &String| {
            let types = signature.types().into_iter().chain(further.iter().map(|(type_oid, _)| *type_oid));
            Rc::new(Statement::new(sql, types.collect()))
        };
        let statement = {
            let mut statements = self.0.borrow_mut();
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
