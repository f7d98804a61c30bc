//! The write that edits a collaborative document. Edits are neither scrubbed nor folded, and the column stays as it is.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::log::fact::Refusal;
use shiprel::manifest::Collab;
use shiprel::model::{Model, Place};
use shiprel::text::{TextOp, Typing};
use shiprel::{Row, Value};

use super::call::{Inputs, read};
use super::change::Change;
use super::generator::Generator;
use super::state::{Right, State};
use super::transaction;
use crate::values::parse::Json;

/// A collaborative column, with the positions of its table and of its table of edits.
pub struct Documents<'m> {
    pub collab: &'m Collab,
    pub table: usize,
    pub edits: usize,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    document: String,
    #[serde(borrow)]
    key: &'a RawValue,
    rev: usize,
    after: String,
    id: String,
    op: &'a RawValue,
    typed: Option<&'a RawValue>,
}

impl<'m> Documents<'m> {
    pub fn all(model: &'m Model) -> impl Iterator<Item = Self> {
        model.manifest.collabs.iter().filter_map(|collab| {
            let name = format!("{}_{}", collab.name, Collab::QUERIES[0]);
            let query = model.manifest.queries.iter().find(|query| query.name == name)?;
            Some(Self { collab, table: model.position(&collab.table)?, edits: model.position(&query.table)? })
        })
    }

    /// The id and the op of each edit of one document, from version 1 on.
    fn edits_of(&self, state: &State, key: &Value) -> Option<Vec<(String, TextOp)>> {
        let relation = state.relation(self.edits);
        let [row_id, rev, id, op] = ["row_id", "rev", "id", "op"].map(|name| relation.position(name));
        let (place, rev) = (Place { relation: self.edits, columns: vec![row_id?] }, rev?);
        let mut rows: Vec<&Rc<Row>> = state.matching(&place, [key].into_iter()).collect();
        rows.sort_by(|a, b| a[rev].cmp(&b[rev]));
        let text = |row: &Row, column: Option<usize>| row[column?].clone().into_text();
        rows.into_iter().map(|row| Some((text(row, id)?, text(row, op)?.parse().ok()?))).collect()
    }
}

/// The state after one edit.
pub fn edit<'m>(
    state: &State<'m>,
    args: &RawValue,
    form: Json,
    inputs: Inputs,
    generator: &mut Generator,
) -> Result<State<'m>, Refusal> {
    let invalid = || Refusal::new("22023", "the edit is invalid".to_owned());
    let Arguments { document, key, rev, after, id, op, typed } =
        serde_json::from_str(args.get()).map_err(|_| invalid())?;
    let documents = Documents::all(state.model).find(|each| each.collab.name == document).ok_or_else(invalid)?;
    let table = state.relation(documents.table);
    let key = [read("key", &table.columns[table.key[0]].ty, key, form)?];
    let may_type =
        |row: &Rc<Row>| inputs.user.is_some_and(|user| state.permits(user, Right::Write, documents.table, row));
    if !state.find(documents.table, &key).is_some_and(may_type) {
        return Err(transaction::missing(table));
    }

    let too_old = || Refusal::new("55000", "the edit was made on a version that is no longer kept".to_owned());
    let edits = documents.edits_of(state, &key[0]).ok_or_else(too_old)?;
    let (seen, unseen) = edits.split_at_checked(rev).ok_or_else(too_old)?;
    if unseen.iter().any(|(other, _)| *other == id) {
        return Ok(state.clone());
    }
    if seen.last().is_some_and(|(last, _)| *last != after) {
        return Err(too_old());
    }
    let parse = |json: &RawValue| json.get().parse::<TextOp>().map_err(|_| invalid());
    let typing = Typing { op: parse(op)?, typed: typed.map(parse).transpose()?.unwrap_or_default() };
    let length = length_after(0, seen.iter().map(|(_, op)| op));
    if !length.is_some_and(|length| typing.fits(length)) {
        return Err(invalid());
    }
    let moved = unseen.iter().try_fold(typing, |typing, (_, op)| typing.past(op)).map_err(|_| invalid())?;

    let unseen_and_own = unseen.iter().map(|(_, op)| op).chain([&moved.op]);
    let length = length.and_then(|length| length_after(length, unseen_and_own)).ok_or_else(invalid)?;

    let (relation, [key]) = (state.relation(documents.edits), key);
    let cells = [
        ("row_id", key),
        ("rev", Value::Int(edits.len() as i32 + 1)),
        ("is_whole", Value::Bool(false)),
        ("id", Value::Text(id.into())),
        ("op", Value::Text(moved.op.to_string().into())),
        ("length", Value::Int(length as i32)),
        ("at", Value::TimestampTz(inputs.now)),
    ];
    let given = Vec::from_iter(cells.into_iter().filter_map(|(name, cell)| Some((relation.position(name)?, cell))));
    transaction::apply(state, None, &[Change::insert(relation, documents.edits, &given, inputs)?], generator)
}

fn length_after<'a>(length: usize, mut ops: impl Iterator<Item = &'a TextOp>) -> Option<usize> {
    ops.try_fold(length, |length, op| op.length_after(length))
}
