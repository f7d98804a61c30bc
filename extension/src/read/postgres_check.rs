//! A part of a policy that Postgres evaluates, for one topic at a time.

use pgrx::pg_sys::Oid;
use serde_json::value::RawValue;
use shiprel::{Value, access};

use crate::pg::statement::Statement;
use crate::request::arguments::Input;

pub struct Test {
    statement: Statement,
    inputs: Vec<Input>,
}

impl Test {
    pub fn new(test: &access::Test) -> Self {
        let types: Vec<Oid> = test.columns.iter().map(|(_, type_oid)| Oid::from(*type_oid)).collect();
        Self {
            inputs: types.iter().copied().map(Input::of_cell).collect(),
            statement: Statement::new(&test.sql, types),
        }
    }

    /// `topic` is the JSON array of the columns' values.
    pub fn holds(&self, topic: &str) -> bool {
        let cells: Vec<&RawValue> = serde_json::from_str(topic).expect("shiprel wrote this array");
        let arguments: Vec<_> = self.inputs.iter().zip(cells).map(|(input, cell)| input.cell(cell.get())).collect();
        self.statement.read(&arguments) == [[Value::Bool(true)]]
    }
}
