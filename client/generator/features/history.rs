//! `db.past`.

use shiprel::manifest::TableName;

use super::helper::{Helper, key_type};
use crate::error::Problem;
use crate::syntax::{call, member, object, property, string};
use crate::tables::{Labelled, Tables};

pub fn helper(tables: &Tables, name: &TableName) -> Result<Helper, Problem> {
    let Labelled { label, table } = tables.get(name)?;
    let named = object([property("schema", &string(&name.schema)), property("name", &string(&name.name))]);
    let key = match &table.key[..] {
        [_] => key_type(table)?,
        all => format!(
            "Pick<Rows[{}], {}>",
            string(label),
            all.iter().map(|it| string(it)).collect::<Vec<_>>().join(" | ")
        ),
    };
    Ok(Helper {
        name: label.clone(),
        code: call("past", ["core".to_owned(), member("tables", label), named]),
        ty: format!("past.RowHistory<Rows[{}], {key}>", string(label)),
    })
}
