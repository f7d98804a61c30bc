//! A part of a policy that Postgres evaluates, for one topic at a time.

use pgrx::pg_sys::Oid;
use serde_json::value::RawValue;
use shiprel::expr::Filter;
use shiprel::value::json;
use shiprel::{Expr, Value, access};

use crate::pg::statement::Statement;
use crate::request::arguments::Input;

/// A query that pins more topics than this has Postgres check them one by one, as rows bring them.
const MAX_PINNED_TOPICS: usize = 256;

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

    /// If the query pins every cell that a Postgres check reads, the topics for which it holds. The scope then
    /// needs no more answers, and users who got the same ones share it.
    pub fn decided(&self, cells: &[usize], wanted: &Filter) -> Option<Expr> {
        let mut topics = vec![Vec::new()];
        for &cell in cells {
            // A policy can tell 1.0 from 1.00, and a pin admits both.
            let has_one_spelling =
                |value: &Value| !matches!(value, Value::Numeric(_) | Value::Real(_) | Value::Float(_));
            let pins = wanted.pins(cell).filter(|pins| pins.iter().all(has_one_spelling))?;
            (topics.len() * pins.len() <= MAX_PINNED_TOPICS).then_some(())?;
            let longer = |topic: &Vec<Value>| {
                pins.iter().map(|pin| [&topic[..], std::slice::from_ref(pin)].concat()).collect::<Vec<_>>()
            };
            topics = topics.iter().flat_map(longer).collect();
        }
        let is_topic = |topic: Vec<Value>| {
            Expr::And(
                cells.iter().zip(topic).map(|(&cell, value)| Filter::among(cell, &[value].into()).into()).collect(),
            )
        };
        Some(Expr::Or(topics.into_iter().filter(|topic| self.holds(&json::array_text(topic))).map(is_topic).collect()))
    }
}
