//! Answers the simulator in `client/runtime/sim`, one line at a time.

use std::collections::HashMap;

use serde_json::json;
use shiprel::log::fact::Refusal;
use shiprel::model::Model;

use crate::database::hints::Hints;
use crate::values::clock;
use crate::world::{Request, World};

/// Any number of worlds over one schema.
pub struct Server<'m> {
    model: &'m Model,
    hints: &'m Hints,
    worlds: HashMap<u64, World<'m>>,
}

impl<'m> Server<'m> {
    pub fn new(model: &'m Model, hints: &'m Hints) -> Self {
        Self { model, hints, worlds: HashMap::new() }
    }

    /// Takes `[world, seed, milliseconds since 1970, request]`, where a null request ends the world.
    /// Gives `[its last commit, answer, when its fanout must next run]`, or a refusal.
    pub fn answer(&mut self, line: &str) -> String {
        self.try_answer(line).unwrap_or_else(|refusal| json!(refusal).to_string())
    }

    fn try_answer(&mut self, line: &str) -> Result<String, Refusal> {
        let (name, seed, ms, request): (u64, u64, i64, Option<Request>) = serde_json::from_str(line)
            .map_err(|error| Refusal::new("08P01", format!("cannot read a request: {error}")))?;
        let Some(request) = request else {
            self.worlds.remove(&name);
            return Ok("[0,null,null]".to_owned());
        };
        let world =
            self.worlds.entry(name).or_insert_with(|| World::new(self.model, self.hints, seed, clock::micros(ms)));
        let answer = world.answer(request, clock::micros(ms))?;
        let due = json!(world.next_due(clock::micros(ms)).map(clock::millis));
        Ok(format!("[{},{answer},{due}]", world.last_commit()))
    }
}
