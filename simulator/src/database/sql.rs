//! The statements of `sim.sql`.

use serde_json::value::RawValue;
use shiprel::Value;
use shiprel::kinds::invariant::Verb;
use shiprel::log::fact::Refusal;
use shiprel::model::{Model, Relation};

use super::call::{Inputs, members, read};
use super::change::{Action, Change, Edit, Field};
use crate::values::parse::Json;

pub fn named<'m>(model: &'m Model, table: &str) -> Result<(usize, &'m Relation), Refusal> {
    let mut found =
        model.relations.iter().enumerate().filter(|(_, it)| it.name.name == table || it.name.to_string() == table);
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => Err(Refusal::new("42P09", format!("table \"{table}\" is in several schemas: name one"))),
        (None, _) => Err(Refusal::new("42P01", format!("table \"{table}\" does not sync, and no shorthand reads it"))),
    }
}

pub fn statement(model: &Model, verb: Verb, table: &str, row: &RawValue, now: i64) -> Result<Change, Refusal> {
    let (at, relation) = named(model, table)?;
    let mut given = Vec::new();
    for (name, json) in members(row)? {
        let unknown = || Refusal::new("42703", format!("table \"{table}\" has no column \"{name}\""));
        let column = relation.position(&name).ok_or_else(unknown)?;
        given.push((column, read(&name, &relation.columns[column].ty, json, Json::Quoted)?));
    }
    let cell =
        |column: &usize| given.iter().find(|(at, _)| at == column).map_or(Value::Null, |(_, value)| value.clone());
    let key = relation.key.iter().map(cell).collect();
    let action = match verb {
        Verb::Insert => return Change::insert(relation, at, &given, Inputs { now, ..Inputs::default() }),
        Verb::Update => Action::Update(Edit {
            guard: None,
            fields: given.into_iter().map(|(at, value)| (at, Field::Set(value))).collect(),
        }),
        Verb::Delete => Action::Delete(Edit::default()),
    };
    Ok(Change { relation: at, key, action })
}
