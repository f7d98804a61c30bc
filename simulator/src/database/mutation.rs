//! Runs one write of a client.

use shiprel::log::fact::Refusal;

use super::call::{Call, Inputs};
use super::change::Change;
use super::generator::Generator;
use super::state::State;
use super::{text, transaction};
use crate::values::parse::Json;

/// The state after one write. A `server` mutation has no ops, so it changes nothing.
pub fn run<'m>(
    state: &State<'m>,
    call: Call,
    form: Json,
    user: &str,
    now: i64,
    generator: &mut Generator,
) -> Result<State<'m>, Refusal> {
    let write = call.write(&state.model.manifest, form)?;
    let inputs = Inputs { args: &write.args, items: &[], user: Some(user), now };
    if let Some(check) = inputs.broken(&write.checks) {
        let message = format!("the arguments violate constraint \"{}\"", check.constraint);
        return Err(Refusal { constraint: Some(check.constraint.clone()), ..Refusal::new("23514", message) });
    }
    if call.name() == shiprel::text::WRITE {
        return text::edit(state, call.args, form, inputs, generator);
    }
    transaction::apply(state, Some(user), &Change::all(state.model, &write.ops, inputs)?, generator)
}
