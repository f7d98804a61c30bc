//! Postgres and the fanout as a pure function, for the simulator in `client/runtime/sim`.
//!
//! It applies ops, selects rows and says what a client must show, all from ShipRel's own values and
//! expressions. So it shares no logic with the generated JavaScript that it judges.

mod arguments;
pub mod call;
mod cast;
mod change;
mod expectation;
mod hints;
mod invent;
mod log;
pub mod model;
pub mod parse;
pub mod scope;
mod spelling;
mod state;
mod stream;
mod transaction;
mod tree;
mod workload;
mod world;

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;

pub use self::hints::Hints;
use self::model::Model;
use self::world::{Request, World};
use crate::log::fact::Refusal;

/// Any number of worlds over one schema.
pub struct Authority<'m> {
    model: &'m Model,
    hints: &'m Hints,
    worlds: HashMap<u64, World<'m>>,
}

impl<'m> Authority<'m> {
    pub fn new(model: &'m Model, hints: &'m Hints) -> Self {
        Self { model, hints, worlds: HashMap::new() }
    }

    /// Takes `[world, seed, milliseconds since 1970, request]`, where a null request ends the world.
    /// Gives `[its last commit, answer]`, or a refusal.
    pub fn answer(&mut self, line: &str) -> String {
        self.try_answer(line).unwrap_or_else(|refusal| json!(refusal).to_string())
    }

    fn try_answer(&mut self, line: &str) -> Result<String, Refusal> {
        let (name, seed, ms, request): (u64, u64, i64, Option<Request>) =
            serde_json::from_str(line).map_err(|error| refusal("08P01", format!("cannot read a request: {error}")))?;
        let Some(request) = request else {
            self.worlds.remove(&name);
            return Ok("[0,null]".to_owned());
        };
        let world = self.worlds.entry(name).or_insert_with(|| World::new(self.model, self.hints, seed, micros(ms)));
        let answer = world.answer(request, micros(ms))?;
        Ok(format!("[{},{answer}]", world.last_commit()))
    }
}

/// What the fanout answers.
#[derive(Serialize)]
struct Response {
    status: u16,
    text: String,
}

impl Response {
    fn error(status: u16, error: serde_json::Value) -> Self {
        Self { status, text: json!({ "error": error }).to_string() }
    }
}

fn refusal(sqlstate: &str, message: String) -> Refusal {
    Refusal { sqlstate: sqlstate.to_owned(), message, constraint: None }
}

/// From JavaScript's clock to Postgres's.
fn micros(ms: i64) -> i64 {
    const MS_UNTIL_2000: i64 = 946_684_800_000;
    ms.saturating_sub(MS_UNTIL_2000).saturating_mul(1000)
}
